"""Whether a chip may be used now, as far as its driver can tell."""

from dataclasses import dataclass

from opfarm_models.messages.workers import Health
from opfarm_workers.devices.discovery import AscendChip
from opfarm_workers.devices.npu_smi import ChipStatus, NpuSmiError

# An idle 910B or A3 chip shows up to 3,400 MB in use.
_IDLE_MB = 4096
_USABLE = ("ok", "warning")
_TAKEN_BY_A_CONTAINER = "-8020"


@dataclass(frozen=True)
class HealthState:
    health: Health
    reason: str = ""
    alarm: bool = False
    """The chip itself reports a fault, so what it has just computed can't be trusted."""


HEALTHY = HealthState(Health.HEALTHY)
# A warning may be no more than a network port that is down.
_WARNED = HealthState(Health.HEALTHY, "npu-smi reports Warning")


def driver_health(chip: AscendChip | None, *, since: float, shared: bool) -> HealthState:
    """Call it while none of the farm's runners is on the chip: any process there is another's."""
    if chip is None:
        return HEALTHY
    try:
        status = chip.smi.status(since).chips.get(chip.address)
        if status is None:
            return HealthState(Health.QUARANTINED, "npu-smi no longer lists it", alarm=True)
        if status.health.lower() not in _USABLE:
            reason = f"npu-smi reports {status.health} {chip.smi.alarm(chip.address)}".strip()
            return HealthState(Health.QUARANTINED, reason, alarm=True)
    except (NpuSmiError, OSError) as error:
        taken = _TAKEN_BY_A_CONTAINER in str(error)
        return HealthState(Health.BUSY if taken else Health.QUARANTINED, str(error))
    if not shared and (user := _other_user(status)):
        return HealthState(Health.BUSY, user)
    return HEALTHY if status.health.lower() == "ok" else _WARNED


def _other_user(status: ChipStatus) -> str | None:
    if status.processes:
        return f"in use by process {', '.join(map(str, sorted(set(status.processes))))}"
    # npu-smi does not list another container's processes, but their memory shows.
    if status.used_mb > _IDLE_MB:
        return f"in use by a process that is not listed: {status.used_mb} MB is taken"
    return None
