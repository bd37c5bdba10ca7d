"""Telling hosts which builds to install. A host installs one at a time, and holds no chip."""

from collections.abc import Iterator

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import progress
from opfarm_api.jobs.eligibility import can_be_run, suits
from opfarm_models.database import Session
from opfarm_models.messages.builds import (
    BuildClaim,
    BuildReport,
    BuildState,
    BuildTask,
    InstalledBuild,
)
from opfarm_models.messages.jobs import Conclusion
from opfarm_models.queries import builds, devices, jobs, shards
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState


def claim(farm: Farm, request: BuildClaim) -> BuildTask | None:
    with farm.reading() as session:  # Hosts ask often, and mostly there is nothing.
        if not builds.awaited(session):
            return None
    with farm.writing() as session:
        builds.mark_lost(session, idle_host=request.host)
        for job, build, environment in _wanted(session, request):
            if _has_no_tries_left(farm, session, job, build, request.host):
                continue
            existing(session, Build, build.id, lock=True)
            earlier = builds.attempts(session, build_id=build.id, platform=request.platform)
            compiled = next((each.compiled for each in earlier if each.compiled), None)
            is_compiling = any(each.state is BuildState.BUILDING for each in earlier)
            if build.compilation and compiled is None and is_compiling:
                continue
            attempt = BuildAttempt(
                build_id=build.id,
                host=request.host,
                environment=environment,
                platform=request.platform,
            )
            session.add(attempt)
            session.flush()
            return BuildTask(
                **build.spec.model_dump(include={"requirements", "indexes", "on_base"}),
                id=attempt.id,
                key=build.key,
                environment=environment,
                runtimes=shards.runtimes_of(session, job.id, environment),
                artifacts=[*build.spec.wheels, *(compiled or [])],
                compilation=build.compilation if compiled is None else None,
                time_limit=farm.settings.build_seconds,
            )
    return None


def _wanted(session: Session, request: BuildClaim) -> Iterator[tuple[Job, Build, str]]:
    here = _devices_on(session, request.host)
    for job, build in builds.awaited(session):
        runnable = (
            shard for shard in _waiting(session, job, build.id) if can_be_run(here, job, shard)
        )
        for environment in sorted({shard.environment for shard in runnable}):
            if InstalledBuild(key=build.key, environment=environment) not in request.installed:
                yield job, build, environment


def _devices_on(session: Session, host: str) -> list[Device]:
    return [device for device in devices.registered(session) if device.host == host]


def _waiting(session: Session, job: Job, build_id: int) -> list[Shard]:
    own = (shard for shard in shards.open_of(session, job.id) if shard.build_id == build_id)
    return [shard for shard in own if shard.state is ShardState.WAITING]


def _has_no_tries_left(farm: Farm, session: Session, job: Job, build: Build, host: str) -> bool:
    lost = builds.attempts(session, build_id=build.id, host=host, state=BuildState.LOST)
    return sum(each.started_at >= job.created_at for each in lost) >= farm.settings.shard_tries


def accept(farm: Farm, attempt_id: int, report: BuildReport) -> None:
    for artifact in report.compiled:
        if not farm.artifacts.find(artifact.sha256):
            raise InvalidRequestError(f"{artifact.name} has not been uploaded", "compiled")
    with farm.scheduling() as session:
        attempt = existing(session, BuildAttempt, attempt_id, lock=True)
        if attempt.state in (BuildState.READY, BuildState.FAILED):
            return
        attempt.log = report.log
        if report.ok:
            attempt.state, attempt.compiled = BuildState.READY, report.compiled or None
        elif report.host_fault:
            attempt.state = BuildState.LOST
        else:
            attempt.state = BuildState.FAILED
            # All are locked first, since ending one takes other locks.
            for job in [jobs.locked(session, each.id) for each in _jobs_needing(session, attempt)]:
                progress.build_failed(farm, session, job, attempt.build_id, report.log)


def _jobs_needing(session: Session, attempt: BuildAttempt) -> Iterator[Job]:
    """Those with a shard for the attempt's host. On another platform the build may well work."""
    here = _devices_on(session, attempt.host)
    for job in jobs.active(session):
        waiting = (
            s
            for s in _waiting(session, job, attempt.build_id)
            if s.environment == attempt.environment
        )
        if any(suits(device, job, shard) for shard in waiting for device in here):
            yield job


def give_up_lost_builds(farm: Farm) -> None:
    """Those that a shard needs, and that each of its hosts has been lost on too often."""
    with farm.reading() as session:
        awaited = builds.awaited(session)
        lost = [(job.id, build.id) for job, build in awaited if _is_lost(farm, session, job, build)]
    for job_id, build_id in lost:
        with farm.scheduling() as session:
            reason = f"no host could finish the build; its logs are at /api/v1/builds/{build_id}"
            job = jobs.locked(session, job_id)
            progress.give_up_build(farm, session, job, build_id, Conclusion.ERROR, reason)


def _is_lost(farm: Farm, session: Session, job: Job, build: Build) -> bool:
    registered = devices.registered(session)
    hosts = {device.host for device in registered}
    spent = {host for host in hosts if _has_no_tries_left(farm, session, job, build, host)}
    others = [device for device in registered if device.host not in spent]
    return bool(spent) and any(
        can_be_run(registered, job, shard) and not can_be_run(others, job, shard)
        for shard in _waiting(session, job, build.id)
    )
