"""Telling hosts which builds to install. A host installs one at a time, and holds no chip."""

from collections import Counter
from collections.abc import Iterator, Sequence

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.core.isolation import for_each
from opfarm_api.jobs import progress
from opfarm_api.jobs.builds import compiler_cache_for
from opfarm_api.jobs.eligibility import IN_SERVICE, can_be_served, suits_queue
from opfarm_models.database import Session
from opfarm_models.messages.builds import (
    BuildClaim,
    BuildReport,
    BuildState,
    BuildTask,
)
from opfarm_models.messages.jobs import Conclusion
from opfarm_models.queries import builds, devices, jobs, queues, shards
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.queues import newly_waiting


def claim(farm: Farm, request: BuildClaim) -> BuildTask | None:
    with farm.reading() as session:  # Hosts ask often, and mostly there is nothing.
        if not builds.any_awaited(session):
            return None
    with farm.writing() as session:
        builds.mark_lost(session, idle_host=request.host)
        for job, build, environment in _wanted(session, request):
            if request.host in _hosts_out_of_tries(farm, session, job, build.id):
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
                has_paddle_chips=shards.has_paddle_chips(session, job.id, environment),
                artifacts=[*build.spec.wheels, *(compiled or [])],
                compilation=build.compilation if compiled is None else None,
                compiler_cache=compiler_cache_for(job, build),
                time_limit=farm.settings.build_seconds,
            )
    return None


def _wanted(session: Session, request: BuildClaim) -> Iterator[tuple[Job, Build, str]]:
    in_service = [
        d for d in devices.registered(session, host=request.host) if d.health in IN_SERVICE
    ]
    return builds.awaited(session, _needs_met_by(session, in_service), request.installed)


def _needs_met_by(session: Session, some: Sequence[Device]) -> set[str]:
    return {
        queue.needs
        for model in {device.model for device in some}
        for queue in queues.one_of_each_need(session, model)
        if any(suits_queue(device, queue) for device in some)
    }


def _hosts_out_of_tries(farm: Farm, session: Session, job: Job, build_id: int) -> set[str]:
    lost = builds.attempts(session, build_id=build_id, state=BuildState.LOST)
    tries = Counter(each.host for each in lost if each.started_at >= job.created_at)
    return {host for host, count in tries.items() if count >= farm.settings.shard_tries}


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
            # Which of the idle devices are the host's, a task can't say.
            newly_waiting(session).update(shards.queue_depths(session, build_id=attempt.build_id))
        elif report.host_fault:
            attempt.state = BuildState.LOST
        else:
            attempt.state = BuildState.FAILED
            # All are locked first, since ending one takes other locks.
            for job in [jobs.locked(session, each) for each in _jobs_needing(session, attempt)]:
                progress.build_failed(farm, session, job, attempt.build_id, report.log)


def _jobs_needing(session: Session, attempt: BuildAttempt) -> Sequence[int]:
    """Those with a shard for the attempt's host. On another platform the build may well work."""
    needs = _needs_met_by(session, devices.registered(session, host=attempt.host))
    return builds.jobs_awaiting(session, needs, attempt)


def give_up_lost_builds(farm: Farm) -> None:
    """Those that a shard needs, and that each of its hosts has been lost on too often."""
    with farm.reading() as session:
        suspects = builds.often_lost(session, farm.settings.shard_tries)
    for_each(farm, "job,build", suspects, lambda ids: _give_up_if_lost(farm, *ids))


def _give_up_if_lost(farm: Farm, job_id: int, build_id: int) -> None:
    with farm.reading() as session:
        if not _is_lost(farm, session, session.get_one(Job, job_id), build_id):
            return
    with farm.scheduling() as session:
        reason = f"no host could finish the build; its logs are at /builds/{build_id}"
        job = jobs.locked(session, job_id)
        progress.give_up_build(farm, session, job, build_id, Conclusion.ERROR, reason)


def _is_lost(farm: Farm, session: Session, job: Job, build_id: int) -> bool:
    if not (spent := _hosts_out_of_tries(farm, session, job, build_id)):
        return False
    registered = devices.registered(session)
    others = [device for device in registered if device.host not in spent]
    return any(
        can_be_served(registered, queue) and not can_be_served(others, queue)
        for queue in queues.of_job(session, job.id, build_id=build_id)
    )
