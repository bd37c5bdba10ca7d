"""Giving a device the best shard that it can run."""

import logging
import secrets
from datetime import timedelta

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import flags
from opfarm_api.jobs.eligibility import suits
from opfarm_api.jobs.explorations.planning import as_leased
from opfarm_api.scheduler import requeue
from opfarm_models.database import Session
from opfarm_models.messages.builds import InstalledBuild
from opfarm_models.messages.workers import ClaimRequest, Health, Lease
from opfarm_models.queries import jobs, shards
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Phase, Shard, ShardState

log = logging.getLogger(__name__)


def claim(farm: Farm, request: ClaimRequest) -> Lease | None:
    # A device that asks is running nothing, so a lease in its name is of a process that died.
    requeue.release_device(farm, request.device, "its worker restarted", counts=True)
    with farm.writing() as session:
        device = existing(session, Device, request.device)
        if device.health is not Health.HEALTHY:
            return None
        for job in shards.jobs_waiting_for(session, device.model):
            if shard := _take(session, device, job, request.installed):
                return _lease(farm, device, job, _key(session, shard), shard)
    return None


def _take(
    session: Session, device: Device, job: Job, installed: list[InstalledBuild]
) -> Shard | None:
    ready = {(each.key, each.environment) for each in installed}
    for shard in shards.waiting(session, job.id, device.model):
        build = _key(session, shard)
        if suits(device, job, shard) and (not build or (build, shard.environment) in ready):
            jobs.locked(session, job.id)
            session.refresh(shard)
            if shard.state is ShardState.WAITING:
                return shard
    return None


def _key(session: Session, shard: Shard) -> str | None:
    return session.get_one(Build, shard.build_id).key if shard.build_id else None


def _lease(farm: Farm, device: Device, job: Job, build: str | None, shard: Shard) -> Lease:
    token = secrets.token_urlsafe(18)
    shard.state = ShardState.LEASED
    shard.device_id = device.id
    shard.lease_token, shard.progress, shard.delay = token, 0, ""
    shard.leased_at = job.served_at = now()
    shard.lease_until = now() + timedelta(seconds=farm.settings.lease_seconds)
    if job.phase is Phase.QUEUED:
        job.phase, job.started_at = Phase.RUNNING, now()
    log.info("job=%d shard=%d leased to %s", job.id, shard.id, device.id)
    return Lease(
        shard=shard.id,
        job=job.id,
        token=token,
        runtime=shard.runtime,
        environment=shard.environment,
        build=build,
        flags=flags.of_shard(job, shard),
        work=as_leased(job, shard),
        is_retry=shard.failed_tries > 0,
    )
