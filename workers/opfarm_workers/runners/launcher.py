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
        self._successor: RunnerProcess | None = None
        self._starts_ahead = False
        self._device_takes_two = True

    @property
    def has_successor(self) -> bool:
        return self._successor is not None

    def fresh(self) -> Runner:
        """A runner in which no call has been made. Raises `LaunchError`."""
        return Runner(self._start_process())

    def start_ahead(self) -> None:
        """Until `drop_successor`, always have the next runner starting."""
        self._starts_ahead = self._device_takes_two
        if self._starts_ahead and self._successor is None:
            self._successor = self._fork()

    def drop_successor(self) -> None:
        if self._successor is not None:
            self._successor.close()
        self._successor, self._starts_ahead = None, False

    def describe(self) -> Description:
        if self._description is None:
            process = self._start_process()
            self._description = Runner(process).describe()
            if self.spec.forks_after_import or self._successor:
                process.close()
            else:  # It has made no call, so it is still fresh.
                self._successor = process
        return self._description

    def close(self) -> None:
        self.drop_successor()
        self._close_server()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start_process(self) -> RunnerProcess:
        successor, self._successor = self._successor, None
        process = successor or self._fork()
        try:
            if self._starts_ahead:
                self._successor = self._fork()
            process.wait_until_ready()
        except LaunchError:
            process.close()
            if not (successor or self._successor):
                raise
            # Some devices refuse a second process, or lack the memory for one.
            self._device_takes_two = False
            self.drop_successor()
            return self._start_process()
        return process

    def _fork(self) -> RunnerProcess:
        with self._lock:
            if self._server is None or not self._server.alive:
                self._close_server()
                self._server = self._start_server()
            return RunnerProcess(self._server, self._lock, self.spec)

    def _close_server(self) -> None:
        with self._lock:
            if self._server is not None:
                self._server.close()
            self._server = None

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
