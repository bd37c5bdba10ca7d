"""Kernel times: a job's, and those of a branch over its commits."""

from collections.abc import Sequence
from typing import TypeVar

from sqlalchemy import ColumnElement, Select, func, or_, select, tuple_
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import Paging, TimingFilter
from opfarm_models.messages.timings import TimingView
from opfarm_models.queries import paging, projects
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Place
from opfarm_models.tables.timings import Timing
from opfarm_ops.vocabulary import Verdict

Selected = TypeVar("Selected")

_PLAIN_FILTERS = ("project", "op", "dtype", "runtime", "mode", "check", "environment", "case")
_COPIED = (TimingView.model_fields.keys() - {"branch"}) & set(Timing.__table__.columns.keys())
_NEWEST_FIRST = (Timing.commit_at.desc(), Timing.id.desc())


def rows_of_job(session: Session, job_id: int) -> Sequence[Timing]:
    return session.scalars(select(Timing).filter_by(job_id=job_id).order_by(Timing.id)).all()


def all_of_job(session: Session, job: Job) -> list[TimingView]:
    rows = rows_of_job(session, job.id)
    return [view(timing, job.branch, job.commit, job.pull_request) for timing in rows]


def of_job(session: Session, job: Job, wanted: Paging) -> paging.Slice[TimingView]:
    found = paging.by_id(session, select(Timing).filter_by(job_id=job.id), Timing.id, wanted)
    return found.map(lambda timing: view(timing, job.branch, job.commit, job.pull_request))


def history(session: Session, wanted: TimingFilter) -> paging.Slice[TimingView]:
    """The newest commit first."""
    query = select(Timing, Job.branch, Job.commit).join(Job).where(*_conditions(session, wanted))
    if wanted.cursor:
        last = paging.cursor_time_and_id(wanted)
        query = query.where(tuple_(Timing.commit_at, Timing.id) < last)
    rows = session.execute(query.order_by(*_NEWEST_FIRST).limit(wanted.limit + 1)).all()
    found = paging.cut(
        rows, wanted.limit, lambda row: paging.time_cursor(row[0].commit_at, row[0].id)
    )
    return found.map(lambda row: view(row[0], row[1], row[2], None))


def _conditions(session: Session, wanted: TimingFilter) -> list[ColumnElement[bool]]:
    found = [
        getattr(Timing, name) == value for name, value in wanted if value and name in _PLAIN_FILTERS
    ]
    found += [Timing.case != "", _on_line(session, wanted)]
    if wanted.device:
        names = (Timing.device_kind, Timing.device_model, Timing.device_id)
        found.append(or_(*(func.lower(name) == func.lower(wanted.device) for name in names)))
    if wanted.commit:
        found.append(Job.commit.startswith(wanted.commit, autoescape=True))
    return found


def _on_line(session: Session, wanted: TimingFilter) -> ColumnElement[bool]:
    if wanted.branch:
        return Timing.branch == wanted.branch
    names = [wanted.project] if wanted.project else projects.names(session)
    lines = [(name, each) for name in names for each in projects.branches(session, name, None)]
    return tuple_(Timing.project, Timing.branch).in_(lines)


def view(
    timing: Timing, branch: str | None, commit: str | None, pull_request: int | None
) -> TimingView:
    def per_second(amount: float | None) -> float | None:
        return amount / timing.seconds if amount and timing.seconds else None

    return TimingView(
        **{name: getattr(timing, name) for name in _COPIED},
        job=timing.job_id,
        branch=branch,
        commit=commit,
        pull_request=pull_request,
        bytes_per_second=per_second(timing.bytes),
        operations_per_second=per_second(timing.operations),
        cpu_ratio=per_second(timing.cpu_seconds),
    )


def cpu_seconds(session: Session, like: Timing, branches: Sequence[str]) -> float | None:
    """Of the same call on a CPU: in the same job, or else the newest of these branches."""
    same = ("project", "op", "case", "runtime", "mode", "environment")
    query = select(Timing.seconds).filter_by(**{name: getattr(like, name) for name in same})
    query = query.where(Timing.device_kind == "cpu", Timing.seconds.is_not(None))
    is_own = Timing.job_id == like.job_id
    query = query.where(is_own | Timing.branch.in_(branches))
    return session.scalar(query.order_by(is_own.desc(), *_NEWEST_FIRST).limit(1))


def branches(session: Session, project: str) -> list[str]:
    query = select(Timing.branch).filter_by(project=project).distinct()
    return sorted(filter(None, session.scalars(query)))


def newest_job(session: Session, job: Job, branch: str, place: Place) -> Job | None:
    """Of the branch's timing jobs at the place that came before `job`, and tested other code."""
    query = _judged_at(select(Job).join(Timing), place)
    query = query.where(Timing.project == job.project, Timing.branch == branch, Job.id < job.id)
    if branch == job.history_branch:
        query = query.where(Timing.commit_at <= job.commit_at)
    if job.commit and not job.pull_request:
        query = query.where(func.substr(Job.commit, 1, 7).is_distinct_from(job.commit[:7]))
    elif job.build_id and not job.pull_request:
        query = query.where(Job.build_id.is_distinct_from(job.build_id))
    return session.scalar(query.order_by(*_NEWEST_FIRST).limit(1))


def versions_at(session: Session, job_id: int, place: Place) -> dict[str, str] | None:
    query = _judged_at(select(Timing.versions).filter_by(job_id=job_id), place)
    return session.scalar(query.limit(1))


def _judged_at(query: Select[Selected], place: Place) -> Select[Selected]:
    at_place = (getattr(Timing, name) == value for name, value in place._asdict().items())
    return query.where(*at_place, Timing.verdict != Verdict.ERROR)
