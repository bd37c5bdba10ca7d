"""Shards that come back unfinished: each is tried again, a bounded number of times."""

import logging

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from opfarm_api.core.farm import Farm
from opfarm_api.jobs import completion
from opfarm_api.jobs.eligibility import can_be_run
from opfarm_api.jobs.suites import file_results
from opfarm_models.messages.jobs import Conclusion, JobState
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.suites import TestReport
from opfarm_models.messages.workers import FileWork, ListingWork
from opfarm_models.queries import devices, jobs, result_writer
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState
from opfarm_ops.vocabulary import Verdict

log = logging.getLogger(__name__)


def release_device(farm: Farm, device_id: str, reason: str, *, counts: bool) -> None:
    _release(farm, Shard.device_id == device_id, reason, counts)


def release_expired(farm: Farm) -> None:
    _release(farm, Shard.lease_until < now(), "its worker went silent", counts=True)


def _release(farm: Farm, which: ColumnElement[bool], reason: str, counts: bool) -> None:
    query = select(Shard).where(Shard.state == ShardState.LEASED, which)
    with farm.reading() as session:
        found = [(shard.job_id, shard.id) for shard in session.scalars(query)]
    for job_id, shard_id in found:
        with farm.scheduling() as session:
            job = jobs.locked(session, job_id)
            if shard := session.scalar(query.where(Shard.id == shard_id)):
                take_back(farm, session, job, shard, reason, counts=counts)


def take_back(
    farm: Farm, session: Session, job: Job, shard: Shard, reason: str, *, counts: bool
) -> None:
    log.warning("job=%d shard=%d left %s: %s", job.id, shard.id, shard.device_id, reason)
    shard.losses += counts
    if shard.losses >= farm.settings.shard_tries:
        give_up(session, job, shard, f"given up after {shard.losses} tries; in the last, {reason}")
        return
    shard.state = ShardState.WAITING
    shard.lease_token = shard.lease_until = shard.leased_at = shard.device_id = None


def avoid(session: Session, job: Job, shard: Shard, device: Device) -> None:
    """Send the shard to another chip, where there is one."""
    others = [other for other in devices.registered(session) if other.chip != device.chip]
    if can_be_run(others, job, shard):
        shard.excluded_chips = [*shard.excluded_chips, device.chip]


def give_up(session: Session, job: Job, shard: Shard, reason: str) -> None:
    """End the shard with an `error` in each of its cells: the farm's fault, not a kernel's."""
    completion.close(shard, ShardState.DROPPED)
    device = session.get(Device, shard.device_id) if shard.device_id else None
    origin = result_writer.Origin.of(shard, device)
    match shard.work:
        case ListingWork():
            problem = f"the suite's files could not be listed: {reason}"
            completion.end(session, job, JobState.DONE, Conclusion.ERROR, problem)
        case FileWork() as work:
            lost = TestReport(name="", verdict=Verdict.ERROR, message=reason)
            file_results.record(session, job, origin, work, [lost])
        case work if not shard.is_recheck:
            reports = [
                CellReport.model_construct(**vars(cell), case_ids=[], reason=reason)
                for cell in work.cells
            ]
            result_writer.record(session, job, origin, reports, now())
    completion.advance(session, job)
