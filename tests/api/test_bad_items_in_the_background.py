"""One job, project or step that raises holds up no other, in any periodic task."""

import sqlite3
import time
from contextlib import suppress
from datetime import timedelta

import pytest
from sqlalchemy import delete, exc, text, update

from opfarm_api.admin import retention
from opfarm_api.ci import callbacks
from opfarm_api.ci.triggers import nightly, processor
from opfarm_api.core.isolation import for_each
from opfarm_api.jobs import progress
from opfarm_api.scheduler import build_tasks, requeue, sweeper
from opfarm_models.database import OUTAGES
from opfarm_models.queries import retention as retention_queries
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job, Shard
from tests.support.gate import let_pass
from tests.support.listener import Listener
from tests.support.scripted import ONE_CELL


def database_error(message, code):
    cause = sqlite3.OperationalError(message)
    cause.sqlite_errorcode = code
    return exc.OperationalError("SELECT", {}, cause)


# The same class is raised for one statement that is past a limit, and for an outage.
REFUSAL = database_error("too many SQL variables", sqlite3.SQLITE_ERROR)
OUTAGE = database_error("database is locked", sqlite3.SQLITE_BUSY)
ERRORS = pytest.mark.parametrize("error", [ValueError("a bug"), REFUSAL], ids=["bug", "database"])


def raise_for(monkeypatch, module, name, bad, error):
    """Make the function raise when it is given this id, or the job that has it."""
    real = getattr(module, name)

    def function(*arguments, **options):
        if bad in [each.id if isinstance(each, Job) else each for each in arguments]:
            raise error
        return real(*arguments, **options)

    monkeypatch.setattr(module, name, function)


def two_lapsed_leases(api):
    devices = [api.device(f"host{n}:chip0") for n in range(2)]
    jobs = [api.submit("rsqrt", **ONE_CELL) for _ in devices]
    assert all(device.claim() for device in devices)
    api.let_leases_lapse()
    return jobs


@ERRORS
def test_the_other_jobs_leases_expire(sqlite_api, monkeypatch, error):
    bad, sound = two_lapsed_leases(sqlite_api)
    raise_for(monkeypatch, requeue, "requeue", bad, error)
    with suppress(*OUTAGES):
        sqlite_api.sweep()
    assert sqlite_api.device("new:chip0").claim()["job"] == sound


def test_a_job_that_cannot_be_read_holds_up_no_other_jobs_expiry(sqlite_api):
    bad, sound = two_lapsed_leases(sqlite_api)
    with sqlite_api.farm.writing() as session:
        session.execute(text("UPDATE jobs SET spec = '[]' WHERE id = :bad"), {"bad": bad})
    sqlite_api.sweep()
    assert sqlite_api.device("new:chip0").claim()["job"] == sound


def test_a_job_that_the_database_keeps_refusing_does_not_put_off_expiry(sqlite_api, monkeypatch):
    bad = sqlite_api.submit("rsqrt", wait=True, devices=["Absent"], **ONE_CELL)
    raise_for(monkeypatch, progress, "advance", bad, REFUSAL)
    watcher = sweeper.Sweeper(sqlite_api.farm, watching_since=float("-inf"))
    with pytest.raises(OUTAGES):
        watcher.advance_jobs()
    jobs = two_lapsed_leases(sqlite_api)
    watcher.expire_leases()
    assert sqlite_api.device("new:chip0").claim()["job"] in jobs


def test_a_lease_that_the_database_keeps_refusing_puts_off_no_later_one(sqlite_api, monkeypatch):
    bad, sound = two_lapsed_leases(sqlite_api)
    raise_for(monkeypatch, requeue, "requeue", bad, REFUSAL)
    watcher = sweeper.Sweeper(sqlite_api.farm, watching_since=float("-inf"))
    for number in range(2):
        sqlite_api.let_leases_lapse()
        with pytest.raises(OUTAGES):
            watcher.expire_leases()
        assert sqlite_api.device(f"new{number}:chip0").claim()["job"] == sound


def test_a_job_that_cannot_be_read_holds_up_no_claim(api):
    device = api.device()
    bad, sound = (api.submit("rsqrt", **ONE_CELL) for _ in range(2))
    with api.farm.writing() as session:
        session.execute(text("UPDATE jobs SET spec = '[]' WHERE id = :bad"), {"bad": bad})
    assert device.claim()["job"] == sound


def test_a_queue_whose_shards_are_gone_holds_up_no_claim(sqlite_api):
    device = sqlite_api.device()
    bad, sound = (sqlite_api.submit("rsqrt", **ONE_CELL) for _ in range(2))
    with sqlite_api.farm.writing() as session:
        session.execute(delete(Shard).filter_by(job_id=bad))
    assert device.claim()["job"] == sound


