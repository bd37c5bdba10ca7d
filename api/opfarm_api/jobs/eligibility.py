"""Which devices may run a shard."""

from collections.abc import Iterable

from opfarm_models.messages.workers import Health
from opfarm_models.tables.devices import Device
from opfarm_models.tables.jobs import Job, Shard

# A device in one of these takes work now, or is about to without anyone's help.
IN_SERVICE = (Health.HEALTHY, Health.TESTING)


def suits(device: Device, job: Job, shard: Shard) -> bool:
    """Whether it could run the shard, health and builds permitting."""
    return (
        device.model == shard.device_model
        and (shard.fingerprint is None or shard.fingerprint in device.fingerprints)
        and device.has(shard.runtime, shard.environment)
        and (not shard.only_devices or device.id in shard.only_devices)
        and device.chip not in shard.excluded_chips
        and (device.allows_builds or not (job.runs_code or shard.build_id))
    )


def can_be_run(devices: Iterable[Device], job: Job, shard: Shard) -> bool:
    return any(device.health in IN_SERVICE and suits(device, job, shard) for device in devices)
