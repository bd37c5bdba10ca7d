"""What keeps a large farm's requests from crowding each other out."""

import asyncio
import threading
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import update

from opfarm_api.http import concurrency
from opfarm_api.scheduler import claims
from opfarm_api.scheduler.dispatch import Dispatcher
from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Shard
from tests.support.api import WORKER_TOKEN, bearer
from tests.support.scripted import ONE_CELL


def tasks_sent(api):
    """In all, since no worker takes any."""
    Dispatcher(api.farm).wake_workers()
    assert api.farm.broker_is_up
    return len(list((api.farm.settings.data_dir / "broker").rglob("*.msg")))


def test_a_shard_wakes_one_device_once(sqlite_api):
    devices = [sqlite_api.device(f"host{n}:chip0") for n in range(8)]
    sqlite_api.submit("add", "rsqrt", devices=[devices[0].id], **ONE_CELL)
    assert tasks_sent(sqlite_api) == 2

    devices[0].report(devices[0].claim())
    sqlite_api.sweep()
    assert tasks_sent(sqlite_api) == 2

    devices[0].hand_back(devices[0].claim(), "shutdown")
    assert tasks_sent(sqlite_api) == 3


def test_there_are_never_more_tasks_than_idle_devices(api):
    busy, drained, sick, *idle = (api.device(f"host{n}:chip0") for n in range(5))
    api.post(f"/devices/{drained.id}/drain")
    sick.heartbeat(health="quarantined")
    api.submit("add", "rsqrt", "sum", "relu", **ONE_CELL)
    busy.claim()
    assert tasks_sent(api) == len(idle)
    api.submit("add", **ONE_CELL)
    assert tasks_sent(api) == len(idle)


def test_a_build_that_is_ready_wakes_devices_again(sqlite_api):
    device, _ = sqlite_api.device("a:chip0"), sqlite_api.device("a:chip1")
    sqlite_api.submit("add", build={"requirements": ["a==1"]}, **ONE_CELL)
    assert tasks_sent(sqlite_api) == 1
    task = device.post("/builds/claim", {"host": "a", "platform": "x", "installed": []})
    device.post(f"/builds/{task['id']}/report", {"ok": True, "log": ""})
    assert tasks_sent(sqlite_api) == 2


def test_a_heartbeat_tells_whether_a_claim_is_worth_making(api):
    device, other_model = api.device("a:chip0"), api.device("b:chip0", model="Other")
    assert not device.heartbeat()["work_waiting"]
    api.submit("add", devices=["Scripted1"], **ONE_CELL)
    assert device.heartbeat()["work_waiting"]
    assert not other_model.heartbeat()["work_waiting"]

    lease = device.claim()
    assert not device.heartbeat(lease)["work_waiting"]
    # The reply to its claim was lost, so it names no lease.
    assert device.heartbeat()["work_waiting"]


def test_a_devices_load_is_its_share_of_the_last_hour(api):
    device = api.device()
    api.submit("add", "rsqrt", **ONE_CELL)
    done = device.claim()
    device.report(done)
    times = {done["shard"]: (90, 45), device.claim()["shard"]: (6, None)}
    with api.farm.writing() as session:
        for shard, minutes_ago in times.items():
            began, ended = (each and now() - timedelta(minutes=each) for each in minutes_ago)
            row = update(Shard).filter_by(id=shard)
            session.execute(row.values(leased_at=began, ended_at=ended))
    assert api.devices()[device.id]["load"] == pytest.approx(21 / 60, abs=0.01)


def test_heartbeats_pass_claims_that_are_stuck_and_those_are_told_to_try_again(
    sqlite_api, monkeypatch
):
    device, unstuck = sqlite_api.device(), threading.Event()
    monkeypatch.setattr(claims, "claim", lambda *_: unstuck.wait(60) and None)
    monkeypatch.setattr(concurrency, "MAX_WAIT_SECONDS", 0.5)

    async def crowd():
        async with httpx.AsyncClient(
            transport=httpx.ASGITransport(sqlite_api.app),
            base_url="http://farm/api/v1/worker",
            headers=bearer(WORKER_TOKEN),
        ) as http:
            body = {"device": device.id}
            waiting = [asyncio.create_task(http.post("/claim", json=body)) for _ in range(50)]
            await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            beat = await http.post("/heartbeat", json=body | {"health": "healthy"})
            unstuck.set()
            return beat, await asyncio.gather(*waiting)

    beat, replies = asyncio.run(crowd())
    assert beat.status_code == 200
    assert {reply.status_code for reply in replies} == {204, 503}
