"""Ways in which a gate could pass broken code, or stop unchanged code. No kernel runs here."""

import pytest
from sqlalchemy import select, update

from opfarm_api.gate.changes import BaselineCode, Evidence, decide
from opfarm_models.messages.reports import Symptom
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Attempts, Result
from tests.support.scripted import ONE_CELL, runs_of, work_on_suite

PULL = {"branch": "main", "pull_request": 1, "baseline": "main"}


class Lab:
    """Each commit has a build of its own, in which some cases go wrong."""

    def __init__(self, api):
        self.api, self.device = api, api.device()
        self.leases, self.wrong, self._commits = [], {}, {}
        api.put("/projects/default", {"repository": "file:///kernels", "build_command": "make"})

    def submit(self, commit, *ops, **spec):
        at = {"commit": commit * 7, "build": {"commit": commit * 7}}
        return self.api.submit(*ops or ["rsqrt"], **ONE_CELL | at | spec)

    def run(self, commit, wrong=None, *ops, report=None, **spec):
        self.wrong[commit * 7] = wrong or self.wrong.get(commit * 7, {})
        return self.finish(self.submit(commit, *ops, **spec), report)

    def finish(self, job, report=None):
        self.leases = []
        while lease := self.next_lease():
            self.leases.append(lease)
            wrong = self.wrong[self._commits[lease["build"]]]
            work, fields = lease["work"], report or {}
            found = {
                case: each for case, each in wrong.items() if case in fields.get("cases", "abc")
            }
            if work["repeat"]:
                fields = {
                    "repeats": {
                        c: runs_of(wrong.get(c, "pass"), work["times"]) for c in work["repeat"]
                    }
                }
            assert self.device.report(lease, found, **fields).status_code == 204
        return self.api.job(job)

    def next_lease(self):
        while task := self.device.claim_build():
            self._commits[task["key"]] = task["compilation"]["checkout"]["commit"]
            self.device.report_build(task)
        return self.device.claim()

    def matrix(self):
        return {entry["op"]: entry["verdict"] for entry in self.api.items("/matrix")}

    def know(self, pattern="rsqrt", **fields):
        return self.api.post("/known-failures", {"pattern": pattern, "reason": "why", **fields})


@pytest.fixture
def lab(api):
    return Lab(api)


def test_a_narrow_run_replaces_neither_the_baseline_nor_a_red_cell(lab):
    lab.run("1", {"b": "fail"}, branch="main")
    lab.run("2", {"b": "fail"}, branch="main", level="smoke", report={"cases": ["a"]})
    assert lab.matrix() == {"rsqrt": "fail"}
    assert "1 fail" in lab.api.http.get("/badge.svg").text
    assert lab.run("3", {"b": "fail"}, **PULL)["conclusion"] == "success"
    assert lab.run("4", {"b": "fail", "c": "fail"}, **PULL)["conclusion"] == "failure"
    lab.run("5", branch="main")
    assert lab.matrix() == {"rsqrt": "pass"}


def test_evidence_from_an_older_build_is_checked_on_the_newest(lab):
    lab.run("1", {"b": "fail"}, branch="main")
    lab.run("2", {"c": "fail"}, branch="main", level="smoke", report={"cases": ["a"]})
    assert lab.run("3", {"c": "fail"}, **PULL)["conclusion"] == "success"
    assert lab.run("4", {"b": "fail"}, **PULL)["conclusion"] == "failure"


def test_a_late_retry_of_an_old_commit_is_neither_the_baseline_nor_the_matrix(lab):
    lab.run("1", {"a": "fail"}, branch="main")
    lab.run("2", branch="main")
    lab.run("1", branch="main")
    lab.run("0", {"a": "fail"}, branch="main", committed_at="2020-01-01T00:00:00Z")
    assert lab.matrix() == {"rsqrt": "pass"}
    assert lab.run("3", {"a": "fail"}, **PULL)["conclusion"] == "failure"


@pytest.mark.parametrize("moment", ["1969-12-31T23:59:59Z", "0001-01-01T00:00:00+23:00"])
def test_a_commit_dated_before_1970_is_refused(sqlite_api, moment):
    sqlite_api.device()
    response = sqlite_api.call("POST", "/jobs", {"ops": ["add"], "committed_at": moment})
    assert response.json()["detail"] == "committed_at: must be in 1970 or later"


