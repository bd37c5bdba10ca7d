"""Giving a device the best shard that it can run."""

import logging
import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import exists, select
from sqlalchemy.orm import Session

from opfarm_api.core.farm import Farm
from opfarm_api.jobs.eligibility import suits
from opfarm_api.scheduler import requeue
from opfarm_models.messages.builds import InstalledBuild
from opfarm_models.messages.jobs import JobState
from opfarm_models.messages.workers import ClaimRequest, Health, Lease
from opfarm_models.queries import jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

log = logging.getLogger(__name__)


def claim(farm: Farm, request: ClaimRequest) -> Lease | None:
    # A device that asks is running nothing, so a lease in its name is of a process that died.
    requeue.release_device(farm, request.device, "its worker restarted", counts=True)
    with farm.writing() as session:
        device = existing(session, Device, request.device)
        if device.health is not Health.HEALTHY:
            return None
        for job, build in _jobs_in_turn(session, device):
            if shard := _take(session, device, job, build, request.installed):
                return _lease(farm, device, job, build, shard)
    return None


def _jobs_in_turn(session: Session, device: Device) -> Sequence[tuple[Job, str | None]]:
    """By priority. Equals take turns, so a small job never waits for the whole of a big one."""
    has_work = exists().where(
        Shard.job_id == Job.id,
        Shard.state == ShardState.WAITING,
        Shard.device_model == device.model,
    )
    query = select(Job, Build.key).outerjoin(Build).where(jobs.IS_ACTIVE, has_work)
    order = (Job.priority.desc(), Job.served_at.nulls_first(), Job.id)
    return session.execute(query.order_by(*order)).all()


def _take(
    session: Session, device: Device, job: Job, build: str | None, installed: list[InstalledBuild]
) -> Shard | None:
    query = select(Shard).where(
        Shard.job_id == job.id,
        Shard.state == ShardState.WAITING,
        Shard.device_model == device.model,
    )
    if build:
        query = query.where(
            Shard.environment.in_(b.environment for b in installed if b.key == build)
        )
    for shard in session.scalars(query.order_by(Shard.weight.desc(), Shard.id)).all():
        if suits(device, job, shard):
            jobs.locked(session, job.id)
            session.refresh(shard)
            if shard.state is ShardState.WAITING:
                return shard
    return None


def _lease(farm: Farm, device: Device, job: Job, build: str | None, shard: Shard) -> Lease:
    token = secrets.token_urlsafe(18)
    shard.state = ShardState.LEASED
    shard.device_id = device.id
    shard.lease_token = token
    shard.leased_at = job.served_at = now()
    shard.lease_until = now() + timedelta(seconds=farm.settings.lease_seconds)
    job.state = JobState.RUNNING
    job.started_at = job.started_at or now()
    log.info("job=%d shard=%d leased to %s", job.id, shard.id, device.id)
    return Lease(
        shard=shard.id,
        job=job.id,
        token=token,
        runtime=shard.runtime,
        environment=shard.environment,
        build=build,
        work=shard.work,
    )
