"""Waking idle workers through Celery. No request waits for the broker."""

import logging
from collections import Counter

from kombu import Connection

from opfarm_api.core.farm import Farm
from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from opfarm_models.queries import devices

log = logging.getLogger(__name__)

_TASK_LIFE_SECONDS = 60


class Dispatcher:
    def __init__(self, farm: Farm) -> None:
        self._farm = farm
        self._celery = celery_app(farm.settings.broker)
        self._connection = self._connect()

    def wake_workers(self) -> None:
        """Send a task for each shard that has begun to wait, as far as devices are idle.

        A shard that no device then takes causes no more tasks. Heartbeats tell of it.
        """
        wanted = Counter[str]()
        while not self._farm.wake_ups.empty():
            wanted += self._farm.wake_ups.get()
        with self._farm.reading() as session:
            idle = {model: devices.count_idle(session, model) for model in wanted}
        try:
            self._connection.ensure_connection(max_retries=0)
            for model, count in wanted.items():
                self._send(queue_for(model), count, idle[model])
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

    def _send(self, queue: str, wanted: int, idle: int) -> None:
        unread = self._connection.default_channel.queue_declare(queue).message_count
        producer = self._celery.amqp.Producer(self._connection, auto_declare=False)
        for _ in range(min(wanted, idle - unread)):
            self._celery.send_task(
                CLAIM_TASK, queue=queue, producer=producer, expires=_TASK_LIFE_SECONDS
            )
