from datetime import date

import pytest
from sqlalchemy import update

from opfarm_api.gate import changes
from opfarm_models.messages.reports import Symptom
from opfarm_models.tables.projects import KnownFailure
from tests.support.scripted import ONE_CELL

UNSUPPORTED = dict.fromkeys("abc", "unsupported")


@pytest.fixture
def device(api):
    return api.device()


def only_result(api, job):
    (result,) = api.results(job["id"])
    return result


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ("pass", "pass", None),
        ("pass", "fail", "new"),
        ("pass", "fallback", "new"),
        ("pass", "unsupported", "new"),
        ("pass", "error", None),
        ("unsupported", "fail", "new"),
        ("unsupported", "pass", None),
        ("unsupported", "unsupported", None),
        ("fallback", "pass", "fixed"),
        ("fail", "pass", "fixed"),
        ("fail", "crash", "new"),
        ("crash", "fail", "still"),
        ("flaky", "fail", "still"),
        ("error", "fail", "unknown"),
        (None, "fail", "unknown"),
        (None, "pass", None),
    ],
)
def test_a_case_is_new_only_if_the_baseline_ran_it_and_did_better(before, after, change):
    assert changes.between(before and Symptom(verdict=before), Symptom(verdict=after)) == change


def test_conclusions_without_a_baseline(sqlite_api):
    device = sqlite_api.device()
    for verdicts, spec, conclusion in [
        ({}, {}, "success"),
        ({"a": "fail"}, {}, "failure"),
        ({"a": "fallback"}, {}, "failure"),
        ({"a": "fallback"}, {"fail_on": ["fail"]}, "success"),
        ({"a": "flaky"}, {}, "success"),
        ({"a": "flaky"}, {"fail_on": ["flaky"]}, "failure"),
        ({"a": "flaky", "b": "error"}, {}, "error"),
        ({"a": "fail", "b": "error"}, {}, "failure"),
        (UNSUPPORTED, {}, "error"),
        (UNSUPPORTED, {"require": ["rsqrt:fp32"]}, "failure"),
        ({}, {"require": ["rsqrt:fp16"]}, "failure"),
        ({"a": "error"}, {"require": ["rsqrt"]}, "error"),
    ]:
        assert device.run(verdicts, **spec)["conclusion"] == conclusion, (verdicts, spec)


def test_a_race_in_one_run_blocks_though_the_case_has_also_passed(sqlite_api):
    race = {"a": [{"verdict": "flaky", "cause": "wrong in some repeats"}]}
    job = sqlite_api.device().run({"a": "flaky"}, report={"symptoms": race})
    assert job["conclusion"] == "failure"


def test_only_a_job_that_asks_gets_large_cases(sqlite_api):
    device = sqlite_api.device()
    for spec in ({}, {"large": True}):
        job = sqlite_api.job(sqlite_api.submit("rsqrt", **ONE_CELL, **spec))
        lease = device.claim()
        assert (job["large"], lease["work"]["large"]) == (bool(spec), bool(spec))
        assert "large" not in job["spec"]
        device.report(lease)


def test_an_old_failure_in_a_cell_does_not_hide_a_new_one(api, device):
    device.run({"a": "fail"}, branch="main")
    same = device.run({"a": "fail"}, baseline="main")
    worse = device.run({"a": "fail", "b": "fail"}, baseline="main")
    mended = device.run(baseline="main")

    assert (same["conclusion"], same["changes"]) == ("success", {"still": 1})
    assert (mended["conclusion"], mended["changes"]) == ("success", {"fixed": 1})
    assert worse["conclusion"] == "failure"
    assert worse["reason"].startswith("1 new failure: rsqrt float32")
    groups = only_result(api, worse)["failures"]
    assert [(g["case_id"], g["change"]) for g in groups] == [("a", "still"), ("b", "new")]


def test_a_kernel_that_has_gone_is_a_new_failure(api, device):
    base = device.run()
    assert device.run(UNSUPPORTED, baseline=base["id"])["conclusion"] == "failure"


def test_a_failure_that_the_baseline_never_ran_and_has_no_build_for_is_unknown(api, device):
    base = device.run(report={"cases": ["a"]})
    job = device.run({"b": "fail"}, baseline=str(base["id"]))
    assert (job["conclusion"], job["changes"]) == ("error", {"unknown": 1})
    assert f"opfarm known add PATTERN --job {job['id']}" in job["reason"]


def test_a_branch_baseline_is_fixed_at_submission(api, device):
    device.run(branch="main")
    job = api.submit("rsqrt", baseline="main", priority=-1, **ONE_CELL)
    api.submit("rsqrt", branch="main", **ONE_CELL)
    device.work({"a": "fail"})
    assert api.job(job)["changes"] == {"new": 1}


def test_pull_requests_and_jobs_with_no_branch_never_become_its_baseline(api, device):
    device.run(branch="main")
    device.run({"a": "fail"})
    device.run({"a": "fail"}, branch="main", pull_request=7)
    device.run({"a": "error"}, branch="main")
    assert device.run({"a": "fail"}, baseline="main")["changes"] == {"new": 1}


def test_a_misspelt_baseline_is_refused(sqlite_api):
    sqlite_api.device().run(branch="main")
    response = sqlite_api.call("POST", "/jobs", {"ops": ["rsqrt"], "baseline": "mian"})
    assert response.status_code == 422
    assert "did you mean main?" in response.text


def test_a_job_waits_for_its_baseline_to_end(api, device):
    base = api.submit("rsqrt", priority=-1, **ONE_CELL)
    job = api.submit("rsqrt", baseline=base, **ONE_CELL)
    device.report(device.claim(), {"a": "fail"})
    assert "waiting for its baseline" in api.job(job)["reason"]
    device.work()
    api.sweep()
    device.work({"a": "fail"})
    assert api.job(job)["conclusion"] == "failure"


