"""Telling hosts which builds to install. A host installs one at a time, and holds no chip."""

from collections.abc import Iterator

from sqlalchemy import func, select, update
from sqlalchemy.orm import Session

from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.jobs import completion
from opfarm_api.jobs.eligibility import can_be_run, suits
from opfarm_models.messages.builds import (
    Artifact,
    BuildAttemptView,
    BuildClaim,
    BuildReport,
    BuildState,
    BuildTask,
    BuildView,
    InstalledBuild,
)
from opfarm_models.messages.jobs import Conclusion, JobState
from opfarm_models.queries import devices, jobs
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

_ORDERS_SHOWN = 20


def claim(farm: Farm, request: BuildClaim) -> BuildTask | None:
    with farm.reading() as session:  # Hosts ask often, and mostly there is nothing.
        if not _waiting_builds(session):
            return None
    with farm.writing() as session:
        _write_off_dead_orders(session, request.host)
        for job, build, environment in _wanted(session, request):
            if _losses(session, job, request.host) >= farm.settings.shard_tries:
                continue
            existing(session, Build, build.id, lock=True)
            compiled = _compiled(session, build, request.platform)
            if build.compilation and compiled is None and _compiling(session, build, request):
                continue
            return _order(farm, session, request, job, build, environment, compiled)
    return None


def _waiting_builds(session: Session) -> list[tuple[Job, Build]]:
    query = select(Job, Build).join(Build).where(jobs.IS_ACTIVE, Job.catalog.is_not(None))
    return [(j, b) for j, b in session.execute(query.order_by(Job.priority.desc(), Job.id))]


def _wanted(session: Session, request: BuildClaim) -> Iterator[tuple[Job, Build, str]]:
    here = [device for device in devices.registered(session) if device.host == request.host]
    for job, build in _waiting_builds(session):
        waiting = (s for s in jobs.open_shards(session, job.id) if s.state is ShardState.WAITING)
        for environment in sorted({s.environment for s in waiting if can_be_run(here, job, s)}):
            if InstalledBuild(key=build.key, environment=environment) not in request.installed:
                yield job, build, environment


def _write_off_dead_orders(session: Session, asking_host: str) -> None:
    """A host that asks again, or has gone silent, is not building any more."""
    online = select(Device.host).where(Device.online_until > now())
    dead = (BuildAttempt.host == asking_host) | BuildAttempt.host.not_in(online)
    lost = {"state": BuildState.LOST, "log": "the worker stopped while building"}
    session.execute(
        update(BuildAttempt).where(BuildAttempt.state == BuildState.BUILDING, dead).values(lost)
    )


def _losses(session: Session, job: Job, host: str) -> int:
    query = (
        select(func.count())
        .select_from(BuildAttempt)
        .where(BuildAttempt.started_at >= job.created_at)
    )
    lost = query.filter_by(build_id=job.build_id, host=host, state=BuildState.LOST)
    return session.scalars(lost).one()


def _compiled(session: Session, build: Build, platform: str) -> list[Artifact] | None:
    query = select(BuildAttempt.compiled).filter_by(build_id=build.id, platform=platform)
    return session.scalar(
        query.where(BuildAttempt.compiled.is_not(None)).order_by(BuildAttempt.id).limit(1)
    )


def _compiling(session: Session, build: Build, request: BuildClaim) -> bool:
    query = select(BuildAttempt.id).filter_by(build_id=build.id, platform=request.platform)
    return session.scalar(query.filter_by(state=BuildState.BUILDING).limit(1)) is not None


def _order(
    farm: Farm,
    session: Session,
    request: BuildClaim,
    job: Job,
    build: Build,
    environment: str,
    compiled: list[Artifact] | None,
) -> BuildTask:
    order = BuildAttempt(
        build_id=build.id, host=request.host, environment=environment, platform=request.platform
    )
    session.add(order)
    session.flush()
    runtimes = select(Shard.runtime).filter_by(job_id=job.id, environment=environment).distinct()
    return BuildTask(
        id=order.id,
        key=build.key,
        environment=environment,
        runtimes=sorted(session.scalars(runtimes)),
        requirements=build.spec.requirements,
        indexes=build.spec.indexes,
        on_base=build.spec.on_base,
        artifacts=[*build.spec.wheels, *(compiled or [])],
        compilation=build.compilation if compiled is None else None,
        time_limit=farm.settings.build_seconds,
    )


def accept(farm: Farm, order_id: int, report: BuildReport) -> None:
    for artifact in report.compiled:
        if not farm.artifacts.find(artifact.sha256):
            raise InvalidRequestError(f"{artifact.name} has not been uploaded", "compiled")
    with farm.scheduling() as session:
        order = existing(session, BuildAttempt, order_id, lock=True)
        if order.state in (BuildState.READY, BuildState.FAILED):
            return
        order.log = report.log
        if report.ok:
            order.state, order.compiled = BuildState.READY, report.compiled or None
        elif report.host_fault:
            order.state = BuildState.LOST
        else:
            order.state = BuildState.FAILED
            for job in _jobs_needing(session, order):
                completion.fail_for_build(session, jobs.locked(session, job.id), report.log)


def _jobs_needing(session: Session, order: BuildAttempt) -> list[Job]:
    """Those with a shard for the order's host. On another platform the build may well work."""
    here = [device for device in devices.registered(session) if device.host == order.host]
    query = select(Job, Shard).join(Shard).where(Job.build_id == order.build_id)
    query = query.where(Shard.state == ShardState.WAITING, Shard.environment == order.environment)
    waiting = session.execute(query.order_by(Job.id))
    return list({job: None for job, shard in waiting if any(suits(d, job, shard) for d in here)})


def end_hopeless_jobs(farm: Farm) -> None:
    """Those with a shard whose every host has tried to build, and been lost, too often."""
    with farm.reading() as session:
        hopeless = [j.id for j, _ in _waiting_builds(session) if _is_hopeless(farm, session, j)]
    for job_id in hopeless:
        with farm.writing() as session:
            job = jobs.locked(session, job_id)
            reason = (
                f"no host could finish the build; its logs are at /api/v1/builds/{job.build_id}"
            )
            completion.end(session, job, JobState.DONE, Conclusion.ERROR, reason)


def _is_hopeless(farm: Farm, session: Session, job: Job) -> bool:
    registered = devices.registered(session)
    hosts = {device.host for device in registered}
    spent = {host for host in hosts if _losses(session, job, host) >= farm.settings.shard_tries}
    if not spent:
        return False
    others = [device for device in registered if device.host not in spent]
    return any(
        can_be_run(registered, job, shard) and not can_be_run(others, job, shard)
        for shard in jobs.open_shards(session, job.id)
    )


def view(session: Session, build_id: int) -> BuildView:
    build = existing(session, Build, build_id)
    query = select(BuildAttempt).filter_by(build_id=build_id).order_by(BuildAttempt.id.desc())
    orders = [
        BuildAttemptView.model_validate(o) for o in session.scalars(query.limit(_ORDERS_SHOWN))
    ]
    return BuildView(
        id=build.id, project=build.project, label=build.label, spec=build.spec, orders=orders
    )
