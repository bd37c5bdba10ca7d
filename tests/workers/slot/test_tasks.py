"""A slot's Celery worker on a real Redis, without the rest of the slot."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from opfarm_models.broker import CLAIM_TASK, celery_app, queue_for
from tests.support.services import eventually

QUEUE = queue_for("model")
# Idles for each line that it reads, and says when a task has woken it. Between those it is busy.
SLOT = """
import logging, sys, threading
from opfarm_workers.slot.tasks import WakeSignal, consume
logging.basicConfig()
wake_signal = WakeSignal()
threading.Thread(target=consume, args=(sys.argv[1], "d", "model", wake_signal), daemon=True).start()
for _ in sys.stdin:
    wake_signal.sleep()
    print("woken", flush=True)
"""


@pytest.fixture
def idle_until_woken(redis, tmp_path):
    said = tmp_path / "said"
    with said.open("w") as output, (tmp_path / "log").open("w") as log:
        command = [sys.executable, "-c", SLOT, redis.url]
        slot = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=output, stderr=log, bufsize=0
        )

    def idle():
        before = said.stat().st_size
        slot.stdin.write(b"\n")
        return eventually(lambda: said.stat().st_size > before)

    with slot:
        yield idle
        slot.kill()


def send_task(redis):
    with celery_app(redis.url) as celery:
        celery.send_task(CLAIM_TASK, queue=QUEUE)


def test_a_busy_slot_passes_its_task_on_and_consumes_again_after_redis_restarts(
    redis, idle_until_woken, tmp_path
):
    send_task(redis)
    eventually(lambda: redis.client.hlen("unacked") == 1 and redis.client.llen(QUEUE) == 1)

    redis.stop()  # The task is still running, so its acknowledgement will be lost.
    assert idle_until_woken()
    with ThreadPoolExecutor() as pool:
        woken = pool.submit(idle_until_woken)
        eventually(lambda: "Couldn't ack" in (tmp_path / "log").read_text())
        redis.start()
        send_task(redis)
        assert woken.result()
