"""Devices, and the work that they have and wait for."""

from collections import defaultdict
from datetime import timedelta

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from opfarm_models.messages.inventory import DeviceView
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Shard, ShardState

LOAD_WINDOW = timedelta(hours=1)


def registered(session: Session) -> list[Device]:
    return list(session.scalars(select(Device).order_by(Device.id)))


def leases(session: Session) -> dict[str | None, Shard]:
    """The shard that each working device holds."""
    held = session.scalars(select(Shard).where(Shard.state == ShardState.LEASED))
    return {shard.device_id: shard for shard in held}


def queue_depths(session: Session) -> dict[str, int]:
    query = select(Shard.device_model, func.count()).where(Shard.state == ShardState.WAITING)
    return dict(session.execute(query.group_by(Shard.device_model)).all())


def views(session: Session) -> list[DeviceView]:
    held, depths, loads = leases(session), queue_depths(session), _loads(session)
    own = DeviceView.model_fields.keys() - {"job", "load", "queue_depth"}
    return [
        DeviceView(
            **{name: getattr(device, name) for name in own},
            job=held[device.id].job_id if device.id in held else None,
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
