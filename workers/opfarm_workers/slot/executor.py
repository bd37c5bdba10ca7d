"""Running one assignment, and telling whose fault it is when that goes wrong."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from opfarm_models.messages import flags
from opfarm_models.messages.workers import (
    Assignment,
    CommitsWork,
    FileWork,
    Lease,
    ListingWork,
    Probe,
    ReturnCause,
    ShardReport,
    ShardReturn,
    TimingWork,
    Work,
    WorkResult,
)
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.builds.commit_ranges import list_commits
from opfarm_workers.devices.backend_pool import BackendPool
from opfarm_workers.devices.discovery import CPU, LocalDevice
from opfarm_workers.devices.driver_health import HealthState
from opfarm_workers.execution import (
    Backend,
    DeviceFaultError,
    DeviceMemoryError,
    HostFaultError,
    JobFaultError,
    StoppedError,
    explore,
    run_work,
)
from opfarm_workers.own_ops import process as own_ops
from opfarm_workers.runners import LaunchError
from opfarm_workers.slot.health import DeviceHealth
from opfarm_workers.suites import list_files, run_file
from opfarm_workers.suites.checkouts import scratch_of
from opfarm_workers.timing.shards import time_work

_MAY_HARM_A_DEVICE = {Verdict.CRASH, Verdict.TIMEOUT}
_HARMLESS = {Verdict.UNSUPPORTED, Verdict.FALLBACK}
_NO_PROJECT_CODE = "this worker does not allow builds, and so runs no suite and no project's ops"
_FLAGS_FAIL = "the runtime does not start with the job's flags"

log = logging.getLogger(__name__)


_PERFORMERS: dict[str, Callable[[Any, Backend, threading.Event], WorkResult]] = {
    "cases": lambda *args: WorkResult(cells=run_work(*args)),
    "explore": explore,
    "listing": lambda *args: WorkResult(files=list_files(*args)),
    "commits": lambda work, backend, stop: WorkResult(
        commits=list_commits(work, scratch_of(backend), stop)
    ),
    "file": lambda *args: WorkResult(tests=run_file(*args)),
}


def _runs_project_code(work: Work) -> bool:
    return isinstance(work, ListingWork | FileWork | CommitsWork) or work.source is not None


class _UnfinishedError(Exception):
    def __init__(self, cause: ReturnCause, reason: str) -> None:
        super().__init__(reason)
        self.cause = cause


@dataclass(frozen=True)
class Executor:
    device: LocalDevice
    backends: BackendPool
    health: DeviceHealth
    chip_health: Callable[[], HealthState]
    disk_trouble: Callable[[], str | None]
    allows_builds: bool = False
    download: own_ops.Download | None = None

    def run(self, lease: Lease, stop: threading.Event) -> ShardReport | ShardReturn:
        try:
            backend, result = self._run_assignment(lease, stop)
            self._check_trustworthy(result, stop)
        except _UnfinishedError as error:
            return ShardReturn(token=lease.token, cause=error.cause, reason=str(error))
        description = backend.launcher.describe()
        return ShardReport(
            **dict(result),
            token=lease.token,
            versions=self.backends.versions(backend),
            flags={**description.flags, **lease.flags},
            kernels=description.kernel_dtypes,
        )

    def probe_passes(self, probe: Probe, stop: threading.Event) -> bool:
        """Whether the cases that this chip was quarantined for now pass on it, every time."""
        try:
            cells = self._run_assignment(probe, stop)[1].cells
        except _UnfinishedError as error:
            log.warning("the probe could not be run: %s", error)
            return False
        repeats = {case: set(verdicts) for cell in cells for case, verdicts in cell.repeats.items()}
        return all(repeats.get(case) == {Verdict.PASS} for case in probe.work.repeat)

    def _run_assignment(
        self, assignment: Assignment, stop: threading.Event
    ) -> tuple[Backend, WorkResult]:
        try:
            with self.backends.backend_for(assignment) as backend:
                return backend, self._perform(assignment, backend, stop)
        except StoppedError:
            raise _UnfinishedError("shutdown", "told to stop") from None
        except LaunchError as error:
            raise self._not_started(assignment, error) from None
        except JobFaultError as error:
            trouble = self.disk_trouble()
            raise _UnfinishedError(
                "host_fault" if trouble else "job_fault", trouble or str(error)
            ) from None
        except DeviceFaultError as error:
            # What a job brings can raise any code, so only the host's own self-test counts then.
            is_jobs = assignment.build or assignment.flags or _runs_project_code(assignment.work)
            if is_jobs or isinstance(error, DeviceMemoryError):
                self.health.test()
            else:
                self.health.quarantine(str(error))
            raise _UnfinishedError("device_fault", str(error)) from None
        except HostFaultError as error:
            reason = self.disk_trouble() or self.health.test() or str(error)
            raise _UnfinishedError("host_fault", reason) from None
        except Exception as error:
            # Such as a bug in a user's op file. The server gives up after a few of these.
            log.exception("the worker itself failed")
            raise _UnfinishedError("host_fault", f"the worker failed: {error!r}") from None

    def _perform(
        self, assignment: Assignment, backend: Backend, stop: threading.Event
    ) -> WorkResult:
        if refusal := flags.refusal(assignment.flags, backend.launcher.describe().switches):
            raise JobFaultError(refusal)
        backend.is_retry = assignment.is_retry
        work = assignment.work
        if isinstance(work, TimingWork):
            return self._time(assignment, work, backend, stop)
        if _runs_project_code(work):
            if not self.allows_builds:
                raise HostFaultError(_NO_PROJECT_CODE)
            backend.release()  # Its processes may need the whole device.
        if not isinstance(work, ListingWork | FileWork | CommitsWork) and work.source:
            assert self.download, "a worker that allows builds can fetch them"
            return own_ops.run(work, work.source, backend, self.download, stop)
        return _PERFORMERS[work.kind](work, backend, stop)

    def _time(
        self, assignment: Assignment, work: TimingWork, backend: Backend, stop: threading.Event
    ) -> WorkResult:
        if work.only_installs:
            return WorkResult()
        baseline = self._baseline_for(assignment, work)
        return WorkResult(timings=time_work(work, backend, baseline, stop))

    def _baseline_for(self, assignment: Assignment, work: TimingWork) -> Backend | str:
        """Or why there is none."""
        if not (wanted := work.baseline) or wanted.missing:
            return wanted.missing if wanted else ""
        try:
            backend = self.backends.beside(assignment, wanted.build)
            versions = self.backends.versions(backend)
        except (HostFaultError, LaunchError) as error:
            return f"the baseline's build did not start: {error}"
        if not wanted.build and versions != wanted.versions:
            return "the baseline had no build, and this host's packages are not those that it ran"
        return backend

    def _not_started(self, assignment: Assignment, error: LaunchError) -> _UnfinishedError:
        host_works = not (self.disk_trouble() or self.health.test() or error.host_fault)
        reason = f"{error.output}\n{error}".strip()
        if host_works and assignment.flags:  # A build has been imported without them.
            return _UnfinishedError("job_fault", f"{reason}\n{_FLAGS_FAIL}")
        is_build = assignment.build and host_works
        return _UnfinishedError("build_fault" if is_build else "host_fault", reason)

    def _check_trustworthy(self, result: WorkResult, stop: threading.Event) -> None:
        """Drop results that a shutdown, a full disk or a sick chip may have caused."""
        if stop.is_set():
            raise _UnfinishedError("shutdown", "told to stop")
        cells = (*result.cells, *result.finds)
        verdicts = {verdict for cell in cells for verdict in cell.not_passed.values()}
        verdicts |= {test.verdict for test in result.tests} - {Verdict.PASS}
        verdicts |= {each.verdict for each in result.timings} - {Verdict.PASS}
        if verdicts - _HARMLESS and (trouble := self.disk_trouble()):
            raise _UnfinishedError("host_fault", trouble)
        if self.device.kind == CPU:
            return
        if verdicts & _MAY_HARM_A_DEVICE and (reason := self.health.test()):
            raise _UnfinishedError("device_fault", reason)
        if (state := self.chip_health()).alarm:
            raise _UnfinishedError("device_fault", state.reason)
