"""The support matrix: the latest verdict of each cell."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    Text,
    Tuple,
    case,
    cast,
    exists,
    func,
    null,
    select,
    true,
    tuple_,
)
from sqlalchemy.orm import InstrumentedAttribute, Session, aliased

from opfarm_models.messages.filters import MatrixFilter, ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT, Change
from opfarm_models.messages.kernels import Blame
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.results import DeviceRef, MatrixEntry, ResultView
from opfarm_models.queries import distinct, latest, paging, projects, results
from opfarm_models.queries.latest import LASTING
from opfarm_models.tables.jobs import NO_BRANCH
from opfarm_models.tables.results import Cell, CellKey, FailureGroup, Latest, Result, Setup
from opfarm_ops.vocabulary import WRONG, CaseClass, Check, Verdict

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
_NOT_FRAMEWORKS = FailureGroup.blame.is_distinct_from(Blame.FRAMEWORK)

# The ops to read. None is all of them.
Ops = Collection[str] | None


class FailingCell(NamedTuple):
    """A cell that goes wrong, falls back or misses a kernel, without the bulk of its result."""

    source: Source
    op: str
    variant: str
    dtype: str
    runtime: str
    mode: str
    check: Check
    device_model: str
    environment: str
    device_kind: str
    result: int
    # On a branch: all the results that its verdict rests on, if `result` is not the only one.
    sources: list[int] | None
    ran_at: datetime
    change: Change | None
    # The entry that let it through when its job ended. On a branch, only if that one sufficed.
    known_failure: int | None
    # Whether all of its failures are the framework's own.
    is_frameworks: bool


def page(session: Session, wanted: MatrixFilter) -> paging.Slice[MatrixEntry]:
    query = _latest(session, wanted, *_ENTRY).join(Setup).where(_has_outcome(session, wanted))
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
    session: Session, wanted: ViewFilter, job_id: int | None = None
) -> paging.Slice[ResultView]:
    """The job's results, or else each cell's latest."""
    cells, verdict = cells_of(session, wanted, job_id)
    rank = case(*((verdict == each, n) for n, each in enumerate(Verdict)))
    query = cells.add_columns(Result.id).where(is_wanted(session, wanted, verdict))
    query = query.order_by(rank, Cell.id)
    ids = paging.by_position(session.scalars(query).all(), wanted)
    return ids.map(results.views_by_id(session, ids.items).__getitem__)


def failing(
    session: Session, wanted: ViewFilter, job_id: int | None = None, *, ops: Ops = None
) -> list[FailingCell]:
    """Of the job, or else of the branch. The filters on the outcome are not applied."""
    cells, verdict = cells_of(session, wanted, job_id)
    own = FailureGroup.result_id == Result.id
    not_frameworks = func.count().filter(_NOT_FRAMEWORKS)
    is_known = ~Result.blocking if job_id else ~Result.blocking & ~Result.has_several_known
    query = cells.add_columns(
        *(getattr(Cell, name) for name in (*CellKey._fields, "device_kind")),
        Result.id,
        null() if job_id else Latest.sources,
        Result.ran_at,
        Result.change,
        case((is_known, Result.known_failure_id)),
        select((func.count() > 0) & (not_frameworks == 0)).where(own).scalar_subquery(),
    )
    is_new = Result.change == Change.NEW  # A kernel that has gone is new too.
    is_failing = verdict.in_(sorted(LASTING)) | is_new if job_id else latest.is_failing()
    query = query.where(is_failing, has_op_in(ops))
    found = list(map(FailingCell._make, session.execute(query)))
    sources = {cell.result: cell.sources for cell in found if cell.sources}
    new = _resting_on(session, sources, _has_failure(FailureGroup.change == Change.NEW))
    not_only_frameworks = _resting_on(session, sources, _has_failure(_NOT_FRAMEWORKS))
    return [
        cell._replace(
            change=Change.NEW if cell.result in new else cell.change,
            is_frameworks=cell.is_frameworks and cell.result not in not_only_frameworks,
        )
        if cell.sources
        else cell
        for cell in found
    ]


def count_missing(session: Session, wanted: ViewFilter) -> int:
    query = _latest(session, wanted, func.count()).where(latest.misses_kernel())
    return int(session.scalars(query).one())


def _resting_on(
    session: Session, sources: Mapping[int, Sequence[int] | None], kind: ColumnElement[bool]
) -> set[int]:
    """Of some latest results, those that have a result of this kind among their sources."""
    latest_of = {each: shown for shown, some in sources.items() for each in some or ()}
    if not latest_of:
        return set()
    query = select(Result.id).where(results.among(Result.id, latest_of), kind)
    return {latest_of[each] for each in session.scalars(query)}


def _has_failure(*traits: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(FailureGroup.result_id == Result.id, *traits)


def cells_of(
    session: Session, wanted: ViewFilter, job_id: int | None = None
) -> tuple[Select[*tuple[Any, ...]], InstrumentedAttribute[Verdict]]:
    """A query with no columns yet, for cells of any outcome, and the column of their verdicts."""
    if not job_id:
        return _latest(session, wanted), Latest.verdict
    query = select().select_from(Result).join(Cell).where(Result.job_id == job_id)
    return query.where(*_of_any_verdict(session, wanted)), Result.verdict


def _of_any_verdict(session: Session, wanted: MatrixFilter) -> list[ColumnElement[bool]]:
    return results.conditions(session, wanted.model_copy(update={"verdict": None}))


def is_wanted(
    session: Session, wanted: ViewFilter, verdict: InstrumentedAttribute[Verdict]
) -> ColumnElement[bool]:
    """Whether a result has the verdict, class of input, severity and blame that were asked for."""
    has_verdict = verdict.in_(sorted(wanted.verdicts)) if wanted.verdict else true()
    traits = wanted.model_dump(include={"severity", "blame"}, exclude_none=True)
    if not (traits or wanted.case_class):
        return has_verdict
    kind = _fails_on(wanted.case_class)
    if traits:
        kind &= _has_failure(*(getattr(FailureGroup, name) == traits[name] for name in traits))
    if verdict is Latest.verdict:
        kind = _in_any_source(session, wanted, kind)
    return has_verdict & verdict.in_(sorted(WRONG)) & kind


def _in_any_source(
    session: Session, wanted: MatrixFilter, kind: ColumnElement[bool]
) -> ColumnElement[bool]:
    """Whether a latest result is of this kind, or an older one whose failures stand."""
    query = _latest(session, wanted, Latest.result_id, Latest.sources)
    rows = session.execute(query.where(Latest.sources.is_not(None)))
    sources = {row.result_id: row.sources for row in rows}
    return kind | results.among(Latest.result_id, _resting_on(session, sources, kind))


def has_op_in(ops: Ops) -> ColumnElement[bool]:
    return true() if ops is None else Cell.op.in_(ops)


def is_on(place: dict[str, str], device: str) -> bool:
    return device.casefold() in (place["device_model"].casefold(), place["device_kind"])


def _latest(session: Session, wanted: MatrixFilter, *columns: Any) -> Select[Any]:
    project = wanted.project or DEFAULT_PROJECT
    # Most farms have no results without a branch, which spares them the search for rivals.
    branches = [
        branch
        for branch in projects.branches(session, project, wanted.branch)
        if session.scalar(select(func.min(Latest.cell_id)).where(Latest.branch == branch))
    ]
    return (
        select(*columns)
        .select_from(Latest)
        .join(Cell, Cell.id == Latest.cell_id)
        # Each has its result. But an outer join is left out of the plan if no column needs it.
        .outerjoin(Result, Result.id == Latest.result_id)
        .where(Cell.project == project, Latest.branch.in_(branches))
        .where(~_is_superseded(branches) if len(branches) > 1 else true())
        .where(*_of_any_verdict(session, wanted))
    )


def _is_superseded(branches: Sequence[str]) -> ColumnElement[bool]:
    rival = aliased(Latest)
    return exists().where(
        rival.branch.in_(branches),
        rival.branch != Latest.branch,
        rival.cell_id == Latest.cell_id,
        _precedence(rival) > _precedence(Latest),
    )


def _precedence(row: type[Latest]) -> Tuple:
    """The newer of a branch's row and one with no branch, but the latter hides no failure."""
    is_failing = (row.branch != NO_BRANCH) & latest.is_failing(row)
    return tuple_(is_failing, row.ran_at, row.result_id)


