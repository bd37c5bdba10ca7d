"""The server's side of an exploration: its shards, its time, and its conclusion."""

from datetime import timedelta

import pytest

from opfarm_models.tables.base import now
from opfarm_models.tables.jobs import Job
from tests.support.scripted import ONE_CELL, cell_report

EXPLORE = {"explore": {"minutes": 5}, **ONE_CELL}


def report(device, lease, regular=None, find=None, **failure):
    """`regular` names the regular cases that fail. They run only in a cell's first shard."""
    work = lease["work"]
    cells, is_first = work["regular"]["cells"], not work["searches"][0]["is_ready"]
    body = {
        "cells": [cell_report(cell, regular) for cell in cells] if is_first else [],
        "finds": [cell_report(cells[0], {find: "fail"}, cases=[find])] if find else [],
        "searches": [{"is_ready": True, "leads": ["a lead"]} for _ in cells],
        "mutants": 100,
    }
    for each in body["finds"]:
        each["failures"][0] |= failure
    device.post(
        f"/shards/{lease['shard']}/report", {"token": lease["token"], "versions": {}, **body}
    )


def end_time(api, job_id):
    with api.farm.writing() as session:
        job = session.get_one(Job, job_id)
        job.created_at, job.deadline = now() - timedelta(minutes=5), now()
    api.sweep()
    return api.job(job_id)


def test_a_find_fails_it_and_is_told_from_what_the_regular_cases_show(api):
    device, job_id = api.device(), api.submit("rsqrt", **EXPLORE)
    report(device, device.claim(), regular={"a": "fail"})
    lease = device.claim()
    assert lease["work"]["searches"][0]["leads"] == ["a lead"]
    report(device, lease, find="mutant")
    job, [result] = end_time(api, job_id), api.results(job_id)
    assert (job["conclusion"], job["explored"]["mutants"]) == ("failure", 200)
    assert {f["case_id"]: f["change"] for f in result["failures"]} == {
        "a": "still",
        "mutant": "new",
    }
    assert result["counts"] == {"fail": 2, "pass": 2}

    assert api.items("/matrix") == []
    refusal = api.call("POST", "/jobs", {"ops": ["rsqrt"], "baseline": job_id})
    assert "is an exploration" in refusal.json()["detail"]
    assert api.call("POST", f"/jobs/{job_id}/rerun").status_code == 409


def test_failures_of_regular_cases_alone_do_not_fail_it(sqlite_api):
    device, job_id = sqlite_api.device(), sqlite_api.submit("rsqrt", **EXPLORE)
    report(device, device.claim(), regular={"a": "fail"})
    job = end_time(sqlite_api, job_id)
    assert (job["conclusion"], job["changes"]) == ("success", {"still": 1})
    assert "regular cases fail in 1 cell" in job["notes"][0]


@pytest.mark.parametrize(
    ("op", "blame", "conclusion"),
    [
        ("sum", "framework", "success"),
        ("sum", "device", "failure"),
        ("exp", "framework", "failure"),
    ],
)
def test_a_mutant_that_the_framework_refuses_may_be_invalid(sqlite_api, op, blame, conclusion):
    device, job_id = sqlite_api.device(), sqlite_api.submit(op, **EXPLORE)
    report(device, device.claim(), find="mutant", cause="raises ValueError", blame=blame)
    job = end_time(sqlite_api, job_id)
    assert job["conclusion"] == conclusion
    assert any("may be invalid" in note for note in job["notes"]) is (conclusion == "success")


def test_another_job_gets_the_device_when_the_short_shard_ends(sqlite_api):
    device, _ = sqlite_api.device(), sqlite_api.submit("rsqrt", **EXPLORE)
    lease, other = device.claim(), sqlite_api.submit("exp", "log", **ONE_CELL)
    assert 0 < lease["work"]["seconds"] <= 10
    report(device, lease)
    for _ in range(2):
        lease = device.claim()
        assert lease["job"] == other
        device.report(lease)


def test_one_cell_spreads_over_every_device_and_a_find_is_checked_on_another_chip(sqlite_api):
    first, second = sqlite_api.device("h1:chip0"), sqlite_api.device("h2:chip0")
    job_id = sqlite_api.submit("rsqrt", **EXPLORE)
    report(first, first.claim())
    ours, theirs = first.claim(), second.claim()
    assert ours["work"]["seed"] != theirs["work"]["seed"]
    assert end_time(sqlite_api, job_id)["state"] == "running"
    report(first, ours, find="mutant")
    report(second, theirs)
    assert first.claim() is None
    second.work({"mutant": "fail"}, cases=["mutant"])
    [result] = sqlite_api.results(job_id)
    assert result["failures"][0]["attempts"][-1]["device"] == second.id
    assert sqlite_api.job(job_id)["conclusion"] == "failure"


@pytest.mark.parametrize("is_registered", [True, False])
def test_it_ends_on_time_as_an_error_if_it_never_got_a_device(sqlite_api, is_registered):
    if is_registered:
        sqlite_api.device()
    job_id = sqlite_api.submit("rsqrt", wait=True, **EXPLORE)
    sqlite_api.sweep()
    assert sqlite_api.job(job_id)["state"] == "queued"
    job = end_time(sqlite_api, job_id)
    assert job["conclusion"] == "error"
    assert "nothing was explored" in job["reason"]


@pytest.mark.parametrize(("ops", "conclusion"), [(["exp", "log"], "error"), (["log*"], "success")])
def test_an_op_that_was_not_reached_is_named(sqlite_api, ops, conclusion):
    device, job_id = sqlite_api.device(), sqlite_api.submit(*ops, **EXPLORE)
    report(device, device.claim())
    job = end_time(sqlite_api, job_id)
    assert job["conclusion"] == conclusion
    assert "its time ended before it reached" in " ".join([job["reason"], *job["notes"]])


def test_a_shard_that_the_farm_gives_up_is_an_error(sqlite_api):
    device, job_id = sqlite_api.device(), sqlite_api.submit("rsqrt", **EXPLORE)
    report(device, device.claim())
    while lease := device.claim():
        device.hand_back(lease, "host_fault", "no disk")
    job = sqlite_api.job(job_id)
    assert (job["conclusion"], job["reason"][-7:]) == ("error", "no disk")


@pytest.mark.parametrize(
    ("given", "field"),
    [
        ({"branch": "main"}, "branch"),
        ({"baseline": "main"}, "baseline"),
        ({"explore": {"minutes": 0}}, "explore.minutes"),
        ({"explore": {"minutes": 1441}}, "explore.minutes"),
    ],
)
def test_what_it_cannot_do_is_refused(sqlite_api, given, field):
    reply = sqlite_api.call("POST", "/jobs", {"ops": ["rsqrt"], **EXPLORE, **given})
    assert reply.json()["errors"][0]["field"] == field
