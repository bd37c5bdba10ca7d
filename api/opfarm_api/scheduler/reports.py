"""What the holder of a lease sends back."""

import logging
import secrets
from dataclasses import replace

from sqlalchemy.orm import Session

from opfarm_api.core.errors import ConflictError, InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import completion, retests
from opfarm_api.jobs.suites import file_results, planning
from opfarm_api.scheduler import requeue
from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork, FileWork, ListingWork, ShardReport, ShardReturn
from opfarm_models.queries import jobs, result_writer
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

log = logging.getLogger(__name__)


def accept(farm: Farm, shard_id: int, report: ShardReport) -> None:
    with farm.scheduling() as session:
        job, shard = _held(session, shard_id, report.token)
        if shard.state is ShardState.DONE:  # Sent again, because our reply was lost.
            return
        device = session.get_one(Device, shard.device_id)
        origin = result_writer.Origin.of(shard, device)
        origin = replace(origin, versions=report.versions, flags=report.flags)
        completion.close(shard, ShardState.DONE)
        match shard.work:
            case ListingWork() as work:
                planning.add_files(farm, session, job, shard, work, report.files)
            case FileWork() as work:
                file_results.record(session, job, origin, work, report.tests)
            case work if shard.is_recheck:
                _refuse_strange_cells(work, report.cells)
                retests.settle(session, job, origin, report.cells)
            case work:
                _refuse_strange_cells(work, report.cells)
                results = result_writer.record(session, job, origin, report.cells, now())
                retests.ask_another_chip(session, job, device, results)
        log.info("job=%d shard=%d reported by %s", job.id, shard.id, device.id)
        completion.advance(session, job)


def take_back(farm: Farm, shard_id: int, message: ShardReturn) -> None:
    with farm.scheduling() as session:
        job, shard = _held(session, shard_id, message.token)
        if shard.state is ShardState.DONE:
            return
        if message.cause == "build_fault":
            completion.fail_for_build(session, job, message.reason)
            return
        at_fault = message.cause != "shutdown"
        if at_fault:
            requeue.avoid(session, job, shard, session.get_one(Device, shard.device_id))
        reason = message.reason or message.cause
        requeue.take_back(farm, session, job, shard, reason, counts=at_fault)


def _held(session: Session, shard_id: int, token: str) -> tuple[Job, Shard]:
    shard = existing(session, Shard, shard_id)
    job = jobs.locked(session, shard.job_id)
    session.refresh(shard)
    is_holder = secrets.compare_digest((shard.lease_token or "").encode(), token.encode())
    if not is_holder or shard.state is ShardState.DROPPED:
        raise ConflictError(f"the lease on shard {shard_id} has ended")
    return job, shard


def _refuse_strange_cells(work: CaseWork, reports: list[CellReport]) -> None:
    expected = {(c.op, c.variant, c.dtype.value, c.mode, c.check) for c in work.cells}
    for report in reports:
        cell = (report.op, report.variant, report.dtype, report.mode, report.check)
        if cell not in expected:
            raise InvalidRequestError(
                f"{' '.join(cell)} is repeated, or is not of this shard", "cells"
            )
        expected.remove(cell)
