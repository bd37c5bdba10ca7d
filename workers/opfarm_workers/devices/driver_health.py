"""Whether a chip may be used now, as far as its driver can tell."""

from dataclasses import dataclass

from opfarm_models.messages.workers import Health
from opfarm_workers.devices.discovery import AscendChip
from opfarm_workers.devices.npu_smi import ChipStatus, NpuSmiError

# What a driver keeps for itself differs between its versions, from 1 MB to over 4,000. So a chip is
# compared with the least that its like have shown, among which idle ones differ by about 300 MB.
_IDLE_SPREAD_MB = 2048
# For a host whose chips have all been busy from the start. On a large chip the drivers seen keep
# under a tenth, but an idle Ascend 310 shows 2,700 of its 8,192 MB.
_DRIVERS_SHARE = 1 / 4
_DRIVERS_MB_ON_A_SMALL_CHIP = 4096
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


def driver_health(
    chip: AscendChip | None, *, since: float, shared: bool, own_runners: int = 0
) -> HealthState:
    """`own_runners` is how many of the caller's may be on the chip. Any more are another's."""
    if chip is None:
        return HEALTHY
    try:
        status = chip.smi.status(since).chips.get(chip.address)
        if status is None:
            return HealthState(Health.QUARANTINED, "npu-smi no longer lists it", alarm=True)
        if not status.usable:
            reason = f"npu-smi reports {status.health} {chip.smi.alarm(chip.address)}".strip()
            return HealthState(Health.QUARANTINED, reason, alarm=True)
    except (NpuSmiError, OSError) as error:
        taken = _TAKEN_BY_A_CONTAINER in str(error)
        return HealthState(Health.BUSY if taken else Health.QUARANTINED, str(error))
    if not shared and (user := _other_user(status, chip.smi.least_used_mb(status), own_runners)):
        return HealthState(Health.BUSY, user)
    return HEALTHY if status.health.lower() == "ok" else _WARNED


def _other_user(status: ChipStatus, idle_mb: int, own_runners: int) -> str | None:
    # Counted, not matched: in a container, npu-smi gives the pids of the host.
    if len(pids := sorted(set(status.processes))) > own_runners:
        ours = f", of which this worker has at most {own_runners}" if own_runners else ""
        return f"in use by process {', '.join(map(str, pids))}{ours}"
    # npu-smi does not list another container's processes, but their memory shows.
    most_for_the_driver = max(status.total_mb * _DRIVERS_SHARE, _DRIVERS_MB_ON_A_SMALL_CHIP)
    most_when_idle = min(idle_mb + _IDLE_SPREAD_MB, most_for_the_driver)
    if not own_runners and status.used_mb > most_when_idle:
        return f"in use by a process that is not listed: {status.used_mb} MB is taken"
    return None
