"""Reading results and their failures."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Select, bindparam, func, or_, select
from sqlalchemy.orm import (
    InstrumentedAttribute,
    Session,
    contains_eager,
    joinedload,
    selectinload,
    undefer,
    undefer_group,
)

from opfarm_models.messages.filters import MAX_PAGE, CellFilter, ResultFilter
from opfarm_models.messages.reports import QUIET
from opfarm_models.messages.results import (
    DeviceRef,
    FailureItem,
    FailureView,
    ModeGap,
    ResultView,
)
from opfarm_models.queries import paging
from opfarm_models.queries.lookup import NotFoundError, existing
from opfarm_models.symptoms import is_off_scale
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Cell, CellKey, FailureGroup, Result, Setup
from opfarm_ops.vocabulary import Verdict

_PLAIN_FILTERS = ("project", *(name for name in CellKey._fields if name != "device_model"))


def whole_results() -> Select[Result]:
    """Results joined to their cells, with all that `view` needs."""
    return (
        select(Result)
        .join(Result.cell)
        .options(
            contains_eager(Result.cell),
            joinedload(Result.setup, innerjoin=True),
            selectinload(Result.job),
            selectinload(Result.failures),
        )
    )


def with_symptoms() -> Select[Result]:
    """Whole results, with all that the gate needs."""
    return whole_results().options(undefer(Result.symptoms))


def among(column: InstrumentedAttribute[int], ids: Collection[int]) -> ColumnElement[bool]:
    """For any number of ids. A statement may have only so many parameters."""
    return column.in_(bindparam(None, list(ids), literal_execute=True))


def rows_of_job(session: Session, job_id: int) -> Sequence[Result]:
    return session.scalars(with_symptoms().where(Result.job_id == job_id).order_by(Result.id)).all()


def rows_of_ops(session: Session, job: Job, ops: Collection[str]) -> list[Result]:
    """Found by their cells, and sorted here, so that the job's other results are not read."""
    cells = (
        select(Cell.id).filter_by(project=job.project, source=job.source).where(Cell.op.in_(ops))
    )
    query = whole_results().where(Result.job_id == job.id, Result.cell_id.in_(cells))
    return sorted(session.scalars(query), key=lambda result: result.id)


def not_passed(session: Session, job_id: int) -> Sequence[Result]:
    """Those with any case that did not pass."""
    has_one = (Result.outcomes != "") | (Result.verdict != Verdict.PASS)
    query = with_symptoms().where(Result.job_id == job_id, has_one).order_by(Result.id)
    return session.scalars(query).all()


def rows_by_id(session: Session, ids: Sequence[int]) -> Sequence[Result]:
    return session.scalars(whole_results().where(Result.id.in_(ids))).all()


def rows_to_review(session: Session, ids: Collection[int]) -> Sequence[Result]:
    query = with_symptoms().where(among(Result.id, ids)).order_by(Result.id)
    return session.scalars(query).all() if ids else []


def conditions(session: Session, wanted: CellFilter) -> list[ColumnElement[bool]]:
    """For a query that joins results and cells."""
    found: list[ColumnElement[bool]] = [
        getattr(Cell, name) == value
        for name in _PLAIN_FILTERS
        if (value := getattr(wanted, name)) is not None
    ]
    if wanted.cell:
        found.append(Result.cell_id == wanted.cell)
    if wanted.verdict:
        found.append(Result.verdict == wanted.verdict)
    if wanted.devices:
        found.append(or_(*(_on_device(session, name) for name in wanted.devices)))
    return found


def _on_device(session: Session, name: str) -> ColumnElement[bool]:
    folded = func.lower(name)
    either = or_(func.lower(Cell.device_kind) == folded, func.lower(Cell.device_model) == folded)
    setups = session.scalars(select(Setup.id).where(Setup.device_id == name)).all()
    return or_(either, Result.setup_id.in_(setups)) if setups else either


def of_job(session: Session, job_id: int, wanted: ResultFilter) -> paging.Slice[ResultView]:
    query = whole_results().where(Result.job_id == job_id, *conditions(session, wanted))
    if wanted.change:
        query = query.where(Result.change == wanted.change)
    if wanted.blocking is not None:
        query = query.where(Result.blocking == wanted.blocking)
    return paging.by_id(session, query, Result.id, wanted).map(view)


