from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from opfarm_api.http.access import FarmDep, PathId
from opfarm_dashboard import charts
from opfarm_dashboard.rendering import render
from opfarm_models.messages.base import Name
from opfarm_models.messages.filters import MatrixFilter, Paging
from opfarm_models.queries import history, matrix, origins
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.results import Cell

router = APIRouter()

_RESULTS_SHOWN = 60
_OTHERS_SHOWN = 10


class HistoryChoice(Paging):
    branch: Name | None = None
    # Page through the runs that are not on the branch.
    others: bool = False


@router.get("/cells/{cell_id}")
def show_cell(
    request: Request, farm: FarmDep, cell_id: PathId, choice: Annotated[HistoryChoice, Query()]
) -> Response:
    paged, branch = Paging(limit=_RESULTS_SHOWN, cursor=choice.cursor), choice.branch
    with farm.reading() as session:
        cell = existing(session, Cell, cell_id)
        own = history.on_branch(session, cell, branch, paged)
        of_others = paged if choice.others else Paging(limit=_OTHERS_SHOWN)
        latest = matrix.page(
            session, MatrixFilter(project=cell.project, cell=cell_id, branch=branch)
        )
        regression = history.regression_range(session, cell_id, branch)
        # Their origins tell whether the last good run had the cases that fail.
        bad = regression.first_bad
        failures = bad.failures if bad and regression.last_good else []
        return render(
            request,
            "cell.html",
            cell=cell,
            choice=choice,
            standing=next(iter(latest.items), None),
            regression=regression,
            origins=origins.of_failures(session, [each.id for each in failures]).values(),
            own=own,
            others=history.off_branch(session, cell, branch, of_others),
            chart=charts.worst_errors(own.items[::-1]),
        )
