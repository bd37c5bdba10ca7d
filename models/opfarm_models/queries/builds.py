"""Builds, and the hosts' attempts to install them."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session, defer

from opfarm_models.database import upsert
from opfarm_models.messages.builds import BuildAttemptView, BuildState, BuildView
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.builds import Build, BuildAttempt
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard, ShardState

_ATTEMPTS_SHOWN = 20


def find_or_add(session: Session, key: str, **columns: object) -> Build:
    session.execute(upsert(session, Build).on_conflict_do_nothing(), [{"key": key, **columns}])
    return session.scalars(select(Build).filter_by(key=key)).one()


def awaited(session: Session) -> Sequence[tuple[Job, Build]]:
    """Each build that a job has a waiting shard for, the most urgent first."""
    pairs = (
        select(Shard.job_id, Shard.build_id)
        .filter_by(state=ShardState.WAITING)
        .distinct()
        .subquery()
    )
    query = (
        select(Job, Build)
        .join(pairs, pairs.c.job_id == Job.id)
        .join(Build, pairs.c.build_id == Build.id)
    )
    return session.execute(query.order_by(Job.priority.desc(), Job.id)).all()


def attempts(session: Session, **columns: object) -> Sequence[BuildAttempt]:
    query = select(BuildAttempt).filter_by(**columns).options(defer(BuildAttempt.log))
    return session.scalars(query.order_by(BuildAttempt.id)).all()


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
