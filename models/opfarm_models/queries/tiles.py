"""Adding up the cells of a branch or a job into tiles."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from sqlalchemy import Integer, Select, cast, func
from sqlalchemy.orm import Session

from opfarm_models import tiles
from opfarm_models.messages.filters import ViewFilter
from opfarm_models.messages.results import Novelty
from opfarm_models.queries import matrix
from opfarm_models.queries.matrix import FailingCell, Ops
from opfarm_models.tables.results import Cell, Latest, Result
from opfarm_models.tiles import Mark, Marks, Side, Sum, Table
from opfarm_ops.vocabulary import Verdict

Places = Sequence[dict[str, str]]


def sums_of_branch(
    session: Session, wanted: ViewFilter, among: Places, ops: Ops, *, by_mode: bool
) -> list[Sum]:
    """`among` has the project's `places`."""
    cells = _latest_cells(session, wanted, among).where(matrix.has_op_in(ops))
    return _sums(session, cells, Latest, wanted, by_mode=by_mode)


def of_job(session: Session, job_id: int, wanted: ViewFilter | None = None) -> Table:
    wanted = wanted or ViewFilter()
    cells, _ = matrix.cells_of(session, wanted, job_id)
    sums = _sums(session, cells, Result, wanted, by_mode=True)
    return tiles.table(sums, marks(matrix.failing(session, wanted, job_id), by_mode=True))


def verdict_totals(session: Session, wanted: ViewFilter, among: Places) -> Counter[Verdict]:
    query = _latest_cells(session, wanted, among).add_columns(Latest.verdict, func.count())
    return Counter(dict(session.execute(query.group_by(Latest.verdict)).all()))


def _latest_cells(session: Session, wanted: ViewFilter, among: Places) -> Select[*tuple[Any, ...]]:
    # PostgreSQL can't tell how many cells match a name in any case, and would plan for a few.
    models = [{p["device_model"] for p in among if matrix.is_on(p, n)} for n in wanted.devices]
    if not (models and all(models)):
        return matrix.cells_of(session, wanted)[0]
    cells, _ = matrix.cells_of(session, wanted.model_copy(update={"device": None}))
    return cells.where(Cell.device_model.in_(set().union(*models)))


def _sums(
    session: Session,
    cells: Select[*tuple[Any, ...]],
    table: type[Latest | Result],
    wanted: ViewFilter,
    *,
    by_mode: bool,
) -> list[Sum]:
    # Grouping by a column that the filter has fixed would cost time, and tell nothing.
    fixed = wanted.model_dump(include={"runtime", "environment", "source"}, exclude_none=True)
    fixed |= {} if by_mode else {"mode": None}
    names = [name for name in Side._fields if name not in fixed]
    axes = [Cell.device_model if name == "device" else getattr(Cell, name) for name in names]
    query = cells.add_columns(
        Cell.op,
        Cell.dtype,
        cast(func.sum(table.passed), Integer),
        func.count().filter(matrix.is_wanted(session, wanted, table.verdict)) > 0,
        *axes,
        *(func.count().filter(table.verdict == each) for each in Verdict),
    ).group_by(Cell.op, Cell.dtype, *axes)

    @cache
    def side(values: tuple[Any, ...]) -> Side:
        return Side(**fixed, **dict(zip(names, values, strict=True)))

    counts = -len(Verdict)
    return [
        Sum(row[0], row[1], side(row[4:counts]), row[2], row[3], row[counts:])
        for row in session.connection().execute(query).all()
    ]


def marks(failing: Sequence[FailingCell], *, by_mode: bool) -> Marks:
    found = defaultdict(list)
    for cell in failing:
        mode = cell.mode if by_mode else None
        side = Side(cell.device_model, cell.runtime, cell.environment, cell.source, mode)
        novelty = Novelty.of(cell.change, is_known=bool(cell.known_failure))
        found[cell.op, cell.dtype, side].append(Mark(novelty, cell.is_frameworks))
    return found