def _has_outcome(session: Session, wanted: MatrixFilter) -> ColumnElement[bool]:
    has_verdict = Latest.verdict == wanted.verdict if wanted.verdict else true()
    if not wanted.case_class:
        return has_verdict
    return has_verdict & _in_any_source(session, wanted, _fails_on(wanted.case_class))


def _fails_on(case_class: CaseClass | None) -> ColumnElement[bool]:
    return cast(Result.failing_classes, Text).contains(case_class.value) if case_class else true()


def places(session: Session, project: str) -> list[dict[str, str]]:
    """Each combination of device, runtime, mode, environment and source that has run."""
    query = select(*(getattr(Cell, name) for name in _AXES)).where(Cell.project == project)
    return [row._asdict() for row in session.execute(query.distinct())]


def branches(session: Session, project: str) -> list[str]:
    name = distinct.values_of(aliased(Latest).branch).c.value
    own = select(Latest.cell_id).join(Cell).where(Cell.project == project, Latest.branch == name)
    first = own.order_by(Latest.cell_id).limit(1).scalar_subquery()
    return sorted(session.scalars(select(name).where(name != NO_BRANCH, first.is_not(None))))


def verdict_counts(session: Session) -> dict[tuple[str, ...], int]:
    """Cells by project, branch, device model and latest verdict."""
    labels = (Cell.project, Latest.branch, Cell.device_model, Latest.verdict)
    query = select(*labels, func.count()).select_from(Latest).join(Cell)
    return {tuple(key): count for *key, count in session.execute(query.group_by(*labels))}


def failing_cells(session: Session, branch: str) -> set[int]:
    query = select(Latest.cell_id).where(Latest.branch == branch, Latest.verdict.in_(LASTING))
    return set(session.scalars(query))
