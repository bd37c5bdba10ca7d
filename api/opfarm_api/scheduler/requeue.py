"""Shards that come back unfinished: each is tried again, a bounded number of times."""

import logging
from collections.abc import Callable, Sequence
from functools import partial

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_models.database import Session
from opfarm_models.queries import devices, jobs, shards
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

log = logging.getLogger(__name__)


def release_device(farm: Farm, device_id: str, reason: str, *, counts: bool) -> None:
    _release(farm, partial(shards.leased, device_id=device_id), reason, counts)


def release_expired(farm: Farm) -> None:
    _release(farm, shards.expired, "its worker went silent", counts=True)


def _release(farm: Farm, find: Callable[..., Sequence[Shard]], reason: str, counts: bool) -> None:
    with farm.reading() as session:
        found = find(session)
    for seen in found:
        with farm.scheduling() as session:
            job = jobs.locked(session, seen.job_id)
            for shard in find(session, id=seen.id):  # It may have been reported since.
                requeue(farm, session, job, shard, reason, counts=counts)


def requeue(
    farm: Farm, session: Session, job: Job, shard: Shard, reason: str, *, counts: bool
) -> None:
    log.warning("job=%d shard=%d left %s: %s", job.id, shard.id, shard.device_id, reason)
    shard.failed_tries += counts
    if shard.failed_tries >= farm.settings.shard_tries:
        reason = f"given up after {shard.failed_tries} tries; in the last, {reason}"
        progress.abandon(session, job, shard, reason)
        progress.advance(session, job)
        return
    shard.state = ShardState.WAITING
    shard.lease_token = shard.lease_until = shard.leased_at = shard.device_id = None


def avoid(session: Session, job: Job, shard: Shard, device: Device) -> None:
    """Send the shard to another chip, where there is one."""
    others = [other for other in devices.registered(session) if other.chip != device.chip]
    if can_be_run(others, job, shard):
        shard.excluded_chips = [*shard.excluded_chips, device.chip]
