"""A thousand simulated devices against one real server, PostgreSQL and Redis.

The devices send 50 heartbeats a second, and sleep 5 to 15 s for a shard. Eight jobs of the whole
catalog wake them all at once. The server then uses 0.8 cores, PostgreSQL about 0.1 and Redis
almost nothing. A heartbeat costs the server 3 to 8 ms, mostly in HTTP, the token's check and
SQLAlchemy. Heartbeats and refused claims take more than half of its time.
"""

import asyncio
import resource
import statistics
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TypeVar

import psutil
import redis.asyncio
from sqlalchemy import func, select

from benchmarks.speed.farms import JOB_SECONDS, on_postgres_and_redis
from benchmarks.speed.light_devices import MODEL, Fleet, Tally
from benchmarks.speed.rows import Row, shown
from opfarm_models.broker import queue_for
from opfarm_models.database import Database
from opfarm_models.queries import shards
from opfarm_models.tables.jobs import Shard
from tests.support.api import Api

Found = TypeVar("Found")

_DEVICES = 1000
_IDLE_SECONDS = 20
_BUSY_SECONDS = 45
# The devices would finish 100 a second, so the server is the limit.
_SHARD_SECONDS = 10
_JOBS = 8
# As docs/how-to/run-a-farm.md advises. With the default, heartbeats alone overload one server.
_SETTINGS = {"OPFARM_LEASE_SECONDS": "120"}


def fleet() -> Iterator[Row]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with _trial(_SETTINGS, _SHARD_SECONDS) as trial:
        yield from asyncio.run(trial.run(_DEVICES, trial.overload))


def seconds_for(devices: int, shard_seconds: float, submit: Callable[[Api], list[int]]) -> float:
    """From the first submission until the last of its jobs has passed."""
    with _trial({}, shard_seconds, spread=0) as trial:
        return asyncio.run(trial.run(devices, partial(asyncio.to_thread, trial.time, submit)))


@contextmanager
def _trial(env: dict[str, str], shard_seconds: float, spread: float = 0.5) -> Iterator["_Trial"]:
    with on_postgres_and_redis(env) as (farm, database, broker):
        server = psutil.Process(farm.server().process.pid)
        yield _Trial(farm.api, Fleet(farm.port, shard_seconds, spread), server, database, broker)


class _Trial:
    def __init__(
        self, api: Api, fleet: Fleet, server: psutil.Process, database: str, broker: str
    ) -> None:
        self._api, self._fleet = api, fleet
        self._server, self._database, self._broker = server, database, broker

    async def run(self, devices: int, measure: Callable[[], Awaitable[Found]]) -> Found:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._fleet.run_device(n)) for n in range(devices)]
            tasks.append(group.create_task(self._take_tasks()))
            async with asyncio.timeout(300):
                while self._fleet.registered < devices:
                    await asyncio.sleep(0.2)
            found = await measure()
            for task in tasks:
                task.cancel()
        return found

    async def overload(self) -> list[Row]:
        return [await self._idle(), *await self._busy()]

    def time(self, submit: Callable[[Api], list[int]]) -> float:
        began = time.perf_counter()
        for job in submit(self._api):
            if self._api.wait(job, JOB_SECONDS)["conclusion"] != "success":
                raise RuntimeError(f"job {job} did not pass")
        return time.perf_counter() - began

    async def _take_tasks(self) -> None:
        """As the devices' Celery workers would: each task wakes one that is idle."""
        async with redis.asyncio.from_url(self._broker) as broker:
            while True:
                if not self._fleet.idle:
                    await asyncio.sleep(0.05)
                elif await broker.brpop([queue_for(MODEL)], timeout=1) and self._fleet.idle:
                    woken = next(iter(self._fleet.idle))
                    del self._fleet.idle[woken]
                    woken.set()

    async def _watch(self, seconds: float) -> tuple[Tally, float, float]:
        """What the devices saw, the time that it took, and the cores that the server used."""
        self._fleet.tally = Tally()
        began, cpu = time.perf_counter(), sum(self._server.cpu_times()[:2])
        await asyncio.sleep(seconds)
        took = time.perf_counter() - began
        tally, self._fleet.tally = self._fleet.tally, Tally()
        return tally, took, (sum(self._server.cpu_times()[:2]) - cpu) / took

    async def _idle(self) -> Row:
        tally, took, cores = await self._watch(_IDLE_SECONDS)
        rates = f"{len(tally.heartbeat_seconds) / took:.0f} heartbeats, {tally.claims / took:.0f}"
        figures = f"{rates} claims a second"
        return Row(
            f"{_DEVICES:,} idle devices",
            figures,
            f"{cores:.2f} cores",
            "no error",
            not tally.errors,
        )

    async def _busy(self) -> list[Row]:
        submitting = asyncio.gather(
            *(
                asyncio.to_thread(self._api.submit, "*", seed=seed, checks=["forward"])
                for seed in range(_JOBS)
            )
        )
        await submitting
        tally, took, cores = await self._watch(_BUSY_SECONDS)
        with closing(Database(self._database)) as database, database.reading() as session:
            lost = session.scalars(select(func.sum(Shard.failed_tries))).one()
            if not shards.queue_depths(session):
                raise RuntimeError("the queue ran dry, so the server was not the limit")
        slow = statistics.quantiles(tally.heartbeat_seconds, n=100)[-1]
        rates = f"{tally.shards / took:.1f} shards, {tally.cells / took:.0f} cells a second"
        errors = "".join(f"; {count} x {what}" for what, count in tally.errors.items())
        return [
            Row(
                f"{_DEVICES:,} devices at work",
                rates + errors,
                f"{cores:.2f} cores",
                "only 503",
                all(what.endswith("503") for what in tally.errors),
            ),
            Row(
                "their heartbeats",
                f"{len(tally.heartbeat_seconds) / took:.0f} a second; 99% within {shown(slow)}",
                f"{lost} leases lost",
                "none lost",
                not lost,
            ),
        ]