def all_of_job(session: Session, job_id: int, **filters: Any) -> Iterator[ResultView]:
    """Read a page at a time, so that a job of any size fits in memory."""
    cursor = None
    while True:
        page = of_job(session, job_id, ResultFilter(limit=MAX_PAGE, cursor=cursor, **filters))
        yield from page.items
        if not (cursor := page.cursor):
            return


def notable_of_job(session: Session, job_id: int) -> list[ResultView]:
    """Those that are `is_notable`, without reading the rest."""
    loud = Result.verdict.not_in(sorted(QUIET))
    notable = or_(loud, Result.blocking, Result.change.is_not(None))
    query = whole_results().where(Result.job_id == job_id, notable).order_by(Result.id)
    return [view(result) for result in session.scalars(query)]


def one_for_each_setup(session: Session, job_id: int) -> list[ResultView]:
    """A result for each device and set of versions that the job ran with."""
    firsts = select(func.min(Result.id)).where(Result.job_id == job_id).group_by(Result.setup_id)
    found = views_by_id(session, session.scalars(firsts).all()).values()
    return sorted((result for result in found if result.versions), key=lambda result: result.id)


def views_by_id(session: Session, ids: Sequence[int]) -> dict[int, ResultView]:
    return {result.id: view(result) for result in rows_by_id(session, ids)}


def one(session: Session, result_id: int) -> ResultView:
    existing(session, Result, result_id)
    return views_by_id(session, [result_id])[result_id]


def failure(session: Session, failure_id: int) -> FailureView:
    group = existing(session, FailureGroup, failure_id, options=[undefer_group("bulk")])
    return FailureView(
        **dict(group.summary),
        id=group.id,
        change=group.change,
        error_map=group.error_map,
        output=group.output,
        script=group.script,
        result=one(session, group.result_id),
    )


def script(session: Session, failure_id: int) -> str:
    found = failure(session, failure_id)
    if found.script:
        return found.script
    advice = f": it was imported, so run `{found.result.variant}` where its JUnit file was made"
    raise NotFoundError(
        f"failure {failure_id} has no script{'' if found.result.has_scripts else advice}"
    )


def mode_gaps(session: Session, job_id: int) -> list[ModeGap]:
    ran = Result.verdict != Verdict.UNSUPPORTED
    query = select(Cell, ran).join(Result).where(Result.job_id == job_id).order_by(Result.id)
    modes: dict[CellKey, dict[bool, list[str]]] = defaultdict(lambda: {True: [], False: []})
    for cell, has_run in session.execute(query.where(Result.verdict != Verdict.ERROR)):
        modes[cell.key._replace(mode="")][bool(has_run)].append(cell.mode)
    return [
        ModeGap(**key._asdict(), runs_in=by_support[True], refused_in=by_support[False])
        for key, by_support in modes.items()
        if all(by_support.values())
    ]


def view(result: Result) -> ResultView:
    cell, setup, job = result.cell, result.setup, result.job
    return ResultView(
        **cell.key._asdict(),
        id=result.id,
        job=job.id,
        cell=cell.id,
        project=cell.project,
        device=DeviceRef(id=setup.device_id, kind=cell.device_kind, model=cell.device_model),
        verdict=result.verdict,
        failing_classes=result.failing_classes,
        ran_at=result.ran_at,
        cases=result.cases,
        counts=result.counts,
        reason=result.reason,
        worst_error=result.worst_error,
        off_scale=is_off_scale(
            result.verdict, result.worst_error, (f.summary for f in result.failures)
        ),
        kernels=result.kernels,
        allowances=result.allowances,
        conventions=result.conventions,
        host=setup.host,
        versions=setup.versions,
        flags=setup.flags,
        build=job.build_id,
        branch=job.branch,
        commit=job.commit,
        pull_request=job.pull_request,
        change=result.change,
        case_changes=result.case_changes or {},
        blocking=result.blocking,
        known_failure=result.known_failure_id,
        seconds=result.seconds,
        failures=[
            FailureItem(**dict(f.summary), id=f.id, change=f.change) for f in result.failures
        ],
    )
