"""The causes of what stands on a branch, and since when each has stood."""

import pytest
from sqlalchemy import event

from opfarm_api.gate import standing
from opfarm_api.jobs import cause_lists, overviews, status
from opfarm_models.messages.filters import Paging, ViewFilter
from opfarm_models.queries import branch_results, matrix, origins
from opfarm_models.queries import overviews as stored
from tests.api.suites.test_suite_jobs import ADD, Project
from tests.api.test_flags import FAST, SWITCHES
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.scripted_kernels import Bug, KernelDevice

A, B, C, D = (letter * 40 for letter in "abcd")
MIXED = {
    "exp": Bug(blame="framework", verdicts={"a": "crash"}),
    "add": Bug(severity={"float16": "minor"}),
    "neg": Bug(),
    "deg2rad": Bug(),
    "log": Bug(blame=None),
}


def new_device(api):
    return KernelDevice(api, "host1:chip0", switches=SWITCHES)


def on_branch(api, **filters):
    wanted = ViewFilter(project="default", **filters)
    with api.farm.reading() as session:
        scopes = branch_results.scopes(matrix.places(session, "default"), wanted)
        failing = standing.failing(session, wanted)
        listed = cause_lists.of_branch(
            api.farm, session, scopes, failing, cause_lists.Wanted(wanted)
        )
        return listed.rows(session, Paging()).items


def in_job(api, job):
    with api.farm.reading() as session:
        listed = cause_lists.of_job(session, status.of(session, job), cause_lists.Wanted())
        return listed.rows(session, Paging()).items


def subjects(rows):
    return [row.cause.subject for row in rows]


def ends(rows):
    """The last good and the first bad commit of the only cause."""
    [(_, (first_bad, last_good), _)] = rows
    return last_good and last_good.commit, first_bad.commit


def test_a_branch_has_the_causes_and_the_order_that_one_job_of_its_results_would_have(api):
    device = new_device(api)
    for op, bug in MIXED.items():
        device.run_with({op: bug})
    whole = device.run_with(MIXED, branch="other")
    expected = [(c["kernel"], c["cells"], c["blame"]) for c in api.items(f"/jobs/{whole}/causes")]
    assert [kernel for kernel, *_ in expected] == ["scale", "add", "log", "exp"]
    assert [(c.kernel, c.extent.cells, c.blame) for c, *_ in on_branch(api)] == expected


