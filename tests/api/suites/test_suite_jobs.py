"""The server's part in a suite's job. The devices report what each test tells them to."""

import pytest

from tests.support.scripted import work_on_suite

SUITE = {"files": ["ut/test_*.py"], "harness": "pytest"}
ADD, RSQRT, MIXED = "ut/test_add_op.py", "ut/test_rsqrt_op.py", "ut/test_activation_op.py"
GREEN = {
    ADD: {"TestFP16::test_a": "pass", "TestFP32::test_a": "pass"},
    RSQRT: {"TestFP16::test_a": "pass"},
    MIXED: {"TestRelu::test_a": "pass"},
}
PULL_REQUEST = {"branch": "main", "pull_request": 1, "baseline": "main"}


class Project:
    def __init__(self, api):
        self.api, self.device = api, api.device()
        api.put(
            "/projects/default", {"repository": "https://git.example/a", "suites": {"ut": SUITE}}
        )

    def submit(self, *ops, **spec):
        return self.api.submit(*ops, **{"suite": "ut", "commit": "abc1234", **spec})

    def run(self, changes=None, ops=(), seconds=None, **spec):
        """Gives the job, with the files in the order that they ran."""
        job_id = self.submit(*ops, **spec)
        return self.finish(job_id, changes, seconds)

    def finish(self, job_id, changes=None, seconds=None):
        order = []
        while lease := self.device.claim():
            work_on_suite(self.device, lease, GREEN | (changes or {}), seconds)
            order += [lease["work"]["file"]] if "file" in lease["work"] else []
        return {**self.api.job(job_id), "order": order}

    def blocking(self, job):
        results = self.api.results(job["id"], blocking=True)
        return {result["variant"]: (result["verdict"], result["change"]) for result in results}

    def matrix(self):
        return {entry["variant"]: entry["verdict"] for entry in self.api.items("/matrix")}


@pytest.fixture
def project(sqlite_api):
    return Project(sqlite_api)


def test_files_run_longest_first_and_new_ones_before_those(project):
    project.run(branch="main", seconds={ADD: 2, RSQRT: 9, MIXED: 3})
    job = project.run({"ut/test_new.py": {"test_a": "pass"}})
    assert job["order"] == ["ut/test_new.py", RSQRT, ADD, MIXED]
    assert (job["source"], job["conclusion"]) == ("suite", "success")
    assert "suite ut" in project.api.http.get(f"/jobs/{job['id']}").text


def test_ops_and_files_narrow_a_suite(project):
    assert set(project.run(ops=["elementwise_add"])["order"]) == {ADD, MIXED}  # Yet to be seen.
    assert project.run(ops=["elementwise_add"])["order"] == [ADD]
    assert set(project.run(ops=["relu"], files=["test_rsqrt_op.py"])["order"]) == {MIXED, RSQRT}
    assert project.run(ops=["tanh"])["conclusion"] == "error"


@pytest.mark.parametrize("verdict", ["crash", "unsupported"])
@pytest.mark.parametrize("against", ["branch", "job"])
def test_the_tests_of_a_file_that_no_longer_runs_are_new_failures(api, verdict, against):
    project = Project(api)
    main = project.run(branch="main")
    baseline = {"baseline": main["id"]} if against == "job" else {}
    job = project.run({ADD: {"": verdict}}, **PULL_REQUEST | baseline)
    lost = [ADD, *(f"{ADD}::{test}" for test in GREEN[ADD])]
    assert project.blocking(job) == dict.fromkeys(lost, (verdict, "new"))


def test_a_file_that_now_crashes_after_its_last_test_is_a_new_failure(project):
    project.run(branch="main")
    job = project.run({ADD: {**GREEN[ADD], "": "crash"}}, **PULL_REQUEST)
    assert project.blocking(job) == {ADD: ("crash", "new")}


