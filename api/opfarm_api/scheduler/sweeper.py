"""Moving along whatever no request will."""

import logging
import time
from collections.abc import Callable, Iterable, Sequence

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_api.scheduler import requeue
from opfarm_models.database import OUTAGES, Session
from opfarm_models.messages.workers import Health
from opfarm_models.queries import devices, jobs, shards
from opfarm_models.tables.jobs import Job, Phase, Shard

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, farm: Farm, watching_since: float) -> None:
        self._farm = farm
        self._watching_since = watching_since

    def sweep(self) -> None:
        try:
            # Workers could not renew while we were away, so give them one lease's time to.
            if time.monotonic() - self._watching_since > self._farm.settings.lease_seconds:
                requeue.release_expired(self._farm)
                self._settle(_stranded, _free)
                self._settle(self._outdated, _abandon_outdated)
            with self._farm.reading() as session:
                idle = jobs.idle(session)
            self._for_each(idle, self._advance)
        except OUTAGES:
            self._watching_since = time.monotonic()
            raise

    def _for_each(self, job_ids: Iterable[int], act: Callable[[Session, Job], None]) -> None:
        for job_id in job_ids:
            try:
                with self._farm.scheduling() as session:
                    act(session, jobs.locked(session, job_id))
            except OUTAGES:
                raise
            except Exception:  # One bad job must not hold up the others.
                log.exception("job=%d could not be moved on", job_id)

    def _advance(self, session: Session, job: Job) -> None:
        if job.phase is not Phase.UNPLANNED:
            progress.advance(session, job)
        elif not self._farm.starting:
            progress.plan_when_possible(self._farm, session, job)

    def _settle(
        self, find: Callable[[Session], Sequence[Shard]], act: Callable[[Session, Job, Shard], None]
    ) -> None:
        def in_job(session: Session, job: Job) -> None:
            for shard in find(session):
                if shard.job_id == job.id:
                    act(session, job, shard)
            progress.advance(session, job)

        with self._farm.reading() as session:
            job_ids = sorted({shard.job_id for shard in find(session)})
        self._for_each(job_ids, in_job)

    def _outdated(self, session: Session) -> Sequence[Shard]:
        """Those planned before an upgrade, once no worker has their op family as it was."""
        online = (d for d in devices.registered(session) if d.health is not Health.OFFLINE)
        current = set(self._farm.catalog.fingerprints.values())
        return shards.waiting_without(session, current.union(*(d.fingerprints for d in online)))


def _abandon_outdated(session: Session, job: Job, shard: Shard) -> None:
    progress.abandon(session, job, shard, "the op catalog changed; submit it again")


def _stranded(session: Session) -> list[Shard]:
    """Those that were sent to another chip, which has since left service."""
    registered = devices.registered(session)
    return [
        shard
        for shard in shards.waiting_for_another_chip(session)
        if not can_be_run(registered, session.get_one(Job, shard.job_id), shard)
    ]


def _free(session: Session, job: Job, shard: Shard) -> None:
    if shard.is_retest:
        progress.abandon(session, job, shard, "no chip is left to repeat it on")
    else:
        shard.excluded_chips = []
