"""An import of a run that went wrong outside its tests, or did not come to its end."""

import pytest

from tests.api.suites.test_imports import send, suite_of

PASSED = "<testcase classname='ut.test_abs_op' name='a'/>"
FAILED = "<testcase classname='ut.test_abs_op' name='b'><failure/></testcase>"
NOT_COLLECTED = (
    "<testcase classname='' name='ut.test_abs_op'><error message='collection failure'/></testcase>"
)


def matrix(api):
    return {entry["variant"]: entry["verdict"] for entry in api.items("/matrix")}


@pytest.mark.parametrize(
    ("content", "conclusion", "counts"),
    [
        (suite_of(PASSED, "<testcase time='0.000'/>"), "error", {"pass": 1}),
        (f"<testsuite>{PASSED}<testca", "error", {"pass": 1}),
        (f"<testsuite>{PASSED}{FAILED}", "failure", {"pass": 1, "fail": 1}),
    ],
)
def test_a_run_cut_short_keeps_what_finished_and_says_so(sqlite_api, content, conclusion, counts):
    job = send(sqlite_api, content).json()
    assert (job["conclusion"], job["counts"]) == (conclusion, counts)
    assert job["notes"][0].startswith("the run was cut short: ")


def test_a_run_cut_short_is_another_run_than_one_that_ended_there(sqlite_api):
    contents = [suite_of(PASSED), f"<testsuite>{PASSED}"]
    assert [send(sqlite_api, c).json()["conclusion"] for c in contents] == ["success", "error"]


def test_a_file_with_only_flaky_tests_is_a_success(sqlite_api):
    job = send(sqlite_api, suite_of("<testcase name='a'><flakyFailure/></testcase>")).json()
    assert (job["conclusion"], job["counts"]) == ("success", {"flaky": 1})


def test_a_test_that_could_not_start_does_not_clear_its_failure(sqlite_api):
    start = "<testcase name='b' classname='b' status="
    send(sqlite_api, suite_of(f"{start}'fail'/>"))
    not_run = f"{start}'notrun'><skipped message='Insufficient resources'/></testcase>"
    job = send(sqlite_api, suite_of(PASSED, not_run)).json()
    assert (job["conclusion"], "Insufficient resources" in job["reason"]) == ("error", True)
    assert matrix(sqlite_api)["b"] == "fail"


@pytest.mark.parametrize(
    ("broken", "name"),
    [
        (NOT_COLLECTED, "ut.test_abs_op"),
        (f"<error message='no card'/>{PASSED}", "the run of ut.test_abs_op"),
        (f"{PASSED}<error message='leak'/>", "the run of ut.test_abs_op"),
    ],
)
def test_a_failure_outside_any_test_stands_until_its_tests_run_well(api, broken, name):
    assert send(api, suite_of(broken)).json()["conclusion"] == "failure"
    send(api, suite_of("<testcase classname='ut.test_exp_op' name='a'/>"))
    send(api, f"<testsuite>{PASSED}")
    send(api, suite_of(PASSED), pull_request=1)
    assert matrix(api)[name] == "fail"
    send(api, suite_of(PASSED))
    assert set(matrix(api).values()) == {"pass"}


def test_a_test_is_not_cleared_by_a_module_of_the_same_name(sqlite_api):
    send(sqlite_api, suite_of("<testcase name='test_add' classname='test_add' status='fail'/>"))
    job = send(sqlite_api, suite_of("<testcase classname='test_add.TestAdd' name='a'/>")).json()
    assert job["counts"] == {"pass": 1}
    assert matrix(sqlite_api)["test_add"] == "fail"


def test_a_failure_of_one_pytest_run_is_not_cleared_by_another(sqlite_api):
    for content in (f"{PASSED}<error/>", "<testcase classname='ut.test_exp_op' name='a'/>"):
        send(sqlite_api, f"<testsuite name='pytest'>{content}</testsuite>")
    assert matrix(sqlite_api)["the run of ut.test_abs_op"] == "fail"


def test_asking_for_an_imported_failures_script_gets_a_clear_answer(sqlite_api):
    send(sqlite_api, suite_of(FAILED))
    reply = sqlite_api.call("GET", "/failures/1/script")
    assert reply.status_code == 404
    assert "it was imported, so run `ut.test_abs_op::b` where" in reply.json()["detail"]


def test_gtests_list_of_tests_passes_none_and_clears_no_failure(sqlite_api):
    def report(test):
        start = "<testcase name='a' file='abs.cc' line='7'"
        suite = f"<testsuite name='Abs'>{start} {test}</testsuite>"
        return f"<testsuites name='AllTests'>{suite}</testsuites>"

    send(sqlite_api, report("status='run' time='0'><failure/></testcase>"))
    assert send(sqlite_api, report("/>")).json()["conclusion"] == "error"
    assert matrix(sqlite_api) == {"Abs::a": "fail"}


@pytest.mark.parametrize(
    ("entry", "conclusion"),
    [
        ({"pattern": "abs"}, "failure"),
        ({"pattern": "abs", "cause": "abs.cc"}, "success"),
        ({"pattern": "test=Abs"}, "success"),
    ],
)
def test_a_known_failure_covers_another_test_only_if_it_says_so(sqlite_api, entry, conclusion):
    def failing(*names):
        test = "<testcase classname='Abs' name='{}'><failure message='abs.cc:3'/></testcase>"
        return send(sqlite_api, suite_of(*map(test.format, names)), commit=next(commits)).json()

    commits = iter(["aaaaaaa", "bbbbbbb", "ccccccc"])
    failing("edge")
    sqlite_api.post("/known-failures", {**entry, "reason": "why"})
    assert failing("edge")["conclusion"] == "success"
    assert failing("edge", "basic")["conclusion"] == conclusion