def test_a_broken_commit_does_not_pass_at_its_second_try(lab):
    own = {"branch": "main", "baseline": "main"}
    assert [lab.run("1", {"a": "fail"}, **own)["conclusion"] for _ in range(2)] == ["error"] * 2
    broken = {"a": "fail", "b": "fail"}
    assert [lab.run("2", broken, **own)["conclusion"] for _ in range(2)] == ["failure"] * 2


def test_only_the_case_that_would_block_is_run_again_and_its_first_attempt_is_kept(lab):
    lab.run("1", {"a": "fail"}, branch="main")
    job = lab.run("2", {"a": "fail", "b": "flaky"}, **PULL)
    further = lab.leases[1:]
    assert job["conclusion"] == "failure"
    assert [(lease["work"]["repeat"], lease["work"]["times"]) for lease in further] == [
        (["b"], 40)
    ] * 2
    assert len({lease["build"] for lease in further}) == 2
    assert len(lab.api.items("/history")) == 2
    with lab.api.farm.reading() as session:
        assert len(session.scalars(select(Attempts)).all()) == 2
        assert session.scalar(select(Result.outcomes).filter_by(job_id=job["id"])) == "fk"


def test_an_old_race_that_the_baseline_happened_to_pass_does_not_block(lab):
    lab.run("1", branch="main")
    lab.wrong["1" * 7] = {"a": "flaky"}
    job = lab.run("2", {"a": "flaky"}, **PULL)
    assert (job["conclusion"], job["changes"]) == ("success", {"still": 1})


def test_a_baseline_whose_build_no_longer_works_costs_only_the_control(lab):
    lab.run("1", branch="main", report={"cases": ["a"]})
    lab.device.installed.clear()
    job = lab.submit("2", **PULL)
    lease = lab.next_lease()
    lab.device.report(lease, {"b": "fail"})
    lab.device.report_build(lab.device.claim_build(), ok=False, log="no such commit")
    done = lab.api.job(job)
    assert (done["conclusion"], done["changes"]) == ("error", {"unknown": 1})
    assert "a control on the baseline's build could not be run" in done["notes"][-1]


@pytest.mark.parametrize(
    ("error", "wrong", "change"), [(30, 5, "still"), (31_000, 5, "new"), (30, 500, "new")]
)
def test_a_wrong_answer_that_gets_much_worse_is_new(sqlite_api, error, wrong, change):
    def measured(error, wrong):
        symptom = {"verdict": "fail", "cause": "wrong values", "error": error, "wrong": wrong}
        return {"symptoms": {"a": [symptom] * 40}}

    device = sqlite_api.device()
    base = device.run({"a": "fail"}, report=measured(20, 4))
    job = device.run({"a": "fail"}, report=measured(error, wrong), baseline=base["id"])
    assert job["changes"] == {change: 1}


def test_one_case_that_passes_on_a_second_chip_excuses_no_other(sqlite_api):
    first, second = sqlite_api.device("a:chip0"), sqlite_api.device("a:chip1")
    job = sqlite_api.submit("rsqrt", **ONE_CELL)
    cases = [f"case{n}" for n in range(40)]
    group = {
        "verdict": "fail",
        "cause": "x",
        "summary": "x",
        "case_id": "shrunk",
        "case_ids": cases,
    }
    first.work(dict.fromkeys(cases, "fail"), cases=cases, failures=[group])
    repeats = {
        "shrunk": ["fail", "pass", "fail"],
        "case0": ["fail"] * 3,
        "case1": ["pass", "fail", "fail"],
    }
    second.work(repeats=repeats)
    (result,) = sqlite_api.results(job)
    assert (result["counts"], sqlite_api.job(job)["conclusion"]) == (
        {"fail": 39, "flaky": 1},
        "failure",
    )


