"""What a release stored opens whole, and its unfinished work goes on."""

import hashlib
import hmac
import re
from datetime import timedelta

import pytest

from opfarm_api.jobs.imports import resume_imports
from tests.compatibility import replies, sample_farm, sample_kinds, stored_farm
from tests.compatibility.sample_farm import CALLBACK_SECRET, WHEEL, install_builds
from tests.compatibility.snapshots import RELEASES
from tests.support.farm import Farm
from tests.support.forge import FORGE_TOKEN, MockForge
from tests.support.listener import Listener
from tests.support.scripted import ONE_CELL, cell_report
from tests.support.services import eventually

# Computed, and not stored. The release called a wrong answer that became a crash `still`.
_IN_0_1_0 = tuple(f"/api/v1/jobs/5/compare/4 items [{item}] cases " for item in (0, 1))
# It offered a script for an imported failure, which has none.
_IN_0_1_0 += ("/api/v1/jobs/9/report.xml <testsuite> [0] <testcase> [0] <failure> [0] text",)
CORRECTED = {"0.1.0": _IN_0_1_0}
SINCE_0_2_0 = [release for release in RELEASES if release.name != "0.1.0"]


@pytest.fixture(params=RELEASES, ids=lambda release: release.name)
def release(request):
    return request.param


@pytest.fixture
def stored(release, tmp_path, database_url):
    with stored_farm.opened(release, tmp_path, database_url) as farm:
        yield farm


def test_every_field_of_every_reply_is_unchanged(release, stored):
    found = [
        change
        for path, old in stored.replies.items()
        for change in replies.changes(old, replies.read(stored.api, path), path)
    ]
    corrected = CORRECTED.get(release.name, ())
    found = [change for change in found if not change.startswith(corrected)]
    assert not found, "\n".join(found)


def test_the_dashboards_pages_open_for_a_browser_that_had_signed_in(stored):
    pages = ["/", "/jobs", "/devices", "/flaky", "/known-failures", "/submit", "/badge.svg"]
    for path in stored.replies:
        if match := re.fullmatch(r"/api/v1(/(jobs|failures|cells)/\d+(/traces)?)", path):
            pages.append(match[1])
    pages += [f"/jobs/{job}/report.md" for job in stored.jobs.values()]
    browser = stored.api.http
    assert "/sign-out" not in browser.get("/").text
    browser.cookies.update(stored.cookies)
    assert "/sign-out" in browser.get("/").text
    statuses = {page: browser.get(page, follow_redirects=False).status_code for page in pages}
    assert statuses == dict.fromkeys(pages, 200)


def test_tokens_keep_their_roles_and_the_wheel_is_still_there(stored):
    def statuses(path):
        return {
            name: stored.api.call("GET", path, token=token).status_code
            for name, token in stored.tokens.items()
        }

    wheel = f"/artifacts/{hashlib.sha256(WHEEL).hexdigest()}"
    assert statuses("/tokens") == {"admin": 200, "submitter": 403, "worker": 403, "revoked": 401}
    assert statuses(wheel) == {"admin": 200, "submitter": 200, "worker": 200, "revoked": 401}
    assert stored.api.call("GET", wheel).content == WHEEL


def test_a_new_job_meets_the_stored_baseline_known_failures_and_idempotency_keys(stored):
    api, device = stored.api, stored.api.device()
    pull = {"branch": "main", "pull_request": 9, "baseline": "main"}
    job = api.submit("add", "exp", "rsqrt", devices=["Scripted1"], **ONE_CELL | pull)
    assert job > max(stored.jobs.values())
    for name in ("running", "queued", "building"):
        api.post(f"/jobs/{stored.jobs[name]}/cancel")
    device.work({"a": "fail"})
    results = {result["op"]: result for result in api.results(job)}
    changes = {op: result["change"] for op, result in results.items()}
    assert changes == {"add": "still", "exp": "still", "rsqrt": "new"}
    assert [op for op, result in results.items() if result["known_failure"]] == ["add"]

    spec, key = {"ops": ["abs", "cos"], **ONE_CELL}, {"Idempotency-Key": "run-5"}
    repeat = api.post("/jobs", spec, token=stored.tokens["submitter"], headers=key)
    assert repeat["id"] == stored.jobs["cancelled"]


