"""Builds, and the hosts' attempts to install them."""

from collections.abc import Collection, Iterator, Sequence

from sqlalchemy import bindparam, func, select, tuple_, update
from sqlalchemy.orm import Session, defer

from opfarm_models.database import upsert
from opfarm_models.messages.builds import BuildAttemptView, BuildState, BuildView, InstalledBuild
from opfarm_models.queries import paging
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.queues import NO_BUILD, Queue

_ATTEMPTS_SHOWN = 20


def find_or_add(session: Session, key: str, **columns: object) -> Build:
    session.execute(upsert(session, Build).on_conflict_do_nothing(), [{"key": key, **columns}])
    return session.scalars(select(Build).filter_by(key=key)).one()


def any_awaited(session: Session) -> bool:
    return (session.scalar(select(func.max(Queue.build_id))) or NO_BUILD) != NO_BUILD


def awaited(
    session: Session, needs: Collection[str], installed: Collection[InstalledBuild]
) -> Iterator[tuple[Job, Build, str]]:
    """What queues with these needs lack: a build over an environment. The most urgent first."""
    present = [(each.key, each.environment) for each in installed]
    query = (
        select(Queue.priority, Queue.job_id, Queue.build_id, Queue.environment)
        .join(Build, Build.id == Queue.build_id)
        .where(Queue.needs.in_(needs), tuple_(Build.key, Queue.environment).not_in(present))
        .distinct()
        .order_by(Queue.priority.desc(), Queue.job_id, Queue.environment, Queue.build_id)
    )
    for _, job_id, build_id, environment in paging.lazily(session, query):
        yield session.get_one(Job, job_id), session.get_one(Build, build_id), environment


def jobs_awaiting(session: Session, needs: Collection[str], attempt: BuildAttempt) -> Sequence[int]:
    """Those with a queue that has one of these needs, and lacks what the attempt was to install."""
    query = select(Queue.job_id).filter_by(
        build_id=attempt.build_id, environment=attempt.environment
    )
    query = query.where(Queue.needs.in_(needs)).distinct()
    return session.scalars(query.order_by(Queue.job_id)).all()


def often_lost(session: Session, times: int) -> Sequence[tuple[int, int]]:
    """The ids of each job and of a build that it waits for, which has been lost so many times."""
    lost = (
        select(BuildAttempt.build_id)
        .filter_by(state=BuildState.LOST)
        .group_by(BuildAttempt.build_id)
        .having(func.count() >= times)
    )
    query = select(Queue.job_id, Queue.build_id).where(Queue.build_id.in_(lost))
    return session.execute(query.distinct().order_by(Queue.job_id)).all()


def attempts(session: Session, **columns: object) -> Sequence[BuildAttempt]:
    query = select(BuildAttempt).filter_by(**columns).options(defer(BuildAttempt.log))
    return session.scalars(query.order_by(BuildAttempt.id)).all()


def ended(
    session: Session, keys: Collection[str], environment: str
) -> Iterator[tuple[str, int, BuildState]]:
    """The key, id and state of those that a host has made or failed to make. Failures first."""
    query = select(Build.key, Build.id, BuildAttempt.state).join(BuildAttempt)
    # A statement may have only so many parameters.
    query = query.where(Build.key.in_(bindparam(None, list(keys), literal_execute=True)))
    has_failed = (BuildAttempt.state == BuildState.FAILED) & (
        BuildAttempt.environment == environment
    )
    query = query.where(has_failed | (BuildAttempt.state == BuildState.READY))
    yield from session.execute(query.distinct().order_by(BuildAttempt.state))


def mark_lost(session: Session, idle_host: str) -> None:
    """End the attempts of `idle_host`, and of every host that has gone silent."""
    online = select(Device.host).where(Device.online_until > now())
    is_gone = (BuildAttempt.host == idle_host) | BuildAttempt.host.not_in(online)
    query = update(BuildAttempt).filter_by(state=BuildState.BUILDING).where(is_gone)
    session.execute(query.values(state=BuildState.LOST, log="the worker stopped while building"))


def view(session: Session, build_id: int) -> BuildView:
    build = existing(session, Build, build_id)
    query = select(BuildAttempt).filter_by(build_id=build_id).order_by(BuildAttempt.id.desc())
    newest = session.scalars(query.limit(_ATTEMPTS_SHOWN))
    return BuildView(
        id=build.id,
        project=build.project,
        label=build.label,
        spec=build.spec,
        orders=[BuildAttemptView.model_validate(attempt) for attempt in newest],
    )
