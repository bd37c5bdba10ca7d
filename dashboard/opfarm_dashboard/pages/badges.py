from collections import Counter
from typing import Annotated
from unicodedata import east_asian_width

from fastapi import APIRouter, Query, Response

from opfarm_api.http.access import FarmDep
from opfarm_dashboard.rendering import HEADERS, TEMPLATES
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import matrix
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

router = APIRouter()

_RED, _AMBER, _GREEN, _GREY = "#c62828", "#9a6700", "#1a7f37", "#6e7781"
_LETTER_WIDTH, _PADDING = 6.6, 14


@router.get("/badge.svg")
def show_badge(farm: FarmDep, wanted: Annotated[ViewFilter, Query()]) -> Response:
    wanted.source = wanted.source or Source.FARM
    with farm.reading() as session:
        places = matrix.places(session, wanted.project or DEFAULT_PROJECT)
        tiles = matrix.tiles(session, wanted, places)
    text, colour = _message(matrix.total_of(tiles.values()))
    label = wanted.device or "opfarm"
    svg = TEMPLATES.get_template("badge.svg").render(
        label=label, text=text, colour=colour, left=_width(label), right=_width(text)
    )
    return Response(svg, media_type="image/svg+xml", headers=HEADERS)


def _message(cells: Counter[Verdict]) -> tuple[str, str]:
    if not cells:
        return "never run", _GREY
    passing = f"{cells[Verdict.PASS]:,} pass"
    if failing := sum(cells[verdict] for verdict in KERNEL_FAULTS):
        return f"{passing}, {failing:,} fail", _RED
    for doubt in (Verdict.FALLBACK, Verdict.FLAKY, Verdict.ERROR):
        if cells[doubt]:
            return f"{passing}, {cells[doubt]:,} {doubt}", _AMBER
    return passing, _GREEN if cells[Verdict.PASS] else _GREY


def _width(text: str) -> int:
    columns = sum(2 if east_asian_width(letter) in "WF" else 1 for letter in text)
    return round(columns * _LETTER_WIDTH) + _PADDING
