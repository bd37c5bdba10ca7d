"""The support matrix: the latest verdict of each cell."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, Tuple, cast, exists, func, select, true, tuple_
from sqlalchemy.orm import Session, aliased

from opfarm_models.messages.filters import MatrixFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.results import DeviceRef, MatrixEntry, ResultView
from opfarm_models.queries import paging, projects, results
from opfarm_models.queries.latest import LASTING
from opfarm_models.tables.jobs import NO_BRANCH
from opfarm_models.tables.results import Cell, CellKey, Latest, Result, Setup
from opfarm_ops.vocabulary import Verdict

_ENTRY = (
    *(getattr(Cell, name) for name in ("project", "device_kind", *CellKey._fields)),
    Cell.id.label("cell"),
    Setup.device_id,
    Result.id,
    Result.job_id.label("job"),
    Latest.verdict,
    Result.failing_classes,
    Result.ran_at,
)
_AXES = ("device_model", "device_kind", "runtime", "mode", "environment", "source")


@dataclass
class MatrixTile:
    """The cells of one op and dtype: its modes, checks and variants."""

    counts: Counter[Verdict] = field(default_factory=Counter)
    # Whether any of them has the verdict and the class of input that were asked for.
    is_wanted: bool = False

    @property
    def verdict(self) -> Verdict:
        return Verdict.of_cell(self.counts)


MatrixTiles = dict[tuple[str, str], MatrixTile]


def page(session: Session, wanted: MatrixFilter) -> paging.Slice[MatrixEntry]:
    query = _latest(session, wanted, *_ENTRY).join(Setup).where(_has_outcome(wanted))
    query = query.where(Cell.id > paging.cursor_numbers(wanted)[0]).order_by(Cell.id)
    found = [
        MatrixEntry(
            **row._asdict(),
            device=DeviceRef(id=row.device_id, kind=row.device_kind, model=row.device_model),
        )
        for row in session.execute(query.limit(wanted.limit + 1))
    ]
    return paging.cut(found, wanted.limit, lambda entry: entry.cell)


def latest_results(session: Session, wanted: MatrixFilter) -> list[ResultView]:
    ids = session.scalars(_latest(session, wanted, Result.id).limit(wanted.limit)).all()
    return list(results.views_by_id(session, ids).values())


def tiles(session: Session, wanted: MatrixFilter) -> MatrixTiles:
    return _tiles(
        session, _latest(session, wanted, Cell.op, Cell.dtype, Latest.verdict), _has_outcome(wanted)
    )


def tiles_of_job(session: Session, job_id: int) -> MatrixTiles:
    cells = select(Cell.op, Cell.dtype, Result.verdict).join(Result)
    return _tiles(session, cells.where(Result.job_id == job_id), true())


def _tiles(
    session: Session, cells: Select[*tuple[Any, ...]], is_wanted: ColumnElement[bool]
) -> MatrixTiles:
    query = cells.add_columns(func.count(), func.count().filter(is_wanted))
    found: MatrixTiles = defaultdict(MatrixTile)
    for op, dtype, verdict, count, wanted_cells in session.execute(
        query.group_by(*cells.selected_columns)
    ):
        found[op, dtype].counts[verdict] = count
        found[op, dtype].is_wanted |= wanted_cells > 0
    return dict(found)


def _latest(session: Session, wanted: MatrixFilter, *columns: Any) -> Select[Any]:
    project = wanted.project or DEFAULT_PROJECT
    branches = projects.branches(session, project, wanted.branch)
    rival = aliased(Latest)
    superseded = exists().where(
        rival.branch.in_(branches),
        rival.cell_id == Latest.cell_id,
        _precedence(rival) > _precedence(Latest),
    )
    return (
        select(*columns)
        .select_from(Latest)
        .join(Cell, Cell.id == Latest.cell_id)
        .join(Result, Result.id == Latest.result_id)
        .where(Cell.project == project, Latest.branch.in_(branches), ~superseded)
        .where(*results.conditions(session, wanted.model_copy(update={"verdict": None})))
    )


def _precedence(row: type[Latest]) -> Tuple:
    """The newer of a branch's row and one with no branch, but the latter hides no failure."""
    is_failing = (row.branch != NO_BRANCH) & row.verdict.in_(sorted(LASTING))
    return tuple_(is_failing, row.ran_at, row.result_id)


def _has_outcome(wanted: MatrixFilter) -> ColumnElement[bool]:
    condition: ColumnElement[bool] = true()
    if wanted.verdict:
        condition &= Latest.verdict == wanted.verdict
    if wanted.case_class:
        condition &= cast(Result.failing_classes, Text).contains(wanted.case_class.value)
    return condition


def places(session: Session, project: str) -> list[dict[str, str]]:
    """Each combination of device, runtime, mode, environment and source that has run."""
    query = select(*(getattr(Cell, name) for name in _AXES)).where(Cell.project == project)
    return [row._asdict() for row in session.execute(query.distinct())]


def branches(session: Session, project: str) -> list[str]:
    query = select(Latest.branch).join(Cell).where(Cell.project == project).distinct()
    return sorted(set(session.scalars(query)) - {NO_BRANCH})


def verdict_counts(session: Session) -> dict[tuple[str, ...], int]:
    """Cells by project, branch, device model and latest verdict."""
    labels = (Cell.project, Latest.branch, Cell.device_model, Latest.verdict)
    query = select(*labels, func.count()).select_from(Latest).join(Cell)
    return {tuple(key): count for *key, count in session.execute(query.group_by(*labels))}


def failing_cells(session: Session, branch: str) -> set[int]:
    query = select(Latest.cell_id).where(Latest.branch == branch, Latest.verdict.in_(LASTING))
    return set(session.scalars(query))