def test_filters_narrow_a_cause_to_its_cells_that_match_and_rank_it_by_those(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(MIXED | {"neg": Bug(dtypes=["float32"]), "deg2rad": Bug(dtypes=["float32"])})
    half = [(c.kernel, c.extent.severity, c.first.dtype) for c, *_ in on_branch(api, dtype="fp16")]
    assert half[0] == ("add", "minor", "float16")
    assert "scale" not in [kernel for kernel, *_ in half]
    assert subjects(on_branch(api, severity="minor")) == ["add"]
    assert subjects(on_branch(api, blame="framework")) == ["exp"]
    assert "exp" in subjects(on_branch(api, verdict="fail"))
    assert len(on_branch(api, device="host1:chip0")) == len(on_branch(api, device="SCRIPTED")) == 4
    assert on_branch(api, device="host2:chip0") == on_branch(api, mode="static") == []


def test_a_device_that_has_run_nothing_gets_no_all_clear_from_the_others(sqlite_api):
    def page(device):
        return sqlite_api.http.get(f"/?device={device}", headers=bearer(ADMIN_TOKEN)).text

    new_device(sqlite_api).run_with(ops=["add"])
    assert "No failure in the 2 cells" in page("host1:chip0")
    for device in ("npu", "host2:chip0"):
        assert "No failure" not in page(device)
        assert "nothing is known" in page(device)


def test_a_failure_stands_until_its_own_case_passes(api):
    device = new_device(api)
    device.run_with({"add": Bug({"a": "fail", "b": "crash"})})
    assert [row.cause.first.verdict for row in on_branch(api)] == ["crash", "fail"]
    device.run_with(ops=["add"], cases="c", level="smoke")
    device.run_with(ops=["add"], branch="topic", pull_request=1)
    assert len(on_branch(api)) == 2
    device.run_with(ops=["add"], cases="b", level="smoke", seed=1)
    assert [row.cause.first.verdict for row in on_branch(api)] == ["fail"]
    device.run_with(ops=["add"])
    assert on_branch(api) == []


def test_a_cause_is_known_for_as_long_as_an_entry_covers_it(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(ops=["add"], commit=A)
    device.run_with({"add": Bug()}, commit=B, baseline="main")
    assert on_branch(api)[0].cause.novelty == {"new": 2}
    entry = api.post("/known-failures", {"pattern": "op=add,dtype=float16", "reason": "tracked"})
    assert on_branch(api)[0].cause.novelty == {"new": 1, "known": 1}
    api.call("DELETE", f"/known-failures/{entry['id']}").raise_for_status()
    assert on_branch(api)[0].cause.novelty == {"new": 2}


@pytest.mark.parametrize("edit", [{"cause": "raises*"}, {"pattern": "add:float16"}])
def test_a_known_failure_that_is_edited_covers_only_what_it_now_says(api, edit):
    device, entry = new_device(api), {"pattern": "add", "reason": "tracked"}
    device.run_with({"add": Bug()})
    path = f"/known-failures/{api.post('/known-failures', entry)['id']}"
    device.run_with({"add": Bug(dtypes=["float32"])})
    assert on_branch(api)[0].cause.novelty == {"known": 1}
    api.call("PUT", path, entry | {"reason": "still tracked"}).raise_for_status()
    assert on_branch(api)[0].cause.novelty == {"known": 1}
    api.call("PUT", path, entry | edit).raise_for_status()
    assert not on_branch(api)[0].cause.novelty


@pytest.mark.parametrize("removed", [0, 1])
def test_a_cell_that_needs_two_entries_is_not_known_without_either(api, removed):
    device, bugs = new_device(api), {"add": Bug({"a": "fail", "b": "fail"})}
    device.run_with(bugs)
    entries = [
        api.post("/known-failures", {"pattern": "add", "cause": f"*of {case}", "reason": "tracked"})
        for case in "ab"
    ]
    device.run_with(bugs)
    assert on_branch(api)[0].cause.novelty == {"known": 2}
    api.call("DELETE", f"/known-failures/{entries[removed]['id']}").raise_for_status()
    assert not on_branch(api)[0].cause.novelty


@pytest.mark.parametrize("cases", ["a", "abc"])
def test_a_kernel_that_has_gone_is_a_cause_until_it_is_accepted_or_runs_again(api, cases):
    device, gone = new_device(api), {"add": Bug(dict.fromkeys(cases, "unsupported"))}
    device.run_with(ops=["add"], commit=A)
    job = device.run_with(gone, commit=B, baseline="main")
    for [row] in (on_branch(api), in_job(api, job)):
        assert (row.cause.first.verdict, row.cause.novelty) == ("unsupported", {"new": 2})
    device.run_with(ops=["add"], branch=None)
    entry = api.post("/known-failures", {"pattern": "add", "reason": "moved"})
    assert on_branch(api)[0].cause.novelty == {"known": 2}
    api.post(f"/known-failures/{entry['id']}/narrow")
    assert on_branch(api)[0].cause.novelty == {"known": 2}
    device.run_with(ops=["add"], commit=C, baseline="main")
    assert on_branch(api) == []


def test_a_known_failure_does_not_cover_the_cases_of_its_cell_that_are_lost(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with({"add": Bug()}, commit=A)
    api.post("/known-failures", {"pattern": "add", "reason": "tracked"})
    device.run_with({"add": Bug({"a": "fail", "b": "unsupported"})}, commit=B, baseline="main")
    assert "known" not in on_branch(api)[0].cause.novelty


def test_cases_that_never_had_a_kernel_need_no_known_failure(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with({"add": Bug({"b": "unsupported"})}, commit=A)
    device.run_with({"add": Bug({"a": "fail", "b": "unsupported"})}, commit=B, baseline="main")
    api.post("/known-failures", {"pattern": "add", "cause": "cause of a", "reason": "tracked"})
    assert on_branch(api)[0].cause.novelty == {"known": 2}


def test_a_test_that_was_removed_does_not_stay_on_its_branch_for_ever(sqlite_api):
    project = Project(sqlite_api)
    project.run(branch="main", commit=A)
    job = project.run({ADD: {"TestFP16::test_a": "pass"}}, branch="main", commit=B, baseline="main")
    assert in_job(sqlite_api, job["id"])[0].cause.name.startswith("removed")
    assert on_branch(sqlite_api) == []
    assert " pass<" in sqlite_api.http.get("/badge.svg?source=suite").text


def test_what_a_job_settles_at_its_end_reaches_a_branch_that_was_read_while_it_ran(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(ops=["add"], commit=A)
    api.device("b:chip0", model="Scripted2")
    job = device.run_with({"add": Bug()}, commit=B, baseline="main")
    assert api.job(job)["state"] == "running"
    assert not on_branch(api)[0].cause.novelty
    while api.job(job)["state"] != "done":
        api.device("b:chip0", model="Scripted2").work()
        device.work({"a": "fail"})
    assert on_branch(api)[0].cause.novelty == {"new": 2}


def test_a_branch_that_has_not_changed_is_not_added_up_again(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(MIXED)
    before, seen = on_branch(api), []
    device.run_with(MIXED, branch="topic", pull_request=1)
    device.run_with(MIXED, branch="release")
    event.listen(api.farm.database.engine, "before_cursor_execute", lambda *a: seen.append(a[2]))
    assert on_branch(api) == before
    assert seen
    assert not any("failures.summary" in statement for statement in seen)


def test_a_new_result_leaves_the_other_causes_and_their_origins_as_they_were(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(MIXED)
    before = {row.cause.subject: row for row in on_branch(api)}
    device.run_with(ops=["neg"])
    after = {row.cause.subject: row for row in on_branch(api)}
    assert [rows["scale"].cause.extent.cells for rows in (before, after)] == [4, 2]
    assert after["exp"].cause is before["exp"].cause
    assert after["exp"].origin is before["exp"].origin


def test_a_late_result_of_an_older_commit_adds_the_failures_that_nothing_has_cleared(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(ops=["add"], commit=A)
    device.run_with({"add": Bug()}, commit=B, cases="a", level="smoke")
    device.run_with({"add": Bug()}, commit=C, cases="a", seed=1)
    assert len(on_branch(api)) == 1
    device.run_with({"add": Bug({"b": "fail"}, blame="framework")}, commit=A)
    assert [row.cause.blame for row in on_branch(api)] == ["device", "framework"]


def test_the_main_line_follows_the_projects_default_branch(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with({"add": Bug()})
    device.run_with({"exp": Bug()}, branch="develop")
    assert subjects(on_branch(api)) == ["add"]
    api.put("/projects/default", {"default_branch": "develop"})
    assert subjects(on_branch(api)) == ["exp"]


def test_the_last_good_commit_is_one_at_which_the_failing_case_itself_passed(api):
    device = new_device(api)
    device.run_with(ops=["add"], commit=A)
    device.run_with(ops=["add"], commit=B, cases="c", level="smoke")
    first = device.run_with({"add": Bug()}, commit=C)
    device.run_with({"add": Bug()}, commit=D)
    assert ends(on_branch(api)) == ends(in_job(api, first)) == (A, C)


def test_a_pass_with_other_flags_is_no_good_end(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(ops=["add"], commit=A, flags=FAST)
    device.run_with({"add": Bug()}, commit=B)
    assert ends(on_branch(api)) == (None, B)


def test_a_pass_by_another_accuracy_is_no_good_end(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(ops=["add"], commit=A, accuracy="cann")
    device.run_with({"add": Bug()}, commit=B)
    assert ends(on_branch(api)) == (None, B)


def test_a_pass_is_no_good_end_for_a_failure_that_comes_and_goes(sqlite_api):
    api, device = sqlite_api, new_device(sqlite_api)
    device.run_with(ops=["add"], commit=A)
    device.run_with({"add": Bug({"a": "flaky"})}, commit=B)
    assert ends(on_branch(api)) == (None, B)


def test_a_pull_request_looks_back_through_its_baseline(api):
    device = new_device(api)
    device.run_with(ops=["add", "exp"], commit=A)
    device.run_with({"exp": Bug()}, ops=["add", "exp"], commit=B)
    request = {"branch": "topic", "pull_request": 1, "baseline": "main"}
    new, old = in_job(api, device.run_with({"add": Bug(), "exp": Bug()}, commit=C, **request))
    assert (new.cause.kernel, ends([new]), ends([old])) == ("add", (B, C), (A, B))


def test_a_pass_beyond_the_results_that_are_read_is_not_guessed_at(sqlite_api, monkeypatch):
    api, device = sqlite_api, new_device(sqlite_api)
    monkeypatch.setattr(origins, "RESULTS_READ", 1)
    device.run_with(ops=["add"], commit=A)
    for commit in (B, C, D):
        device.run_with({"add": Bug()}, commit=commit)
    assert ends(on_branch(api)) == (None, C)


def test_an_overview_keeps_the_origins(sqlite_api, monkeypatch):
    api, device = sqlite_api, new_device(sqlite_api)
    monkeypatch.setattr(stored, "FEWEST_CELLS", 2)
    device.run_with(ops=["add"], commit=A)
    job = device.run_with({"add": Bug()}, commit=B)
    overviews.make_next(api.farm)
    monkeypatch.setattr(origins, "_runs_before", None)
    assert ends(in_job(api, job)) == (A, B)
