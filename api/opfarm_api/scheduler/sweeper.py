"""Moving along whatever no request will."""

import time
from collections.abc import Iterator, Sequence

from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_api.jobs import progress
from opfarm_api.jobs.eligibility import can_be_served
from opfarm_api.scheduler import requeue
from opfarm_api.scheduler.each_job import for_each_job, for_each_shard
from opfarm_models.database import OUTAGES, Session, spares_other_statements
from opfarm_models.messages.workers import Health
from opfarm_models.queries import devices, jobs, queues
from opfarm_models.tables.jobs import Job, Phase, Purpose, Shard
from opfarm_models.tables.queues import Queue


class Sweeper:
    def __init__(self, farm: Farm, watching_since: float) -> None:
        self._farm = farm
        self._watching_since = watching_since

    def expire_leases(self) -> None:
        """It has a thread of its own, so that planning or ending other jobs does not put it off."""
        try:
            if self._knows_who_is_silent():
                requeue.release_expired(self._farm)
            else:
                self._farm.database.ping()
        except OUTAGES as error:
            if not spares_other_statements(error):
                self._watching_since = time.monotonic()
            raise

    def advance_jobs(self) -> None:
        steps = {"idle jobs": self._advance_idle}
        if self._knows_who_is_silent():
            steps = {"stranded": self._release_stranded, "outdated": self._abandon_outdated} | steps
        for_each(self._farm, "step", steps, lambda name: steps[name]())

    def _knows_who_is_silent(self) -> bool:
        """Workers could not renew while we were away, so they get one lease's time to."""
        return time.monotonic() - self._watching_since > self._farm.settings.lease_seconds

    def _release_stranded(self) -> None:
        for_each_shard(self._farm, _stranded, _widen_or_abandon)

    def _abandon_outdated(self) -> None:
        for_each_shard(self._farm, self._outdated, _abandon_as_outdated)

    def _advance_idle(self) -> None:
        with self._farm.reading() as session:
            idle = jobs.idle(session)
        for_each_job(self._farm, idle, self._advance)

    def _advance(self, session: Session, job: Job) -> None:
        if not (job.phase is Phase.UNPLANNED and self._farm.starting):
            progress.advance(self._farm, session, job)

    def _outdated(self, session: Session, **columns: object) -> Sequence[Shard]:
        """Those planned before an upgrade, once no worker has their op family as it was."""
        current = {None, *self._farm.catalog.fingerprints.values()}
        older = [queue for queue in _one_of_each_need(session) if queue.fingerprint not in current]
        if not older:
            return []
        online = (d for d in devices.registered(session) if d.health is not Health.OFFLINE)
        kept = {fingerprint for device in online for fingerprint in device.fingerprints}
        lost = [queue for queue in older if queue.fingerprint not in kept]
        return queues.shards_with(session, lost, **columns)


def _one_of_each_need(session: Session) -> Iterator[Queue]:
    for model in queues.models(session):
        yield from queues.one_of_each_need(session, model)


def _abandon_as_outdated(session: Session, job: Job, shard: Shard) -> None:
    progress.abandon(session, job, shard, "the op catalog changed; submit it again")


def _stranded(session: Session, **columns: object) -> Sequence[Shard]:
    """Those that were meant for certain devices, which have since left service."""
    limited = [
        queue
        for queue in _one_of_each_need(session)
        if queue.excluded_chips or queue.purpose is Purpose.CONTROL
    ]
    registered = devices.registered(session) if limited else []
    stranded = [queue for queue in limited if not can_be_served(registered, queue)]
    return queues.shards_with(session, stranded, **columns)


def _widen_or_abandon(session: Session, job: Job, shard: Shard) -> None:
    if shard.excluded_chips and shard.purpose not in (Purpose.CHIP_CHECK, Purpose.REPLACEMENT):
        shard.excluded_chips = []
    else:
        progress.abandon(session, job, shard, "no chip is left to run it on")
