from typing import Annotated, TypeVar

from fastapi import APIRouter, Query
from fastapi.responses import PlainTextResponse
from sqlalchemy.orm import Session

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.http.access import READERS, FarmDep, PathId
from opfarm_api.http.paging import PageQuery, Pager
from opfarm_models.messages.base import Name
from opfarm_models.messages.filters import CellFilter, HistoryFilter, MatrixFilter, ProjectFilter
from opfarm_models.messages.pages import Page
from opfarm_models.messages.results import (
    CaseView,
    FailureView,
    FlakyCell,
    MatrixEntry,
    RegressionRange,
    ResultView,
)
from opfarm_models.queries import history, matrix, result_writer, results
from opfarm_models.queries.lookup import NotFoundError, existing
from opfarm_models.tables.results import Result
from opfarm_ops.catalog import UnknownOpError

router = APIRouter(tags=["results"], dependencies=[READERS])

AnyFilter = TypeVar("AnyFilter", bound=CellFilter)


def with_catalog_op(farm: Farm, session: Session, wanted: AnyFilter) -> AnyFilter:
    """Follow an alias. A name outside the catalog is fine if a suite or an import has used it."""
    if not wanted.op or history.has_op(session, wanted.op):
        return wanted
    try:
        return wanted.model_copy(update={"op": farm.catalog.resolve(wanted.op).name})
    except UnknownOpError as error:
        raise InvalidRequestError(str(error), "op") from None


@router.get("/history")
def list_history(
    farm: FarmDep, pager: Pager, wanted: Annotated[HistoryFilter, Query()]
) -> Page[ResultView]:
    """Newest first."""
    with farm.reading() as session:
        return pager(history.page(session, with_catalog_op(farm, session, wanted)))


@router.get("/matrix")
def list_matrix(
    farm: FarmDep, pager: Pager, wanted: Annotated[MatrixFilter, Query()]
) -> Page[MatrixEntry]:
    """The latest verdict of each cell. Pull requests are left out."""
    with farm.reading() as session:
        return pager(matrix.page(session, with_catalog_op(farm, session, wanted)))


@router.get("/cells/{cell_id}")
def get_cell(farm: FarmDep, cell_id: PathId, branch: Name | None = None) -> RegressionRange:
    """Its latest result and, while it fails, the last good and the first bad one."""
    with farm.reading() as session:
        return history.story(session, cell_id, branch)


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
        verdicts = result_writer.case_verdicts(session, existing(session, Result, result_id))
    return pager.of_list([CaseView(id=case, verdict=v) for case, v in verdicts.items()], wanted)


@router.get("/failures/{failure_id}")
def get_failure(farm: FarmDep, failure_id: PathId) -> FailureView:
    with farm.reading() as session:
        return results.failure(session, failure_id)


@router.get("/failures/{failure_id}/script", response_class=PlainTextResponse)
def get_script(farm: FarmDep, failure_id: PathId) -> str:
    """Needs only numpy and the framework, and exits non-zero while the bug is there."""
    if script := get_failure(farm, failure_id).script:
        return script
    raise NotFoundError(f"failure {failure_id} has no script")
