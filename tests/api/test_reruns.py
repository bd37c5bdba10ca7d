"""Reruns with another build, and of only the failed cases."""

import pytest

from opfarm_models.messages.jobs import MAX_CASES, JobView
from tests.support.scripted import ONE_CELL, work_on_suite

COMMIT, FIX = "a" * 40, "b" * 40


def rerun(api, job, **body):
    return api.post(f"/jobs/{job['id']}/rerun", body)


def install(device):
    while task := device.claim_build():
        device.report_build(task)


def finish(api, device, job, verdicts=None, **report):
    """As a worker would, with only the cases that a shard names."""
    install(device)
    while lease := device.claim():
        work = lease["work"]
        named = {"cases": work["named"]} if work["only_named"] else {}
        assert device.report(lease, verdicts, **named | report).status_code == 204
    return api.job(job["id"])


def counts(job):
    return {name: count for name, count in job["fixes"].items() if count}


def test_only_the_failed_cases_run_and_the_fixed_ones_are_counted(api):
    device, ids = api.device(), [f"c{number}" for number in range(100)]
    first = device.run(dict.fromkeys(ids[:40], "fail"), report={"cases": ids})
    job = rerun(api, first, failed_cases=True, build={"wheels": [api.upload(b"new")]})
    job = finish(api, device, job, dict.fromkeys(ids[:10], "fail"))
    assert (job["cases"], job["conclusion"], job["rerun_of"]) == (40, "failure", first["id"])
    assert JobView(**job).totals.endswith(
        " Since the job before, 30 of 40 fixed: 10 still failing."
    )
    assert "30 of 40 fixed" in api.http.get(f"/jobs/{job['id']}").text

    job = rerun(api, job, failed_cases=True, build={"wheels": [api.upload(b"newer")]})
    job = finish(api, device, job)
    assert (job["conclusion"], counts(job)) == ("success", {"failed": 10, "fixed": 10})


def test_a_rerun_with_no_body_runs_whole_cells_and_tells_of_new_failures(sqlite_api):
    device = sqlite_api.device()
    first = device.run({"a": "fail"}, branch="main", commit=COMMIT)
    job = finish(sqlite_api, device, sqlite_api.post(f"/jobs/{first['id']}/rerun"), {"b": "fail"})
    assert (job["cases"], job["branch"], job["commit"], job["rerun"]) == (3, "main", COMMIT, None)
    assert counts(job) == {"failed": 1, "fixed": 1, "newly_failing": 1}


@pytest.mark.parametrize(
    ("verdicts", "ran", "field", "conclusion"),
    [
        ({"b": "fallback"}, ["a", "b"], "fell_back", "failure"),
        ({"b": "unsupported"}, ["a", "b"], "unsupported", "error"),
        ({"b": "error"}, ["a", "b"], "not_run", "error"),
        ({}, ["a"], "not_run", "error"),
    ],
)
def test_a_case_that_did_not_pass_is_not_fixed(sqlite_api, verdicts, ran, field, conclusion):
    device = sqlite_api.device()
    job = rerun(sqlite_api, device.run({"a": "fail", "b": "crash"}), failed_cases=True)
    job = finish(sqlite_api, device, job, verdicts, cases=ran)
    assert (counts(job), job["conclusion"]) == ({"failed": 2, "fixed": 1, field: 1}, conclusion)


def test_one_pass_proves_nothing_of_a_flaky_case_or_of_the_same_build(sqlite_api):
    device = sqlite_api.device()
    flaky = device.run({"a": "flaky"})
    build = {"wheels": [sqlite_api.upload(b"old")]}
    built = sqlite_api.job(sqlite_api.submit("rsqrt", **ONE_CELL, build=build))
    for first in (flaky, finish(sqlite_api, device, built, {"a": "fail"})):
        job = finish(sqlite_api, device, rerun(sqlite_api, first, failed_cases=True))
        assert counts(job) == {"failed": 1, "unproven": 1}


