"""A runtime on a device: where cases run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from opfarm_ops.allowances import allowances_for
from opfarm_ops.targets import Target
from opfarm_runner.protocol import Description
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.errors import HostFaultError
from opfarm_workers.execution.limits import Limits
from opfarm_workers.execution.progress import Progress
from opfarm_workers.runners import Launcher, LaunchError, Preloader, Runner

# It bounds the log's memory, and the time that replaying a failure's predecessors takes.
_MOST_CALLS_IN_A_KEPT_RUNNER = 50_000


@dataclass(frozen=True)
class LoggedRunner:
    """A runner, and the cases that it has run."""

    runner: Runner
    log: list[CaseRun] = field(default_factory=list)


class Backend:
    """`runtime` says how calls are spelt, where that is not the name that the launcher loads.

    Where a runner starts slowly, one is kept from each use to the next, until `release`.
    """

    def __init__(
        self,
        launcher: Launcher,
        device_id: str,
        model: str,
        *,
        runtime: str | None = None,
        limits: Limits | None = None,
        progress: Progress | None = None,
        cpu_preloader: Preloader | None = None,
    ) -> None:
        self.launcher = launcher
        self.device_id = device_id
        self.model = model
        self.kind = launcher.spec.kind
        self.runtime = runtime or launcher.spec.runtime
        self.limits = limits or Limits.of(self.kind)
        self.allowances = allowances_for(model)
        self.progress = progress or Progress()
        self.is_retry = False  # of a shard that was handed back
        self.view_ops: set[str] = set()  # whose calls were seen to be made again, without views
        self._kept: LoggedRunner | None = None
        self._cpu_preloader = cpu_preloader
        self._on_cpu: Backend | None = None

    @property
    def restarts_cheaply(self) -> bool:
        return self.launcher.spec.forks_after_import

    @property
    def idle_runners(self) -> int:
        """How many of its processes are on the device between shards."""
        return (self._kept is not None) + self.launcher.has_successor

    @property
    def has_used_runner(self) -> bool:
        return bool(self._kept and self._kept.log)

    def describe(self) -> Description:
        with _as_host_fault():
            return self.launcher.describe()

    def target(self, mode: str) -> Target:
        version = self.describe().versions.get(self.runtime, "")
        return Target(self.runtime, mode, version, self.kind)

    def on_cpu(self) -> "Backend":
        """The same framework and build, without the plug-in. It starts nothing until it is used."""
        if self._on_cpu is None:
            launcher = Launcher(
                replace(self.launcher.spec, kind="cpu", index=0), self._cpu_preloader
            )
            limits = Limits.of("cpu", self.limits.case_memory)
            self._on_cpu = Backend(
                launcher, self.device_id, "cpu", runtime=self.runtime, limits=limits
            )
        return self._on_cpu

    def fresh_runner(self) -> Runner:
        with _as_host_fault():
            return self.launcher.fresh()

    def take_runner(self) -> LoggedRunner:
        """The kept runner, or else a fresh one."""
        kept, self._kept = self._kept, None
        return kept or LoggedRunner(self.fresh_runner())

    def give_back(self, used: LoggedRunner) -> None:
        self.drop_runner()
        is_spent = not used.runner.alive or len(used.log) >= _MOST_CALLS_IN_A_KEPT_RUNNER
        if self.restarts_cheaply or is_spent:
            used.runner.close()
        else:
            self._kept = used

    def drop_runner(self) -> None:
        """See that the next case has nothing before it."""
        if self._kept is not None:
            self._kept.runner.close()
        self._kept = None

    def expect_restarts(self) -> None:
        """From now until `release`, have the next runner start while the last one works."""
        if not self.restarts_cheaply:
            with _as_host_fault():
                self.launcher.start_ahead()

    def release(self) -> None:
        """Leave the device to others."""
        self.drop_runner()
        self.launcher.drop_successor()
        if self._on_cpu:
            self._on_cpu.close()

    def close(self) -> None:
        self.release()
        self.launcher.close()


@contextmanager
def _as_host_fault() -> Iterator[None]:
    try:
        yield
    except (LaunchError, OSError) as error:
        raise HostFaultError(str(error)) from error
