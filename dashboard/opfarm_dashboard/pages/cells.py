from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from opfarm_api.http.access import FarmDep, PathId
from opfarm_dashboard import charts
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Id
from opfarm_models.messages.filters import HistoryFilter, MatrixFilter, ProjectFilter, ResultFilter
from opfarm_models.messages.results import ResultView
from opfarm_models.queries import history, matrix, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.results import Cell
from opfarm_ops.vocabulary import Verdict

router = APIRouter()

_RESULTS_SHOWN = 60


class TileChoice(MatrixFilter):
    job: Id | None = None


@router.get("/cells")
def show_tile(request: Request, farm: FarmDep, choice: Annotated[TileChoice, Query()]) -> Response:
    """The cells behind one tile of the matrix, or of a job."""
    with farm.reading() as session:
        if choice.job:
            found = results.of_job(session, choice.job, ResultFilter.model_validate(choice)).items
        else:
            found = matrix.latest_results(session, choice)
    return render(request, "square.html", choice=choice, results=sorted(found, key=_worst_first))


def _worst_first(result: ResultView) -> tuple[int, int]:
    return list(Verdict).index(result.verdict), result.cell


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
