"""How the scheduler uses devices, shown with kernels that only sleep.

In `busy`, 32 slots, each a Celery worker, run 24 jobs: 192 shards, with 12,096 kernels of 0.1 s.
A shard costs 0.17 CPU seconds in its slot, 0.10 in its runner, 0.09 in the server and 0.03 in
PostgreSQL, and a slot's first shard twice as much. So being 90% busy would take 1.8 cores, with no
process ever waiting for one. The second row runs the same jobs on the devices of `fleet`. Their
shards are equally long, so all report at the same moment, and the server takes them in turn.

In `turns`, one slot runs a job of 8 shards, and a `smoke` job of the same priority is submitted
during the first. The times are the database's.
"""

import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from sqlalchemy import select

from benchmarks.speed import fleet
from benchmarks.speed.farms import Deployed, deployed
from benchmarks.speed.rows import Row, shown
from opfarm_models.database import Database
from opfarm_models.tables.jobs import Shard
from tests.support.api import Api
from tests.support.services import eventually
from tests.support.sleepy import RIGHT_OPS, RUNTIME, Sleepy

_DEVICES = 32
_JOBS = 24
_KERNEL_SECONDS = 0.1
_CELLS = {"dtypes": ["float32"], "checks": ["forward"], "classes": ["ordinary"]}


@contextmanager
def _simulated(devices: int, kernel_seconds: float) -> Iterator[tuple[Deployed, Sleepy]]:
    with tempfile.TemporaryDirectory() as folder:
        sleepy = Sleepy(folder, kernel_seconds)
        with deployed(RUNTIME, devices, sleepy.env) as farm:
            sleepy.reset()  # Self-tests have called kernels.
            yield farm, sleepy


def busy() -> Iterator[Row]:
    """Only time inside kernels counts as busy, from the first submission to the last verdict."""
    with _simulated(_DEVICES, _KERNEL_SECONDS) as (farm, sleepy):
        began = time.perf_counter()
        ended = [farm.finish(job_id, pause=0.2) for job_id in _submit(farm.farm.api)]
        took = time.perf_counter() - began
        calls = len(sleepy.callers())
    if calls != sum(job["cases"] for job in ended):
        raise RuntimeError("some kernels ran twice, which is not useful work")
    shards = sum(job["shards"] for job in ended)

    def row(what: str, seconds: float) -> Row:
        share = calls * _KERNEL_SECONDS / (_DEVICES * seconds)
        figures = f"{calls:,} kernels in {shards} shards, {shown(seconds)}"
        return Row(what, figures, f"{share:.1%} busy", "90% busy", share >= 0.9)

    yield row(f"{_DEVICES} simulated devices", took)
    # Real hosts have cores of their own, so this shows what the scheduler alone costs.
    alone = fleet.seconds_for(_DEVICES, calls * _KERNEL_SECONDS / shards, _submit)
    yield row("the same, with no work on their hosts", alone)


def _submit(api: Api) -> list[int]:
    return [api.submit(*RIGHT_OPS, seed=seed, **_CELLS) for seed in range(_JOBS)]


def turns() -> Iterator[Row]:
    with _simulated(1, _KERNEL_SECONDS / 5) as (farm, sleepy):
        nightly = farm.farm.api.submit(*RIGHT_OPS, **_CELLS)
        eventually(sleepy.callers)
        smoke = farm.farm.api.submit(RIGHT_OPS[0], level="smoke", **_CELLS)
        farm.finish(smoke)
        with closing(Database(farm.database_url)) as database, database.reading() as session:
            [own] = session.scalars(select(Shard).filter_by(job_id=smoke))
            others = session.scalars(select(Shard).filter_by(job_id=nightly)).all()
    assert own.leased_at
    earlier = [shard for shard in others if shard.leased_at and shard.leased_at < own.leased_at]
    ends = sorted(shard.ended_at for shard in earlier if shard.ended_at)
    awaited = [end for end in ends if end > own.created_at]
    delay = (own.leased_at - ends[-1]).total_seconds()
    yield Row(
        "a smoke job behind a nightly run",
        f"starts {shown(delay)} after a shard; {len(others) - len(ends)} still queued",
        f"{len(awaited)} shard",
        "1 shard",
        len(awaited) <= 1,
    )
