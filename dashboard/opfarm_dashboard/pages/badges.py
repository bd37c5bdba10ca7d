from unicodedata import east_asian_width

from fastapi import APIRouter, Request, Response
from pydantic import ValidationError

from opfarm_api.core import op_names
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.http.access import FarmDep
from opfarm_dashboard.choices import Choice
from opfarm_dashboard.rendering import HEADERS, TEMPLATES
from opfarm_models.database import Session
from opfarm_models.messages.jobs import DEFAULT_PROJECT, Conclusion
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import jobs, matrix, tiles
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

router = APIRouter()

_RED, _AMBER, _GREEN, _GREY = "#c62828", "#9a6700", "#1a7f37", "#6e7781"
_LETTER_WIDTH, _PADDING = 6.6, 14


@router.get("/badge.svg")
def show_badge(request: Request, farm: FarmDep) -> Response:
    """A README shows only a picture, so a name that is unknown is told in one too."""
    try:
        wanted = Choice.model_validate(dict(request.query_params))
        return _badge(wanted.device or "opfarm", *_read(farm, wanted))
    except ValidationError as error:
        return _badge("opfarm", f"unknown {error.errors()[0]['loc'][0]}", _GREY)
    except InvalidRequestError:
        return _badge("opfarm", "unknown op", _GREY)


def _read(farm: Farm, wanted: Choice) -> tuple[str, str]:
    wanted.source = wanted.source or Source.FARM
    with farm.reading() as session:
        return _message(session, op_names.in_filter(farm.catalog, session, wanted))


def _badge(label: str, text: str, colour: str) -> Response:
    svg = TEMPLATES.get_template("badge.svg").render(
        label=label, text=text, colour=colour, left=_width(label), right=_width(text)
    )
    return Response(svg, media_type="image/svg+xml", headers=HEADERS)


def _message(session: Session, wanted: Choice) -> tuple[str, str]:
    places = matrix.places(session, wanted.project or DEFAULT_PROJECT)
    cells = tiles.verdict_totals(session, wanted, places)
    if not cells:
        return "never run", _GREY
    passing = f"{cells[Verdict.PASS]:,} pass"
    if failing := sum(cells[verdict] for verdict in KERNEL_FAULTS):
        return f"{passing}, {failing:,} fail", _RED
    for doubt in (Verdict.FALLBACK, Verdict.FLAKY, Verdict.ERROR):
        if cells[doubt]:
            return f"{passing}, {cells[doubt]:,} {doubt}", _AMBER
    if missing := matrix.count_missing(session, wanted):
        return f"{passing}, {missing:,} missing", _AMBER
    # If it ran nothing, as after a failed build, the cells are of older code.
    job = jobs.last_ended(session, wanted)
    if job and job.conclusion is not Conclusion.SUCCESS and not job.summary.counts:
        return f"{passing}, out of date", _AMBER
    return passing, _GREEN if cells[Verdict.PASS] else _GREY


def _width(text: str) -> int:
    columns = sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)
    return round(columns * _LETTER_WIDTH) + _PADDING
