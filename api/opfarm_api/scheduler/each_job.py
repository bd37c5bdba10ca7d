"""Working on jobs in the background, where one bad job must not hold up the others."""

import logging
from collections.abc import Callable, Iterable, Sequence

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_models.database import OUTAGES, Session
from opfarm_models.queries import jobs
from opfarm_models.tables.jobs import Job, Shard

log = logging.getLogger(__name__)


def for_each_job(farm: Farm, job_ids: Iterable[int], act: Callable[[Session, Job], None]) -> None:
    """Each in a transaction of its own, under its lock."""
    for job_id in job_ids:
        try:
            with farm.scheduling() as session:
                act(session, jobs.locked(session, job_id))
        except OUTAGES:
            raise
        except Exception:
            log.exception("job=%d could not be moved on", job_id)


def for_each_shard(
    farm: Farm,
    find: Callable[[Session], Sequence[Shard]],
    act: Callable[[Session, Job, Shard], None],
) -> None:
    def in_job(session: Session, job: Job) -> None:
        for shard in find(session):  # Again, now that the job is locked.
            if shard.job_id == job.id:
                act(session, job, shard)
        progress.advance(farm, session, job)

    with farm.reading() as session:
        job_ids = sorted({shard.job_id for shard in find(session)})
    for_each_job(farm, job_ids, in_job)
