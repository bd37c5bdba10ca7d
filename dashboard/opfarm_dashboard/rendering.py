"""Turning a template into a response."""

import secrets
from datetime import datetime
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.datastructures import ImmutableMultiDict

from opfarm_dashboard import navigation
from opfarm_dashboard.choices import EACH
from opfarm_dashboard.sessions import NEEDS
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.kernels import Blame, Severity
from opfarm_models.messages.timings import duration as brief_time
from opfarm_models.tables.base import now
from opfarm_models.tiles import AMPLE_EVIDENCE, SOME_EVIDENCE
from opfarm_ops.vocabulary import CaseClass, Check, DType, Level, Verdict

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

# Each verdict has a sign of its own, so that colour is never the only signal.
_SIGNS = {
    Verdict.PASS: "✓",
    Verdict.FAIL: "✕",
    Verdict.CRASH: "‼",
    Verdict.TIMEOUT: "T",
    Verdict.FLAKY: "≈",
    Verdict.ERROR: "?",
    Verdict.FALLBACK: "↓",
    Verdict.UNSUPPORTED: "\N{EN DASH}",
}
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))
# These fields are never written back into a page or an address.
_NOT_TYPED = ("csrf", "nonce", "token")

Fields = ImmutableMultiDict[str, str]


def link(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given)}" if given else path


def typed(sent: Fields) -> Fields:
    pairs = sent.multi_items()
    return Fields([(name, value) for name, value in pairs if value and name not in _NOT_TYPED])


def address(path: str, sent: Fields) -> str:
    return f"{path}?{urlencode(typed(sent).multi_items())}".removesuffix("?")


def here(request: Request, **changes: object) -> str:
    """This page's own address, with some of its query changed."""
    pairs = [pair for pair in request.query_params.multi_items() if pair[0] not in changes]
    pairs += [(name, str(value)) for name, value in changes.items() if value is not None]
    return address(request.url.path, Fields(pairs))


def _duration(seconds: float) -> str:
    unit, size = next(((u, size) for u, size in _UNITS if seconds >= 2 * size), ("s", 1))
    return f"{seconds / size:.0f} {unit}"


def _ago(moment: datetime) -> str:
    return f"{_duration(max((now() - moment).total_seconds(), 0))} ago"


TEMPLATES = Environment(
    loader=PackageLoader("opfarm_dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: "" if value is None else value,
)
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
TEMPLATES.filters.update(
    ago=_ago, duration=_duration, counted=counted, grouped="{:,}".format, brief_time=brief_time
)
TEMPLATES.globals.update(
    link=link,
    here=here,
    navigation=navigation.entries,
    nonce=lambda: secrets.token_hex(8),
    NEEDS=NEEDS,
    SIGNS=_SIGNS,
    VERDICTS=list(Verdict),
    CLASSES=list(CaseClass),
    CHECKS=list(Check),
    DTYPES=list(DType),
    SEVERITIES=list(Severity),
    BLAMES=list(Blame),
    EACH=EACH,
    EVIDENCE=(SOME_EVIDENCE, AMPLE_EVIDENCE),
    LEVELS=list(Level),
)


def render(
    request: Request, template: str, code: int = HTTPStatus.OK, /, **values: Any
) -> HTMLResponse:
    visitor = getattr(request.state, "visitor", None)
    page = TEMPLATES.get_template(template).render(values, request=request, visitor=visitor)
    return HTMLResponse(page, code, HEADERS)


def redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)
