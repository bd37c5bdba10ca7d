"""Jobs of named cases, and the cases that a project keeps."""

import pytest

from opfarm_models.messages.jobs import MAX_CASES
from tests.support.scripted import ONE_CELL

FIND = "rsqrt:float32(x=positive[3,448])"
OTHER = "rsqrt:float32(x=positive[5])"


def only(*cases):
    return {"ops": (), "cases": list(cases), "report": {"cases": list(cases)}}


def standing(api, **query):
    return [entry["verdict"] for entry in api.items("/matrix", **query)]


def test_a_job_of_named_cases_needs_no_ops_and_runs_only_their_cells(sqlite_api):
    device = sqlite_api.device()
    typed = ["elementwise_add:float16(x=normal[2, 3], y=normal[3]).grad(y)", FIND, FIND]
    job = sqlite_api.job(sqlite_api.submit(cases=typed, modes=["eager"]))
    spelt = "add:float16(x=normal[2,3],y=normal[3]).grad(y)"
    assert (job["named_cases"], job["spec"]["ops"]) == ([spelt, FIND], ["add", "rsqrt"])
    work = device.claim()["work"]
    assert (work["named"], work["only_named"]) == ([spelt], True)
    assert [(cell["dtype"], cell["check"]) for cell in work["cells"]] == [("float16", "gradient")]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("rsqrt", "is not a case id"),
        ("rsqr:float32(x=positive[3])", "rsqrt"),
        ("rsqrt:float33(x=positive[3])", "float33"),
        ("rsqrt:float32(x=postive[3])", "postive"),
        ("rsqrt:float32(y=positive[3])", "has no argument y"),
        ("rsqrt:float32()", "needs the argument x"),
        ("rsqrt:float32(x=positive[3]).grad(z)", "no gradient for z"),
        ("rsqrt:float32:int8(x=positive[3])", "only one dtype"),
        ("cast:float32(x=normal[3])", "after its dtype"),
        ("rsqrt:float32(x=positive[1e999])", "whole numbers"),
        ("rsqrt:float32(x=positive[99999,99999,999])", "input elements"),
        ("rsqrt:float32(x=__import__('os').getpid())", "is not an argument"),
        ("gelu:float32(x=normal[3],approximate='print(1)')", "is no option"),
        (f"rsqrt:float32(x=given({'1,' * 2000})[3])", "4000 characters"),
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_id_is_refused_by_its_place(sqlite_api, text, cause):
    for path in ("/jobs", "/projects/p/cases"):
        [error] = sqlite_api.call("POST", path, {"cases": [FIND, text]}).json()["errors"]
        assert error["field"] == "cases.1"
        assert cause in error["message"]


def test_a_refusal_gives_the_column_and_shows_the_place(sqlite_api):
    body = {"cases": ["rsqrt:float32(x=postive[3])"]}
    [error] = sqlite_api.call("POST", "/jobs", body).json()["errors"]
    assert error["column"] == 17
    assert error["message"].endswith("(x=postive[3])\n" + " " * 18 + "^^^^^^^")


def test_too_many_cases_and_cases_that_fit_no_filter_are_refused(sqlite_api):
    sqlite_api.device()
    for body in ({"cases": [FIND] * (MAX_CASES + 1)}, {"cases": [FIND], "dtypes": ["fp16"]}):
        assert sqlite_api.call("POST", "/jobs", body).json()["errors"][0]["field"] == "cases"


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"dtypes": ["fp16"], "checks": ["forward"]}, "(dtypes: float16; checks: forward)"),
        ({"ops": ["add"]}, "(ops: add)"),
        ({"classes": ["special"]}, "(classes: special)"),
    ],
)
def test_the_filters_that_leave_no_case_are_named(sqlite_api, fields, words):
    sqlite_api.device()
    assert words in sqlite_api.call("POST", "/jobs", {"cases": [FIND], **fields}).text


def test_a_case_that_did_not_run_is_named(sqlite_api):
    job = sqlite_api.device().run(**only(FIND, OTHER) | {"report": {"cases": [FIND]}})
    assert OTHER in job["notes"][0]


def test_a_failure_stands_until_its_own_case_runs_again(sqlite_api):
    device = sqlite_api.device()
    device.run({FIND: "fail"}, branch="main", report={"cases": ["a", FIND]})
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "old"})
    job = device.run(branch="main", **only(OTHER))
    assert (job["conclusion"], job["notes"], standing(sqlite_api)) == ("success", [], ["fail"])
    device.run(branch="main", **only(FIND))
    assert standing(sqlite_api) == ["pass"]


def test_a_regular_job_does_not_clear_a_named_case_that_it_lacks(sqlite_api):
    device = sqlite_api.device()
    device.run({FIND: "fail"}, branch="main", **only(FIND))
    device.run(branch="main", level="thorough")
    assert standing(sqlite_api) == ["fail"]


def test_the_cells_that_a_job_of_named_cases_leaves_out_are_not_lost(sqlite_api):
    device = sqlite_api.device()
    device.run(branch="main", dtypes=[])
    job = device.run(baseline="main", pull_request=1, dtypes=[], **only(FIND))
    assert (job["conclusion"], job["counts"]) == ("success", {"pass": 1})


def test_kept_cases_join_their_projects_regular_jobs_until_they_are_removed(api):
    def named(**spec):
        job = api.submit("rsqrt", **ONE_CELL, **spec)
        work = device.claim()["work"]
        api.post(f"/jobs/{job}/cancel")
        return work["named"], work["only_named"]

    body = {"cases": [FIND, "exp:float32(x=normal[3])"], "reason": "found"}
    first, _ = api.post("/projects/p/cases", body)
    device = api.device()
    assert api.post("/projects/p/cases", body) == []
    assert [each["case"] for each in api.items("/projects/p/cases")] == body["cases"]
    assert named(project="p", level="smoke") == ([FIND], False)
    assert named(project="p", classes=["special"]) == named(project="q") == ([], False)
    assert named(project="p", cases=[OTHER]) == ([OTHER], True)
    assert api.call("DELETE", f"/projects/q/cases/{first['id']}").status_code == 404
    assert api.call("DELETE", f"/projects/p/cases/{first['id']}").status_code == 204
    assert named(project="p") == ([], False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("add:float32(x=normal[2],y=normal[3])", "broadcast"),
        ("tile:float32(x=normal[2,2],repeat_times=[100000,100000])", "allocate"),
    ],
)
def test_a_case_that_is_no_valid_call_is_not_kept(sqlite_api, text, cause):
    refusal = sqlite_api.call("POST", "/projects/p/cases", {"cases": [FIND, text]})
    assert refusal.status_code == 422
    assert f"{text} is no valid call" in refusal.json()["detail"]
    assert cause in refusal.json()["detail"]
    assert sqlite_api.items("/projects/p/cases") == []


def test_keeping_needs_the_right_to_change_the_gate(sqlite_api):
    token = sqlite_api.new_token()
    assert (
        sqlite_api.call("POST", "/projects/p/cases", {"cases": []}, token=token).status_code == 403
    )
    assert sqlite_api.call("DELETE", "/projects/p/cases/1", token=token).status_code == 403
