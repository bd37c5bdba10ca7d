"""Shards: those that wait, and the leases on the others."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import bindparam, func, select, update
from sqlalchemy.orm import Session

from opfarm_models.messages.workers import CaseWork, ExploreWork, Heartbeat, Work
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import OPEN_SHARD_STATES, Purpose, Shard, ShardState
from opfarm_models.tables.results import Place

_IS_WAITING = Shard.state == ShardState.WAITING
_IS_LEASED = Shard.state == ShardState.LEASED
_RENEW = update(Shard).where(
    _IS_LEASED, Shard.device_id == bindparam("device"), Shard.lease_token == bindparam("token")
)


def open_of(session: Session, job_id: int) -> list[Shard]:
    query = select(Shard).where(Shard.job_id == job_id, Shard.state.in_(OPEN_SHARD_STATES))
    return list(session.scalars(query.order_by(Shard.id)))


def open_first_runs(session: Session, job_id: int) -> Sequence[Work]:
    query = select(Shard.work).filter_by(job_id=job_id, purpose=Purpose.FIRST_RUN)
    return session.scalars(query.where(Shard.state.in_(OPEN_SHARD_STATES))).all()


def runtimes_of(session: Session, job_id: int, environment: str) -> list[str]:
    query = select(Shard.runtime).filter_by(job_id=job_id, environment=environment).distinct()
    return sorted(session.scalars(query))


def has_paddle_chips(session: Session, job_id: int, environment: str) -> bool:
    query = select(Shard.id).filter_by(job_id=job_id, environment=environment, runtime="paddle")
    return session.scalar(query.where(Shard.device_kind != "cpu").limit(1)) is not None


def places_of(session: Session, job_id: int) -> set[Place]:
    query = select(Shard.device_model, Shard.runtime, Shard.environment).filter_by(job_id=job_id)
    return {Place(*row) for row in session.execute(query.distinct())}


def fingerprints_by_op(session: Session, job_id: int) -> dict[str, str | None]:
    rows = session.execute(select(Shard.work, Shard.fingerprint).filter_by(job_id=job_id))
    works = ((w.regular if isinstance(w, ExploreWork) else w, each) for w, each in rows)
    of_cases = ((work, each) for work, each in works if isinstance(work, CaseWork))
    return {cell.op: each for work, each in of_cases for cell in work.cells}


def queue_depths(session: Session, **columns: object) -> dict[str, int]:
    query = select(Shard.device_model, func.count()).filter_by(**columns).where(_IS_WAITING)
    return dict(session.execute(query.group_by(Shard.device_model)).all())


def waiting_since(session: Session) -> dict[str, datetime]:
    """When the oldest waiting shard of each device model was made."""
    query = select(Shard.device_model, func.min(Shard.created_at)).where(_IS_WAITING)
    return dict(session.execute(query.group_by(Shard.device_model)).all())


def leased(session: Session, **columns: object) -> Sequence[Shard]:
    return session.scalars(select(Shard).where(_IS_LEASED).filter_by(**columns)).all()


def expired(session: Session, **columns: object) -> Sequence[Shard]:
    query = select(Shard).where(_IS_LEASED, Shard.lease_until < now())
    return session.scalars(query.filter_by(**columns)).all()


def total_weight(session: Session, job_id: int) -> int:
    return int(session.scalar(select(func.sum(Shard.weight)).filter_by(job_id=job_id)) or 0)


def renew_lease(session: Session, until: datetime, beat: Heartbeat) -> bool:
    """Whether the device still holds the lease that it names."""
    if not beat.lease:
        return False
    news = {"lease_until": until, "progress": beat.progress, "delay": beat.delay}
    lease = {"device": beat.device, "token": beat.lease}
    return bool(session.connection().execute(_RENEW, lease | news).rowcount)
