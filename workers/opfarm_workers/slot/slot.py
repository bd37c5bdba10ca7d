"""The loop of one device's process."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from http import HTTPStatus

from opfarm_models.messages.workers import (
    ClaimRequest,
    Health,
    Lease,
    Probe,
    Registration,
    ShardReport,
    ShardReturn,
    TimingWork,
)
from opfarm_ops.catalog import load_catalog
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.client import FarmClient, FarmError, RefusedError, retry
from opfarm_workers.devices.backend_pool import BackendPool
from opfarm_workers.devices.discovery import CPU, LocalDevice
from opfarm_workers.devices.driver_health import HealthState, driver_health
from opfarm_workers.devices.shared_cores import using_cores
from opfarm_workers.environments import Framework
from opfarm_workers.runners import Preloader
from opfarm_workers.scratch import disk_trouble
from opfarm_workers.settings import WorkerSettings
from opfarm_workers.slot import tasks
from opfarm_workers.slot.executor import Executor
from opfarm_workers.slot.health import BackOff, DeviceHealth
from opfarm_workers.slot.heartbeat import HeartbeatSender

_READING_MAX_AGE = 10.0

log = logging.getLogger(__name__)


class Slot:
    def __init__(
        self,
        device: LocalDevice,
        settings: WorkerSettings,
        client: FarmClient,
        builds: BuildCache,
        preloaders: Mapping[Framework, Preloader],
        wake_builder: Callable[[], None],
    ) -> None:
        self._wake_builder = wake_builder
        self._device = device
        self._id = device.id_on(settings.host_name)
        self._settings = settings
        self._client = client
        self._builds = builds
        self._stopping = threading.Event()
        self._wake_signal = tasks.WakeSignal()
        self._backends = BackendPool(device, settings, builds, preloaders)
        self._heartbeats = HeartbeatSender(
            client, self._id, self._backends.progress, on_beat=self._after_heartbeat
        )
        self._health = DeviceHealth(
            device.frameworks, self._backends.self_test, BackOff(settings.retest_seconds)
        )
        self._executor = Executor(
            device,
            self._backends,
            self._health,
            self._chip_health,
            self._disk_trouble,
            settings.allow_builds,
            client.download,
        )
        self._probes = BackOff(settings.retest_seconds)
        self._probing: Probe | None = None
        self._should_claim = True

    def background(self) -> list[Callable[[], None]]:
        """What must go on beside `run`, each in a thread."""
        loops: list[Callable[[], None]] = [self._heartbeats.keep_beating]
        if broker := self._settings.broker_url:
            queue = (broker.get_secret_value(), self._id, self._device.model)
            loops.append(partial(tasks.consume, *queue, self._wake_signal))
        return loops

    def run(self) -> None:
        # A killed slot may have left files there.
        shutil.rmtree(self._backends.scratch, ignore_errors=True)
        with closing(self._backends):
            while not self._stopping.is_set():
                self._step()

    def stop(self) -> None:
        self._stopping.set()
        self._heartbeats.interrupt()
        self._wake_signal.wake()

    def before_exit(self) -> None:
        """The server takes back whatever the device still holds."""
        self._heartbeats.say_goodbye()

    def _after_heartbeat(self) -> None:
        # An idle slot looks at its health. It claims too if there is work, since a task may have
        # woken the wrong slot, or been lost with the broker.
        self._wake_signal.wake(to_claim=self._heartbeats.work_waiting)
        if self._settings.alive_file:
            with suppress(OSError):
                self._settings.alive_file.touch()

    def _step(self) -> None:
        self._backends.release_idle()
        should_claim, self._should_claim = self._should_claim, True
        if not self._update_health():
            self._backends.leave_device()
            self._wait_out(self._health.back_off)
        elif probe := self._heartbeats.probe:
            self._run_probe_if_due(probe)
        elif should_claim and (lease := self._claim()):
            self._run_shard(lease)
        else:
            self._should_claim = self._wake_signal.sleep()

    def _update_health(self) -> bool:
        state = self._health.assess(self._disk_and_chip_health())
        self._heartbeats.set_registration(
            Registration(
                id=self._id,
                kind=self._device.kind,
                model=self._device.model,
                host=self._settings.host_name,
                catalog=load_catalog().fingerprint,
                families=load_catalog().fingerprints,
                allows_builds=self._settings.allow_builds,
                offers=self._health.capabilities,
            )
        )
        self._heartbeats.send_health(state.health, state.reason)
        return state.health is Health.HEALTHY

    def _disk_and_chip_health(self) -> HealthState:
        if trouble := self._disk_trouble():
            return HealthState(Health.QUARANTINED, trouble)
        return self._chip_health()

    def _chip_health(self) -> HealthState:
        # A reading from while more of this slot's own runners were on the chip would call it busy.
        return driver_health(
            self._device.chip,
            since=max(self._backends.left_at, time.time() - _READING_MAX_AGE),
            shared=self._settings.share_chips,
            own_runners=self._backends.idle_runners,
        )

    def _disk_trouble(self) -> str | None:
        return disk_trouble(self._backends.scratch, self._settings.min_free_mb)

    def _wait_out(self, back_off: BackOff) -> None:
        self._stopping.wait(
            min(back_off.remaining or self._heartbeats.interval, self._heartbeats.interval)
        )

    def _run_probe_if_due(self, probe: Probe) -> None:
        if probe != self._probing:
            log.warning(
                "quarantined for %s: no work until that passes", ", ".join(probe.work.repeat)
            )
            self._probing = probe
            self._probes.start()
        if self._probes.remaining:
            self._wait_out(self._probes)
            return
        with self._heartbeats.renewing(None) as stop:
            passed = self._executor.probe_passes(probe, stop)
        if passed:
            log.info("what it was quarantined for passes now")
            self._heartbeats.send_probe_passed()
            self._probing = None
        else:
            self._probes.start()

    def _claim(self) -> Lease | None:
        if self._stopping.is_set():
            return None
        installed = self._builds.installed() if self._settings.allow_builds else []
        try:
            lease = self._client.claim(ClaimRequest(device=self._id, installed=installed))
        except FarmError as error:
            log.warning("could not claim: %s", error)
            return None
        if not lease:  # The shard that it was woken for may need a build first.
            self._wake_builder()
        return lease

    def _run_shard(self, lease: Lease) -> None:
        label, began = f"job={lease.job} shard={lease.shard}", time.monotonic()
        log.info("%s started: %s in %s", label, lease.runtime, lease.environment)
        with self._heartbeats.renewing(lease.token) as stop:
            with self._using_device(lease, stop):
                outcome = self._executor.run(lease, stop)
            try:
                outcome = self._deliver(lease, outcome, stop)
            except FarmError as error:
                lost = isinstance(error, RefusedError) and error.status == HTTPStatus.CONFLICT
                log.warning("%s dropped: %s", label, "its lease is lost" if lost else error)
                return
        if isinstance(outcome, ShardReturn):
            log.warning("%s handed back, %s: %s", label, outcome.cause, outcome.reason)
            return
        cells = len(outcome.cells) + len(outcome.tests) + len(outcome.timings)
        log.info("%s done: %d cells in %.2f s", label, cells, time.monotonic() - began)
        self._health.back_off.forget()
        self._probes.forget()

    def _using_device(self, lease: Lease, stop: threading.Event) -> AbstractContextManager[None]:
        """A chip has no other slot."""
        if self._device.kind != CPU:
            return nullcontext()
        alone = isinstance(lease.work, TimingWork) and not lease.work.only_installs
        folder = self._settings.folder / "locks"
        return using_cores(folder, self._backends.progress, stop, alone=alone)

    def _deliver(
        self, lease: Lease, outcome: ShardReport | ShardReturn, stop: threading.Event
    ) -> ShardReport | ShardReturn:
        if isinstance(outcome, ShardReport):
            try:
                retry(partial(self._client.report, lease.shard, outcome), stop)
            except RefusedError as error:
                if error.status == HTTPStatus.CONFLICT:
                    raise
                reason = f"its report was refused: {error}"
                outcome = ShardReturn(token=lease.token, cause="host_fault", reason=reason)
        if isinstance(outcome, ShardReturn):
            retry(partial(self._client.hand_back, lease.shard, outcome), stop)
        return outcome
