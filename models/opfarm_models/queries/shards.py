"""Shards: those that wait, and the leases on the others."""

from collections.abc import Collection, Sequence
from datetime import datetime

from sqlalchemy import Text, cast, exists, func, select, update
from sqlalchemy.orm import Session

from opfarm_models.messages.workers import CaseWork, ExploreWork, Heartbeat
from opfarm_models.queries import jobs
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import OPEN_SHARD_STATES, Job, Purpose, Shard, ShardState
from opfarm_models.tables.results import Place

_IS_WAITING = Shard.state == ShardState.WAITING
_IS_LEASED = Shard.state == ShardState.LEASED


def open_of(session: Session, job_id: int) -> list[Shard]:
    query = select(Shard).where(Shard.job_id == job_id, Shard.state.in_(OPEN_SHARD_STATES))
    return list(session.scalars(query.order_by(Shard.id)))


def runtimes_of(session: Session, job_id: int, environment: str) -> list[str]:
    query = select(Shard.runtime).filter_by(job_id=job_id, environment=environment).distinct()
    return sorted(session.scalars(query))


def places_of(session: Session, job_id: int) -> set[Place]:
    query = select(Shard.device_model, Shard.runtime, Shard.environment).filter_by(job_id=job_id)
    return {Place(*row) for row in session.execute(query.distinct())}


def fingerprints_by_op(session: Session, job_id: int) -> dict[str, str | None]:
    rows = session.execute(select(Shard.work, Shard.fingerprint).filter_by(job_id=job_id))
    works = ((w.regular if isinstance(w, ExploreWork) else w, each) for w, each in rows)
    of_cases = ((work, each) for work, each in works if isinstance(work, CaseWork))
    return {cell.op: each for work, each in of_cases for cell in work.cells}


def jobs_waiting_for(session: Session, device_model: str) -> Sequence[Job]:
    """By priority. Among equals, the one served longest ago is first."""
    has_work = exists().where(
        Shard.job_id == Job.id, _IS_WAITING, Shard.device_model == device_model
    )
    query = select(Job).where(jobs.IS_ACTIVE, has_work)
    order = (Job.priority.desc(), Job.served_at.nulls_first(), Job.id)
    return session.scalars(query.order_by(*order)).all()


def waiting(session: Session, job_id: int, device_model: str) -> Sequence[Shard]:
    """The heaviest first."""
    query = select(Shard).filter_by(job_id=job_id, device_model=device_model).where(_IS_WAITING)
    return session.scalars(query.order_by(Shard.weight.desc(), Shard.id)).all()


def waiting_for_few_devices(session: Session) -> Sequence[Shard]:
    is_limited = cast(Shard.excluded_chips, Text) != "[]"
    is_limited |= Shard.purpose == Purpose.CONTROL
    return session.scalars(select(Shard).where(_IS_WAITING, is_limited)).all()


def waiting_without(session: Session, fingerprints: Collection[str]) -> Sequence[Shard]:
    """Those that need an op family with none of these fingerprints."""
    query = select(Shard).where(_IS_WAITING, Shard.fingerprint.not_in(fingerprints))
    return session.scalars(query).all()


def queue_depths(session: Session) -> dict[str, int]:
    query = select(Shard.device_model, func.count()).where(_IS_WAITING)
    return dict(session.execute(query.group_by(Shard.device_model)).all())


def waiting_since(session: Session) -> dict[str, datetime]:
    """When the oldest waiting shard of each device model was made."""
    query = select(Shard.device_model, func.min(Shard.created_at)).where(_IS_WAITING)
    return dict(session.execute(query.group_by(Shard.device_model)).all())


def leased(session: Session, **columns: object) -> Sequence[Shard]:
    return session.scalars(select(Shard).where(_IS_LEASED).filter_by(**columns)).all()


def expired(session: Session) -> Sequence[Shard]:
    return session.scalars(select(Shard).where(_IS_LEASED, Shard.lease_until < now())).all()


def total_weight(session: Session, job_id: int) -> int:
    return int(session.scalar(select(func.sum(Shard.weight)).filter_by(job_id=job_id)) or 0)


def renew_leases(session: Session, until: datetime) -> None:
    session.execute(update(Shard).where(_IS_LEASED).values(lease_until=until))


def renew_lease(session: Session, until: datetime, beat: Heartbeat) -> bool:
    """Whether the device still holds the lease that it names."""
    query = (
        update(Shard)
        .where(_IS_LEASED, Shard.device_id == beat.device, Shard.lease_token == beat.lease)
        .values(lease_until=until, progress=beat.progress, delay=beat.delay)
    )
    return bool(session.scalars(query.returning(Shard.id)).all())
