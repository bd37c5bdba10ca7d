"""Giving a device the best shard that it can run."""

import logging
import secrets
from dataclasses import dataclass
from datetime import timedelta

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import flags
from opfarm_api.jobs.eligibility import suits_queue
from opfarm_api.jobs.explorations.planning import as_leased
from opfarm_api.scheduler import requeue
from opfarm_models.database import OUTAGES
from opfarm_models.messages.workers import ClaimRequest, Health, Lease
from opfarm_models.queries import jobs, queues
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Phase, Shard, ShardState
from opfarm_models.tables.queues import drop_if_empty

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Turn:
    job_id: int
    # The job's queues that suit the device, each with the key of its build.
    builds: dict[str, str | None]


def claim(farm: Farm, request: ClaimRequest) -> Lease | None:
    # A device that asks is running nothing, so a lease in its name is of a process that died.
    requeue.release_device(farm, request.device, "its worker restarted", counts=True)
    broken: list[int] = []
    while turn := _next_turn(farm, request, broken):
        try:
            if lease := _take_turn(farm, request.device, turn):
                return lease
        except OUTAGES:
            raise
        except Exception:  # It stays first in turn, and must not hold up the jobs behind it.
            log.exception("job=%d could not be leased", turn.job_id)
            broken.append(turn.job_id)
    return None


def _take_turn(farm: Farm, device_id: str, turn: _Turn) -> Lease | None:
    """None if other devices have just taken the last shard."""
    with farm.writing() as session:
        job = jobs.locked(session, turn.job_id)
        if not (shard := queues.heaviest_shard(session, turn.builds)):
            drop_if_empty(session, turn.builds)  # An empty queue would be first in turn for ever.
            return None
        lease = _lease(farm, device_id, job, turn.builds[shard.queue or ""], shard)
        queues.mark_served(session, job)
        return lease


def _next_turn(farm: Farm, request: ClaimRequest, skipped_jobs: list[int]) -> _Turn | None:
    """It only reads, so a claim that finds nothing waits for no lock."""
    with farm.reading() as session:
        device = existing(session, Device, request.device)
        if device.health is not Health.HEALTHY:
            return None
        heads = queues.first_in_turn(session, device.model, request.installed, skipped_jobs)
        suited = [(queue, build) for queue, build in heads if suits_queue(device, queue)]
    if not suited:
        return None
    job_id = suited[0][0].job_id
    return _Turn(job_id, {queue.key: build for queue, build in suited if queue.job_id == job_id})


def _lease(farm: Farm, device_id: str, job: Job, build: str | None, shard: Shard) -> Lease:
    token = secrets.token_urlsafe(18)
    shard.state = ShardState.LEASED
    shard.device_id = device_id
    shard.lease_token, shard.progress, shard.delay = token, 0, ""
    shard.leased_at = job.served_at = now()
    shard.lease_until = now() + timedelta(seconds=farm.settings.lease_seconds)
    if job.phase is Phase.QUEUED:
        job.phase, job.started_at = Phase.RUNNING, now()
    log.info("job=%d shard=%d leased to %s", job.id, shard.id, device_id)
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
