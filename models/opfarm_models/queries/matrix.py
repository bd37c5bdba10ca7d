"""The support matrix: the latest verdict of each cell."""

from collections.abc import Iterator

from sqlalchemy import Text, cast, exists, select, tuple_
from sqlalchemy.orm import Session, aliased

from opfarm_models.messages.filters import MatrixFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.results import DeviceRef, MatrixEntry
from opfarm_models.queries import paging, projects, results
from opfarm_models.tables.results import Cell, CellKey, Latest, Result, Setup

_COLUMNS = (
    *(getattr(Cell, name) for name in ("project", "device_kind", *CellKey._fields)),
    Cell.id.label("cell"),
    Setup.device_id,
    Result.id,
    Result.job_id.label("job"),
    Result.verdict,
    Result.failing_classes,
    Result.ran_at,
)


def page(session: Session, wanted: MatrixFilter) -> paging.Slice[MatrixEntry]:
    found = list(entries(session, wanted, limit=wanted.limit + 1))
    return paging.cut(found, wanted.limit, lambda entry: entry.cell)


def entries(
    session: Session, wanted: MatrixFilter, limit: int | None = None
) -> Iterator[MatrixEntry]:
    project = wanted.project or DEFAULT_PROJECT
    branches = projects.branches(session, project, wanted.branch)
    rival = aliased(Latest)
    superseded = exists().where(
        rival.branch.in_(branches),
        rival.cell_id == Latest.cell_id,
        tuple_(rival.ran_at, rival.result_id) > tuple_(Latest.ran_at, Latest.result_id),
    )
    query = (
        select(*_COLUMNS)
        .select_from(Latest)
        .join(Cell, Cell.id == Latest.cell_id)
        .join(Result, Result.id == Latest.result_id)
        .join(Setup, Setup.id == Result.setup_id)
        .where(Cell.project == project, Latest.branch.in_(branches), ~superseded)
        .where(Cell.id > paging.cursor_numbers(wanted)[0], *results.conditions(session, wanted))
    )
    if wanted.case_class:
        query = query.where(cast(Result.failing_classes, Text).contains(wanted.case_class.value))
    for row in session.execute(query.order_by(Cell.id).limit(limit)):
        device = DeviceRef(id=row.device_id, kind=row.device_kind, model=row.device_model)
        yield MatrixEntry(**row._asdict(), device=device)
