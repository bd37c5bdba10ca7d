"""Ending shards and jobs. The caller holds the job's lock."""

import logging
from collections.abc import Sequence

from opfarm_api.gate import attribution, fixes
from opfarm_api.gate import conclusion as gate_conclusion
from opfarm_api.gate.review import Review
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Conclusion, JobSummary, NotRun
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.workers import CaseWork, FileWork, TimingWork, Work
from opfarm_models.queries import imports, overviews, shards, summaries
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Phase, Shard, ShardState

log = logging.getLogger(__name__)

# Why a shard is given up that still waits at its job's deadline.
OUT_OF_TIME = "the job's time ended"
_MOST_NAMED = 20


def broken_build(build_id: int | None) -> str:
    return f"its build is broken; see /builds/{build_id}"


def close(shard: Shard, state: ShardState) -> None:
    shard.state, shard.ended_at = state, now()


def conclude(session: Session, job: Job, conclusion: Conclusion, reason: str) -> None:
    _end(session, job, Phase.DONE, conclusion, reason)


def conclude_by_review(session: Session, job: Job, review: Review) -> None:
    fixed = fixes.of_rerun(session, job, review.findings)
    conclude(session, job, *gate_conclusion.conclude(review.findings))
    job.summary = job.summary.model_copy(update={"fixes": fixed})
    if job.spec.baseline:
        compared = {"comparison": review.totals, "error_growth": review.error_growth}
        job.summary = job.summary.model_copy(update=compared)


def cancel(session: Session, job: Job, reason: str) -> None:
    if job.state.ended:
        return
    # Taken first, since a summary counts the shards that are dropped as done.
    is_import = job.source is Source.IMPORT
    progress = imports.share_stored(session, job.id) if is_import else job.summary.progress
    not_run = _not_run(shards.open_first_runs(session, job.id))
    _end(session, job, Phase.CANCELLED, None, reason)
    job.summary = job.summary.model_copy(update={"progress": progress, "not_run": not_run})


def _not_run(works: Sequence[Work]) -> NotRun | None:
    regular = [work.cases if isinstance(work, TimingWork) else work for work in works]
    ops = [cell.op for work in regular if isinstance(work, CaseWork) for cell in work.cells]
    files = [work.file for work in works if isinstance(work, FileWork)]
    if not (names := sorted({*ops, *files})):
        return None
    first, more = names[:_MOST_NAMED], names[_MOST_NAMED:]
    return NotRun(cells=len(ops), files=len(files), names=first, more_names=len(more))


def _end(
    session: Session, job: Job, phase: Phase, conclusion: Conclusion | None, reason: str
) -> None:
    if job.state.ended:
        return
    for shard in shards.open_of(session, job.id):
        close(shard, ShardState.DROPPED)
    attribution.settle(session, job.id)
    mark_ended(session, job, summaries.recount(session, job.id), phase, conclusion, reason)


def mark_ended(
    session: Session,
    job: Job,
    summary: JobSummary,
    phase: Phase,
    conclusion: Conclusion | None,
    reason: str,
) -> None:
    """For a job with no open shard and no kernel left to blame. It reads no result."""
    job.phase, job.conclusion, job.reason, job.ended_at = phase, conclusion, reason, now()
    job.summary = summary
    overviews.request(session, job)
    log.info("job=%d %s: %s", job.id, phase, conclusion or reason)
