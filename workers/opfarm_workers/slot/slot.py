"""The loop of one device's process."""

import logging
import shutil
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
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
)
from opfarm_ops.catalog import load_catalog
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.client import FarmClient, FarmError, RefusedError, insist
from opfarm_workers.devices.backend_pool import BackendPool
from opfarm_workers.devices.discovery import LocalDevice
from opfarm_workers.devices.driver_health import Condition, condition_of
from opfarm_workers.environments import Framework
from opfarm_workers.runners import Preloader
from opfarm_workers.scratch import disk_trouble
from opfarm_workers.settings import WorkerSettings
from opfarm_workers.slot import tasks
from opfarm_workers.slot.executor import Shards
from opfarm_workers.slot.health import BackOff, DeviceHealth
from opfarm_workers.slot.heartbeat import HeartbeatSender

_READING_LASTS = 10.0

log = logging.getLogger(__name__)


class Slot:
    def __init__(
        self,
        device: LocalDevice,
        settings: WorkerSettings,
        client: FarmClient,
        builds: BuildCache,
        templates: Mapping[Framework, Preloader],
    ) -> None:
        self._device = device
        self._id = device.id_on(settings.host_name)
        self._settings = settings
        self._client = client
        self._builds = builds
        self._stopping = threading.Event()
        self._doorbell = tasks.WakeSignal()
        self._heart = HeartbeatSender(client, self._id, on_beat=self._after_heartbeat)
        self._benches = BackendPool(device, settings, builds, templates)
        self._fitness = DeviceHealth(
            device.frameworks, self._benches.self_test, BackOff(settings.retest_seconds)
        )
        self._shards = Shards(
            device,
            self._benches,
            self._fitness,
            self._chip_condition,
            self._disk_trouble,
            settings.allow_builds,
        )
        self._probes = BackOff(settings.retest_seconds)
        self._probing: Probe | None = None

    def background(self) -> list[Callable[[], None]]:
        """What must go on beside `run`, each in a thread."""
        loops: list[Callable[[], None]] = [self._heart.keep_beating]
        if broker := self._settings.broker_url:
            queue = (broker.get_secret_value(), self._id, self._device.model)
            loops.append(partial(tasks.consume, *queue, self._doorbell))
        return loops

    def run(self) -> None:
        shutil.rmtree(
            self._benches.scratch, ignore_errors=True
        )  # A killed slot may have left some.
        with closing(self._benches):
            while not self._stopping.is_set():
                self._take_a_turn()

    def stop(self) -> None:
        self._stopping.set()
        self._heart.interrupt()
        self._doorbell.ring()

    def leave(self) -> None:
        """The server takes back whatever the device still holds."""
        self._heart.say_goodbye()

    def _after_heartbeat(self) -> None:
        # A task may have woken the wrong slot, or been lost with the broker.
        self._doorbell.ring()
        if self._settings.alive_file:
            with suppress(OSError):
                self._settings.alive_file.touch()

    def _take_a_turn(self) -> None:
        if not self._is_fit():
            self._rest(self._fitness.back_off)
        elif probe := self._heart.probe:
            self._work_off_blame(probe)
        elif lease := self._claim():
            self._run_shard(lease)
        else:
            self._benches.release_idle_builds()
            self._doorbell.idle()

    def _is_fit(self) -> bool:
        condition = self._fitness.assess(self._surroundings())
        self._heart.offer(
            Registration(
                id=self._id,
                kind=self._device.kind,
                model=self._device.model,
                host=self._settings.host_name,
                catalog=load_catalog().fingerprint,
                allows_builds=self._settings.allow_builds,
                offers=self._fitness.offers,
            )
        )
        self._heart.tell(condition.health, condition.reason)
        return condition.health is Health.HEALTHY

    def _surroundings(self) -> Condition:
        if trouble := self._disk_trouble():
            return Condition(Health.QUARANTINED, trouble)
        return self._chip_condition()

    def _chip_condition(self) -> Condition:
        # A reading from while this slot's own runner was on the chip would call it busy.
        since = max(self._benches.left_at, time.time() - _READING_LASTS)
        return condition_of(self._device.chip, since=since, shared=self._settings.share_chips)

    def _disk_trouble(self) -> str | None:
        return disk_trouble(self._benches.scratch, self._settings.min_free_mb)

    def _rest(self, back_off: BackOff) -> None:
        self._stopping.wait(min(back_off.remaining or self._heart.interval, self._heart.interval))

    def _work_off_blame(self, probe: Probe) -> None:
        if probe != self._probing:
            log.warning("blamed for %s: no work until that passes", ", ".join(probe.work.repeat))
            self._probing = probe
            self._probes.start()
        if self._probes.remaining:
            self._rest(self._probes)
            return
        with self._heart.renewing(None) as stop:
            passed = self._shards.passes(probe, stop)
        if passed:
            log.info("what it was blamed for passes now")
            self._heart.tell_probe_passed()
            self._probing = None
        else:
            self._probes.start()

    def _claim(self) -> Lease | None:
        if self._stopping.is_set():
            return None
        installed = self._builds.installed() if self._settings.allow_builds else []
        try:
            return self._client.claim(ClaimRequest(device=self._id, installed=installed))
        except FarmError as error:
            log.warning("could not claim: %s", error)
            return None

    def _run_shard(self, lease: Lease) -> None:
        label, began = f"job={lease.job} shard={lease.shard}", time.monotonic()
        log.info("%s started: %s in %s", label, lease.runtime, lease.environment)
        with self._heart.renewing(lease.token) as stop:
            outcome = self._shards.run(lease, stop)
            try:
                outcome = self._deliver(lease, outcome, stop)
            except FarmError as error:
                lost = isinstance(error, RefusedError) and error.status == HTTPStatus.CONFLICT
                log.warning("%s dropped: %s", label, "its lease is lost" if lost else error)
                return
        if isinstance(outcome, ShardReturn):
            log.warning("%s handed back, %s: %s", label, outcome.cause, outcome.reason)
            return
        cells = len(outcome.cells) + len(outcome.tests)
        log.info("%s done: %d cells in %.2f s", label, cells, time.monotonic() - began)
        self._fitness.back_off.forget()
        self._probes.forget()

    def _deliver(
        self, lease: Lease, outcome: ShardReport | ShardReturn, stop: threading.Event
    ) -> ShardReport | ShardReturn:
        if isinstance(outcome, ShardReport):
            try:
                insist(partial(self._client.report, lease.shard, outcome), stop)
            except RefusedError as error:
                if error.status == HTTPStatus.CONFLICT:
                    raise
                reason = f"its report was refused: {error}"
                outcome = ShardReturn(token=lease.token, cause="host_fault", reason=reason)
        if isinstance(outcome, ShardReturn):
            insist(partial(self._client.hand_back, lease.shard, outcome), stop)
        return outcome
