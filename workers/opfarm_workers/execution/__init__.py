"""Turns a shard's work into reports: runs the cases, judges them, and looks into the failures."""

from opfarm_workers.execution.bench import Bench
from opfarm_workers.execution.faults import (
    DeviceFaultError,
    DeviceMemoryError,
    HostFaultError,
    StoppedError,
)
from opfarm_workers.execution.health import self_test
from opfarm_workers.execution.limits import Limits
from opfarm_workers.execution.shards import run_work

__all__ = [
    "Bench",
    "DeviceFaultError",
    "DeviceMemoryError",
    "HostFaultError",
    "Limits",
    "StoppedError",
    "run_work",
    "self_test",
]
