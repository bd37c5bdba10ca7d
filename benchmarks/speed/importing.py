"""How long other writes wait while a server on SQLite imports a large JUnit file.

A heartbeat, a new job and a write from another process are each repeated, 0.1 s apart.
"""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial

import httpx

from benchmarks.speed.rows import Row, seconds_of, shown
from opfarm_models.database import Database, sqlite_in
from opfarm_ops.catalog import load_catalog
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.farm import Farm
from tests.support.scripted import ONE_CELL, ScriptedDevice

_TESTS = 100_000
_PAUSE = 0.1
_FAILURE = f'<failure message="AssertionError: 1 != 2">{"a line of a traceback " * 100}</failure>'


def importing(tests: int = _TESTS) -> Iterator[Row]:
    content = _junit(tests)
    env = {"OPFARM_MAX_JOBS_PER_MINUTE": "10000"}
    with tempfile.TemporaryDirectory() as folder, Farm(folder, env=env) as farm:
        server = farm.server()
        farm.api.behaviour = {}  # A scripted device expects it.
        device = ScriptedDevice(farm.api, "host:chip0")
        with closing(Database(sqlite_in(farm.data_dir))) as database, ThreadPoolExecutor() as pool:
            writers: dict[str, Callable[[], object]] = {
                "heartbeat": device.heartbeat,
                "new job": partial(farm.api.submit, "add", **ONE_CELL),
                "other process": partial(_write_nothing, database),
            }
            for write in writers.values():  # The first of each loads code.
                write()
            before = server.peak_megabytes
            took = pool.submit(seconds_of, partial(_import, farm, content, tests))
            timed = {name: pool.submit(_times, write, took) for name, write in writers.items()}
        growth = server.peak_megabytes - before
    memory = f"{growth:.0f} MB of the server's memory"
    print(f"  {tests:,} tests took {shown(took.result())}, and {memory}")
    for name, times in timed.items():
        worst, median = max(times.result()), statistics.median(times.result())
        figures = f"at worst {shown(worst)}, median {shown(median)}, of {len(times.result())}"
        yield Row(f"during an import on SQLite: {name}", figures, "", "1 s", worst < 1)


def _junit(tests: int) -> bytes:
    """One test in twenty fails, with 2 KB of output."""
    ops = list(load_catalog().ops)
    cases = (
        f'<testcase classname="ut.test_{ops[n % len(ops)]}_op_npu.TestCase{n % 7}FP16" '
        f'name="test_{n}">{"" if n % 20 else _FAILURE}</testcase>'
        for n in range(tests)
    )
    return f"<testsuites><testsuite>{''.join(cases)}</testsuite></testsuites>".encode()


def _import(farm: Farm, content: bytes, tests: int) -> None:
    url = f"{farm.url}/api/v1/imports?runtime=paddle&device=npu&branch=main"
    with httpx.Client(headers=bearer(ADMIN_TOKEN), timeout=1800, trust_env=False) as client:
        job = client.post(url, content=content).raise_for_status().json()
    if (job["state"], job["cases"]) != ("done", tests):
        raise RuntimeError(f"the import is not whole: {job['counts']} {job['reason']}")


def _write_nothing(database: Database) -> None:
    with database.writing() as session:
        session.connection()


def _times(write: Callable[[], object], until: Future[float]) -> list[float]:
    times = []
    while not until.done():
        times.append(seconds_of(write))
        time.sleep(_PAUSE)
    return times