def test_wrong_names_are_refused_with_the_near_ones(sqlite_api):
    other = sqlite_api.device().run(project="npu-kernels", branch="main")["id"]
    for fields, complaint in [
        ({"project": "npu-kernel", **PULL}, "did you mean npu-kernels?"),
        ({"baseline": other}, "is of the project npu-kernels"),
        (
            {"project": "npu-kernels", "baseline": "mian", "pull_request": 1, "branch": "mian"},
            "did you mean main?",
        ),
    ]:
        response = sqlite_api.call("POST", "/jobs", {"ops": ["rsqrt"], **fields})
        assert (response.status_code, complaint in response.text) == (422, True), response.text
    for pattern, near in [
        ("rsqt", "rsqrt"),
        ("op=add,mode=eagre", "eager"),
        ("dytpe=fp16", "dtype"),
        ("op=rsqt*", "rsqrt"),
    ]:
        response = sqlite_api.call("POST", "/known-failures", {"pattern": pattern, "reason": "why"})
        assert (response.status_code, f"did you mean {near}" in response.text) == (422, True), (
            response.text
        )


def test_a_known_failure_covers_only_what_it_was_made_for(lab):
    lab.run("1", {"a": "fail"}, branch="main")
    assert lab.know()["causes"] == ["cause of a"]
    assert lab.run("2", {"a": "fail"})["conclusion"] == "success"
    assert lab.run("3", {"a": "fail", "b": "fail"})["conclusion"] == "failure"
    assert lab.run("4", {"a": "crash"}, **PULL)["conclusion"] == "failure"


def test_another_case_with_a_known_cause_blocks_until_it_is_accepted_too(sqlite_api):
    def run(*wrong, **spec):
        symptoms = {case: [{"verdict": "fail", "cause": "wrong values"}] * 40 for case in wrong}
        return device.run(dict.fromkeys(wrong, "fail"), report={"symptoms": symptoms}, **spec)

    device = sqlite_api.device()
    run("a", branch="main")
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why"})
    broken = run("a", "b", **PULL)
    assert broken["conclusion"] == "failure"
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why", "job": broken["id"]})
    assert run("a", "b", **PULL)["conclusion"] == "success"


def test_an_entry_of_the_first_release_keeps_its_meaning_until_it_is_narrowed(lab):
    lab.run("1", {"a": "fail"}, branch="main")
    entry = lab.know()["id"]
    with lab.api.farm.writing() as session:
        session.execute(update(KnownFailure).values(causes=None, cases=None))
    job = lab.run("2", {"a": "fail", "b": "crash"}, **PULL)
    assert (job["conclusion"], f"opfarm known narrow {entry}" in job["notes"][-1]) == (
        "success",
        True,
    )
    lab.api.post(f"/known-failures/{entry}/narrow")
    assert lab.run("2", **PULL)["conclusion"] == "failure"


def test_a_known_cell_that_hangs_is_no_error_even_if_no_case_passes(sqlite_api):
    device, wrong = sqlite_api.device(), {"a": "timeout", "b": "timeout", "c": "error"}
    cut = {"symptoms": {"c": [{"verdict": "error", "cause": "not run"}]}}
    failed = device.run(wrong, report=cut, branch="main")
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why"})
    job = device.run(wrong, report=cut, **PULL)
    assert (job["conclusion"], job["comparison"]["not_run"]) == ("success", 1)
    again = sqlite_api.post(f"/jobs/{failed['id']}/rerun")["id"]
    device.work(wrong, **cut)
    assert sqlite_api.job(again)["conclusion"] == "success"


def test_a_model_of_the_baseline_that_is_offline_is_no_success_until_it_is_accepted(api):
    stays, leaves = api.device(), api.device("b:chip0", model="Other")
    stays.run(branch="main")
    leaves.work()
    leaves.post("/goodbye", {"device": leaves.id})
    job = stays.run(**PULL)
    assert (job["conclusion"], job["comparison"]["not_run"]) == ("error", 3)
    assert "1 cell of the baseline could not run, on Other" in job["reason"]
    assert stays.run(devices=["Scripted1"], **PULL)["conclusion"] == "success"
    api.post("/known-failures", {"pattern": "device=Other", "cause": "removed*", "reason": "sold"})
    assert stays.run(**PULL)["conclusion"] == "success"
    api.put("/projects/default", {"require": ["device=Other"]})
    job = stays.run({"a": "flaky"})
    again = api.post(f"/jobs/{job['id']}/rerun")["id"]
    stays.work()
    assert job["reason"] == api.job(again)["reason"] == "Other is required, and is offline"


