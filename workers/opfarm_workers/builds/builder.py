"""The host's builder: a process beside the slots, so that building holds no device."""

import logging
import platform
import threading
from collections.abc import Callable
from pathlib import Path

from opfarm_models.messages.builds import Artifact, BuildClaim, BuildReport, BuildTask
from opfarm_workers import locks
from opfarm_workers.builds.cache import BrokenBuildError, Build, BuildCache
from opfarm_workers.builds.commands import Commands, TimeLimitError
from opfarm_workers.builds.steps import Making
from opfarm_workers.client import FarmClient, FarmError, insist
from opfarm_workers.execution import HostFaultError, StoppedError
from opfarm_workers.scratch import disk_trouble
from opfarm_workers.settings import WorkerSettings

PLATFORM = f"{platform.system().lower()}-{platform.machine()}"
_POLL_SECONDS = 1.0
_DISK_FULL = ("No space left on device", "Disk quota exceeded")

log = logging.getLogger(__name__)


class Builder:
    def __init__(self, settings: WorkerSettings, client: FarmClient, cache: BuildCache) -> None:
        self._settings = settings
        self._client = client
        self._cache = cache
        self._cache_bytes = int(settings.build_cache_gb * 2**30)
        self._stop = threading.Event()

    def run(self) -> None:
        """The server sees one builder for a host, so only one of its workers builds."""
        turn = self._settings.folder / "locks" / f"{self._settings.host_name}:builder"
        while not self._stop.is_set():
            if lock := locks.try_hold(turn):
                with lock:
                    self._build_until_stopped()
            self._stop.wait(_POLL_SECONDS)

    def background(self) -> list[Callable[[], None]]:
        return []

    def stop(self) -> None:
        self._stop.set()

    def leave(self) -> None:
        """The server writes a build off when its host goes silent, or asks for another."""

    def carry_out(self, order: BuildTask) -> BuildReport:
        log.info("build=%d started, over environment %s", order.id, order.environment)
        commands = Commands(order.time_limit, self._settings.run_as, self._stop)
        try:
            compiled = self._install(order, commands)
        except (BrokenBuildError, TimeLimitError) as error:
            cause = str(error)
            host_fault = bool(self._disk_trouble()) or any(t in commands.log for t in _DISK_FULL)
        except (HostFaultError, FarmError, OSError) as error:
            cause, host_fault = str(error), True
        except StoppedError:
            cause, host_fault = "the worker was stopped", True
        else:
            log.info("build=%d installed", order.id)
            return BuildReport(ok=True, log=commands.log, compiled=compiled)
        log.warning("build=%d failed: %s", order.id, cause)
        commands.note(cause)
        return BuildReport(ok=False, host_fault=host_fault, log=commands.log)

    def _build_until_stopped(self) -> None:
        self._cache.evict(self._cache_bytes)
        while not self._stop.is_set():
            if order := self._claim():
                self._report(order, self.carry_out(order))
            else:
                self._stop.wait(_POLL_SECONDS)

    def _install(self, order: BuildTask, commands: Commands) -> list[Artifact]:
        build = self._cache.locate(order.key, order.environment)
        if build is None:
            raise HostFaultError(f"this worker has no environment named {order.environment}")
        self._make_room(build)
        compiled = []
        with self._cache.making(build, anew=order.compilation is not None) as needed:
            if needed:
                making = Making(order, build, commands, self._download)
                compiled = [self._upload(file) for file in making.make()]
                making.tidy()
        self._cache.evict(self._cache_bytes, keep=build)
        return compiled

    def _make_room(self, build: Build) -> None:
        if self._disk_trouble():
            self._cache.evict(0, keep=build)
        if trouble := self._disk_trouble():
            raise HostFaultError(trouble)

    def _disk_trouble(self) -> str | None:
        return disk_trouble(self._settings.folder, self._settings.min_free_mb)

    def _claim(self) -> BuildTask | None:
        claim = BuildClaim(
            host=self._settings.host_name, platform=PLATFORM, installed=self._cache.installed()
        )
        try:
            return self._client.claim_build(claim)
        except FarmError as error:
            log.debug("%s", error)  # The slots already warn when the server is away.
            return None

    def _report(self, order: BuildTask, report: BuildReport) -> None:
        try:
            insist(lambda: self._client.report_build(order.id, report), self._stop)
        except FarmError as error:
            log.warning("build=%d could not be reported: %s", order.id, error)

    def _download(self, artifact: Artifact, folder: Path) -> None:
        insist(lambda: self._client.download(artifact, folder), self._stop)

    def _upload(self, file: Path) -> Artifact:
        return insist(lambda: self._client.upload(file), self._stop)
