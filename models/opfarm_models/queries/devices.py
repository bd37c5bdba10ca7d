"""Devices, and the work that they have and wait for."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Integer,
    bindparam,
    case,
    cast,
    exists,
    extract,
    func,
    literal,
    select,
    update,
)
from sqlalchemy.orm import Session

from opfarm_models.messages.inventory import DeviceView
from opfarm_models.messages.workers import Health, Heartbeat, Probe
from opfarm_models.queries import paging, shards
from opfarm_models.queries.lookup import NotFoundError
from opfarm_models.tables.base import UtcDateTime, now
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Shard, ShardState

LOAD_WINDOW = timedelta(hours=1)
_UPDATE = update(Device).filter_by(id=bindparam("device")).returning(Device.model, Device.probe)


def registered(session: Session, **columns: object) -> list[Device]:
    return list(session.scalars(select(Device).filter_by(**columns).order_by(Device.id)))


def of_model(session: Session, model: str) -> Iterator[Device]:
    """Loaded a few at a time, for a reader that needs only one that will do."""
    query = select(Device).filter_by(model=model).order_by(Device.id)
    return (device for [device] in paging.lazily(session, query))


def record_heartbeat(
    session: Session, until: datetime, beat: Heartbeat
) -> tuple[str, Probe | None]:
    """Gives the device's model and its probe. One statement, since a large farm sends so many."""
    news = {
        "device": beat.device,
        "last_seen": now(),
        "online_until": until,
        "reported_health": beat.health,
        "reported_reason": beat.reason,
    }
    cleared = {"probe": None} if beat.probe_passed else {}
    if row := session.connection().execute(_UPDATE, news | cleared).first():
        return row.model, row.probe
    raise NotFoundError(f"there is no device {beat.device!r}")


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
            load=min(loads.get(device.id, 0), 1),
            queue_depth=depths.get(device.model, 0),
        )
        for device in registered(session)
    ]


def _loads(session: Session) -> dict[str | None, float]:
    """The share of the window that each device spent on shards."""
    end = now()
    start = end - LOAD_WINDOW
    began = case((Shard.leased_at > start, Shard.leased_at), else_=literal(start, UtcDateTime))
    ended = func.coalesce(Shard.ended_at, literal(end, UtcDateTime))
    if session.get_bind().dialect.name == "sqlite":
        held = _microseconds_in_sqlite(ended) - _microseconds_in_sqlite(began)
    else:
        held = extract("epoch", ended - began) * 10**6
    is_recent = (Shard.ended_at > start) | (Shard.state == ShardState.LEASED)
    query = select(Shard.device_id, func.sum(held)).where(is_recent, Shard.leased_at.is_not(None))
    return {
        device_id: timedelta(microseconds=int(busy)) / LOAD_WINDOW
        for device_id, busy in session.execute(query.group_by(Shard.device_id))
    }


def _microseconds_in_sqlite(moment: ColumnElement[Any]) -> ColumnElement[int]:
    """It keeps a time as text, and its own functions round that to milliseconds."""
    whole_seconds = cast(func.strftime("%s", func.substr(moment, 1, 19)), Integer)
    return whole_seconds * 10**6 + cast(func.substr(moment, 21), Integer)
