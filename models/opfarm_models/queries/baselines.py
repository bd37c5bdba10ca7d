"""The results that a job is compared with."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select, true
from sqlalchemy.orm import Session, aliased

from opfarm_models.queries import briefs
from opfarm_models.queries.briefs import Brief
from opfarm_models.queries.results import with_symptoms
from opfarm_models.tables.jobs import NO_BRANCH, Job
from opfarm_models.tables.results import Cell, CellKey, Place, Result, Setup
from opfarm_ops.vocabulary import Verdict

# Older evidence on a case is not looked for. A control takes its place.
_RESULTS_READ = 200


@dataclass(frozen=True)
class JobResults:
    job_id: int

    def holds(self, result: type[Result]) -> ColumnElement[bool]:
        return result.job_id == self.job_id

    def has_job(self) -> ColumnElement[bool]:
        return Job.id == self.job_id


@dataclass(frozen=True)
class BranchResults:
    """Those that the branch had up to the result `until`, of commits up to `newest_commit_at`."""

    branch: str
    until: int
    without_jobs: Collection[int] = ()
    newest_commit_at: datetime | None = None

    def holds(self, result: type[Result]) -> ColumnElement[bool]:
        in_time = result.commit_at <= self.newest_commit_at if self.newest_commit_at else true()
        on_branch = (result.branch == self.branch) & (result.id <= self.until)
        return on_branch & result.job_id.not_in(self.without_jobs) & in_time

    def has_job(self) -> ColumnElement[bool]:
        return (func.coalesce(Job.branch, NO_BRANCH) == self.branch) & Job.pull_request.is_(None)


Selection = JobResults | BranchResults


def newest_result_id(session: Session) -> int:
    return session.scalar(select(func.max(Result.id))) or 0


def _newest_first(result: type[Result]) -> list[ColumnElement[Any]]:
    return [result.commit_at.desc(), result.ran_at.desc(), result.id.desc()]


def newest_of_cells(
    session: Session, selection: Selection, job: Job, ops: Collection[str] | None = None
) -> dict[CellKey, Result]:
    """For each cell of the job's project and source, the newest result that has cases."""
    query = with_symptoms().where(_is_newest(selection, job, ops))
    return {result.cell.key: result for result in session.scalars(query.order_by(Result.id))}


def newest_in_brief(session: Session, selection: Selection, job: Job) -> list[Brief]:
    """The same as `newest_of_cells`, newest first."""
    return briefs.where(session, _is_newest(selection, job, None), *_newest_first(Result))


def _is_newest(selection: Selection, job: Job, ops: Collection[str] | None) -> ColumnElement[bool]:
    old, cell = aliased(Result), aliased(Cell)
    newest = select(old.id).where(old.cell_id == cell.id, selection.holds(old), old.cases > 0)
    ids = select(newest.order_by(*_newest_first(old)).limit(1).scalar_subquery()).select_from(cell)
    ids = ids.where(cell.project == job.project, cell.source == job.source)
    return Result.id.in_(ids if ops is None else ids.where(cell.op.in_(ops)))


def of_cell(session: Session, selection: Selection, cell_id: int) -> Sequence[Result]:
    """Newest first. Of those with the same cases and flags, and no error, only the newest."""
    query = select(Result, Setup.flags).join(Setup)
    query = query.where(Result.cell_id == cell_id, selection.holds(Result))
    ids, whole = [], set[object]()
    for result, flags in session.execute(
        query.order_by(*_newest_first(Result)).limit(_RESULTS_READ)
    ):
        if (run := (result.case_list, *sorted(flags.items()))) not in whole:
            ids.append(result.id)
            whole |= set() if result.has_errors else {run}
    kept = with_symptoms().where(Result.id.in_(ids)).order_by(*_newest_first(Result))
    return session.scalars(kept).all()


def newest_job(
    session: Session, selection: Selection, like: Job, place: Place | None = None
) -> Job | None:
    """Of the same project and source. It has judged some cell at the place."""
    at_place = (
        [getattr(Cell, name) == value for name, value in place._asdict().items()] if place else []
    )
    has_result = exists().where(
        Result.job_id == Job.id,
        Result.cell_id == Cell.id,
        Result.verdict != Verdict.ERROR,
        selection.holds(Result),
        *at_place,
    )
    query = select(Job).filter_by(project=like.project, source=like.source)
    query = query.where(selection.has_job(), has_result)
    return session.scalar(query.order_by(Job.commit_at.desc(), Job.id.desc()).limit(1))


def versions_at(session: Session, job_id: int, place: Place) -> Sequence[dict[str, str]]:
    at_place = (
        select(Result.setup_id).filter_by(job_id=job_id).join(Cell).filter_by(**place._asdict())
    )
    return session.scalars(select(Setup.versions).where(Setup.id.in_(at_place))).all()
