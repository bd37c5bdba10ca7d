"""No body is read for a sender who would be refused anyway."""

import asyncio
import re

import httpx
import pytest
from fastapi.routing import iter_route_contexts

from opfarm_api.http import limits
from opfarm_dashboard.sessions import COOKIE
from tests.support.api import WORKER_TOKEN, bearer

# Only their bodies tell who sent them.
UNGUARDED = {"POST /sign-in", "POST /api/v1/webhooks/{forge}"}
WEBHOOK = "/api/v1/webhooks/github"
FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Body:
    """It counts what the server has asked for. After `stall_at` chunks it waits for `go_on`."""

    def __init__(self, chunks=1, size=1, stall_at=None):
        self.chunks, self.size, self.stall_at = chunks, size, stall_at
        self.read = 0
        self.stalled, self.go_on = asyncio.Event(), asyncio.Event()

    async def __aiter__(self):
        for number in range(self.chunks):
            if number == self.stall_at:
                self.stalled.set()
                await self.go_on.wait()
            self.read += self.size
            yield b"x" * self.size


async def send(api, method, path, body, headers=None):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(api.app)) as client:
        return await client.request(method, f"http://farm{path}", content=body, headers=headers)


def writing_routes(api):
    for route in iter_route_contexts(api.app.routes):
        for method in (route.methods or set()) - {"GET", "HEAD"}:
            yield method, route.path


def signed_in(api, token):
    reply = api.http.post("/sign-in", data={"token": token}, follow_redirects=False)
    return {"Cookie": f"{COOKIE}={reply.cookies[COOKIE]}"}


def test_no_route_reads_the_body_of_a_stranger(sqlite_api):
    readers = set()
    for method, path in writing_routes(sqlite_api):
        for headers in ({}, bearer("unknown"), {"Cookie": f"{COOKIE}=unknown"}):
            body, url = Body(), re.sub("{.*?}", "1", path.replace("{forge}", "github"))
            reply = asyncio.run(send(sqlite_api, method, url, body, headers | FORM))
            assert reply.status_code == 401 or reply.headers["location"].startswith("/sign-in")
            if body.read:
                readers.add(f"{method} {path}")
    assert readers == UNGUARDED


def test_no_route_reads_the_body_of_a_token_that_may_not_call_it(sqlite_api):
    plain, trusted = sqlite_api.new_token(), sqlite_api.new_token(rights=["builds", "branches"])
    refusals = 0
    for method, path in writing_routes(sqlite_api):
        if f"{method} {path}" in UNGUARDED or not path.startswith("/api/"):
            continue
        for token in (WORKER_TOKEN, plain, trusted):
            body, url = Body(), re.sub("{.*?}", "1", path)
            reply = asyncio.run(send(sqlite_api, method, url, body, bearer(token)))
            if reply.status_code == 403:
                refusals += 1
                assert not body.read, f"{method} {path}"
    assert refusals > 50


@pytest.mark.parametrize(
    ("path", "site"),
    [
        ("/devices", "same-origin"),
        ("/jobs/1/approve", "same-origin"),
        ("/failures/1/known", "same-origin"),
        ("/known-failures/1/remove", "same-origin"),
        ("/submit", "cross-site"),
    ],
)
def test_no_form_is_read_from_too_small_a_role_or_from_another_site(sqlite_api, path, site):
    headers = signed_in(sqlite_api, sqlite_api.new_token()) | FORM | {"Sec-Fetch-Site": site}
    body = Body()
    assert asyncio.run(send(sqlite_api, "POST", path, body, headers)).status_code == 403
    assert not body.read


def test_signing_in_takes_only_a_small_body(sqlite_api):
    body = Body(chunks=100, size=1024)
    assert asyncio.run(send(sqlite_api, "POST", "/sign-in", body, FORM)).status_code == 413
    assert body.read == limits.MAX_UNGUARDED_BYTES + 1024


def test_large_webhooks_are_read_one_at_a_time_and_small_ones_pass_them(sqlite_api):
    async def scenario():
        first, second = Body(8, limits.MIB, stall_at=4), Body(8, limits.MIB)
        replies = [asyncio.create_task(send(sqlite_api, "POST", WEBHOOK, first))]
        await first.stalled.wait()
        replies.append(asyncio.create_task(send(sqlite_api, "POST", WEBHOOK, second)))
        assert (await send(sqlite_api, "POST", WEBHOOK, Body())).status_code == 401
        assert second.read == 2 * limits.MIB
        first.go_on.set()
        assert [(await reply).status_code for reply in replies] == [401, 401]
        assert second.read == 8 * limits.MIB

    asyncio.run(scenario())


def test_a_large_webhook_that_stalls_loses_its_turn(sqlite_api, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(limits, "_TURN_SECONDS", 0.05)
        stalled = Body(8, limits.MIB, stall_at=4)
        assert asyncio.run(send(sqlite_api, "POST", WEBHOOK, stalled)).status_code == 408
    assert asyncio.run(send(sqlite_api, "POST", WEBHOOK, Body(8, limits.MIB))).status_code == 401
