"""The waiting shards, grouped so that the scheduler need never look at each of them.

Queues follow their shards at each flush. So change a waiting shard as an object, under its job's
lock, and never with a bulk UPDATE.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ForeignKey, Index, delete, event, exists, insert, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from opfarm_models.tables.base import Base
from opfarm_models.tables.jobs import Job, Purpose, Shard, ShardState

# Values in place of NULL, which the two databases sort differently.
NO_BUILD = 0
NEVER_SERVED = datetime.fromtimestamp(0, UTC)


class Queue(Base):
    """The waiting shards of one job that have the same build and needs. It is never empty."""

    __tablename__ = "queues"

    key: Mapped[str] = mapped_column(primary_key=True)
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    build_id: Mapped[int] = mapped_column(index=True)
    # Copied from the job, to be sorted by.
    priority: Mapped[int]
    served_at: Mapped[datetime]

    # A digest of the columns below. Many queues share it, and the same devices suit them all.
    needs: Mapped[str]
    device_model: Mapped[str]
    runtime: Mapped[str]
    environment: Mapped[str]
    fingerprint: Mapped[str | None]
    only_devices: Mapped[list[str]]
    excluded_chips: Mapped[list[str]]
    purpose: Mapped[Purpose]
    runs_code: Mapped[bool]


Index(
    "ix_queues_turn",
    Queue.device_model,
    Queue.needs,
    Queue.build_id,
    Queue.priority.desc(),
    Queue.served_at,
    Queue.job_id,
)


def newly_waiting(session: Session) -> Counter[str]:
    """How many shards this session has made ready to be claimed, for each device model."""
    counts: Counter[str] = session.info.setdefault("newly_waiting", Counter())
    return counts


def _queue_for(job: Job, shard: Shard) -> dict[str, Any]:
    # A shard that has not been inserted lacks its defaults.
    needs = {
        "device_model": shard.device_model,
        "runtime": shard.runtime,
        "environment": shard.environment,
        "fingerprint": shard.fingerprint,
        "only_devices": shard.only_devices or [],
        "excluded_chips": shard.excluded_chips or [],
        "purpose": shard.purpose or Purpose.FIRST_RUN,
        "runs_code": job.runs_code or bool(shard.build_id),
    }
    digest = hashlib.sha256(json.dumps(needs).encode()).hexdigest()[:24]
    build_id = shard.build_id or NO_BUILD
    return needs | {
        "key": f"{job.id}:{build_id}:{digest}",
        "job_id": job.id,
        "build_id": build_id,
        "priority": job.priority,
        "served_at": job.served_at or NEVER_SERVED,
        "needs": digest,
    }


@event.listens_for(Session, "before_flush")
def _place_shards(session: Session, *_: object) -> None:
    joined = {}
    for shard in (each for each in (*session.new, *session.dirty) if isinstance(each, Shard)):
        is_waiting = shard.state in (None, ShardState.WAITING)
        queue = _queue_for(session.get_one(Job, shard.job_id), shard) if is_waiting else None
        key = queue["key"] if queue else None
        if key == shard.queue:
            continue
        if shard.queue:
            session.info.setdefault("queues_left", set()).add(shard.queue)
        if queue:
            joined[key] = queue
            newly_waiting(session)[shard.device_model] += 1
        shard.queue = key
    if joined:
        known = set(session.scalars(select(Queue.key).where(Queue.key.in_(joined))))
        if new := [queue for key, queue in joined.items() if key not in known]:
            session.connection().execute(insert(Queue), new)


@event.listens_for(Session, "after_flush")
def _drop_empty_queues(session: Session, *_: object) -> None:
    if left := session.info.pop("queues_left", None):
        drop_if_empty(session, left)


def drop_if_empty(session: Session, keys: Iterable[str]) -> None:
    is_empty = ~exists().where(Shard.queue == Queue.key)
    session.connection().execute(delete(Queue).where(Queue.key.in_(list(keys)), is_empty))
