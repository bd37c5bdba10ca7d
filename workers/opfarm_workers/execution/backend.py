"""A runtime on a device: where cases run."""

from collections.abc import Iterator
from contextlib import contextmanager

from opfarm_ops.allowances import allowances_for
from opfarm_ops.targets import Target
from opfarm_runner.protocol import Description
from opfarm_workers.execution.errors import HostFaultError
from opfarm_workers.execution.limits import Limits
from opfarm_workers.runners import Launcher, LaunchError, Runner


class Backend:
    """`runtime` says how calls are spelt, where that is not the name that the launcher loads."""

    def __init__(
        self,
        launcher: Launcher,
        device_id: str,
        model: str,
        *,
        runtime: str | None = None,
        limits: Limits | None = None,
    ) -> None:
        self.launcher = launcher
        self.device_id = device_id
        self.model = model
        self.kind = launcher.spec.kind
        self.runtime = runtime or launcher.spec.runtime
        self.limits = limits or Limits.of(self.kind)
        self.allowances = allowances_for(model)

    @property
    def restarts_cheaply(self) -> bool:
        return self.launcher.spec.forks_after_import

    def describe(self) -> Description:
        with _as_host_fault():
            return self.launcher.describe()

    def target(self, mode: str) -> Target:
        return Target(self.runtime, mode, self.describe().versions.get(self.runtime, ""))

    def fresh_runner(self) -> Runner:
        with _as_host_fault():
            return self.launcher.fresh()


@contextmanager
def _as_host_fault() -> Iterator[None]:
    try:
        yield
    except (LaunchError, OSError) as error:
        raise HostFaultError(str(error)) from error