def test_a_failure_that_needed_other_cases_is_not_fixed_by_passing_alone(sqlite_api):
    device = sqlite_api.device()
    group = {"verdict": "fail", "cause": "wrong", "summary": "", "case_id": "b", "case_ids": ["b"]}
    first = device.run({"b": "fail"}, report={"failures": [group | {"depends_on": ["a"]}]})
    alone = finish(sqlite_api, device, rerun(sqlite_api, first, failed_cases=True))
    assert (alone["conclusion"], counts(alone)) == ("error", {"failed": 1, "unproven": 1})
    assert counts(finish(sqlite_api, device, rerun(sqlite_api, first))) == {"failed": 1, "fixed": 1}


@pytest.mark.parametrize("body", [{}, {"failed_cases": True}])
def test_a_pass_without_the_cases_it_needs_is_not_forgotten_by_the_next_rerun(sqlite_api, body):
    device = sqlite_api.device()
    group = {"verdict": "fail", "cause": "wrong", "summary": "", "case_id": "b", "case_ids": ["b"]}
    first = device.run({"b": "fail"}, report={"failures": [group | {"depends_on": ["a"]}]})
    alone = finish(sqlite_api, device, rerun(sqlite_api, first, failed_cases=True))
    again = finish(sqlite_api, device, rerun(sqlite_api, alone, **body))
    expected = ("error", "unproven") if body else ("success", "fixed")
    assert (again["conclusion"], counts(again)) == (expected[0], {"failed": 1, expected[1]: 1})


def test_another_build_is_not_excused_by_an_earlier_job_of_the_first_commit(sqlite_api):
    def run(commit, verdicts, **spec):
        spec |= {"commit": commit, "build": {"wheels": [sqlite_api.upload(commit.encode())]}}
        job = sqlite_api.submit("rsqrt", **ONE_CELL, branch="main", **spec)
        return finish(sqlite_api, device, {"id": job}, verdicts)

    device = sqlite_api.device()
    run("c" * 40, {})
    for _ in range(2):
        first = run(COMMIT, {"a": "fail"}, baseline="main")
    job = rerun(sqlite_api, first, build={"wheels": [sqlite_api.upload(b"no fix")]})
    job = finish(sqlite_api, device, job, {"a": "fail"})
    assert (first["conclusion"], job["conclusion"]) == ("failure", "failure")


def test_another_build_does_not_give_its_commit_the_first_ones_place(sqlite_api):
    device = sqlite_api.device()
    settings = {"repository": "https://git.example/kernels", "build_command": "make"}
    sqlite_api.put("/projects/default", settings)
    first = device.run({"a": "fail"}, commit=COMMIT)
    finish(sqlite_api, device, rerun(sqlite_api, first, build={"commit": FIX}))
    device.run(commit="c" * 40)
    device.run({"b": "fail"}, commit=FIX)
    assert [entry["verdict"] for entry in sqlite_api.items("/matrix")] == ["fail"]


@pytest.mark.parametrize("branch", ["main", None])
def test_another_build_leaves_the_history_and_the_commit_alone(sqlite_api, branch):
    device = sqlite_api.device()
    first = device.run({"a": "fail"}, branch=branch, commit=COMMIT)
    job = rerun(sqlite_api, first, build={"wheels": [sqlite_api.upload(b"new")]})
    job = finish(sqlite_api, device, job, {"b": "fail"})
    again = finish(sqlite_api, device, rerun(sqlite_api, job))
    assert (again["conclusion"], again["branch"], again["commit"]) == ("success", None, None)
    [entry] = sqlite_api.items("/matrix")
    assert entry["verdict"] == "fail"
    assert [each["id"] for each in sqlite_api.items("/jobs", commit=COMMIT)] == [first["id"]]


