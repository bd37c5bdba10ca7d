"""What the scheduler's routine work costs on PostgreSQL, with a long queue against a short one.

It is measured with a job for each shard, and with all shards in one job. The manual shows the
first, whose ratios are the larger.
"""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.speed.rows import Row, medians, seconds_of
from opfarm_api.jobs import status
from opfarm_api.scheduler import claims, reports, requeue
from opfarm_models.messages.workers import ClaimRequest, ShardReturn
from tests.support import long_queues
from tests.support.scripted import ScriptedFarm, scripted_farm
from tests.support.services import Postgres

_SHORT, _LONG = 100, 10_000
_ROUNDS = 31
_TARGET = 1.5


class _Queue:
    """Each method gives the seconds of one call of a service, without HTTP around it."""

    def __init__(self, api: ScriptedFarm, shards: int, *, one_job: bool) -> None:
        self._farm = api.farm
        self._device = api.device("a:chip0")
        self._job_id = long_queues.fill(api, shards, one_job=one_job)
        self._unsuited = api.device("b:chip0", runtime="torch")

    def claim(self, _: int) -> float:
        self._device.heartbeat()
        began = time.perf_counter()
        lease = claims.claim(self._farm, ClaimRequest(device=self._device.id))
        took = time.perf_counter() - began
        assert lease
        # So that the queue stays as long as it was.
        reports.accept_return(
            self._farm, lease.shard, ShardReturn(token=lease.token, cause="shutdown")
        )
        return took

    def claim_in_vain(self, _: int) -> float:
        self._unsuited.heartbeat()
        began = time.perf_counter()
        lease = claims.claim(self._farm, ClaimRequest(device=self._unsuited.id))
        assert not lease
        return time.perf_counter() - began

    def poll_waiting(self, _: int) -> float:
        self._device.heartbeat()
        return seconds_of(partial(status.read, self._farm, self._job_id))

    def poll_running(self, _: int) -> float:
        lease = self._device.claim()
        self._device.heartbeat(lease, progress=0.5)
        took = seconds_of(partial(status.read, self._farm, lease["job"]))
        self._device.hand_back(lease, "shutdown")
        return took


_CALLS: dict[str, Callable[[_Queue, int], float]] = {
    "a claim": _Queue.claim,
    "a claim that none suits": _Queue.claim_in_vain,
    "a waiting job's poll": _Queue.poll_waiting,
    "a running job's poll": _Queue.poll_running,
}


def long_queue() -> Iterator[Row]:
    logging.getLogger(requeue.__name__).setLevel(logging.ERROR)  # Each shard is handed back.
    with Postgres() as postgres:
        yield from _compare(postgres, "one job", one_job=True)
        yield from _compare(postgres, "a job each", one_job=False)


def _compare(postgres: Postgres, shape: str, *, one_job: bool) -> Iterator[Row]:
    with ExitStack() as stack:

        def queue_of(shards: int) -> _Queue:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            api = stack.enter_context(scripted_farm(folder, postgres.new_database()))
            return _Queue(api, shards, one_job=one_job)

        long, short = queue_of(_LONG), queue_of(_SHORT)
        for what, call in _CALLS.items():
            times = medians(_ROUNDS, long=partial(call, long), short=partial(call, short))
            ratio = times["long"] / times["short"]
            yield Row(
                f"{what}, {shape}",
                f"{_LONG:,} shards {times['long'] * 1000:.1f} ms; "
                f"{_SHORT} shards {times['short'] * 1000:.1f} ms",
                f"{ratio:.2f}x",
                f"{_TARGET}x",
                ratio <= _TARGET,
            )
