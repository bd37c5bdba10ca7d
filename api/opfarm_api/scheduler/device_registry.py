"""Devices coming, going and saying how they are."""

from datetime import datetime, timedelta

from opfarm_api.core.farm import Farm
from opfarm_api.scheduler import requeue
from opfarm_models.messages.inventory import CapabilityView
from opfarm_models.messages.workers import Health, Heartbeat, HeartbeatReply, Registration
from opfarm_models.queries import devices, queues, shards
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.devices import Device


def register(farm: Farm, registration: Registration) -> None:
    """A drain or a quarantine outlives the worker's restart."""
    with farm.writing() as session:
        device = Device(
            **registration.model_dump(exclude={"offers", "catalog", "families"}),
            fingerprints=_fingerprints(farm, registration),
            offers=[CapabilityView.model_validate(offer) for offer in registration.offers],
            kernels=[offer.kernels for offer in registration.offers],
            switches=[offer.switches for offer in registration.offers],
            reported_health=Health.HEALTHY if registration.offers else Health.TESTING,
            reported_reason="",
            last_seen=now(),
            online_until=_online_until(farm),
        )
        session.merge(device)


def _fingerprints(farm: Farm, registration: Registration) -> list[str]:
    """With the whole catalog's, which is all that the first release's workers and shards have."""
    is_same = registration.catalog == farm.catalog.fingerprint
    families = farm.catalog.fingerprints if is_same else registration.families
    return [registration.catalog, *families.values()]


def heartbeat(farm: Farm, beat: Heartbeat) -> HeartbeatReply:
    until = _online_until(farm)
    with farm.writing() as session:
        model, probe = devices.record_heartbeat(session, until, beat)
        return HeartbeatReply(
            interval=farm.settings.heartbeat_seconds,
            lease_held=shards.renew_lease(session, until, beat),
            probe=probe,
            work_waiting=not beat.lease and queues.has_work_for(session, beat.device, model),
        )


def goodbye(farm: Farm, device_id: str) -> None:
    with farm.writing() as session:
        existing(session, Device, device_id).online_until = now()
    requeue.release_device(farm, device_id, "its worker stopped", counts=False)


def set_drained(farm: Farm, device_id: str, *, drained: bool) -> None:
    """A drained device finishes its shard and takes no more."""
    with farm.writing() as session:
        existing(session, Device, device_id).drained = drained


def forget(farm: Farm, device_id: str) -> None:
    """Its history stays. If it is still alive it registers again, with no drain or quarantine."""
    requeue.release_device(farm, device_id, "its device was removed", counts=False)
    with farm.writing() as session:
        session.delete(existing(session, Device, device_id))


def _online_until(farm: Farm) -> datetime:
    return now() + timedelta(seconds=farm.settings.lease_seconds)
