"""Waking idle workers through Celery. No request waits for the broker."""

import logging
from collections import Counter

from kombu import Connection

from opfarm_api.core.farm import Farm
from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from opfarm_models.messages.workers import Health
from opfarm_models.queries import devices, shards

log = logging.getLogger(__name__)

_TASK_LIFE_SECONDS = 60


class Dispatcher:
    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._celery = celery_app(farm.settings.broker)
        self._connection = self._connect()

    def wake_workers(self) -> None:
        """Send a task for each idle device of a model that has shards waiting."""
        with self._farm.reading() as session:
            waiting = shards.queue_depths(session)
            working = {shard.device_id for shard in shards.leased(session)}
            idle = Counter(
                device.model
                for device in devices.registered(session)
                if device.health is Health.HEALTHY and device.id not in working
            )
        try:
            self._connection.ensure_connection(max_retries=0)
            for model in (idle & Counter(waiting)).elements():
                self._send(model)
        except Exception as error:  # Each transport has errors of its own.
            if self._farm.broker_is_up:
                log.warning("the broker is down (%s); workers ask at heartbeats", error)
            self._farm.broker_is_up = False
            self._connection.collect()
            self._connection = self._connect()
        else:
            self._farm.broker_is_up = True

    def _connect(self) -> Connection:
        return self._celery.connection_for_write(transport_options={"max_retries": 0})

    def _send(self, model: str) -> None:
        self._celery.send_task(
            CLAIM_TASK,
            queue=queue_for(model),
            connection=self._connection,
            expires=_TASK_LIFE_SECONDS,
        )
