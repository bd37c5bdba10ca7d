"""Working on jobs in the background, where one bad job must not hold up the others."""

from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_api.jobs import progress
from opfarm_models.database import Session
from opfarm_models.queries import jobs
from opfarm_models.tables.jobs import Job, Shard


class FindShards(Protocol):
    def __call__(self, session: Session, **columns: object) -> Sequence[Shard]: ...


def for_each_job(farm: Farm, job_ids: Iterable[int], act: Callable[[Session, Job], None]) -> None:
    """Each in a transaction of its own, under its lock."""

    def in_transaction(job_id: int) -> None:
        with farm.scheduling() as session:
            act(session, jobs.locked(session, job_id))

    for_each(farm, "job", job_ids, in_transaction)


def for_each_shard(
    farm: Farm, find: FindShards, act: Callable[[Session, Job, Shard], None]
) -> None:
    def in_job(session: Session, job: Job) -> None:
        for shard in find(session, job_id=job.id):  # Again, now that the job is locked.
            if not job.state.ended:  # An earlier shard can end it, which drops the others.
                act(session, job, shard)
        progress.advance(farm, session, job)

    with farm.reading() as session:
        job_ids = sorted({shard.job_id for shard in find(session)})
    for_each_job(farm, job_ids, in_job)