def test_unfinished_jobs_go_on(stored):
    api, lease = stored.api, stored.lease
    cells = [cell_report(cell) for cell in lease["work"]["cells"]]
    report = {"token": lease["token"], "cells": cells, "versions": {"paddle": "1.0"}}
    api.post(f"/worker/shards/{lease['shard']}/report", report, token=stored.tokens["worker"])

    devices = [api.device(), api.device("host5:chip0", model="Awaited")]
    api.post(f"/jobs/{stored.jobs['needs_approval']}/approve")
    api.sweep()
    for device in devices:
        install_builds(device)
        device.work()
    names = ["running", "needs_baseline", "needs_device", "needs_approval"]
    conclusions = {name: api.job(stored.jobs[name])["conclusion"] for name in names}
    assert conclusions == dict.fromkeys(names, "success")


@pytest.mark.parametrize("release", SINCE_0_2_0, ids=lambda release: release.name)
def test_unfinished_jobs_of_the_special_kinds_go_on(stored):
    api, jobs = stored.api, {name: lease["job"] for name, lease in stored.leases.items()}
    sample_kinds.go_on(api, stored.leases)
    assert api.job(jobs["timing"])["conclusion"] == "success"
    assert api.get(f"/bisections/{jobs['bisection']}")["steps"][0]["runs"]["failures"]
    api.device("own:chip0", model="own").work()
    assert api.job(jobs["own_ops"])["conclusion"] == "success"

    stored.clock.shift(timedelta(hours=2))
    api.sweep()
    resume_imports(api.farm)
    assert api.job(jobs["exploration"])["conclusion"] == "failure"
    assert api.job(stored.jobs["interrupted_import"])["counts"] == {"fail": 1, "pass": 1}


def test_the_next_releases_sample_has_something_in_every_table(tmp_path, monkeypatch):
    """Less the real worker's job, which needs a bug in Paddle."""
    monkeypatch.setattr(sample_farm, "_real_failures", lambda api, processes: {})
    with (
        Farm(tmp_path) as processes,
        MockForge("github", sample_farm.FORGE_FILES) as forge,
        Listener() as receiver,
        stored_farm.server(processes.data_dir, None, receiver) as api,
    ):
        sample_farm.fill(api, processes, forge, receiver)
        assert list(stored_farm.unfilled(api)) == []


def test_the_callback_the_webhook_and_the_nightly_run_that_were_due_happen(stored):
    api = stored.api

    def trigger_kinds():
        return [trigger["kind"] for trigger in api.items("/projects/plugin/triggers")]

    assert "nightly" not in trigger_kinds()
    assert stored.forge.push({}).send(api).json()["triggers"]
    stored.clock.shift(timedelta(days=1))
    with api.http:  # This starts the background tasks.
        eventually(lambda: "nightly" in trigger_kinds())
        callback = eventually(lambda: stored.receiver.calls)[0]
        call_to_forge = eventually(lambda: stored.forge.calls)[0]
    assert call_to_forge.headers["authorization"] == f"Bearer {FORGE_TOKEN}"
    assert callback.json["id"] == stored.jobs["callback"]
    signed = f"{callback.headers['x-opfarm-timestamp']}.".encode() + callback.body
    signature = hmac.digest(CALLBACK_SECRET.encode(), signed, "sha256").hex()
    assert callback.headers["x-opfarm-signature-256"] == f"sha256={signature}"


@pytest.mark.parametrize(
    ("new", "found"),
    [
        ({"a": [{"b": 1, "added": 2}], "added": 3}, []),
        ({"a": [{"b": 2}]}, ["reply a [0] b: was 1, is 2"]),
        ({"a": [{"b": True}]}, ["reply a [0] b: was 1, is True"]),
        ({"a": [{}]}, ["reply a [0] b: is gone"]),
        ({"a": []}, ["reply a: was [{'b': 1}], is []"]),
        ({"a": None}, ["reply a: was [{'b': 1}], is None"]),
    ],
)
def test_only_a_new_field_is_no_change(new, found):
    assert list(replies.changes({"a": [{"b": 1}]}, new, "reply")) == found