def test_a_lapsed_lease_that_ends_its_job_brings_no_other_shard_back(sqlite_api):
    devices = [sqlite_api.device(f"{model}:chip0", model=model) for model in ("A", "B")]
    suites = {"ut": {"files": ["ut/test_*.py"], "harness": "pytest"}}
    sqlite_api.put("/projects/default", {"repository": "https://git.example/a", "suites": suites})
    job = sqlite_api.submit(suite="ut", commit="aaaaaaa")
    first = min(device.claim()["shard"] for device in devices)
    last_try = sqlite_api.farm.settings.shard_tries - 1
    with sqlite_api.farm.writing() as session:
        session.execute(update(Shard).filter_by(id=first).values(failed_tries=last_try))
    sqlite_api.let_leases_lapse()
    sqlite_api.sweep()
    assert sqlite_api.job(job)["conclusion"] == "error"
    assert [device.claim() for device in devices] == [None, None]


def test_an_outage_gives_workers_another_lease_to_renew(sqlite_api, monkeypatch):
    two_lapsed_leases(sqlite_api)
    watcher = sweeper.Sweeper(sqlite_api.farm, watching_since=time.monotonic() - 3600)
    with monkeypatch.context() as patch:
        raise_for(patch, requeue, "release_expired", sqlite_api.farm, OUTAGE)
        with pytest.raises(OUTAGES):
            watcher.expire_leases()
    watcher.expire_leases()
    assert sqlite_api.device("new:chip0").claim() is None


def test_a_step_that_raises_holds_up_no_later_step(sqlite_api, monkeypatch):
    job = sqlite_api.submit("rsqrt", wait=True, **ONE_CELL)
    device = sqlite_api.device()
    monkeypatch.setattr(sweeper, "_stranded", lambda _: 1 / 0)
    sqlite_api.sweep()
    assert device.claim()["job"] == job


def test_no_more_items_are_tried_while_the_database_is_down(sqlite_api, monkeypatch):
    tried = []

    def refuse(*item):
        tried.extend(item)
        raise REFUSAL

    monkeypatch.setattr(sqlite_api.farm.database, "ping", refuse)
    with pytest.raises(OUTAGES):
        for_each(sqlite_api.farm, "job", [1, 2], refuse)
    assert tried == [1]


@ERRORS
def test_the_other_jobs_lost_builds_are_given_up(sqlite_api, monkeypatch, error):
    sqlite_api.farm.settings.shard_tries = 1
    device = sqlite_api.device()
    device.run()  # So that no job has the build's id.
    bad, sound = (sqlite_api.submit("rsqrt", build={"requirements": ["a==1"]}) for _ in range(2))
    task = device.post("/builds/claim", {"host": "host1", "platform": "x", "installed": []})
    device.post(f"/builds/{task['id']}/report", {"ok": False, "host_fault": True, "log": ""})
    raise_for(monkeypatch, build_tasks, "_is_lost", bad, error)
    with suppress(*OUTAGES):
        build_tasks.give_up_lost_builds(sqlite_api.farm)
    assert sqlite_api.job(sound)["conclusion"] == "error"


def test_the_other_jobs_callbacks_are_sent(sqlite_api, monkeypatch):
    with Listener() as receiver:
        sqlite_api.farm.settings.callback_hosts = [receiver.host]
        sqlite_api.put("/projects/default/secrets/callback", {"value": "a secret for callbacks"})
        device = sqlite_api.device()
        bad, sound = (device.run(callback=receiver.url)["id"] for _ in range(2))
        raise_for(monkeypatch, callbacks, "_send", bad, ValueError("a bug"))
        callbacks.send_due(sqlite_api.farm)
    assert [call.json["id"] for call in receiver.calls] == [sound]


@ERRORS
@pytest.mark.parametrize(
    ("module", "name"), [(nightly.triggers, "add"), (processor, "_process_project")]
)
def test_the_other_projects_nightly_runs_start(sqlite_api, monkeypatch, module, name, error):
    sqlite_api.device()
    for project in ("bad", "sound"):
        night = {"schedule": "17 2 9 3 *", "job": {"ops": ["tanh"], **ONE_CELL}}
        sqlite_api.put(f"/projects/{project}", {"nightly": night})
    let_pass(sqlite_api, 366 * 24 * 3600)
    raise_for(monkeypatch, module, name, "bad", error)
    for task in (nightly.run_due, processor.process_due):
        with suppress(*OUTAGES):
            task(sqlite_api.farm)
    assert [job["spec"]["project"] for job in sqlite_api.items("/jobs")] == ["sound"]


@ERRORS
def test_the_other_jobs_are_pruned(sqlite_api, monkeypatch, error):
    sqlite_api.farm.settings.retention_days = 1
    device = sqlite_api.device()
    bad, sound = (device.run()["id"] for _ in range(2))
    with sqlite_api.farm.writing() as session:
        session.execute(update(Job).values(ended_at=now() - timedelta(days=2)))
    raise_for(monkeypatch, retention_queries, "prune_job", bad, error)
    retention.prune(sqlite_api.farm)
    with sqlite_api.farm.reading() as session:
        assert [session.get_one(Job, each).pruned for each in (bad, sound)] == [False, True]
