"""Which devices may run a shard."""

from collections.abc import Iterable

from opfarm_models.messages.workers import Health
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard
from opfarm_models.tables.queues import Queue

# A device in one of these takes work now, or is about to without anyone's help.
IN_SERVICE = (Health.HEALTHY, Health.TESTING)


def suits(device: Device, job: Job, shard: Shard) -> bool:
    """Whether it could run the shard, health and builds permitting."""
    return _meets(device, shard, runs_code=job.runs_code or bool(shard.build_id))


def suits_queue(device: Device, queue: Queue) -> bool:
    return _meets(device, queue, runs_code=queue.runs_code)


def _meets(device: Device, needs: Shard | Queue, *, runs_code: bool) -> bool:
    return (
        device.model == needs.device_model
        and (needs.fingerprint is None or needs.fingerprint in device.fingerprints)
        and device.has(needs.runtime, needs.environment)
        and (not needs.only_devices or device.id in needs.only_devices)
        and device.chip not in needs.excluded_chips
        and (device.allows_builds or not runs_code)
    )


def can_be_run(devices: Iterable[Device], job: Job, shard: Shard) -> bool:
    return any(device.health in IN_SERVICE and suits(device, job, shard) for device in devices)


def can_be_served(devices: Iterable[Device], queue: Queue) -> bool:
    return any(device.health in IN_SERVICE and suits_queue(device, queue) for device in devices)
