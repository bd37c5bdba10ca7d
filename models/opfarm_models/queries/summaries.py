"""A job's summary. It follows each change, so that no report has to add up the whole job.

The caller holds the job's lock.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from opfarm_models.messages.jobs import Change, JobSummary
from opfarm_models.tables.jobs import OPEN_SHARD_STATES, Job, Shard, ShardState
from opfarm_models.tables.results import Result
from opfarm_ops.vocabulary import Verdict


def recount(session: Session, job_id: int) -> JobSummary:
    """From all of the job's results and shards."""
    groups = (Result.verdict, Result.change, Result.blocking)
    counts, changes = Counter[Verdict](), Counter[Change]()
    total = JobSummary(weight=0)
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
    total.counts = _in_order(counts)
    total.changes = {change: changes[change] for change in Change if change in changes}
    for state, shards, weight in session.execute(
        select(Shard.state, func.count(), func.sum(Shard.weight))
        .where(Shard.job_id == job_id)
        .group_by(Shard.state)
    ):
        _add_shards(total, state, shards, int(weight))
    return total


def count_results(job: Job, verdicts: Iterable[Verdict], cases: int) -> None:
    """For new results, with so many cases in all."""
    _add_results(job, Counter(verdicts), cases)


@contextmanager
def changing_results(job: Job, results: Sequence[Result]) -> Iterator[None]:
    """For a block that may revise their verdicts, or add to their cases."""
    before, cases = Counter(each.verdict for each in results), sum(each.cases for each in results)
    yield
    moved = Counter(each.verdict for each in results)
    moved.subtract(before)
    _add_results(job, moved, sum(each.cases for each in results) - cases)


def add_shards(session: Session, job: Job, shards: Sequence[Shard]) -> None:
    """Store new shards, and count them."""
    session.add_all(shards)
    job.summary = summary = job.summary.model_copy()
    _add_shards(summary, ShardState.WAITING, len(shards), sum(each.weight for each in shards))


@contextmanager
def changing_shard(job: Job, shard: Shard) -> Iterator[None]:
    """For a block that may change its state or its weight."""
    state, weight = shard.state, shard.weight
    yield
    job.summary = summary = job.summary.model_copy()
    _add_shards(summary, state, -1, -weight)
    _add_shards(summary, shard.state, 1, shard.weight)


def _add_results(job: Job, verdicts: Counter[Verdict], cases: int) -> None:
    old = job.summary
    counts = _in_order(Counter(old.counts) + verdicts)
    job.summary = old.model_copy(update={"counts": counts, "cases": old.cases + cases})


def _add_shards(summary: JobSummary, state: ShardState, shards: int, weight: int) -> None:
    summary.shards += shards
    if state not in OPEN_SHARD_STATES:
        summary.shards_done += shards
        summary.weight_done += weight
    if state is ShardState.DROPPED:
        summary.shards_dropped += shards
    if summary.weight is not None:
        summary.weight += weight
        summary.progress = summary.weight_done / (summary.weight or 1)


def _in_order(counts: Counter[Verdict]) -> dict[Verdict, int]:
    return {verdict: counts[verdict] for verdict in Verdict if verdict in counts}
