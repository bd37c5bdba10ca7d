"""Turns a shard's work into reports: runs the cases, judges them, and looks into the failures."""

from opfarm_workers.execution.backend import Backend
from opfarm_workers.execution.errors import (
    DeviceFaultError,
    DeviceMemoryError,
    HostFaultError,
    JobFaultError,
)
from opfarm_workers.execution.exploration import explore
from opfarm_workers.execution.limits import Limits
from opfarm_workers.execution.progress import Progress
from opfarm_workers.execution.run_cases import run_work
from opfarm_workers.execution.self_tests import self_test
from opfarm_workers.runners import StoppedError

__all__ = [
    "Backend",
    "DeviceFaultError",
    "DeviceMemoryError",
    "HostFaultError",
    "JobFaultError",
    "Limits",
    "Progress",
    "StoppedError",
    "explore",
    "run_work",
    "self_test",
]
