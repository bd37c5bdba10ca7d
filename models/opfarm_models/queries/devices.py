"""Devices, and the work that they have and wait for."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import timedelta

from sqlalchemy import exists, func, select
from sqlalchemy.orm import Session

from opfarm_models.messages.inventory import DeviceView
from opfarm_models.messages.workers import Health
from opfarm_models.queries import paging, shards
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Shard, ShardState

LOAD_WINDOW = timedelta(hours=1)


def registered(session: Session, **columns: object) -> list[Device]:
    return list(session.scalars(select(Device).filter_by(**columns).order_by(Device.id)))


def of_model(session: Session, model: str) -> Iterator[Device]:
    """Loaded a few at a time, for a reader that needs only one that will do."""
    query = select(Device).filter_by(model=model).order_by(Device.id)
    return (device for [device] in paging.lazily(session, query))


def count_idle(session: Session, model: str) -> int:
    """Those that are healthy and hold no lease."""
    is_working = exists().where(Shard.device_id == Device.id, Shard.state == ShardState.LEASED)
    query = select(func.count()).where(
        Device.model == model,
        Device.online_until > now(),
        Device.reported_health == Health.HEALTHY,
        ~Device.drained,
        Device.probe.is_(None),
        ~is_working,
    )
    return session.scalars(query).one()


def views(session: Session) -> list[DeviceView]:
    working_on = {shard.device_id: shard.job_id for shard in shards.leased(session)}
    depths, loads = shards.queue_depths(session), _loads(session)
    own = DeviceView.model_fields.keys() - {"job", "load", "queue_depth"}
    return [
        DeviceView(
            **{name: getattr(device, name) for name in own},
            job=working_on.get(device.id),
            load=min(loads[device.id] / LOAD_WINDOW, 1),
            queue_depth=depths.get(device.model, 0),
        )
        for device in registered(session)
    ]


def _loads(session: Session) -> dict[str | None, timedelta]:
    end = now()
    start = end - LOAD_WINDOW
    busy: dict[str | None, timedelta] = defaultdict(timedelta)
    for device_id, leased_at, ended_at in session.execute(
        select(Shard.device_id, Shard.leased_at, Shard.ended_at).where(
            (Shard.ended_at > start) | (Shard.state == ShardState.LEASED)
        )
    ):
        if leased_at:
            busy[device_id] += (ended_at or end) - max(leased_at, start)
    return busy
