"""Moving along whatever no request will."""

import time

from sqlalchemy import Text, cast, exists, select
from sqlalchemy.orm import Session

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import completion, submission
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_api.scheduler import requeue
from opfarm_models.messages.jobs import Conclusion, JobState
from opfarm_models.queries import devices, jobs
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import OPEN_SHARD_STATES, Job, Shard, ShardState

_IS_OPEN = (Shard.job_id == Job.id) & Shard.state.in_(OPEN_SHARD_STATES)
_IS_CHOOSY = (Shard.state == ShardState.WAITING) & (
    Shard.is_recheck | (cast(Shard.excluded_chips, Text) != "[]")
)


class Sweeper:
    def __init__(self, farm: Farm, watching_since: float) -> None:
        self._farm = farm
        self._watching_since = watching_since

    def sweep(self) -> None:
        try:
            # Workers could not renew while we were away, so give them one lease's time to.
            if time.monotonic() - self._watching_since > self._farm.settings.lease_seconds:
                requeue.release_expired(self._farm)
                self._free_stranded_shards()
                self._end_outdated_jobs()
            self._advance_idle_jobs()
        except Exception:
            self._watching_since = time.monotonic()
            raise

    def _advance_idle_jobs(self) -> None:
        """Those that wait for a device to register, or for their baseline to end."""
        query = select(Job.id).where(jobs.IS_ACTIVE, ~Job.needs_approval, ~exists().where(_IS_OPEN))
        with self._farm.reading() as session:
            idle = session.scalars(query.order_by(Job.id)).all()
        for job_id in idle:
            with self._farm.scheduling() as session:
                job = jobs.locked(session, job_id)
                if job.catalog:
                    completion.advance(session, job)
                elif not job.state.ended and not self._farm.starting:
                    submission.plan_when_possible(self._farm, session, job)

    def _end_outdated_jobs(self) -> None:
        """Those planned before an upgrade, once no worker has the old catalog."""
        with self._farm.reading() as session:
            online = select(Device.catalog).where(Device.online_until > now())
            query = select(Job.id).where(
                jobs.IS_ACTIVE,
                Job.catalog != self._farm.catalog.fingerprint,
                Job.catalog.not_in(online),
                exists().where(_IS_OPEN),
            )
            outdated = session.scalars(query).all()
        for job_id in outdated:
            with self._farm.writing() as session:
                job, reason = (
                    jobs.locked(session, job_id),
                    "the op catalog changed; submit it again",
                )
                completion.end(session, job, JobState.DONE, Conclusion.ERROR, reason)

    def _free_stranded_shards(self) -> None:
        """Those that were sent to another chip, which has since left service."""
        with self._farm.reading() as session:
            stranded = {shard.job_id for shard in _stranded(session)}
        for job_id in stranded:
            with self._farm.scheduling() as session:
                job = jobs.locked(session, job_id)
                for shard in _stranded(session, job):
                    if shard.is_recheck:
                        requeue.give_up(session, job, shard, "no chip is left to repeat it on")
                    else:
                        shard.excluded_chips = []


def _stranded(session: Session, only: Job | None = None) -> list[Shard]:
    registered = devices.registered(session)
    query = select(Job, Shard).join(Shard).where(_IS_CHOOSY)
    if only:
        query = query.where(Job.id == only.id)
    return [
        shard for job, shard in session.execute(query) if not can_be_run(registered, job, shard)
    ]
