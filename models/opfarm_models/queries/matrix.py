"""The support matrix: the latest verdict of each cell."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    ScalarSelect,
    Select,
    Text,
    Tuple,
    case,
    cast,
    exists,
    func,
    select,
    true,
    tuple_,
)
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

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


class MatrixTile(NamedTuple):
    """The cells of one op and dtype: its modes, checks and variants."""

    # How many have each verdict, in the order of `Verdict`.
    cells: tuple[int, ...]
    # Whether any of them has the verdict and the class of input that were asked for.
    is_wanted: bool

    @property
    def counts(self) -> dict[Verdict, int]:
        return {verdict: n for verdict, n in zip(Verdict, self.cells, strict=True) if n}

    @property
    def verdict(self) -> Verdict:
        return Verdict.of_cell(self.counts)


# By op and dtype.
MatrixTiles = dict[tuple[str, str], MatrixTile]
TileRow = tuple[tuple[str, str], MatrixTile]


def total_of(tiles: Iterable[MatrixTile]) -> Counter[Verdict]:
    by_verdict = zip(*(tile.cells for tile in tiles), strict=True)
    return +Counter(dict(zip(Verdict, map(sum, by_verdict), strict=False)))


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


def worst_first(
    session: Session, wanted: MatrixFilter, job_id: int | None = None
) -> paging.Slice[ResultView]:
    """The job's results, or else each cell's latest."""
    if job_id:
        query = select(Result.id).join(Cell).where(Result.job_id == job_id)
        query = query.where(*results.conditions(session, wanted))
    else:
        query = _latest(session, wanted, Result.id)
    rank = case(*((Result.verdict == each, n) for n, each in enumerate(Verdict)))
    ids = paging.by_position(session.scalars(query.order_by(rank, Cell.id)).all(), wanted)
    return ids.map(results.views_by_id(session, ids.items).__getitem__)


def tiles(session: Session, wanted: MatrixFilter, among: Sequence[dict[str, str]]) -> MatrixTiles:
    """`among` has the project's `places`."""
    # PostgreSQL can't tell how many cells match a name in any case, and would plan for a few.
    if models := {each["device_model"] for each in among if is_on(each, wanted.device or "")}:
        cells = _latest(session, wanted.model_copy(update={"device": None}))
        cells = cells.where(Cell.device_model.in_(models))
    else:
        cells = _latest(session, wanted)
    return dict(_tile_rows(session, cells, Latest.verdict, _has_outcome(wanted)))


def is_on(place: dict[str, str], device: str) -> bool:
    return device.casefold() in (place["device_model"].casefold(), place["device_kind"])


def tile_rows_of_job(session: Session, job_id: int) -> list[TileRow]:
    cells = select().select_from(Result).join(Cell).where(Result.job_id == job_id)
    return _tile_rows(session, cells, Result.verdict, true())


def _tile_rows(
    session: Session,
    cells: Select[*tuple[Any, ...]],
    verdict: InstrumentedAttribute[Verdict],
    is_wanted: ColumnElement[bool],
) -> list[TileRow]:
    counts = (func.count().filter(verdict == each) for each in Verdict)
    query = cells.add_columns(Cell.op, Cell.dtype, func.count().filter(is_wanted) > 0, *counts)
    rows = session.execute(query.group_by(Cell.op, Cell.dtype)).all()
    return [((op, dtype), MatrixTile(tuple(rest), has_one)) for op, dtype, has_one, *rest in rows]


def _latest(session: Session, wanted: MatrixFilter, *columns: Any) -> Select[Any]:
    project = wanted.project or DEFAULT_PROJECT
    # Most farms have no results without a branch, which spares them the search for rivals.
    branches = [
        branch
        for branch in projects.branches(session, project, wanted.branch)
        if session.scalar(select(func.min(Latest.cell_id)).where(Latest.branch == branch))
    ]
    rival = aliased(Latest)
    superseded = exists().where(
        rival.branch.in_(branches),
        rival.branch != Latest.branch,
        rival.cell_id == Latest.cell_id,
        _precedence(rival) > _precedence(Latest),
    )
    return (
        select(*columns)
        .select_from(Latest)
        .join(Cell, Cell.id == Latest.cell_id)
        # Each has its result. But an outer join is left out of the plan if no column needs it.
        .outerjoin(Result, Result.id == Latest.result_id)
        .where(Cell.project == project, Latest.branch.in_(branches))
        .where(~superseded if len(branches) > 1 else true())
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
    """It steps through the index from one branch to the next, since each has many rows."""

    def after(branch: ColumnElement[str] | str) -> ScalarSelect[str]:
        return select(func.min(Latest.branch)).where(Latest.branch > branch).scalar_subquery()

    found = select(after(NO_BRANCH).label("name")).cte(recursive=True)
    found = found.union_all(select(after(found.c.name)).where(found.c.name.is_not(None)))
    own = select(Latest.cell_id).join(Cell).where(Cell.project == project)
    first = own.where(Latest.branch == found.c.name).order_by(Latest.cell_id).limit(1)
    return sorted(session.scalars(select(found.c.name).where(first.scalar_subquery().is_not(None))))


def verdict_counts(session: Session) -> dict[tuple[str, ...], int]:
    """Cells by project, branch, device model and latest verdict."""
    labels = (Cell.project, Latest.branch, Cell.device_model, Latest.verdict)
    query = select(*labels, func.count()).select_from(Latest).join(Cell)
    return {tuple(key): count for *key, count in session.execute(query.group_by(*labels))}


def failing_cells(session: Session, branch: str) -> set[int]:
    query = select(Latest.cell_id).where(Latest.branch == branch, Latest.verdict.in_(LASTING))
    return set(session.scalars(query))
