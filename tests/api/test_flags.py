"""A job's flags: which are refused, and how they bear on baselines and on the matrix."""

import tomllib

import pytest

from opfarm_models.messages.jobs import JobTemplate
from tests.support.api import WORKER_TOKEN
from tests.support.scripted import ONE_CELL, cell_report

SWITCHES = {
    "FLAGS_fast": "bool",
    "FLAGS_size": "int",
    "FLAGS_dir": "text",
    "FLAGS_print_ir": "bool",
}
FAST = {"FLAGS_fast": "1"}
FAILS = {"a": "fail"}


@pytest.fixture
def device(sqlite_api):
    return sqlite_api.device(switches=SWITCHES)


def build(api, device, name):
    """A build that the device has installed."""
    spec = {"wheels": [api.upload(name.encode())]}
    job = api.submit("rsqrt", **ONE_CELL, build=spec)
    task = device.post("/builds/claim", {"host": "host1", "platform": "linux"})
    device.post(f"/builds/{task['id']}/report", {"ok": True})
    device.installed.append({"key": task["key"], "environment": "default"})
    api.post(f"/jobs/{job}/cancel")
    return spec


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ({"LD_PRELOAD": "a.so"}, "no flag of a framework"),
        ({"FLAGS_fast=1 PATH": "x"}, "no flag of a framework"),
        ({"FLAGS_fsat": "1"}, "did you mean FLAGS_fast"),
        ({"FLAGS_fast": "banana"}, "takes 0, 1, true or false"),
        ({"FLAGS_size": "1.5"}, "takes a whole number"),
        ({"FLAGS_dir": "/etc"}, "may be no path"),
        ({"FLAGS_dir": ".."}, "may be no path"),
        ({"FLAGS_dir": "$(id)"}, "may be no path"),
        ({"FLAGS_selected_npus": "1"}, "name a device instead"),
        ({"FLAGS_print_ir": "0"}, "the farm sets FLAGS_print_ir itself"),
        ({"torch.backends.mkldnn.enabled": "0"}, "a flag of torch, on which this job runs nothing"),
    ],
)
def test_a_bad_flag_is_refused(sqlite_api, device, flags, complaint):
    response = sqlite_api.call("POST", "/jobs", {"ops": ["rsqrt"], "flags": flags})
    assert response.status_code == 422
    assert complaint in response.text


def test_flags_reach_their_own_runtime_and_are_kept_with_the_result(api):
    device = api.device(switches=SWITCHES)
    other = api.device("host2:chip0", runtime="torch", model="Other")
    job = api.submit("rsqrt", **ONE_CELL, flags={"FLAGS_size": 3, "FLAGS_fast": True})
    device.work()
    other.work()
    wanted = {"FLAGS_fast": "true", "FLAGS_size": "3"}
    assert {r["runtime"]: r["flags"] for r in api.results(job)} == {"paddle": wanted, "torch": {}}
    assert api.job(job)["flags"] == wanted
    assert "flags" not in api.job(job)["spec"]


def test_a_worker_that_knows_no_flags_gives_no_pass(sqlite_api, device):
    job = sqlite_api.submit("rsqrt", **ONE_CELL, flags=FAST)
    lease = device.claim()
    body = {"token": lease["token"], "cells": [cell_report(lease["work"]["cells"][0])]}
    path = f"/worker/shards/{lease['shard']}/report"
    sqlite_api.post(path, {**body, "versions": {}}, token=WORKER_TOKEN)
    assert sqlite_api.job(job)["conclusion"] == "error"


def test_a_flag_that_the_hosts_lack_is_left_to_the_build(sqlite_api, device):
    spec = build(sqlite_api, device, "new")
    job = sqlite_api.submit("rsqrt", **ONE_CELL, flags={"FLAGS_new": "1"}, build=spec)
    device.hand_back(device.claim(), "job_fault", "paddle has no flag FLAGS_new")
    ended = sqlite_api.job(job)
    assert (ended["conclusion"], ended["reason"]) == ("failure", "paddle has no flag FLAGS_new")


@pytest.mark.parametrize(
    ("before", "after", "conclusion"),
    [(FAST, {"FLAGS_fast": "true"}, "success"), (FAST, {}, "error"), ({}, FAST, "error")],
)
def test_only_a_failure_under_the_same_flags_excuses_one(device, before, after, conclusion):
    device.run(FAILS, branch="main", commit="a" * 7, flags=before)
    job = device.run(FAILS, baseline="main", pull_request=1, flags=after)
    assert job["conclusion"] == conclusion


def test_a_case_that_only_the_flag_breaks_is_new(device):
    without = device.run()
    job = device.run(FAILS, baseline=without["id"], flags=FAST)
    assert (job["conclusion"], job["changes"]) == ("failure", {"new": 1})


def test_a_control_has_the_baselines_build_and_the_jobs_flags(sqlite_api, device):
    old, new = (build(sqlite_api, device, name) for name in ("old", "new"))
    baseline = device.run(FAILS, build=old)
    sqlite_api.submit("rsqrt", **ONE_CELL, baseline=baseline["id"], build=new, flags=FAST)
    device.report(first := device.claim(), FAILS)
    control = device.claim()
    assert control["build"] != first["build"]
    assert (control["flags"], control["work"]["repeat"]) == (FAST, ["a"])


def test_a_cell_stays_red_until_it_passes_with_the_same_flags(api):
    device = api.device(switches=SWITCHES)

    def matrix_after(verdicts, flags):
        device.run(verdicts, branch="main", flags=flags)
        return [cell["verdict"] for cell in api.items("/matrix")]

    assert matrix_after(FAILS, {}) == ["fail"]
    assert matrix_after({}, FAST) == ["fail"]
    assert matrix_after({}, {}) == ["pass"]


@pytest.mark.parametrize("with_flag", [{}, FAILS])
def test_a_run_with_flags_does_not_hide_the_baseline_of_a_job_without(api, with_flag):
    device = api.device(switches=SWITCHES)
    device.run(FAILS, branch="main", commit="a" * 7)
    device.run(with_flag, branch="main", commit="a" * 7, flags=FAST)
    job = device.run(FAILS, baseline="main", pull_request=1)
    assert (job["conclusion"], job["changes"]) == ("success", {"still": 1})


def test_a_pass_with_other_flags_does_not_mend_a_known_failure(sqlite_api, device):
    device.run(FAILS, branch="main")
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "old"})
    device.run(branch="main", flags=FAST)
    assert sqlite_api.items("/known-failures")[0]["passed_in"] is None
    mended = device.run(branch="main")
    assert sqlite_api.items("/known-failures")[0]["passed_in"] == mended["id"]


def test_a_trial_with_flags_leaves_no_red_in_the_matrix(sqlite_api, device):
    device.run(FAILS, flags=FAST)
    assert sqlite_api.items("/matrix") == []


def test_a_flag_may_be_an_unquoted_key_of_toml():
    typed = tomllib.loads("flags = {torch.backends.mkldnn.enabled = false, FLAGS_size = 3}")
    assert JobTemplate(**typed).flags == {
        "FLAGS_size": "3",
        "torch.backends.mkldnn.enabled": "false",
    }
