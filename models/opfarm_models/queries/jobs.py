"""Finding jobs and their shards, and adding up their results."""

from collections import Counter

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from opfarm_models.messages.filters import JobFilter
from opfarm_models.messages.jobs import Change, JobCounts, JobState
from opfarm_models.queries import paging
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import OPEN_SHARD_STATES, Job, Shard
from opfarm_models.tables.results import Cell, Result
from opfarm_ops.vocabulary import Verdict

IS_ACTIVE = Job.state.in_([JobState.QUEUED, JobState.RUNNING])


def locked(session: Session, job_id: int) -> Job:
    """Whoever changes the state of a job or of its shards holds this lock first."""
    return existing(session, Job, job_id, lock=True)


def page(session: Session, wanted: JobFilter) -> paging.Slice[Job]:
    plain = wanted.model_dump(exclude={"limit", "cursor", "commit"}, exclude_none=True)
    query = select(Job).filter_by(**plain)
    if wanted.commit:
        query = query.where(Job.commit.startswith(wanted.commit, autoescape=True))
    return paging.by_id(session, query, Job.id, wanted, newest_first=True)


def open_shards(session: Session, job_id: int) -> list[Shard]:
    query = select(Shard).where(Shard.job_id == job_id, Shard.state.in_(OPEN_SHARD_STATES))
    return list(session.scalars(query.order_by(Shard.id)))


def failed_cells(session: Session, job_id: int) -> list[Cell]:
    failed = Result.verdict.not_in([Verdict.PASS, Verdict.UNSUPPORTED]) | Result.blocking
    return list(session.scalars(select(Cell).join(Result).where(Result.job_id == job_id, failed)))


def tally(session: Session, job_id: int) -> JobCounts:
    groups = (Result.verdict, Result.change, Result.blocking)
    counts, changes = Counter[Verdict](), Counter[Change]()
    total = JobCounts()
    for verdict, change, blocking, cells, cases in session.execute(
        select(*groups, func.count(), func.sum(Result.cases))
        .where(Result.job_id == job_id)
        .group_by(*groups)
    ):
        counts[verdict] += cells
        if change:
            changes[change] += cells
        total.cases += int(cases)
        total.blocking += cells if blocking else 0
    total.counts = {verdict: counts[verdict] for verdict in Verdict if verdict in counts}
    total.changes = {change: changes[change] for change in Change if change in changes}

    weights = Counter[bool]()
    for state, shards, weight in session.execute(
        select(Shard.state, func.count(), func.sum(Shard.weight))
        .where(Shard.job_id == job_id)
        .group_by(Shard.state)
    ):
        done = state not in OPEN_SHARD_STATES
        total.shards += shards
        total.shards_done += shards if done else 0
        weights[done] += int(weight)
    total.progress = weights[True] / (weights.total() or 1)
    return total
