"""Jobs with an accuracy, baselines with another, and causes in the words of release 0.1.0."""

import pytest
from sqlalchemy import update

from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Result
from tests.api.gate.test_rules import PULL, Lab
from tests.support.scripted import ONE_CELL, cell_report

TABLE = [{"op": "elementwise_div", "dtype": "fp32", "rtol": 1e-3}, {"op": "rs*", "atol": 1e-4}]


def tolerated(error, digest="one"):
    symptom = {"verdict": "pass", "error": error, "digest": digest}
    return None, {"allowances": ["cann"], "symptoms": {"a": [symptom]}}


def failing(error=30, digest="one", cause="imprecise values", former=None):
    symptom = {"verdict": "fail", "cause": cause, "former_cause": former or cause}
    return {"a": "fail"}, {"symptoms": {"a": [symptom | {"error": error, "digest": digest}] * 40}}


def run(device, outcome, **spec):
    return device.run(outcome[0], report=outcome[1], **spec)


def test_a_job_keeps_the_accuracy_that_it_got_from_its_project(sqlite_api):
    device = sqlite_api.device()
    assert device.run()["accuracy"] == "strict"
    sqlite_api.put("/projects/default", {"accuracy": " CANN"})
    body, key = {"ops": ["rsqrt"], **ONE_CELL}, {"Idempotency-Key": "k"}
    job = sqlite_api.call("POST", "/jobs", body, headers=key).json()
    device.work({"a": "fail"})
    assert device.run(accuracy="strict")["accuracy"] == "strict"
    sqlite_api.put("/projects/default", {"accuracy": TABLE})
    assert sqlite_api.call("POST", "/jobs", body, headers=key).json()["id"] == job["id"]
    assert sqlite_api.post(f"/jobs/{job['id']}/rerun")["accuracy"] == "cann"
    assert [row["op"] for row in device.run()["accuracy"]] == ["divide", "rs*"]


def test_a_shard_gets_the_rows_of_its_ops(sqlite_api):
    device = sqlite_api.device()
    sqlite_api.submit("rsqrt", "exp", **ONE_CELL, accuracy=TABLE)
    works = []
    while lease := device.claim():
        works.append(lease["work"])
        device.report(lease)
    by_op = {work["cells"][0]["op"]: work["accuracy"] for work in works}
    assert (by_op["exp"], [row["atol"] for row in by_op["rsqrt"]]) == ("strict", [1e-4])


@pytest.mark.parametrize(
    ("accuracy", "field", "words"),
    [
        ("loose", "accuracy", "strict, cann"),
        ([], "accuracy", "at least 1"),
        ([{"op": "rsqr", "rtol": 0.1}], "accuracy.0.op", "unknown op"),
        ([{"dtype": "fp*", "rtol": 0.1}], "accuracy.0.dtype", "no dtype matches"),
        ([{"op": "exp"}], "accuracy.0", "either"),
        ([{"rtol": 0.1, "standard": "cann"}], "accuracy.0", "either"),
        ([{"rtol": 1}], "accuracy.0.rtol", "0.25"),
        ([{"atol": -1}], "accuracy.0.atol", "greater"),
        ([{"atol": True}], "accuracy.0.atol", "number"),
        ([{"standard": "cann"}, {"op": "exp", "rtol": 0}], "accuracy.1", "earlier rows"),
    ],
)
def test_a_bad_table_is_refused(sqlite_api, accuracy, field, words):
    sqlite_api.device()
    for method, path, body in ("POST", "/jobs", {"ops": ["exp"]}), ("PUT", "/projects/p", {}):
        response = sqlite_api.call(method, path, body | {"accuracy": accuracy})
        [error] = response.json()["errors"]
        assert (response.status_code, error["field"]) == (422, field)
        assert words in error["message"]


@pytest.mark.parametrize(
    ("before", "after", "grown"),
    [
        (tolerated(10), 19, []),
        (tolerated(10), 500, [(10, 500)]),
        ((None, {}), 3, [(None, 3)]),
        (tolerated(500), 10, []),
    ],
)
def test_growth_within_the_accuracy_is_reported_and_does_not_block(
    sqlite_api, before, after, grown
):
    device = sqlite_api.device()
    run(device, before, branch="main", accuracy="cann")
    job = run(device, tolerated(after, "two"), accuracy="cann", **PULL)
    assert (job["conclusion"], job["changes"]) == ("success", {})
    assert [(each["before"], each["after"]) for each in job["error_growth"]] == grown
    assert any("the error grew" in note for note in job["notes"]) == bool(grown)
    assert "in 1 cell, cases pass by the job's accuracy" in job["notes"][0]


