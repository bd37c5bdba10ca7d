"""Flags for a suite's job, and for some of its files."""

import pytest

from tests.api.suites.test_suite_jobs import ADD, GREEN, PULL_REQUEST, RSQRT, SUITE, Project
from tests.api.test_flags import FAST, SWITCHES

RED = {ADD: GREEN[ADD] | {"TestFP16::test_a": "fail"}}
FAILING = f"{ADD}::TestFP16::test_a"


def settings(*entries, **suite):
    file_flags = [{"files": [glob], "flags": flags} for glob, flags in entries]
    suites = {"ut": {**SUITE, "file_flags": file_flags, **suite}}
    return {"repository": "https://git.example/a", "suites": suites}


@pytest.fixture
def project(sqlite_api):
    project = Project(sqlite_api)
    project.device = sqlite_api.device(switches=SWITCHES)
    return project


def test_a_file_gets_the_jobs_flags_and_then_those_of_its_globs(project):
    entries = [("ut/*", {"FLAGS_size": 1}), ("test_add_op.py", {"FLAGS_size": 2, "FLAGS_fast": 0})]
    project.api.put("/projects/default", settings(*entries))
    job = project.run(flags=FAST)
    flags = {r["variant"].partition("::")[0]: r["flags"] for r in project.api.results(job["id"])}
    assert flags[ADD] == {"FLAGS_fast": "0", "FLAGS_size": "2"}
    assert flags[RSQRT] == {"FLAGS_fast": "1", "FLAGS_size": "1"}


def test_settings_with_no_flags_stay_readable_by_older_clients(project):
    assert "file_flags" not in project.api.get("/projects/default")["settings"]["suites"]["ut"]


@pytest.mark.parametrize(
    ("flags", "runtime"),
    [
        ({"LD_PRELOAD": "a.so"}, "paddle"),
        ({"FLAGS_dir": "$(id)"}, "paddle"),
        ({"torch.backends.mkldnn.enabled": 0}, "torch"),
        (FAST, "torch"),
    ],
)
def test_what_is_no_flag_of_the_suite_is_refused_in_its_settings(project, flags, runtime):
    reply = project.api.call("PUT", "/projects/default", settings(("*", flags), runtime=runtime))
    assert (reply.status_code, next(iter(flags)) in reply.text) == (422, True)


def test_a_flag_that_the_hosts_lack_refuses_the_job(project):
    project.api.put("/projects/default", settings(("*", {"FLAGS_fsat": 1})))
    reply = project.api.call("POST", "/jobs", {"suite": "ut", "commit": "abc1234"})
    assert (reply.status_code, "did you mean FLAGS_fast" in reply.text) == (422, True)


@pytest.mark.parametrize("by", ["job", "file"])
@pytest.mark.parametrize(
    ("before", "flags", "change"),
    [(RED, {"FLAGS_fast": "true"}, "still"), (RED, {}, "unknown"), ({}, {}, "new")],
    ids=["same flags", "failed with others", "passed with others"],
)
def test_only_a_pass_counts_from_a_baseline_with_other_flags(project, by, before, flags, change):
    project.run(before, branch="main", flags=flags)
    project.api.put("/projects/default", settings(("test_add*", FAST if by == "file" else {})))
    job = project.run(RED, flags=FAST if by == "job" else {}, **PULL_REQUEST)
    changes = {r["variant"]: r["change"] for r in project.api.results(job["id"]) if r["change"]}
    assert (changes, job["cases"]) == ({FAILING: change}, 4)


def test_a_files_new_flag_clears_its_failure_and_one_jobs_flag_does_not(project):
    project.run(RED, branch="main")
    project.run(branch="main", flags=FAST)
    assert project.matrix()[FAILING] == "fail"
    project.api.put("/projects/default", settings(("test_add*", FAST)))
    project.run(branch="main")
    assert project.matrix()[FAILING] == "pass"


def test_flags_for_no_file_do_not_go_unnoticed(project):
    project.api.put("/projects/default", settings(("test_add_op", FAST)))
    assert project.run()["notes"] == [
        "`file_flags` names test_add_op, which is no file of the suite"
    ]