def test_new_code_replaces_the_old_and_keeps_the_requirements(sqlite_api):
    device = sqlite_api.device()
    settings = {"repository": "https://git.example/kernels", "build_command": "make"}
    sqlite_api.put("/projects/default", settings)
    build = {"wheels": [sqlite_api.upload(b"old")], "requirements": ["paddlepaddle==3.0.0"]}
    first = sqlite_api.job(sqlite_api.submit("rsqrt", **ONE_CELL, build=build, commit=COMMIT))
    job = rerun(sqlite_api, finish(sqlite_api, device, first, {"a": "fail"}), build={"commit": FIX})
    found = job["spec"]["build"]
    assert (found["wheels"], found["requirements"]) == ([], build["requirements"])
    assert job["commit"] == job["spec"]["commit"] == found["commit"] == FIX


def test_more_cases_than_a_job_may_name_are_all_run(sqlite_api):
    device, ids = sqlite_api.device(), [f"c{number}" for number in range(MAX_CASES + 1)]
    first = device.run(dict.fromkeys(ids, "fallback"), report={"cases": ids})
    job = finish(sqlite_api, device, rerun(sqlite_api, first, failed_cases=True))
    assert counts(job) == {"failed": len(ids), "fixed": len(ids)}


def test_the_failures_outlast_a_rerun_that_was_cancelled(sqlite_api):
    device = sqlite_api.device()
    cancelled = rerun(sqlite_api, device.run({"a": "fail"}), failed_cases=True)
    sqlite_api.post(f"/jobs/{cancelled['id']}/cancel")
    job = finish(sqlite_api, device, rerun(sqlite_api, cancelled, failed_cases=True))
    assert counts(job) == {"failed": 1, "fixed": 1}


def test_a_cell_that_is_left_out_is_not_lost_to_the_baseline(sqlite_api):
    device, ops = sqlite_api.device(), ("rsqrt", "exp")
    device.run(ops=ops, branch="main")
    verdicts = {"rsqrt": {"a": "fail"}, "exp": {"a": "error"}}
    first = device.run(lambda cell: verdicts[cell["op"]], ops=ops, baseline="main", pull_request=1)
    job = finish(sqlite_api, device, rerun(sqlite_api, first, failed_cases=True))
    assert (job["conclusion"], job["counts"]) == ("success", {"pass": 1})


def test_a_suites_rerun_counts_its_tests_and_keeps_its_files(sqlite_api):
    def work(verdict):
        install(device)
        while lease := device.claim():
            work_on_suite(device, lease, {"test_a.py": {"one": verdict, "two": "pass"}})

    device, suites = sqlite_api.device(), {"unit": {"files": ["*.py"], "harness": "pytest"}}
    sqlite_api.put("/projects/default", {"repository": "https://git.example/k", "suites": suites})
    first = sqlite_api.job(sqlite_api.submit(suite="unit", commit=COMMIT))
    work("fail")
    refusal = sqlite_api.call("POST", f"/jobs/{first['id']}/rerun", {"failed_cases": True})
    assert "whole files" in refusal.json()["detail"]
    job = rerun(sqlite_api, first, build={"wheels": [sqlite_api.upload(b"new")]})
    work("pass")
    job = sqlite_api.job(job["id"])
    assert (job["spec"]["commit"], job["commit"]) == (COMMIT, None)
    assert (job["conclusion"], counts(job)) == ("success", {"failed": 1, "fixed": 1})


def test_what_cannot_be_rerun_so_is_refused(sqlite_api):
    device = sqlite_api.device()
    failed, passed = device.run({"a": "fail"})["id"], device.run()["id"]
    build = {"build": {"requirements": ["numpy"]}}
    for path, body, status in [
        (f"/jobs/{passed}/rerun", {"failed_cases": True}, 409),
        (f"/jobs/{failed}/rerun", {"build": {}}, 422),
        (f"/jobs/{failed}/rerun", {"failed_case": True}, 422),
        (f"/jobs/{failed}/rerun", build, 403),
        ("/jobs", {"ops": ["add"], "rerun": {"failed_cases": True}}, 422),
    ]:
        refusal = sqlite_api.call("POST", path, body, token=sqlite_api.new_token())
        assert refusal.status_code == status, refusal.text
