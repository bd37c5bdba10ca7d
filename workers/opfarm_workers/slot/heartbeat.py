"""What the server knows of one device: its capabilities, its health and its lease."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from tenacity import Retrying, retry_if_result, sleep_using_event

from opfarm_models.messages.workers import Health, Heartbeat, Probe, Registration
from opfarm_workers.client import BACK_OFF, FarmClient, FarmError, RefusedError
from opfarm_workers.execution import Progress

_FIRST_INTERVAL = 2.0  # until the server names one

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _HeldLease:
    token: str | None
    lost: threading.Event = field(default_factory=threading.Event)


class HeartbeatSender:
    """Beats from a thread of its own, so that a long kernel can't cost the device its lease."""

    def __init__(
        self, client: FarmClient, device_id: str, progress: Progress, on_beat: Callable[[], object]
    ) -> None:
        self.interval = _FIRST_INTERVAL
        self.probe: Probe | None = None
        self.work_waiting = True
        self._client = client
        self._progress = progress
        self._on_beat = on_beat
        # Heartbeats go one at a time, so that an old state can't overtake a newer one.
        self._send_lock = threading.Lock()
        self._changed = threading.Event()
        self._stopping = False
        self._said_goodbye = False
        self._state = Heartbeat(device=device_id, health=Health.TESTING)
        self._registration: Registration | None = None
        self._registered = False
        self._reached = True
        self._lease = _HeldLease(None)

    def set_registration(self, registration: Registration) -> None:
        """The next heartbeat registers the device, if this differs from what the server has."""
        with self._send_lock:
            if registration != self._registration:
                self._registration, self._registered = registration, False

    def send_health(self, health: Health, reason: str = "") -> None:
        """Send a change of state now: the server leases shards only to a healthy device."""
        if (health, reason) == (self._state.health, self._state.reason) and self._registered:
            return
        with self._send_lock:
            if (health, reason) != (self._state.health, self._state.reason):
                log.info("%s%s", health, reason and f": {reason}")
            self._state = self._state.model_copy(update={"health": health, "reason": reason})
        self._beat()
        self._changed.set()

    def send_probe_passed(self) -> None:
        self._beat(probe_passed=True)

    @contextmanager
    def renewing(self, token: str | None) -> Iterator[threading.Event]:
        """Keep a lease alive. The event is set when it is lost, or when the slot must stop."""
        self._progress.begin()
        lease = self._lease = _HeldLease(token)
        if self._stopping:
            lease.lost.set()
        try:
            yield lease.lost
        finally:
            self._lease = _HeldLease(None)

    def interrupt(self) -> None:
        self._stopping = True
        self._lease.lost.set()

    def keep_beating(self) -> None:
        until_answered = Retrying(
            retry=retry_if_result(lambda _: not self._reached),
            wait=lambda state: min(BACK_OFF(state), self.interval),
            sleep=sleep_using_event(self._changed),
            before=lambda _: self._changed.clear(),
        )
        while True:
            if self._reached and self._changed.wait(self.interval):
                self._changed.clear()
            elif until_answered(self._beat):
                self._on_beat()

    def say_goodbye(self) -> None:
        with self._send_lock, suppress(FarmError):
            self._said_goodbye, was_registered = True, self._registered
            self._registered = False
            if was_registered:
                self._client.goodbye(self._state.device)

    def _beat(self, *, probe_passed: bool = False) -> bool:
        with self._send_lock:
            if self._said_goodbye or self._registration is None:
                return False
            try:
                self._send(self._registration, probe_passed)
            except FarmError as error:
                if isinstance(error, RefusedError) and error.status == HTTPStatus.NOT_FOUND:
                    self._registered = False
                if self._reached:
                    log.warning("%s; trying again", error)
                self._reached = False
            else:
                if not self._reached:
                    log.info("the server answers again")
                self._reached = True
            return self._reached

    def _send(self, registration: Registration, probe_passed: bool) -> None:
        if not self._registered:
            self._client.register(registration)
            self._registered = True
        lease = self._lease
        news = {
            "lease": lease.token,
            "progress": self._progress.share,
            "delay": self._progress.delay,
            "probe_passed": probe_passed,
        }
        reply = self._client.heartbeat(self._state.model_copy(update=news))
        self.interval, self.probe = reply.interval, reply.probe
        self.work_waiting = reply.work_waiting
        if lease.token and not reply.lease_held:
            lease.lost.set()
