"""The slot's Celery worker. Its one task means "claim and run shards until none is left"."""

import logging
import threading
import time

from celery import Celery
from celery.worker import WorkController
from kombu.exceptions import KombuError

from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for

_RESTART_PAUSE = 0.2

log = logging.getLogger(__name__)


class WakeSignal:
    """Passes a task from Celery's thread to the slot's own, which alone touches the device."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle = False
        self._woken = False
        self._to_claim = False

    def wake(self, *, to_claim: bool = True) -> bool:
        """Tells whether the slot was idle, and so will act at once."""
        with self._changed:
            self._woken = True
            self._to_claim |= to_claim
            self._changed.notify_all()
            return self._idle

    def wait_until_idle(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._idle and not self._woken)

    def sleep(self) -> bool:
        """The slot has nothing to do: wait until it is woken. Tells whether it should claim."""
        with self._changed:
            self._idle = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._woken)
            to_claim = self._to_claim
            self._idle = self._woken = self._to_claim = False
            return to_claim


def consume(broker_url: str, device_id: str, device_model: str, wake_signal: WakeSignal) -> None:
    """Serve the model's queue for as long as the process lives."""
    queue = queue_for(device_model)
    app = _app(broker_url, queue, wake_signal)
    app.set_current()  # The solo pool looks a task up in its thread's current app.
    while True:
        # Celery reconnects by itself, but gives up on any other error.
        WorkController(
            app=app,
            hostname=f"opfarm@{device_id}",
            queues=[queue],
            pool_cls="solo",
            concurrency=1,
            # A solo worker fetches nothing while its task runs, so it needs no limit. With one,
            # an acknowledgement lost as Redis restarts would use it up, and no task would follow.
            prefetch_multiplier=0,
            without_gossip=True,
            without_heartbeat=True,
            without_mingle=True,
        ).start()
        wake_signal.wake()
        time.sleep(_RESTART_PAUSE)


def _app(broker_url: str, queue: str, wake_signal: WakeSignal) -> Celery:
    app = celery_app(broker_url)

    def claim() -> None:
        if not wake_signal.wake():
            # This device is at work or out of service. Another one may be idle.
            try:
                app.send_task(CLAIM_TASK, queue=queue)
            except (KombuError, OSError) as error:
                log.warning("could not pass a task on: %s", error)
        # While the task lasts, Celery takes no other from the queue.
        wake_signal.wait_until_idle()

    app.task(claim, name=CLAIM_TASK, shared=False, lazy=False)
    return app
