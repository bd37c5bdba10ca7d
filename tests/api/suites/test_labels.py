"""A test has one cell, whatever it tells of itself in a run."""

from itertools import count

import pytest

from tests.api.suites.test_suite_jobs import PULL_REQUEST, Project
from tests.support.scripted import work_on_suite

FILE = "ut/test_misc.py"
_COMMITS = count(1)
TOLD = {"op": "elementwise_add", "dtype": "float16"}


@pytest.fixture
def project(sqlite_api):
    return Project(sqlite_api)


def run(project, verdict, traits=None, **spec):
    job_id = project.submit(commit=f"{next(_COMMITS):07}", **spec or {"branch": "main"})
    while lease := project.device.claim():
        files = {FILE: {"T::test_a": verdict, "T::test_b": "pass"}}
        work_on_suite(project.device, lease, files, traits=traits or {})
    return project.api.job(job_id)


def matrix(project):
    entries = (each for each in project.api.items("/matrix") if each["variant"].endswith("_a"))
    return [(each["op"], each["dtype"], each["verdict"]) for each in entries]


@pytest.mark.parametrize("spec", [{"branch": "main", "baseline": "main"}, PULL_REQUEST])
def test_a_known_failure_and_its_history_survive_a_worker_that_tells_more(api, spec):
    project = Project(api)
    run(project, "fail")
    api.post("/known-failures", {"pattern": "test=test_a", "reason": "why"})
    job = run(project, "fail", TOLD, **spec)
    assert (job["conclusion"], job["cases"], job["changes"]) == ("success", 2, {"still": 1})
    assert run(project, "fail", TOLD)["conclusion"] == "success"
    assert matrix(project) == [("add", "float16", "fail")]


@pytest.mark.parametrize("verdict", ["fail", "crash", "unsupported"])
@pytest.mark.parametrize("traits", [{}, {"op": "abs", "dtype": "float32"}])
def test_a_test_that_goes_wrong_keeps_its_labels(project, verdict, traits):
    run(project, "pass", TOLD)
    run(project, verdict, traits)
    assert matrix(project) == [("add", "float16", verdict)]


def test_only_the_main_line_corrects_a_label(project):
    run(project, "pass", {"op": "abs", "dtype": "float32"})
    assert run(project, "pass", TOLD, **PULL_REQUEST)["cases"] == 2
    assert matrix(project) == [("abs", "float32", "pass")]
    run(project, "pass", TOLD)
    assert matrix(project) == [("add", "float16", "pass")]


def test_a_label_stays_while_a_known_failure_needs_it(project):
    run(project, "fail")
    entry = project.api.post("/known-failures", {"pattern": "dtype=unknown", "reason": "why"})
    assert run(project, "fail", TOLD)["conclusion"] == "success"
    project.api.call("DELETE", f"/known-failures/{entry['id']}")
    run(project, "fail", TOLD)
    assert matrix(project) == [("add", "float16", "fail")]


def test_a_pass_in_one_stated_dtype_does_not_hide_a_failure_in_another(project):
    for verdict, dtype in (("fail", "float16"), ("pass", "float32")):
        project.submit(commit=f"{next(_COMMITS):07}", branch="main")
        while lease := project.device.claim():
            told = {"op": "add", "dtype": dtype}
            work_on_suite(project.device, lease, {FILE: {"T::test_a": verdict}}, properties=told)
    assert sorted(matrix(project)) == [("add", "float16", "fail"), ("add", "float32", "pass")]
