"""Planning a job, taking in its shards, and finishing it. The caller holds the job's lock."""

import logging
from dataclasses import replace
from datetime import timedelta

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import baselines
from opfarm_api.jobs import flags, phases
from opfarm_api.jobs.bisections import automatic
from opfarm_api.jobs.eligibility import suits
from opfarm_api.jobs.kinds import kind_of
from opfarm_api.jobs.own_ops.work import go_on_without
from opfarm_api.jobs.placements import DIFFERS, NoDeviceError
from opfarm_models.database import Session
from opfarm_models.messages.jobs import Conclusion
from opfarm_models.messages.workers import OpsListingWork, ShardReport
from opfarm_models.queries import devices, jobs, shards, summaries
from opfarm_models.queries.result_writer import Origin
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Phase, Purpose, Shard, ShardState

log = logging.getLogger(__name__)

_BUILD_LOG_CHARS = 4000
# How long a second chip is waited for, once a job's deadline has passed.
_CHECK_WAIT = timedelta(minutes=1)


def plan(farm: Farm, session: Session, job: Job) -> None:
    """Raises `NoDeviceError` if no device could run it yet."""
    planned = kind_of(job).plan(farm, session, job)
    session.add_all(planned)
    job.summary = summaries.recount(session, job.id)
    job.phase, job.reason, job.catalog = Phase.QUEUED, "", farm.catalog.fingerprint
    if not job.spec.wait:
        _abandon_unknown_families(farm, session, job, planned)
    log.info("job=%d has %d shards", job.id, len(planned))


def _abandon_unknown_families(farm: Farm, session: Session, job: Job, planned: list[Shard]) -> None:
    registered = devices.registered(session)
    families = {each: family for family, each in farm.catalog.fingerprints.items()}
    for shard in planned:
        if shard.fingerprint and not any(suits(device, job, shard) for device in registered):
            abandon(session, job, shard, f"the op family {families[shard.fingerprint]} {DIFFERS}")


def plan_when_possible(farm: Farm, session: Session, job: Job) -> None:
    """For a job that was accepted with no shards."""
    if job.deadline and job.deadline <= now():
        problem = f"its time ended, and nothing was explored; it was {job.reason}"
        phases.conclude(session, job, Conclusion.ERROR, problem)
        return
    try:
        plan(farm, session, job)
    except NoDeviceError as error:
        job.phase, job.reason = Phase.UNPLANNED, error.reason
        if job.own_ops and not job.spec.wait:  # It would have been refused, had they been known.
            phases.conclude(session, job, Conclusion.ERROR, error.message)
    except InvalidRequestError as error:
        phases.conclude(session, job, Conclusion.ERROR, str(error))


def record(farm: Farm, session: Session, job: Job, shard: Shard, report: ShardReport) -> None:
    if flags.of_shard(job, shard).keys() - report.flags:
        abandon(session, job, shard, "its worker ran it without the job's flags; upgrade that")
        return
    origin = replace(
        _origin(session, shard),
        versions=report.versions,
        flags=report.flags,
        kernel_registry=report.kernel_registry,
        kernels=report.kernels,
    )
    _close(job, shard, ShardState.DONE)
    kind_of(job).record(farm, session, job, shard, origin, report)


def abandon(session: Session, job: Job, shard: Shard, reason: str) -> None:
    """End the shard as an `error`: the farm's fault, not a kernel's."""
    _close(job, shard, ShardState.DROPPED)
    kind_of(job).abandon(session, job, shard, _origin(session, shard), reason)


def split_or_abandon(session: Session, job: Job, shard: Shard, reason: str) -> None:
    """One op that can't be run must not cost the others in its shard their verdicts."""
    if parts := kind_of(job).split(job, shard):
        with summaries.changing_shard(job, shard):
            shard.weight, shard.lease_token = 0, None
            phases.close(shard, ShardState.DONE)
        summaries.add_shards(session, job, parts)
    else:
        abandon(session, job, shard, reason)


def give_up_build(
    farm: Farm,
    session: Session,
    job: Job,
    build_id: int | None,
    conclusion: Conclusion,
    reason: str,
) -> None:
    """A baseline's build that no longer works costs the job only its controls."""
    if build_id == job.build_id:
        phases.conclude(session, job, conclusion, reason)
        return
    for shard in shards.open_of(session, job.id):
        if shard.build_id != build_id:
            continue
        if conclusion is Conclusion.ERROR:
            abandon(session, job, shard, reason)
        elif not _skip(session, job, shard, phases.broken_build(build_id)):
            abandon(session, job, shard, phases.broken_build(build_id))
    advance(farm, session, job)


def build_failed(farm: Farm, session: Session, job: Job, build_id: int | None, output: str) -> None:
    reason = f"the build failed:\n{output[-_BUILD_LOG_CHARS:]}"
    give_up_build(farm, session, job, build_id, Conclusion.FAILURE, reason)


def job_failed(farm: Farm, session: Session, job: Job, shard: Shard, reason: str) -> None:
    """Its flags or its ops are at fault. If they fail only on the baseline, it loses a control."""
    reason = reason[-_BUILD_LOG_CHARS:]
    if shard.purpose is Purpose.CONTROL:
        abandon(session, job, shard, reason)
    elif job.baseline_only and isinstance(shard.work, OpsListingWork):
        _close(job, shard, ShardState.DONE)
        go_on_without(job, reason)
    elif not _skip(session, job, shard, reason):
        phases.conclude(session, job, Conclusion.FAILURE, reason)
    advance(farm, session, job)


def _skip(session: Session, job: Job, shard: Shard, reason: str) -> bool:
    if is_skipped := kind_of(job).skip(session, job, shard, reason):
        _close(job, shard, ShardState.DONE)
    return is_skipped


def _close(job: Job, shard: Shard, state: ShardState) -> None:
    with summaries.changing_shard(job, shard):
        phases.close(shard, state)


def _origin(session: Session, shard: Shard) -> Origin:
    return Origin.of(shard, session.get(Device, shard.device_id) if shard.device_id else None)


def advance(farm: Farm, session: Session, job: Job) -> None:
    """Finish the job if nothing is left to wait for."""
    if job.phase is Phase.UNPLANNED:
        plan_when_possible(farm, session, job)
    if job.state.ended or job.phase is Phase.UNPLANNED:
        return
    if job.deadline and job.deadline <= now():
        _abandon_waiting(session, job)
    if job.summary.weight is None:  # An older release planned it.
        job.summary = summaries.recount(session, job.id)
    is_over = not (job.state.ended or jobs.has_open_shards(session, job.id))
    if is_over and not baselines.unfinished(session, job):
        kind_of(job).finish(farm, session, job)
        automatic.start_for(farm, session, job)


def _abandon_waiting(session: Session, job: Job) -> None:
    for shard in shards.open_of(session, job.id):
        is_late = shard.purpose is Purpose.FIRST_RUN or shard.created_at + _CHECK_WAIT <= now()
        if shard.state is ShardState.WAITING and is_late:
            abandon(session, job, shard, phases.OUT_OF_TIME)
