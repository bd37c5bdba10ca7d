"""The host's builder: a process beside the slots, so that building holds no device."""

import logging
import platform
import threading
from pathlib import Path

from opfarm_models.messages.builds import Artifact, BuildClaim, BuildReport, BuildTask
from opfarm_workers import locks
from opfarm_workers.builds.cache import BrokenBuildError, BuildCache, LocalBuild
from opfarm_workers.builds.ccache import Ccache
from opfarm_workers.builds.commands import Commands, TimeLimitError
from opfarm_workers.builds.steps import BuildSteps
from opfarm_workers.builds.wake_up import BuilderWakeUp
from opfarm_workers.client import FarmClient, FarmError, retry
from opfarm_workers.execution import HostFaultError, StoppedError
from opfarm_workers.process_group import Service
from opfarm_workers.scratch import disk_trouble
from opfarm_workers.settings import WorkerSettings

PLATFORM = f"{platform.system().lower()}-{platform.machine()}"
_POLL_SECONDS = 1.0
_CCACHE_SHARE = 10  # One compiler cache may take a tenth of the limit.
_DISK_FULL = ("No space left on device", "Disk quota exceeded")

log = logging.getLogger(__name__)


class Builder(Service):
    """It needs no goodbye: the server writes a build off when its host goes silent."""

    def __init__(
        self,
        settings: WorkerSettings,
        client: FarmClient,
        cache: BuildCache,
        wake_up: BuilderWakeUp,
    ) -> None:
        self._wake_up = wake_up
        self._settings = settings
        self._client = client
        self._cache = cache
        self._cache_bytes = int(settings.build_cache_gb * 2**30)
        self._stop = threading.Event()

    def run(self) -> None:
        """The server sees one builder for a host, so only one of its workers builds."""
        lock_file = self._settings.folder / "locks" / f"{self._settings.host_name}:builder"
        while not self._stop.is_set():
            if lock := locks.try_hold(lock_file):
                with lock:
                    self._build_until_stopped()
            self._stop.wait(_POLL_SECONDS)

    def stop(self) -> None:
        self._stop.set()
        self._wake_up.send()

    def build(self, task: BuildTask) -> BuildReport:
        log.info("build=%d started, over environment %s", task.id, task.environment)
        commands = Commands(task.time_limit, self._settings.run_as, self._stop)
        try:
            compiled = self._install_with_cache(task, commands)
        except (BrokenBuildError, TimeLimitError) as error:
            cause = str(error)
            host_fault = bool(self._disk_trouble()) or any(t in commands.log for t in _DISK_FULL)
        except (HostFaultError, FarmError, OSError) as error:
            cause, host_fault = str(error), True
        except StoppedError:
            cause, host_fault = "the worker was stopped", True
        else:
            log.info("build=%d installed", task.id)
            return BuildReport(ok=True, log=commands.log, compiled=compiled)
        log.warning("build=%d failed: %s", task.id, cause)
        commands.note(cause)
        return BuildReport(ok=False, host_fault=host_fault, log=commands.log)

    def _build_until_stopped(self) -> None:
        self._cache.evict(self._cache_bytes)
        while not self._stop.is_set():
            if task := self._claim():
                self._report(task, self.build(task))
            else:
                self._wake_up.wait(_POLL_SECONDS)

    def _install_with_cache(self, task: BuildTask, commands: Commands) -> list[Artifact]:
        """Only a build without the compiler cache can show that a commit is broken."""
        ccache = Ccache(task.compiler_cache, self._cache, self._cache_bytes // _CCACHE_SHARE)
        try:
            return self._install(task, commands, ccache)
        except BrokenBuildError as error:
            if not ccache.was_used:
                raise
            commands.note(f"{error}; building it again without the compiler cache")
        commands.restart_clock()
        compiled = self._install(task, commands, Ccache(None, self._cache, 0))
        ccache.discard()
        return compiled

    def _install(self, task: BuildTask, commands: Commands, ccache: Ccache) -> list[Artifact]:
        build = self._cache.locate(task.key, task.environment)
        if build is None:
            raise HostFaultError(f"this worker has no environment named {task.environment}")
        self._make_room(build)
        compiled = []
        try:
            with self._cache.installing(build, anew=task.compilation is not None) as needed:
                if needed:
                    steps = BuildSteps(task, build, commands, self._download, ccache)
                    compiled = [self._upload(file) for file in steps.run()]
                    steps.clean_up()
        finally:  # A build that fails adds to its compiler cache too.
            self._cache.evict(self._cache_bytes, keep=build)
        return compiled

    def _make_room(self, build: LocalBuild) -> None:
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

    def _report(self, task: BuildTask, report: BuildReport) -> None:
        try:
            retry(lambda: self._client.report_build(task.id, report), self._stop)
        except FarmError as error:
            log.warning("build=%d could not be reported: %s", task.id, error)

    def _download(self, artifact: Artifact, folder: Path) -> None:
        retry(lambda: self._client.download(artifact, folder), self._stop)

    def _upload(self, file: Path) -> Artifact:
        return retry(lambda: self._client.upload(file), self._stop)