def test_a_mode_that_vanishes_blocks_until_it_is_accepted_and_leaves_the_matrix(api):
    device = api.device()
    device.run(branch="main", modes=[])
    device.registration["offers"][0]["modes"] = ["eager"]
    device.post("/register", device.registration)
    job = device.run(modes=[], **PULL)
    assert job["conclusion"] == "failure"
    assert job["reason"].startswith("1 lost cell: rsqrt float32 (paddle static forward)")
    api.post("/known-failures", {"pattern": "mode=static", "job": job["id"], "reason": "dropped"})
    assert device.run(modes=[], **PULL)["conclusion"] == "success"
    device.run(branch="main", modes=[])
    assert {e["mode"]: e["verdict"] for e in api.items("/matrix")} == {
        "eager": "pass",
        "static": "unsupported",
    }


def test_a_prim_rule_that_is_new_and_wrong_is_a_failure(lab):
    lab.run("1", branch="main", modes=["eager"])
    job = lab.submit("2", modes=["static"], **PULL)
    lab.device.report(lab.next_lease(), {"a": "fail"})
    control = lab.next_lease()
    lab.device.post(
        f"/shards/{control['shard']}/report", {"token": control["token"], "versions": {}}
    )
    assert (lab.api.job(job)["conclusion"], lab.api.job(job)["changes"]) == ("failure", {"new": 1})


def test_the_rerun_of_a_cancelled_job_runs_all_that_it_lacked(api):
    device = api.device()
    job = api.submit("add", "exp", "rsqrt", **ONE_CELL)
    device.report(device.claim())
    api.post(f"/jobs/{job}/cancel")
    second = api.post(f"/jobs/{job}/rerun")["id"]
    device.report(device.claim())
    api.post(f"/jobs/{second}/cancel")
    third = api.post(f"/jobs/{second}/rerun")["id"]
    device.work({"a": "fail"})
    ran = [result["op"] for each in (job, second, third) for result in api.results(each)]
    assert (sorted(ran), api.job(third)["conclusion"]) == (["add", "exp", "rsqrt"], "failure")


def test_a_partial_fix_is_told_and_the_totals_add_up(sqlite_api):
    device, cases = sqlite_api.device(), [f"case{n}" for n in range(50)]
    device.run(dict.fromkeys(cases[:40], "fail"), report={"cases": cases}, branch="main")
    job = device.run(dict.fromkeys(cases[:10], "fail"), report={"cases": cases}, **PULL)
    assert job["comparison"] == {"new": 0, "fixed": 30, "unchanged": 20, "unknown": 0, "not_run": 0}
    report = sqlite_api.get(f"/jobs/{job['id']}/report.md")
    assert "the baseline, of 50 cases: 0 new, 30 fixed, 20 unchanged, 0 not run." in report
    assert "fixed: 30 of 40 failing cases" in report


def test_a_lost_cell_blocks_even_if_its_evidence_is_of_an_older_build(lab):
    lab.run("1", branch="main", modes=[])
    lab.run("2", None, "add", branch="main")
    lab.device.registration["offers"][0]["modes"] = ["eager"]
    lab.device.post("/register", lab.device.registration)
    assert lab.run("3", modes=[], **PULL)["reason"].startswith("1 lost cell")


def test_a_rerun_in_which_a_proven_race_happens_to_pass_still_fails(lab):
    lab.run("1", branch="main")
    job = lab.run("2", {"a": "flaky"}, **PULL)
    lab.wrong["2" * 7] = {}
    again = lab.finish(lab.api.post(f"/jobs/{job['id']}/rerun")["id"])
    assert (again["conclusion"], again["counts"]) == ("failure", {"flaky": 1})


def test_an_old_failure_is_no_excuse_once_its_control_is_abandoned(lab):
    lab.run("1", {"b": "fail"}, branch="main")
    lab.run("2", branch="main", level="smoke", report={"cases": ["a"]})
    job = lab.submit("3", **PULL)
    lab.device.report(lab.next_lease(), {"b": "fail"})
    lab.device.post("/register", {**lab.device.registration, "allows_builds": False})
    lab.api.sweep()
    assert (lab.api.job(job)["conclusion"], lab.api.job(job)["changes"]) == (
        "error",
        {"unknown": 1},
    )


