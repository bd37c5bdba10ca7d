"""Fresh runners for one runtime on one device."""

import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from opfarm_runner.protocol import Description, FoundDevice
from opfarm_workers.runners.fork_client import ForkServerClient, LaunchError
from opfarm_workers.runners.preload import Preloader
from opfarm_workers.runners.process import RunnerProcess
from opfarm_workers.runners.runner import Runner
from opfarm_workers.runners.spec import RunnerSpec


class Launcher:
    """Starts nothing until it is used, and may be used again after `close`."""

    def __init__(self, spec: RunnerSpec, preloader: Preloader | None = None) -> None:
        self.spec = spec
        self._preloader = preloader
        self._lock = threading.RLock()
        self._server: ForkServerClient | None = None
        self._description: Description | None = None

    def fresh(self) -> Runner:
        """A runner in which no call has been made. Raises `LaunchError`."""
        return Runner(self._start_process)

    def _start_process(self) -> RunnerProcess:
        with self._lock:
            if self._server is None or not self._server.alive:
                self.close()
                self._server = self._start_server()
            return RunnerProcess(self._server, self._lock, self.spec)

    def describe(self) -> Description:
        if self._description is None:
            with self.fresh() as runner:
                self._description = runner.describe()
        return self._description

    def close(self) -> None:
        with self._lock:
            if self._server is not None:
                self._server.close()
            self._server = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start_server(self) -> ForkServerClient:
        if self._preloader and (clone := self._preloader.clone(self.spec)):
            return clone
        server = ForkServerClient(self.spec, load_plugins=self.spec.loads_plugins)
        if self.spec.forks_after_import:
            server.ask("preload")
        return server


def list_runtimes(
    python: str | Path, env: Mapping[str, str] | None = None, user: str | None = None
) -> list[str]:
    """The runtimes whose packages an interpreter has. It imports none of them."""
    names = _ask_once(RunnerSpec(python, "python", env=env or {}, user=user), "runtimes")
    return [str(name) for name in names]


def list_devices(
    python: str | Path, runtime: str, env: Mapping[str, str] | None = None, user: str | None = None
) -> list[FoundDevice]:
    """Plug-in and CUDA devices. The CPU is always there, and `npu-smi` lists Ascend chips."""
    found = _ask_once(RunnerSpec(python, runtime, env=env or {}, user=user), "devices")
    try:
        return [
            FoundDevice(str(one["kind"]), int(one["index"]), str(one["model"])) for one in found
        ]
    except (KeyError, TypeError, ValueError):
        raise LaunchError(f"{runtime} gave a malformed list of devices") from None


def _ask_once(spec: RunnerSpec, request: str) -> list[Any]:
    server = ForkServerClient(spec, load_plugins=True)
    try:
        reply = server.ask(request)
    finally:
        server.close()
    if not isinstance(reply, list):
        raise LaunchError(f"{spec.python} gave a malformed list of {request}")
    return reply
