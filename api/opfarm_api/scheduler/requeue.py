"""Shards that come back unfinished: each is tried again, a bounded number of times."""

import logging
from functools import partial

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_api.scheduler.each_job import for_each_shard
from opfarm_models.database import Session
from opfarm_models.queries import devices, shards
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

log = logging.getLogger(__name__)


def release_device(farm: Farm, device_id: str, reason: str, *, counts: bool) -> None:
    held = partial(shards.leased, device_id=device_id)
    for_each_shard(farm, held, partial(requeue, farm, reason=reason, counts=counts))


def release_expired(farm: Farm) -> None:
    reason = "its worker went silent"
    for_each_shard(farm, shards.expired, partial(requeue, farm, reason=reason, counts=True))


def requeue(
    farm: Farm, session: Session, job: Job, shard: Shard, reason: str, *, counts: bool
) -> None:
    log.warning("job=%d shard=%d left %s: %s", job.id, shard.id, shard.device_id, reason)
    shard.failed_tries += counts
    if shard.failed_tries >= farm.settings.shard_tries:
        reason = f"given up after {shard.failed_tries} tries; in the last, {reason}"
        progress.split_or_abandon(session, job, shard, reason)
        return
    shard.state = ShardState.WAITING
    shard.lease_token = shard.lease_until = shard.leased_at = shard.device_id = None


def avoid(session: Session, job: Job, shard: Shard, device: Device) -> None:
    """Send the shard to another chip, where there is one."""
    alike = devices.of_model(session, shard.device_model)
    if can_be_run((other for other in alike if other.chip != device.chip), job, shard):
        shard.excluded_chips = [*shard.excluded_chips, device.chip]