def test_a_known_case_that_gets_much_worse_blocks(sqlite_api):
    def run(error, **spec):
        symptom = {"verdict": "fail", "cause": "wrong values", "error": error}
        return device.run({"a": "fail"}, report={"symptoms": {"a": [symptom] * 40}}, **spec)

    device = sqlite_api.device()
    run(2000, branch="main")
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why"})
    assert [run(error, **PULL)["conclusion"] for error in (3000, 2e9)] == ["success", "failure"]


def test_one_more_hang_on_the_same_code_is_not_yet_steady(sqlite_api):
    device = sqlite_api.device()
    job = sqlite_api.submit("rsqrt", baseline=device.run()["id"], **ONE_CELL)
    for runs in (["timeout"], ["timeout"], ["pass", "timeout"]):
        device.report(device.claim(), {"a": "timeout"}, repeats={"a": runs})
    assert sqlite_api.job(job)["conclusion"] == "success"


def test_a_slow_case_that_nearly_always_fails_is_no_success():
    fail, passed = Symptom(verdict="fail"), Symptom(verdict="pass")
    retests, controls = [[fail] * 3, [fail] * 3, [fail, passed, fail]], [[passed] * 3] * 3
    case = Evidence(fail, passed, BaselineCode.OTHER_BUILD, retests=retests, controls=controls)
    assert decide(case) == "unknown"


ADD, EXP = "ut/test_add_op.py", "ut/test_exp_op.py"
TESTS = {ADD: {"test_a": "pass", "test_b": "pass"}, EXP: {"test_a": "pass"}}


@pytest.mark.parametrize("against", ["branch", "job"])
@pytest.mark.parametrize(
    ("files", "spec", "blocking"),
    [
        (TESTS, {}, []),
        (TESTS, {"files": [EXP]}, []),
        (TESTS | {ADD: {**TESTS[ADD], "test_c": "fail"}}, {}, [f"{ADD}::test_c"]),
        (TESTS | {"ut/test_new.py": {"test_a": "fail"}}, {}, ["ut/test_new.py::test_a"]),
        (TESTS | {ADD: {"test_a": "pass"}}, {}, [f"{ADD}::test_b"]),
        ({ADD: TESTS[ADD]}, {}, [f"{EXP}::test_a"]),
        ({ADD: TESTS[ADD]}, {"files": [EXP]}, [f"{EXP}::test_a"]),
    ],
)
def test_a_suites_new_failing_test_and_its_lost_tests_block(
    sqlite_api, against, files, spec, blocking
):
    def run(tests, **spec):
        job = sqlite_api.submit(suite="ut", **spec)
        while lease := device.claim():
            work_on_suite(device, lease, tests)
        return sqlite_api.job(job)

    device, suite = sqlite_api.device(), {"files": ["ut/*.py"], "harness": "pytest"}
    sqlite_api.put("/projects/default", {"repository": "file:///a", "suites": {"ut": suite}})
    main = run(TESTS, branch="main", commit="1" * 7)
    baseline = {"baseline": main["id"]} if against == "job" else {}
    job = run(files, commit="2" * 7, **PULL | baseline | spec)
    assert [
        result["variant"] for result in sqlite_api.results(job["id"], blocking=True)
    ] == blocking
    assert job["conclusion"] == ("failure" if blocking else "success")


def test_a_known_crash_that_was_mended_does_not_excuse_a_new_wrong_answer(sqlite_api):
    def run(verdict, cause, **spec):
        symptoms = {"a": [{"verdict": verdict, "cause": cause}] * 40}
        return device.run({"a": verdict}, report={"symptoms": symptoms}, **spec)

    device = sqlite_api.device()
    run("crash", "kills its process", branch="main")
    sqlite_api.post("/known-failures", {"pattern": "rsqrt", "reason": "why"})
    assert run("fail", "wrong values", **PULL)["conclusion"] == "success"
    device.run(branch="main")
    assert run("fail", "wrong values", **PULL)["conclusion"] == "failure"
