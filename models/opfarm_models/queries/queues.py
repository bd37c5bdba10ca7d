"""What waits, and whose turn it is. These read a row for each need, however long the queues are."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    ScalarSelect,
    bindparam,
    exists,
    func,
    literal_column,
    select,
    true,
    union_all,
    update,
)
from sqlalchemy.orm import Session, aliased, undefer

from opfarm_models.messages.builds import InstalledBuild
from opfarm_models.queries import distinct, jobs, paging
from opfarm_models.tables.builds import Build
from opfarm_models.tables.jobs import Job, Phase, Shard, ShardState
from opfarm_models.tables.queues import NO_BUILD, Queue

_Other = aliased(Queue)
_OF_MODEL = _Other.device_model == bindparam("model")


def _first_key(*where: ColumnElement[bool]) -> ScalarSelect[Any]:
    query = select(_Other.key).where(_OF_MODEL, _Other.needs == _NEEDS.c.value, *where)
    order = (_Other.build_id, _Other.priority.desc(), _Other.served_at, _Other.job_id)
    return query.order_by(*order).limit(1).scalar_subquery()


# Built once, since building these takes longer than running them.
_MODELS = distinct.values_of(_Other.device_model)
_NEEDS = distinct.values_of(_Other.needs, _OF_MODEL)
_BUILDS = union_all(
    select(literal_column(str(NO_BUILD)).label("id")),
    select(Build.id).where(Build.key.in_(bindparam("builds", expanding=True))),
).subquery()
_SAMPLE_KEYS = select(_first_key()).select_from(_NEEDS)
_IS_NOT_SKIPPED = _Other.job_id.not_in(bindparam("skipped", expanding=True))
_HEAD_KEYS = select(_first_key(_Other.build_id == _BUILDS.c.id, _IS_NOT_SKIPPED)).select_from(
    _NEEDS.join(_BUILDS, true())
)
_SAMPLES = select(Queue).where(Queue.key.in_(_SAMPLE_KEYS))
_HEADS = (
    select(Queue, Build.key)
    .outerjoin(Build, Build.id == Queue.build_id)
    .where(Queue.key.in_(_HEAD_KEYS))
    .order_by(Queue.priority.desc(), Queue.served_at, Queue.job_id)
)
_HEAVIEST_FIRST = (Shard.weight.desc(), Shard.id)
_FIRST_SHARD = select(Shard.id).where(Shard.queue == Queue.key).order_by(*_HEAVIEST_FIRST).limit(1)
_FIRST_SHARDS = select(_FIRST_SHARD.correlate(Queue).scalar_subquery()).where(
    Queue.key.in_(bindparam("keys", expanding=True))
)
_HEAVIEST = (
    select(Shard)
    .options(undefer(Shard.work))
    .where(Shard.id.in_(_FIRST_SHARDS))
    .order_by(*_HEAVIEST_FIRST)
    .limit(1)
)
_HAS_WORK = select(
    select(func.min(_Other.needs)).where(_OF_MODEL).scalar_subquery().is_not(None)
    | exists().where(Shard.device_id == bindparam("device"), Shard.state == ShardState.LEASED)
)


def models(session: Session) -> list[str]:
    """The device models that shards wait for."""
    return [model for model in session.scalars(select(_MODELS)) if model is not None]


def has_work_for(session: Session, device_id: str, model: str) -> bool:
    """Whether shards wait for its model, or it has a lease, which a claim would set free."""
    return bool(session.connection().scalar(_HAS_WORK, {"device": device_id, "model": model}))


def one_of_each_need(session: Session, model: str) -> Sequence[Queue]:
    return session.scalars(_SAMPLES, {"model": model}).all()


def first_in_turn(
    session: Session, model: str, installed: Collection[InstalledBuild], skipped_jobs: list[int]
) -> Iterator[tuple[Queue, str | None]]:
    """For each need and each installed build, the queue whose turn it is, with the build's key.

    They come by priority. Among equals, the job that was served longest ago is first.
    """
    ready = {(each.key, each.environment) for each in installed}
    builds = list({each.key for each in installed})
    wanted = {"model": model, "builds": builds, "skipped": skipped_jobs}
    for queue, build in session.execute(_HEADS, wanted).all():
        if not build or (build, queue.environment) in ready:
            yield queue, build


def of_job(session: Session, job_id: int, **columns: object) -> Iterator[Queue]:
    """In an order that means nothing, but stays the same."""
    query = select(Queue).filter_by(job_id=job_id, **columns).order_by(Queue.needs, Queue.key)
    return (queue for [queue] in paging.lazily(session, query))


def heaviest_shard(session: Session, keys: Collection[str]) -> Shard | None:
    return session.scalar(_HEAVIEST, {"keys": list(keys)})


def mark_served(session: Session, job: Job) -> None:
    query = update(Queue).where(Queue.job_id == job.id).values(served_at=job.served_at)
    session.connection().execute(query)


def shards_with(session: Session, samples: Collection[Queue], **columns: object) -> Sequence[Shard]:
    """Every shard that has the needs of one of these."""
    if not samples:
        return []
    keys = select(Queue.key).filter_by(**columns)
    keys = keys.where(Queue.needs.in_({queue.needs for queue in samples}))
    return session.scalars(select(Shard).where(Shard.queue.in_(keys)).order_by(Shard.id)).all()


def count_competing(session: Session, job: Job, most: int) -> int:
    rivals = select(Job.id).where(jobs.IS_ACTIVE, Job.id != job.id, Job.priority >= job.priority)
    return session.scalars(select(func.count()).select_from(rivals.limit(most).subquery())).one()


def jobs_by_phase(session: Session) -> dict[Phase, int]:
    """Of those that have not ended."""
    query = select(Job.phase, func.count()).where(jobs.IS_ACTIVE).group_by(Job.phase)
    return dict(session.execute(query).all())
