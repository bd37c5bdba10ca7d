"""Running one assignment, and telling whose fault it is when that goes wrong."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from opfarm_models.messages.workers import (
    Assignment,
    CaseWork,
    Lease,
    ListingWork,
    Probe,
    ShardReport,
    ShardReturn,
    WorkResult,
)
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.devices.backend_pool import BackendPool
from opfarm_workers.devices.discovery import CPU, LocalDevice
from opfarm_workers.devices.driver_health import Condition
from opfarm_workers.execution import (
    Backend,
    DeviceFaultError,
    DeviceMemoryError,
    HostFaultError,
    StoppedError,
    run_work,
)
from opfarm_workers.runners import LaunchError
from opfarm_workers.slot.health import DeviceHealth
from opfarm_workers.suites import list_files, run_file

_MAY_HARM_A_DEVICE = {Verdict.CRASH, Verdict.TIMEOUT}
_HARMLESS = {Verdict.UNSUPPORTED, Verdict.FALLBACK}

log = logging.getLogger(__name__)
Cause = Literal["shutdown", "host_fault", "device_fault", "build_fault"]


class _UnfinishedError(Exception):
    def __init__(self, cause: Cause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(frozen=True)
class Shards:
    device: LocalDevice
    benches: BackendPool
    fitness: DeviceHealth
    chip_condition: Callable[[], Condition]
    disk_trouble: Callable[[], str | None]
    allows_builds: bool = False

    def run(self, lease: Lease, stop: threading.Event) -> ShardReport | ShardReturn:
        try:
            bench, found = self._attempt(lease, stop)
            self._vouch_for(found, stop)
        except _UnfinishedError as why:
            return ShardReturn(token=lease.token, cause=why.cause, reason=str(why))
        return ShardReport(
            **dict(found),
            token=lease.token,
            versions=self.benches.versions(bench),
            flags=dict(bench.launcher.describe().flags),
        )

    def passes(self, probe: Probe, stop: threading.Event) -> bool:
        """Whether the cases that this chip was blamed for now pass on it, every time."""
        try:
            cells = self._attempt(probe, stop)[1].cells
        except _UnfinishedError as why:
            log.warning("the probe could not be run: %s", why)
            return False
        repeats = {case: set(verdicts) for cell in cells for case, verdicts in cell.repeats.items()}
        return all(repeats.get(case) == {Verdict.PASS} for case in probe.work.repeat)

    def _perform(self, task: Assignment, bench: Backend, stop: threading.Event) -> WorkResult:
        """The one place that tells the kinds of work apart."""
        if isinstance(task.work, CaseWork):
            return WorkResult(cells=run_work(task.work, bench, stop))
        if not self.allows_builds:
            raise HostFaultError("this worker does not allow builds, and so runs no suite")
        if isinstance(task.work, ListingWork):
            return WorkResult(files=list_files(task.work, bench, stop))
        return WorkResult(tests=run_file(task.work, bench, stop))

    def _attempt(self, task: Assignment, stop: threading.Event) -> tuple[Backend, WorkResult]:
        try:
            with self.benches.bench_for(task) as bench:
                bench.launcher.describe()
                return bench, self._perform(task, bench, stop)
        except StoppedError:
            raise _UnfinishedError("shutdown", "told to stop") from None
        except LaunchError as error:
            sound = not (self.disk_trouble() or self.fitness.test() or error.host_fault)
            cause: Cause = "build_fault" if task.build and sound else "host_fault"
            raise _UnfinishedError(cause, f"{error.output}\n{error}".strip()) from None
        except DeviceFaultError as error:
            # A build's plug-in can raise any code, so only the host's own self-test counts then.
            if task.build or isinstance(error, DeviceMemoryError):
                self.fitness.test()
            else:
                self.fitness.quarantine(str(error))
            raise _UnfinishedError("device_fault", str(error)) from None
        except HostFaultError as error:
            reason = self.disk_trouble() or self.fitness.test() or str(error)
            raise _UnfinishedError("host_fault", reason) from None
        except Exception as error:
            # Such as a bug in a user's op file. The server gives up after a few of these.
            log.exception("the worker itself failed")
            raise _UnfinishedError("host_fault", f"the worker failed: {error!r}") from None

    def _vouch_for(self, found: WorkResult, stop: threading.Event) -> None:
        """Drop results that a shutdown, a full disk or a sick chip may have caused."""
        if stop.is_set():
            raise _UnfinishedError("shutdown", "told to stop")
        verdicts = {verdict for cell in found.cells for verdict in cell.not_passed.values()}
        verdicts |= {test.verdict for test in found.tests} - {Verdict.PASS}
        if verdicts - _HARMLESS and (trouble := self.disk_trouble()):
            raise _UnfinishedError("host_fault", trouble)
        if self.device.kind == CPU:
            return
        if verdicts & _MAY_HARM_A_DEVICE and (reason := self.fitness.test()):
            raise _UnfinishedError("device_fault", reason)
        if (condition := self.chip_condition()).alarm:
            raise _UnfinishedError("device_fault", condition.reason)
