"""Any two jobs, compared after the fact."""

import pytest

from tests.support.scripted import ONE_CELL


def summary(api, job, baseline):
    found = api.get(f"/jobs/{job['id']}/compare/{baseline['id']}")["summary"]
    for side, each in {"job": job, "baseline": baseline}.items():
        total = sum(count[side] for count in found["cells"].values())
        assert total == len(api.results(each["id"]))
    return found


def listed(api, job, baseline, **query):
    cells = api.items(f"/jobs/{job['id']}/compare/{baseline['id']}/cells", **query)
    return [
        ((c["result"] or c["baseline"])["op"], c["outcome"], c["not_run"], c["failed_and_not_run"])
        for c in cells
    ]


@pytest.mark.parametrize("project", ["default", "other"])
def test_each_cell_of_either_job_is_counted_once(api, project):
    wrong, device = {"a": "fail"}, api.device()
    before = {"abs": {}, "add": {}, "cos": wrong, "erf": {}, "exp": wrong, "log": wrong, "sin": {}}
    before |= {"tan": wrong, "tanh": {}}
    after = {"abs": {}, "add": wrong, "exp": wrong, "log": {}, "sin": {"b": "error"}, "sqrt": wrong}
    after |= {"rsqrt": {}, "tan": {"a": "unsupported"}, "tanh": dict.fromkeys("abc", "error")}
    old = device.run(lambda cell: before[cell["op"]], ops=before, project=project)
    new = device.run(lambda cell: after[cell["op"]], ops=after)

    assert listed(api, new, old, limit=4) == [
        ("add", "new", 0, 0),
        ("sqrt", "unknown", 0, 0),
        ("cos", "not_run", 3, 1),
        ("tanh", "not_run", 3, 0),
        ("erf", "not_run", 3, 0),
        ("tan", "partly_run", 1, 1),
        ("sin", "partly_run", 1, 0),
        ("exp", "still", 0, 0),
        ("log", "fixed", 0, 0),
        ("rsqrt", "added", 0, 0),
    ]
    assert listed(api, new, old, outcome="fixed") == [("log", "fixed", 0, 0)]
    found = summary(api, new, old)
    assert found["cells"]["unchanged"] == {"job": 1, "baseline": 1}
    assert found["cells"]["not_run"] == {"job": 1, "baseline": 3}
    assert (found["cases_not_run"], found["failed_and_not_run"]) == (11, 2)


@pytest.mark.parametrize(("verdicts", "failed"), [({}, 0), ({"c": "fail"}, 1)])
def test_a_cell_that_passes_fewer_cases_is_no_all_clear(sqlite_api, verdicts, failed):
    device = sqlite_api.device()
    old, new = device.run(verdicts), device.run(report={"cases": ["a", "d"]})
    assert listed(sqlite_api, new, old) == [("rsqrt", "partly_run", 2, failed)]
    assert not summary(sqlite_api, new, old)["all_clear"]


def test_fixes_and_further_passes_are_an_all_clear_and_an_old_failure_is_not(sqlite_api):
    device = sqlite_api.device()
    old = device.run({"a": "fail"})
    new = device.run(ops=["add", "rsqrt"], report={"cases": list("abcd")})
    assert summary(sqlite_api, new, old)["all_clear"]
    assert not summary(sqlite_api, old, old)["all_clear"]


def test_a_job_that_is_cut_short_gives_no_all_clear_on_either_side(sqlite_api):
    device = sqlite_api.device()
    whole = device.run()
    sqlite_api.device("b:chip0", model="Scripted2")
    short = {"id": sqlite_api.submit("rsqrt", **ONE_CELL)}
    device.work()

    def doubts():
        found = [summary(sqlite_api, *pair) for pair in [(short, whole), (whole, short)]]
        assert not any(each["all_clear"] for each in found)
        return {doubt for each in found for doubt in each["doubts"]}

    assert doubts() == {"job 2 is still running"}
    sqlite_api.post("/jobs/2/cancel")
    assert doubts() == {"job 2 was cancelled"}


def test_a_baseline_that_ended_in_an_error_gives_no_all_clear(sqlite_api):
    device = sqlite_api.device()
    old, new = device.run({"a": "error"}), device.run()
    found = summary(sqlite_api, new, old)
    assert not found["all_clear"]
    assert found["doubts"] == [f"job 1 ended in an error: {old['reason']}"]


def test_a_case_that_fell_back_and_now_does_not_run_is_no_all_clear(sqlite_api):
    device = sqlite_api.device()
    old, new = device.run({"a": "fallback"}), device.run({"a": "unsupported"})
    assert listed(sqlite_api, new, old) == [("rsqrt", "partly_run", 1, 0)]
    assert not summary(sqlite_api, new, old)["all_clear"]
