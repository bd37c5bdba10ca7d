"""Finding jobs, and adding up their results."""

from collections.abc import Sequence
from datetime import datetime
from operator import eq

from sqlalchemy import ColumnElement, bindparam, exists, func, select
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import JobFilter, JobKind, ViewFilter
from opfarm_models.messages.jobs import DEFAULT_PROJECT, Conclusion
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import QUIET
from opfarm_models.queries import paging, projects
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import NO_BRANCH, OPEN_SHARD_STATES, STATE_OF, Job, Phase, Shard
from opfarm_models.tables.results import Cell, Result

ENDED = (Phase.DONE, Phase.CANCELLED)
# Listed, and not `NOT IN`, so that the index serves it.
IS_ACTIVE = Job.phase.in_([phase for phase in Phase if phase not in ENDED])
# It has a verdict on its cells: it was not cut short, and its build did not fail.
HAS_VERDICT = (
    (Job.phase == Phase.DONE)
    & (Job.conclusion != Conclusion.ERROR)
    & exists().where(Result.job_id == Job.id)
)
_AN_OPEN_SHARD = (
    select(Shard.id)
    .where(Shard.job_id == bindparam("job"), Shard.state.in_(OPEN_SHARD_STATES))
    .limit(1)
)
_MOST_SEARCHED = 50
_PLAIN_FILTERS = {"project", "conclusion", "branch", "pull_request"}
_IS_TIMING = Job.spec["timing", "threshold"].as_string().is_not(None)
_HAS_TRACES = Job.spec["traces", 0, "name"].as_string().is_not(None) | Job.kept_traces.is_not(None)
_KINDS: dict[JobKind, ColumnElement[bool]] = {
    JobKind.TRACE: _HAS_TRACES & ~_IS_TIMING,
    JobKind.TIMING: _IS_TIMING,
    JobKind.BISECTION: Job.bisects.is_not(None),
    JobKind.EXPLORATION: Job.deadline.is_not(None),
    JobKind.SUITE: Job.source == Source.SUITE,
    JobKind.IMPORT: Job.source == Source.IMPORT,
}


def locked(session: Session, job_id: int) -> Job:
    """Whoever changes the state of a job or of its shards holds this lock first."""
    return existing(session, Job, job_id, lock=True)


def page(session: Session, wanted: JobFilter) -> paging.Slice[Job]:
    query = select(Job).filter_by(**wanted.model_dump(include=_PLAIN_FILTERS, exclude_none=True))
    if wanted.kind:
        query = query.where(_KINDS[wanted.kind])
    if wanted.state:
        query = query.where(Job.phase.in_(p for p in Phase if STATE_OF[p] is wanted.state))
    if wanted.commit:
        query = query.where(Job.commit.startswith(wanted.commit, autoescape=True))
    return paging.by_id(session, query, Job.id, wanted, newest_first=True)


def find(session: Session, **columns: object) -> Job | None:
    """The newest job with these values."""
    return session.scalar(select(Job).filter_by(**columns).order_by(Job.id.desc()).limit(1))


def latest_of_branch(session: Session, project: str, branch: str | None) -> Job | None:
    """No rerun or timing, since either may be of an older commit."""
    query = select(Job).filter_by(project=project, branch=branch, pull_request=None)
    query = query.filter_by(source=Source.FARM, rerun_of=None).order_by(Job.id.desc())
    with session.scalars(query.execution_options(yield_per=20)) as found:
        return next((job for job in found if not job.spec.timing), None)


def last_ended(session: Session, wanted: ViewFilter) -> Job | None:
    """Of those that a branch's pages show. A job with no branch hides none of the main line's."""
    project, source = wanted.project or DEFAULT_PROJECT, wanted.source or Source.FARM
    query = select(Job).filter_by(project=project, source=source, pull_request=None, bisects=None)
    query = query.where(Job.phase.in_(ENDED), ~_IS_TIMING)
    query = query.order_by(Job.commit_at.desc(), Job.id.desc())
    for name in projects.branches(session, project, wanted.branch):
        own = query.filter_by(branch=None if name == NO_BRANCH else name).limit(_MOST_SEARCHED)
        with session.scalars(own.execution_options(yield_per=2)) as found:
            if job := next((each for each in found if each.history_branch == name), None):
                return job
    return None


def of_same_commit(session: Session, job: Job, branch: str | None) -> Sequence[Job]:
    """The branch's other jobs of the same commit. If it names none, those of the same build."""
    query = select(Job).filter_by(project=job.project, branch=branch, pull_request=None)
    query = query.where(~Job.baseline_only, Job.deadline.is_(None))
    query = query.where(Job.id.is_distinct_from(job.id)).order_by(Job.id)
    if not job.commit:
        return session.scalars(query.filter_by(commit=None, build_id=job.build_id)).all()
    # Either may be the first digits of the other.
    alike = session.scalars(query.where(Job.commit.startswith(job.commit[:7])))
    return [other for other in alike if all(map(eq, other.commit or "", job.commit))]


def active(session: Session, **columns: object) -> Sequence[Job]:
    return session.scalars(select(Job).where(IS_ACTIVE).filter_by(**columns).order_by(Job.id)).all()


def idle(session: Session) -> Sequence[int]:
    """Those that no report will move on: they wait for a device or a baseline, or are overdue."""
    has_work = exists().where(Shard.job_id == Job.id, Shard.state.in_(OPEN_SHARD_STATES))
    is_idle = ~has_work | (Job.deadline <= now())
    query = select(Job.id).where(IS_ACTIVE, Job.phase != Phase.HELD, is_idle)
    query = query.where(Job.import_digest.is_(None))  # An import has no shards to wait for.
    return session.scalars(query.order_by(Job.id)).all()


def has_open_shards(session: Session, job_id: int) -> bool:
    return session.scalar(_AN_OPEN_SHARD, {"job": job_id}) is not None


def count_submitted(session: Session, token_id: int, since: datetime) -> int:
    query = select(func.count()).where(Job.token_id == token_id, Job.created_at > since)
    return session.scalars(query).one()


def before_rerun(session: Session, job: Job) -> list[Job]:
    """The job that it reruns, the one that this reruns, and so on."""
    found: list[Job] = []
    while job.rerun_of and (earlier := session.get(Job, job.rerun_of)):
        found.append(job := earlier)
    return found


def cells_to_rerun(session: Session, job: Job) -> Sequence[tuple[Cell, bool]]:
    """Each cell that it ran, and whether that needs running again."""
    is_quiet = Result.verdict.in_(sorted(QUIET)) & ~Result.blocking
    # In a job that was cut short, nothing has yet told whether a missing kernel is new.
    is_settled = is_quiet if job.is_complete else is_quiet & (Result.outcomes == "")
    query = select(Cell, ~is_settled).join(Result).where(Result.job_id == job.id)
    return session.execute(query).all()
