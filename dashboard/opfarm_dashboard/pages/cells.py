from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from opfarm_api.http.access import FarmDep, PathId
from opfarm_dashboard import charts
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Id
from opfarm_models.messages.filters import (
    MAX_PAGE,
    HistoryFilter,
    ProjectFilter,
    ViewFilter,
)
from opfarm_models.queries import history, matrix
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.results import Cell

router = APIRouter()

_RESULTS_SHOWN = 60


class TileChoice(ViewFilter):
    job: Id | None = None
    limit: int = Field(default=200, ge=1, le=MAX_PAGE)


@router.get("/cells")
def show_tile(request: Request, farm: FarmDep, choice: Annotated[TileChoice, Query()]) -> Response:
    """The cells behind one tile of the matrix, or of a job."""
    with farm.reading() as session:
        page = matrix.worst_first(session, choice, choice.job)
    return render(request, "square.html", choice=choice, page=page)


@router.get("/cells/{cell_id}")
def show_cell(
    request: Request, farm: FarmDep, cell_id: PathId, wanted: Annotated[HistoryFilter, Query()]
) -> Response:
    wanted = HistoryFilter(
        cell=cell_id, branch=wanted.branch, cursor=wanted.cursor, limit=_RESULTS_SHOWN
    )
    with farm.reading() as session:
        page = history.page(session, wanted)
        return render(
            request,
            "cell.html",
            cell=existing(session, Cell, cell_id),
            branch=wanted.branch,
            regression=history.regression_range(session, cell_id, wanted.branch),
            page=page,
            chart=charts.worst_errors(page.items[::-1]),
        )


@router.get("/flaky")
def show_flaky(
    request: Request, farm: FarmDep, wanted: Annotated[ProjectFilter, Query()]
) -> Response:
    with farm.reading() as session:
        return render(request, "flaky.html", page=history.flaky_cells(session, wanted))
