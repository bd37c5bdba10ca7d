"""What the holder of a lease sends back."""

import logging
import secrets

from opfarm_api.core.errors import ConflictError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_api.scheduler import requeue
from opfarm_models.database import Session
from opfarm_models.messages.workers import ShardReport, ShardReturn
from opfarm_models.queries import jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

log = logging.getLogger(__name__)


def accept(farm: Farm, shard_id: int, report: ShardReport) -> None:
    with farm.scheduling() as session:
        job, shard = _held(session, shard_id, report.token)
        if shard.state is ShardState.DONE:  # Sent again, because our reply was lost.
            return
        progress.record(farm, session, job, shard, report)
        log.info("job=%d shard=%d reported by %s", job.id, shard.id, shard.device_id)
        progress.advance(farm, session, job)


def accept_return(farm: Farm, shard_id: int, message: ShardReturn) -> None:
    with farm.scheduling() as session:
        job, shard = _held(session, shard_id, message.token)
        if shard.state is ShardState.DONE:
            return
        if message.cause == "build_fault":
            progress.build_failed(farm, session, job, shard.build_id, message.reason)
            return
        if message.cause == "job_fault":
            progress.job_failed(farm, session, job, shard, message.reason)
            return
        at_fault = message.cause != "shutdown"
        if at_fault:
            requeue.avoid(session, job, shard, session.get_one(Device, shard.device_id))
        reason = message.reason or message.cause
        requeue.requeue(farm, session, job, shard, reason, counts=at_fault)
        progress.advance(farm, session, job)


def _held(session: Session, shard_id: int, token: str) -> tuple[Job, Shard]:
    shard = existing(session, Shard, shard_id)
    job = jobs.locked(session, shard.job_id)
    session.refresh(shard)
    is_holder = secrets.compare_digest((shard.lease_token or "").encode(), token.encode())
    if not is_holder or shard.state is ShardState.DROPPED:
        raise ConflictError(f"the lease on shard {shard_id} has ended")
    return job, shard
