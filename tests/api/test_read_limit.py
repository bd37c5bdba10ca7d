import re

import pytest
import time_machine
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient

from opfarm_api.core.read_limit import ReadLimit
from opfarm_cli import client
from opfarm_models.messages.jobs import JobView
from tests.support.api import ADMIN_TOKEN, WORKER_TOKEN, bearer

LIMIT = 3


@pytest.fixture
def clock():
    with time_machine.travel(1_800_000_000, tick=False) as clock:
        yield clock


@pytest.fixture
def farm(sqlite_api, clock):
    sqlite_api.farm.reads = ReadLimit(LIMIT)
    return sqlite_api


def statuses(http, path="/api/v1/jobs", **options):
    return [http.get(path, **options).status_code for _ in range(LIMIT + 1)]


ALLOWANCE = [200] * LIMIT + [429]


def test_every_route_that_reads_is_limited_except_healthz(farm):
    statuses(farm.http)
    unlimited = set()
    for route in iter_route_contexts(farm.app.routes):
        if "GET" in (route.methods or ()):
            reply = farm.http.get(re.sub("{.*?}", "1", route.path))
            if (reply.status_code, reply.headers.get("Retry-After")) != (429, "60"):
                unlimited.add(route.path)
    assert unlimited == {"/healthz", "/openapi.json"}


def test_the_refusal_names_the_limit_and_when_it_ends(farm, clock):
    assert statuses(farm.http) == ALLOWANCE
    clock.shift(45)
    reply = farm.http.get("/api/v1/jobs")
    assert reply.headers["Retry-After"] == "15"
    assert "3 times a minute (OPFARM_MAX_READS_PER_MINUTE)" in reply.json()["detail"]
    clock.shift(15)
    assert statuses(farm.http) == ALLOWANCE


def test_people_who_share_an_address_and_hosts_that_share_a_token_count_alone(farm):
    assert statuses(farm.http) == ALLOWANCE
    assert statuses(farm.http, headers=bearer("made up")) == [429] * (LIMIT + 1)
    assert statuses(farm.http, headers=bearer(ADMIN_TOKEN)) == ALLOWANCE
    other_host = TestClient(farm.app, client=("127.0.0.2", 1))
    assert statuses(other_host, headers=bearer(ADMIN_TOKEN)) == ALLOWANCE
    farm.http.post("/sign-in", data={"token": farm.new_token()}, follow_redirects=False)
    assert statuses(farm.http, "/jobs") == ALLOWANCE


def test_workers_and_writes_go_on_past_the_limit(farm):
    statuses(farm.http)
    statuses(farm.http, headers=bearer(ADMIN_TOKEN))
    wheel = f"/api/v1/artifacts/{farm.upload(b'wheel')['sha256']}"
    assert statuses(farm.http, wheel, headers=bearer(WORKER_TOKEN)) == [200] * (LIMIT + 1)
    device = farm.device()
    assert all(device.heartbeat() for _ in range(LIMIT + 1))


def test_the_cli_waits_as_long_as_it_is_told_and_goes_on(farm, clock, monkeypatch):
    job, pauses = farm.submit("add", wait=True), []
    http = TestClient(farm.app, base_url="http://farm/api/v1")
    monkeypatch.setattr(client, "client_for", lambda *_: http)
    monkeypatch.setattr(
        "time.sleep", lambda seconds: (pauses.append(seconds), clock.shift(seconds))
    )
    cli = client.Client("http://farm", None)
    assert [cli.get(JobView, f"/jobs/{job}").id for _ in range(7)] == [job] * 7
    assert pauses == [60.5, 60.5]
