"""Routine work costs the same however many shards wait."""

from collections import Counter
from contextlib import contextmanager

import pytest
from sqlalchemy import event, select

from opfarm_api.http import metrics
from opfarm_api.scheduler import build_tasks
from opfarm_api.scheduler.dispatch import Dispatcher
from opfarm_models.tables.base import Base
from opfarm_models.tables.jobs import Shard, ShardState
from opfarm_models.tables.queues import Queue
from tests.support import long_queues
from tests.support.scripted import ONE_CELL

SHAPES = pytest.mark.parametrize("one_job", [True, False], ids=["one job", "a job each"])


@contextmanager
def counting(api):
    """The objects that are loaded, and the instructions that SQLite runs."""
    counts = Counter()

    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: counts.update(["steps"]), 1)

    def count_object(*_):
        counts["objects"] += 1

    event.listen(api.farm.database.engine, "checkout", count_steps)
    event.listen(Base, "load", count_object, propagate=True)
    yield counts
    event.remove(Base, "load", count_object)
    event.remove(api.farm.database.engine, "checkout", count_steps)
    api.farm.database.engine.dispose()


def costs(api, calls):
    found = {}
    for name, call in calls.items():
        with counting(api) as found[name]:
            call()
    return found


@SHAPES
def test_a_claim_and_a_heartbeat_read_no_more_of_a_longer_queue(sqlite_api, one_job):
    api = sqlite_api
    device, other = api.device("a:chip0"), api.device("b:chip0")
    lacks_runtime = api.device("c:chip0", runtime="torch")
    of_other_model = api.device("d:chip0", model="Other", runtime="torch")

    leases = []

    def claim_nothing(*devices):
        assert not any(each.claim() for each in devices)

    def run_a_little():
        leases.append(lease := device.claim())
        device.heartbeat(lease, progress=0.5)
        assert api.job(lease["job"])["progress"] > 0

    calls = {
        "in vain": lambda: claim_nothing(other, lacks_runtime, of_other_model),
        "leased": run_a_little,
        "idle": other.heartbeat,
    }
    spec = {"one_job": one_job, "devices": [device.id]}
    long_queues.fill(api, 30, **spec)
    short = costs(api, calls)
    device.hand_back(leases.pop(), "shutdown")
    long_queues.fill(api, 600, priority=1, **spec)
    long = costs(api, calls)
    for name in calls:
        assert long[name]["objects"] == short[name]["objects"] > 0, name
        assert long[name]["steps"] <= 1.2 * short[name]["steps"], name


@SHAPES
def test_nothing_periodic_loads_more_of_a_longer_queue(sqlite_api, one_job):
    api = sqlite_api
    device = api.device()
    build = {"build": {"requirements": ["a==1"]}}
    jobs = [long_queues.fill(api, 30, one_job=one_job, **build)]
    asking = {"host": "host1", "platform": "x", "installed": []}
    calls = {
        "poll": lambda: api.job(jobs[-1]),
        "claim without the build": device.claim,
        "sweep": api.sweep,
        "wake-up": Dispatcher(api.farm).wake_workers,
        "scrape": lambda: metrics.render(api.farm),
        "lost builds": lambda: build_tasks.give_up_lost_builds(api.farm),
        "claim of a build": lambda: device.post("/builds/claim", asking)["id"],
    }
    short = costs(api, calls)
    jobs.append(long_queues.fill(api, 600, one_job=one_job, **build))
    long = costs(api, calls)
    for name in calls:  # The second has the first's attempt at the build to look at.
        assert long[name]["objects"] <= short[name]["objects"] + 2, name


def test_a_jobs_heaviest_shard_is_first_whatever_its_family(api):
    device = api.device()
    api.submit(*long_queues.OPS, modes=["eager"])
    with api.farm.reading() as session:
        planned = session.scalars(select(Shard).order_by(Shard.weight.desc(), Shard.id)).all()
    assert len({shard.weight for shard in planned}) > 1

    claimed = []
    while lease := api.device(f"h{len(claimed)}:chip0").claim():
        claimed.append(lease["shard"])
    assert claimed == [shard.id for shard in planned]
    assert device.claim() is None


def test_a_job_that_one_model_serves_loses_its_turn_on_the_others(api):
    one, other = api.device("a:chip0"), api.device("b:chip0", model="Other")
    first, second = (api.submit("add", "sum", **ONE_CELL) for _ in range(2))
    assert (one.claim()["job"], other.claim()["job"]) == (first, second)


def assert_queues_match_shards(api):
    with api.farm.reading() as session:
        shards = session.scalars(select(Shard)).all()
        keys = set(session.scalars(select(Queue.key)))
    assert all((shard.state is ShardState.WAITING) == bool(shard.queue) for shard in shards)
    assert keys == {shard.queue for shard in shards} - {None}
    return keys


def test_queues_follow_their_shards(api):
    faulty, other = api.device("a:chip0"), api.device("a:chip1")
    job = api.submit("add", "subtract", **ONE_CELL)
    assert len(assert_queues_match_shards(api)) == 1
    faulty.hand_back(faulty.claim(), "device_fault")
    assert len(assert_queues_match_shards(api)) == 2
    assert faulty.claim()
    assert len(assert_queues_match_shards(api)) == 1
    api.post(f"/jobs/{job}/cancel")
    assert not assert_queues_match_shards(api)
    assert other.claim() is None


def test_a_poll_stops_counting_other_jobs_at_a_thousand(sqlite_api):
    sqlite_api.device()
    job = long_queues.fill(sqlite_api, 1020, one_job=False)
    assert sqlite_api.job(job)["reason"].endswith("this priority or higher: 1000 or more")
