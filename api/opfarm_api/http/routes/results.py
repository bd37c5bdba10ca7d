from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse

from opfarm_api.core import op_names
from opfarm_api.http.access import READERS, FarmDep, PathId
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_api.jobs import bisecting
from opfarm_models.messages.base import Name
from opfarm_models.messages.filters import HistoryFilter, MatrixFilter, ProjectFilter
from opfarm_models.messages.pages import Page
from opfarm_models.messages.results import (
    CaseView,
    FailureView,
    FlakyCell,
    MatrixEntry,
    RegressionRange,
    ResultView,
)
from opfarm_models.queries import cases, history, matrix, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.results import Result

router = APIRouter(tags=["results"], dependencies=[READERS])


@router.get("/history")
def list_history(
    farm: FarmDep, pager: Pager, wanted: Annotated[HistoryFilter, Query()]
) -> Page[ResultView]:
    """Newest first."""
    with farm.reading() as session:
        return pager(history.page(session, op_names.in_filter(farm.catalog, session, wanted)))


@router.get("/matrix")
def list_matrix(
    farm: FarmDep, pager: Pager, wanted: Annotated[MatrixFilter, Query()]
) -> Page[MatrixEntry]:
    """The latest verdict of each cell. Pull requests are left out."""
    with farm.reading() as session:
        return pager(matrix.page(session, op_names.in_filter(farm.catalog, session, wanted)))


@router.get("/cells/{cell_id}")
def get_cell(farm: FarmDep, cell_id: PathId, branch: Name | None = None) -> RegressionRange:
    """Its latest result and, while it fails, the last good and the first bad one."""
    with farm.reading() as session:
        return history.regression_range(session, cell_id, branch)


@router.get("/flaky")
def list_flaky_cells(
    farm: FarmDep, pager: Pager, wanted: Annotated[ProjectFilter, Query()]
) -> Page[FlakyCell]:
    """The cells that were flaky in the last 30 days."""
    with farm.reading() as session:
        return pager(history.flaky_cells(session, wanted))


@router.get("/results/{result_id}")
def get_result(farm: FarmDep, result_id: PathId) -> ResultView:
    with farm.reading() as session:
        return results.one(session, result_id)


@router.get("/results/{result_id}/cases")
def list_cases(farm: FarmDep, pager: Pager, result_id: PathId, wanted: PageQuery) -> Page[CaseView]:
    with farm.reading() as session:
        verdicts = cases.verdicts(session, existing(session, Result, result_id))
    return pager.of_list([CaseView(id=case, verdict=v) for case, v in verdicts.items()], wanted)


@router.get("/failures/{failure_id}")
def get_failure(farm: FarmDep, failure_id: PathId) -> FailureView:
    with farm.reading() as session:
        return bisecting.failure(session, failure_id)


@router.get("/failures/{failure_id}/script", response_class=PlainTextResponse)
def get_script(farm: FarmDep, failure_id: PathId) -> str:
    """Needs only numpy and the framework, and exits non-zero while the bug is there."""
    with farm.reading() as session:
        return results.script(session, failure_id)
