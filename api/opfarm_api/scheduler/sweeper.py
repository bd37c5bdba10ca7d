"""Moving along whatever no request will."""

import time
from collections.abc import Sequence

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_api.scheduler import requeue
from opfarm_api.scheduler.each_job import for_each_job, for_each_shard
from opfarm_models.database import OUTAGES, Session
from opfarm_models.messages.workers import Health
from opfarm_models.queries import devices, jobs, shards
from opfarm_models.tables.jobs import Job, Phase, Purpose, Shard


class Sweeper:
    def __init__(self, farm: Farm, watching_since: float) -> None:
        self._farm = farm
        self._watching_since = watching_since

    def sweep(self) -> None:
        try:
            # Workers could not renew while we were away, so give them one lease's time to.
            if time.monotonic() - self._watching_since > self._farm.settings.lease_seconds:
                requeue.release_expired(self._farm)
                for_each_shard(self._farm, _stranded, _release_stranded)
                for_each_shard(self._farm, self._outdated, _abandon_outdated)
            with self._farm.reading() as session:
                idle = jobs.idle(session)
            for_each_job(self._farm, idle, self._advance)
        except OUTAGES:
            self._watching_since = time.monotonic()
            raise

    def _advance(self, session: Session, job: Job) -> None:
        if not (job.phase is Phase.UNPLANNED and self._farm.starting):
            progress.advance(self._farm, session, job)

    def _outdated(self, session: Session) -> Sequence[Shard]:
        """Those planned before an upgrade, once no worker has their op family as it was."""
        online = (d for d in devices.registered(session) if d.health is not Health.OFFLINE)
        current = set(self._farm.catalog.fingerprints.values())
        return shards.waiting_without(session, current.union(*(d.fingerprints for d in online)))


def _abandon_outdated(session: Session, job: Job, shard: Shard) -> None:
    progress.abandon(session, job, shard, "the op catalog changed; submit it again")


def _stranded(session: Session) -> list[Shard]:
    """Those that were meant for certain devices, which have since left service."""
    registered = devices.registered(session)
    return [
        shard
        for shard in shards.waiting_for_few_devices(session)
        if not can_be_run(registered, session.get_one(Job, shard.job_id), shard)
    ]


def _release_stranded(session: Session, job: Job, shard: Shard) -> None:
    if shard.excluded_chips and shard.purpose not in (Purpose.CHIP_CHECK, Purpose.REPLACEMENT):
        shard.excluded_chips = []
    else:
        progress.abandon(session, job, shard, "no chip is left to run it on")