@pytest.mark.parametrize(
    ("repeats", "conclusion"), [("fail", "failure"), ("pass", "success"), ("error", "error")]
)
def test_an_unconfirmed_new_failure_is_rerun_before_it_counts(sqlite_api, repeats, conclusion):
    device = sqlite_api.device()
    job = sqlite_api.submit("rsqrt", baseline=device.run()["id"], **ONE_CELL)
    device.report(device.claim(), {"a": "fail"}, confirmed=False)
    assert sqlite_api.job(job)["state"] == "running"
    device.work(repeats={"a": [repeats] * 3})
    assert sqlite_api.job(job)["conclusion"] == conclusion


def test_a_cell_that_the_project_requires_blocks_even_if_it_failed_before(api, device):
    api.put("/projects/default", {"require": ["elementwise_add:fp32"]})
    base = device.run({"a": "fail"}, ops=["add"])
    assert device.run({"a": "fail"}, ops=["add"], baseline=base["id"])["conclusion"] == "failure"
    assert device.run(ops=["rsqrt"])["conclusion"] == "success"


def test_any_two_jobs_can_be_compared_afterwards(api, device):
    ops = ["add", "rsqrt", "divide"]
    old = device.run(lambda cell: {"a": "fail"} if cell["op"] == "add" else {}, ops=ops)
    new = device.run(lambda cell: {"b": "crash"} if cell["op"] == "rsqrt" else {}, ops=ops)
    differences = api.items(f"/jobs/{new['id']}/compare/{old['id']}", limit=1)
    seen = [(d["change"], d["result"]["op"], d["baseline"]["verdict"]) for d in differences]
    assert seen == [("new", "rsqrt", "pass"), ("fixed", "add", "fail")]


def know(api, **fields):
    return api.post("/known-failures", {"pattern": "rsqrt:half", "reason": "tracked", **fields})


def test_a_known_failure_still_runs_but_blocks_only_once_it_expires(api, device):
    entry = know(api)
    job = device.run({"a": "fail"}, dtypes=["float16"])
    result = only_result(api, job)
    assert (job["conclusion"], result["verdict"]) == ("success", "fail")
    assert result["known_failure"] == entry["id"]
    assert device.run({"a": "fail"}, dtypes=["float32"])["conclusion"] == "failure"

    with api.farm.writing() as session:
        session.execute(update(KnownFailure).values(expires=date(2020, 1, 1)))
    assert device.run({"a": "fail"}, dtypes=["float16"])["conclusion"] == "failure"
    assert api.items("/known-failures")[0]["expired"]


def test_a_known_failure_with_a_cause_lets_no_other_cause_through(sqlite_api):
    device = sqlite_api.device()
    know(sqlite_api, pattern="op=rsq*,device=scripted", cause="cause of a")
    assert device.run({"a": "fail"})["conclusion"] == "success"
    assert device.run({"a": "fail", "b": "fail"})["conclusion"] == "failure"


def test_a_known_failure_that_now_passes_is_pointed_out(api, device):
    entry = know(api)
    job = device.run(dtypes=["float16"])
    assert job["notes"] == [f"known failure {entry['id']} (op=rsqrt,dtype=float16) passes now"]
    assert api.items("/known-failures")[0]["passed_in"] == job["id"]


def test_known_failures_can_be_changed_and_removed(sqlite_api):
    path = f"/known-failures/{know(sqlite_api)['id']}"
    change = {"pattern": "elementwise_add", "reason": "other", "expires": "2999-01-01"}
    assert sqlite_api.put(path, change)["pattern"]["op"] == "add"
    for bad in ({"expires": "2020-01-01"}, {"link": "javascript:alert(1)"}, {"reason": " "}):
        assert sqlite_api.call("PUT", path, change | bad).status_code == 422
    assert sqlite_api.call("DELETE", path).status_code == 204
    assert sqlite_api.items("/known-failures") == []


def test_a_rerun_is_compared_with_what_its_job_was_compared_with(sqlite_api):
    device = sqlite_api.device()
    device.run(branch="main")
    broken = device.run({"a": "fail"}, branch="main", baseline="main")
    again = sqlite_api.post(f"/jobs/{broken['id']}/rerun")["id"]
    device.work({"a": "fail"})
    assert sqlite_api.job(again)["conclusion"] == "failure"


def test_a_baseline_that_broke_lets_no_failure_through(sqlite_api):
    device = sqlite_api.device()
    cancelled = sqlite_api.submit("rsqrt", **ONE_CELL)
    sqlite_api.post(f"/jobs/{cancelled}/cancel")
    for base in (cancelled, device.run({"a": "error"})["id"]):
        job = device.run({"a": "fail"}, baseline=base)
        assert (job["conclusion"], job["changes"]) == ("error", {"unknown": 1})
        assert device.run(baseline=base)["conclusion"] == "success"


def test_a_rerun_does_not_leave_out_a_model_that_failed_and_then_went_offline(sqlite_api):
    stays, leaves = sqlite_api.device(), sqlite_api.device("b:chip0", model="Other")
    job = sqlite_api.submit("rsqrt", **ONE_CELL)
    stays.work({"a": "flaky"})
    leaves.work({"a": "fail"})
    leaves.post("/goodbye", {"device": leaves.id})
    response = sqlite_api.call("POST", f"/jobs/{job}/rerun")
    assert (response.status_code, "Other had failures" in response.text) == (422, True)
