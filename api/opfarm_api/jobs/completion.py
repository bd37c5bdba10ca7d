"""Ending shards and jobs. The caller holds the job's lock."""

import logging

from sqlalchemy.orm import Session

from opfarm_api.gate import baselines, conclusion
from opfarm_api.jobs import retests
from opfarm_api.jobs.suites import file_results
from opfarm_models.messages.jobs import Conclusion, JobState
from opfarm_models.messages.patterns import Source
from opfarm_models.queries import jobs
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Shard, ShardState

log = logging.getLogger(__name__)

_BUILD_LOG_CHARS = 4000


def close(shard: Shard, state: ShardState) -> None:
    shard.state, shard.ended_at = state, now()


def advance(session: Session, job: Job) -> None:
    """Bring the job's tally up to date, and conclude it if nothing is left to wait for."""
    if job.state.ended:
        return
    job.tally = jobs.tally(session, job.id)
    if job.tally.shards_done < job.tally.shards or baselines.unfinished(session, job):
        return
    file_results.charge_lost_tests(session, job)
    review = conclusion.review(session, job)
    if review.unconfirmed and job.source is Source.FARM and not job.confirming:
        job.confirming = True
        for result in review.unconfirmed:
            retests.ask_again(session, job, result)
        job.tally = jobs.tally(session, job.id)
    else:
        end(session, job, JobState.DONE, review.conclusion, review.reason)


def cancel(session: Session, job: Job, reason: str) -> None:
    end(session, job, JobState.CANCELLED, None, reason)


def fail_for_build(session: Session, job: Job, build_log: str) -> None:
    reason = f"the build failed:\n{build_log[-_BUILD_LOG_CHARS:]}"
    end(session, job, JobState.DONE, Conclusion.FAILURE, reason)


def end(
    session: Session, job: Job, state: JobState, outcome: Conclusion | None, reason: str
) -> None:
    if job.state.ended:
        return
    for shard in jobs.open_shards(session, job.id):
        close(shard, ShardState.DROPPED)
    job.state, job.conclusion, job.reason, job.ended_at = state, outcome, reason, now()
    job.needs_approval = False
    job.tally = jobs.tally(session, job.id)
    log.info("job=%d %s: %s", job.id, state, outcome or reason)