def test_a_case_that_is_not_judged_is_noted_and_is_no_lost_kernel(sqlite_api):
    device = sqlite_api.device()
    device.run(branch="main", accuracy="cann")
    symptoms = {"a": [{"verdict": "unsupported", "cause": "not_judged", "digest": "one"}]}
    job = device.run({"a": "unsupported"}, report={"symptoms": symptoms}, accuracy="cann", **PULL)
    assert (job["conclusion"], job["changes"]) == ("success", {})
    assert "does not judge: 1 case in 1 cell" in job["notes"][0]


@pytest.mark.parametrize(
    ("then", "before", "now", "after", "conclusion", "changes"),
    [
        # The same outputs are no change, whichever way they are judged.
        ("cann", tolerated(30), "strict", failing(30), "success", {"still": 1}),
        ("strict", failing(30), "cann", tolerated(30), "success", {}),
        ("strict", failing(30), "cann", failing(30), "success", {"still": 1}),
        # It may have been inside the standard, and have left it.
        ("strict", failing(30), "cann", failing(90, "two"), "error", {"unknown": 1}),
        ("cann", tolerated(30), "strict", failing(31, "two"), "error", {"unknown": 1}),
        ("strict", failing(30), "cann", tolerated(31, "two"), "success", {}),
        ("cann", (None, {}), "strict", failing(30), "failure", {"new": 1}),
        ("strict", failing(30), "cann", (None, {}), "success", {"fixed": 1}),
        ("strict", failing(), "cann", failing(None, "", "wrong shape"), "failure", {"new": 1}),
    ],
)
def test_a_baseline_with_another_accuracy(
    sqlite_api, then, before, now, after, conclusion, changes
):
    device = sqlite_api.device()
    base = run(device, before, branch="main", accuracy=then)
    job = run(device, after, accuracy=now, **PULL)
    assert (job["conclusion"], job["changes"]) == (conclusion, changes)
    compared = sqlite_api.items(f"/jobs/{job['id']}/compare/{base['id']}")
    assert [each["change"] for each in compared] == list(changes)


@pytest.mark.parametrize(
    ("in_control", "conclusion"), [({}, "failure"), ({"a": "fail"}, "success")]
)
def test_a_control_with_the_jobs_accuracy_settles_the_doubt(sqlite_api, in_control, conclusion):
    lab = Lab(sqlite_api)
    lab.run("1", {"a": "fail"}, branch="main", report=failing(30)[1])
    lab.wrong["1" * 7] = in_control
    job = lab.run("2", {"a": "fail"}, accuracy="cann", report=failing(90, "two")[1], **PULL)
    assert job["conclusion"] == conclusion
    assert len({lease["build"] for lease in lab.leases}) == 2
    assert {lease["work"]["accuracy"] for lease in lab.leases} == {"cann"}


def as_released(api, device, cause, **spec):
    """Release 0.1.0 kept a cause for each failure, and no symptoms."""
    failures = cell_report({}, {"a": "fail"})["failures"]
    failures[0]["cause"] = cause
    job = device.run({"a": "fail"}, report={"failures": failures}, **spec)
    with api.farm.writing() as session:
        session.execute(update(Result).values(symptoms=None))
    return job


REWORDED = [
    ("imprecise values", "wrong values"),
    ("imprecise values in d/dx", "NaN where a number is right in d/dx"),
    ("raises ValueError: an output has shape _, not _", "wrong shape"),
    ("raises RuntimeError: call aclnnAbs failed", "raises 161002 EZ1001: dim _ is too large"),
]


@pytest.mark.parametrize(("released", "cause"), REWORDED)
def test_new_words_for_an_old_failure_are_not_new(sqlite_api, released, cause):
    device = sqlite_api.device()
    as_released(sqlite_api, device, released, branch="main")
    assert run(device, failing(cause=cause, former=released), **PULL)["changes"] == {"still": 1}


@pytest.mark.parametrize(("released", "cause"), REWORDED)
@pytest.mark.parametrize("made_by", ["the release", "a glob", "its failures"])
def test_a_known_failure_in_the_old_words_still_matches(sqlite_api, released, cause, made_by):
    device = sqlite_api.device()
    as_released(sqlite_api, device, released, branch="main")
    glob = {} if made_by == "its failures" else {"cause": f"{released[:20]}*"}
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why", **glob})
    if made_by == "the release":
        with sqlite_api.farm.writing() as session:
            session.execute(update(KnownFailure).values(causes=None, cases=None))
    assert run(device, failing(cause=cause, former=released))["conclusion"] == "success"
    assert device.run({"a": "crash"})["conclusion"] == "failure"


def test_the_old_words_do_not_hide_a_failure_that_got_worse_today(sqlite_api):
    device = sqlite_api.device()
    run(device, failing(15), branch="main")
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why"})
    worse = failing(120, "two", "wrong values", "imprecise values")
    assert run(device, worse, **PULL)["changes"] == {"new": 1}
    assert run(device, worse)["conclusion"] == "failure"
