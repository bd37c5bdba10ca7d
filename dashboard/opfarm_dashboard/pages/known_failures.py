import re
from contextlib import suppress
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Form, Query, Request, Response

from opfarm_api.gate import known_failures
from opfarm_api.http.access import FarmDep, PathId
from opfarm_dashboard.drafts import Draft, Sent
from opfarm_dashboard.rendering import Fields, address, redirect, render, typed
from opfarm_dashboard.sessions import Editor
from opfarm_models.messages.base import Line
from opfarm_models.messages.filters import ProjectFilter
from opfarm_models.messages.known_failures import KnownFailureSpec, Link
from opfarm_models.messages.patterns import ANY, CellPattern
from opfarm_models.messages.results import FailureView
from opfarm_models.queries import projects, results
from opfarm_models.queries.lookup import NotFoundError
from opfarm_models.tables.base import now

router = APIRouter()

_MAX_GLOB = 200
_PATHS = {name: name for name in ("reason", "link", "expires")}


@router.get("/known-failures")
def show_known_failures(
    request: Request, farm: FarmDep, wanted: Annotated[ProjectFilter, Query()]
) -> Response:
    with farm.reading() as session:
        return render(request, "known_failures.html", page=projects.known_failures(session, wanted))


def draft_for(failure: FailureView, back: str, sent: Fields) -> Draft:
    expires = (now() + known_failures.DEFAULT_LIFE).date().isoformat()
    fields = Fields({"expires": expires, **typed(sent)})
    return Draft("mark_known.html", back, fields, _PATHS, {"failure": failure})


def _draft(request: Request, farm: FarmDep, failure_id: PathId, sent: Sent) -> Draft:
    with farm.reading() as session:
        failure = results.failure(session, failure_id)
    return draft_for(failure, address(request.url.path, sent), sent).keep_for(request)


@router.get("/failures/{failure_id}/known")
def known_form(request: Request, draft: Annotated[Draft, Depends(_draft)]) -> Response:
    return draft.show(request)


@router.post("/failures/{failure_id}/known", dependencies=[Depends(_draft)])
def mark_as_known(
    farm: FarmDep,
    actor: Editor,
    failure_id: PathId,
    reason: Annotated[Line, Form(min_length=1)],
    link: Annotated[Link | None, Form()] = None,
    expires: Annotated[date | None, Form()] = None,
    every_dtype: Annotated[bool, Form()] = False,
) -> Response:
    with farm.writing() as session:
        failure = results.failure(session, failure_id)
        cell = failure.result
        narrow = {"dtype": cell.dtype, "variant": cell.variant or ANY, "mode": cell.mode}
        pattern = CellPattern(
            **cell.model_dump(include={"op", "runtime", "check", "source"}),
            **({} if every_dtype else narrow),
            device=cell.device.model,
        )
        spec = KnownFailureSpec(
            reason=reason,
            link=link,
            expires=expires,
            project=cell.project,
            pattern=pattern,
            job=cell.job,
            cause=_as_glob(failure.cause),
        )
        entry = known_failures.add(farm, session, actor.token, spec, only_first=True)
    return redirect(f"/known-failures#known-{entry.id}")


@router.post("/known-failures/{entry_id}/remove")
def remove(farm: FarmDep, actor: Editor, entry_id: PathId) -> Response:
    # After a second click it is gone already.
    with suppress(NotFoundError), farm.writing() as session:
        known_failures.remove(session, actor.token, entry_id)
    return redirect("/known-failures")


def _as_glob(cause: str) -> str:
    """A glob is one short line. Whatever does not fit becomes a wildcard."""
    glob = re.sub(r"[\x00-\x1f\x7f]+|^\s+|\s+$", ANY, cause)
    return glob if len(glob) <= _MAX_GLOB else glob[:_MAX_GLOB] + ANY