def test_a_test_that_dies_before_it_gives_its_properties_is_still_a_new_failure(api):
    project = Project(api)
    project.submit(branch="main", files=[ADD])
    while lease := project.device.claim():
        work_on_suite(project.device, lease, GREEN, properties={"op": "tanh", "dtype": "int8"})
    dying = {"TestFP16::test_a": "crash", "TestFP32::test_a": "fail"}
    job = project.run({ADD: dying}, **PULL_REQUEST)
    assert project.blocking(job) == {f"{ADD}::{test}": (v, "new") for test, v in dying.items()}
    [crashed] = api.results(job["id"], verdict="crash")
    assert (crashed["op"], crashed["dtype"]) == ("tanh", "int8")


def test_the_matrix_follows_a_file_as_it_breaks_and_is_mended(project):
    project.run(branch="main")
    project.run({RSQRT: {"": "fail"}}, branch="main")
    assert project.matrix()[f"{RSQRT}::TestFP16::test_a"] == "fail"
    still = project.run({RSQRT: {"": "fail"}}, **PULL_REQUEST)
    assert (still["conclusion"], still["changes"]) == ("success", {"still": 2})

    project.run(branch="main")
    assert set(project.matrix().values()) == {"pass"}
    assert project.run(branch="main")["cases"] == 4


def test_skips_and_empty_files_are_no_pass(project):
    idle = {ADD: {"test_a": "unsupported"}, RSQRT: {"": "unsupported"}, MIXED: {"": "unsupported"}}
    assert project.run(idle)["conclusion"] == "error"
    skipped = {ADD: {**GREEN[ADD], "TestFP16::test_a": "unsupported"}}
    assert project.run(skipped)["conclusion"] == "success"
    job = project.run(skipped, require=["elementwise_add:fp16", "activation"])
    assert list(project.blocking(job)) == [f"{ADD}::TestFP16::test_a"]


def test_a_rerun_has_the_files_that_failed_and_a_known_failure_excuses_one_test(project):
    failing = {ADD: dict.fromkeys(GREEN[ADD], "fail")}
    job = project.run(failing)
    project.api.post("/known-failures", {"pattern": "test=test_add_op::TestFP16", "reason": "why"})
    again = project.finish(project.api.post(f"/jobs/{job['id']}/rerun")["id"], failing)
    assert again["order"] == [ADD]
    assert list(project.blocking(again)) == [f"{ADD}::TestFP32::test_a"]
    assert "TestFP32" in project.api.get(f"/jobs/{again['id']}/report.xml")


@pytest.mark.parametrize("kind", ["listing", "file"])
def test_work_that_no_host_can_do_is_an_error(project, kind):
    job_id = project.submit(files=[ADD])
    while lease := project.device.claim():
        if lease["work"]["kind"] == kind:
            project.device.hand_back(lease, "host_fault", "could not check out")
        else:
            work_on_suite(project.device, lease, GREEN)
    job = project.api.job(job_id)
    assert (job["conclusion"], "could not check out" in job["reason"]) == ("error", True)


def test_a_suite_runs_under_the_rules_of_builds(project):
    body = {"suite": "ut", "commit": "abc1234"}
    refusal = project.api.call("POST", "/jobs", body, token=project.api.new_token())
    assert (refusal.status_code, "--right builds" in refusal.text) == (403, True)
    project.submit()
    assert project.api.device("host2:chip0", allows_builds=False).claim() is None


@pytest.mark.parametrize(
    ("body", "field"),
    [
        ({"suite": "other", "commit": "abc1234"}, "suite"),
        ({"suite": "ut"}, "commit"),
        ({"suite": "ut", "commit": "abc1234", "dtypes": ["fp16"]}, "dtypes"),
        ({"suite": "ut", "commit": "abc1234", "runtimes": ["torch"]}, "runtimes"),
        ({"ops": ["add"], "files": [ADD]}, "files"),
        ({}, "ops"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused_at_once(project, body, field):
    assert project.api.call("POST", "/jobs", body).json()["errors"][0]["field"] == field
