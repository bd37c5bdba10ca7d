"""What one forge does unlike the others."""

from dataclasses import replace

import pytest

from tests.support import webhooks
from tests.support.forge_apis.gitlab import FORK, OWN
from tests.support.gate import PUBLIC_URL, rsqrt_edit
from tests.support.listener import Reply

on_gitlab = pytest.mark.parametrize("kind", ["gitlab"])
on_gitee = pytest.mark.parametrize("kind", ["gitee"])


def let_retries_run_out(gate):
    for _ in range(5):
        gate.process(after=60)


@pytest.mark.parametrize("kind", webhooks.FORGES)
def test_an_event_of_another_repository_is_answered_and_dropped(gate, forge):
    stray = webhooks.push(forge.kind, "refs/heads/main", "a" * 40, repository="lab/other")
    assert "lab/other" in gate.deliver(stray)["note"]
    assert gate.triggers() == []


@pytest.mark.parametrize("kind", webhooks.FORGES)
@pytest.mark.parametrize(
    ("facts", "is_held"),
    [({}, False), ({"from_fork": True}, True), ({"fork_is_deleted": True}, True)],
    ids=["own", "fork", "deleted fork"],
)
def test_only_a_branch_of_the_repository_itself_runs_unapproved(gate, forge, facts, is_held):
    gate.deliver(forge.open_pull(rsqrt_edit(), **facts))
    assert gate.jobs()[-1]["needs_approval"] == is_held
    assert ("waiting for approval" in forge.comments[0].body) == is_held


def test_a_github_app_edits_its_own_comment(gate, forge):
    forge.api.login = "farm[bot]"
    copy = "<!-- opfarm/default -->\n\nedit me"
    forge.add_comment(7, "stranger", copy)
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work()
    theirs, ours = forge.comments
    assert (theirs.body, "opfarm: passed" in ours.body) == (copy, True)


@on_gitlab
@pytest.mark.parametrize(
    ("from_fork", "pipeline"),
    [
        (False, None),
        (False, (OWN, "topic-7", "push")),
        (False, (OWN, "refs/merge-requests/7/head", "merge_request_event")),
        (True, None),
        (True, (FORK, "topic-7", "push")),
        (True, (OWN, "refs/merge-requests/7/head", "merge_request_event")),
    ],
)
def test_the_status_is_in_the_pipeline_that_the_merge_request_shows(
    gate, forge, from_fork, pipeline
):
    gate.configure(forge={"trusted_authors": ["member"]})
    opened = forge.open_pull(rsqrt_edit(), from_fork=from_fork)
    commit = forge.pulls[7].commit
    forge.api.is_developer_of_fork = not pipeline or pipeline[0] == FORK
    if pipeline:
        forge.api.add_pipeline(pipeline[0], commit, *pipeline[1:])
    forge.api.add_pipeline(OWN, commit, "a-copy-of-it", "push")
    gate.deliver(opened)
    assert forge.api.shown_status()["state"] == "running"
    gate.work(failing={commit: "rsqrt"})
    assert (forge.api.shown_status()["state"], gate.triggers()[0]["problem"]) == ("failed", "")


@on_gitlab
def test_a_fork_that_refuses_the_status_gets_the_comment_and_the_admin_is_told(gate, forge):
    gate.configure(forge={"trusted_authors": ["member"]})
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=True))
    gate.work()
    let_retries_run_out(gate)
    (trigger,) = gate.triggers()
    assert (trigger["state"], "Developer of the fork" in trigger["problem"]) == ("reported", True)
    assert (forge.api.shown_status(), forge.status()["state"]) == ({}, "success")
    assert "opfarm: passed" in forge.comments[0].body


@on_gitlab
def test_a_merged_results_pipeline_gets_the_status_of_its_own_commit(gate, forge):
    opened = forge.open_pull(rsqrt_edit())
    first = forge.api.add_merged_results()
    gate.deliver(opened)
    updated = forge.update_pull(rsqrt_edit("again"))
    second = forge.api.add_merged_results()
    gate.deliver(updated)
    gate.work(failing={forge.pulls[7].commit: "rsqrt"})
    assert forge.api.states() == {first.id: "canceled", second.id: "failed"}
    assert [trigger["problem"] for trigger in gate.triggers()] == ["", ""]


@on_gitlab
@pytest.mark.parametrize("comes", [True, False])
def test_no_pipeline_is_made_beside_the_projects_own(gate, forge, comes):
    forge.open_pull({"README.md": "new"})
    forge.api.add_merged_results()
    gate.deliver(forge.update_pull({"README.md": "newer"}))
    if comes:
        forge.api.add_merged_results()
    let_retries_run_out(gate)
    (trigger,) = gate.triggers()
    assert forge.api.states() == ({2: "success"} if comes else {})
    assert (trigger["state"], "no pipeline" in trigger["problem"]) == ("reported", not comes)
    assert "nothing to run" in forge.comments[0].body


@on_gitlab
@pytest.mark.parametrize("from_fork", [False, True])
@pytest.mark.parametrize("is_merged", [False, True])
def test_a_late_pipeline_is_blocked_too_and_the_earlier_one_ends(gate, forge, from_fork, is_merged):
    gate.configure(forge={"trusted_authors": ["member"]})
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=from_fork))
    if is_merged:
        forge.api.add_merged_results()
    else:
        head = "refs/merge-requests/7/head"
        forge.api.add_pipeline(OWN, forge.pulls[7].commit, head, "merge_request_event")
    gate.process(after=60)
    assert forge.api.states() == {1: "running", 2: "running"}
    assert not any(call.method == "PUT" for call in forge.calls), "the comment is left alone"
    gate.work()
    assert forge.api.states() == {1: "canceled", 2: "success"}
    assert gate.triggers()[0]["problem"] == ""


@on_gitlab
def test_a_pushs_late_pipeline_leaves_none_running(gate, forge):
    gate.deliver(forge.push({}))
    forge.api.add_pipeline(OWN, forge.branches["main"], "main", "push")
    gate.work()
    assert forge.api.states() == {1: "canceled", 2: "success"}


@on_gitlab
def test_a_forks_passing_refusal_does_not_lose_the_verdict(gate, forge):
    gate.configure(forge={"trusted_authors": ["member"]})
    forge.api.is_developer_of_fork = True
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=True))
    forge.fail(f"POST /api/projects/{FORK}/statuses", Reply("Not Found", 404))
    gate.work()
    gate.process(after=60)
    assert (forge.api.shown_status()["state"], gate.triggers()[0]["problem"]) == ("success", "")


@on_gitlab
def test_a_pushs_status_is_on_its_own_branch(gate, forge):
    pushed = forge.push({})
    forge.api.add_pipeline(OWN, forge.branches["main"], "a-copy-of-it", "push")
    gate.deliver(pushed)
    assert forge.api.pipelines[forge.statuses[0]["pipeline_id"] - 1].ref == "main"


@on_gitlab
@pytest.mark.parametrize("gets_one", [True, False])
def test_a_merge_request_with_no_commit_is_tested_if_it_soon_has_one(gate, forge, gets_one):
    forge.open_pull(rsqrt_edit())
    commit, forge.pulls[7].commit = forge.pulls[7].commit, None
    gate.deliver(forge.pull_event("open"))
    forge.pulls[7].commit = commit if gets_one else None
    for _ in range(5):
        gate.process(after=60)
    (trigger,) = gate.triggers()
    expected = ("started", "") if gets_one else ("abandoned", "the merge request has no commit")
    assert (trigger["state"], trigger["problem"]) == expected


@on_gitlab
def test_its_comment_is_found_behind_a_page_that_gitlab_has_thinned_out(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit()))
    for number in range(100):
        forge.add_comment(7, "member", "mentioned in an issue", is_hidden=number == 50)
    gate.work()
    assert (len(forge.comments), "opfarm: passed" in forge.comments[0].body) == (101, True)


@on_gitee
def test_gitees_ping_starts_nothing_whatever_it_holds(gate, forge):
    for hook in (forge.push({}), webhooks.webhook("gitee", "Push Hook", {})):
        assert gate.deliver(replace(hook, is_ping=True))["triggers"] == []


@on_gitee
def test_a_check_run_follows_the_job_and_a_retest_is_a_new_one(gate, forge):
    def runs():
        return [(run["status"], run.get("conclusion")) for run in forge.api.check_runs.values()]

    forge.fail("POST /api/repos/lab/kernels/check-runs", None, after_doing_it=True)
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=True))
    gate.process(after=60)
    job = gate.jobs()[-1]
    assert runs() == [("queued", None)], "a lost reply makes no second one"
    gate.api.post(f"/jobs/{job['id']}/approve")
    gate.process()
    assert runs() == [("in_progress", None)]
    gate.work(failing={job["commit"]: "rsqrt"})
    (run,) = forge.api.check_runs.values()
    assert (run["name"], run["pull_request_id"]) == ("opfarm/default", forge.pulls[7].id)
    assert run["details_url"] == f"{PUBLIC_URL}/jobs/{job['id']}"
    assert run["output"]["summary"].startswith("1 new failure: rsqrt")

    gate.configure(forge={"trusted_authors": ["member"]})
    gate.api.post("/projects/default/triggers", {"pull_request": 7})
    gate.process()
    gate.work()
    assert runs() == [("completed", "failure"), ("completed", "success")]


@on_gitee
def test_a_check_run_with_no_verdict_is_not_a_success(gate, forge):
    forge.fail("/check-runs", Reply([]))  # The list may also come bare.
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.deliver(forge.pull_event("close"))
    assert [run["conclusion"] for run in forge.api.check_runs.values()] == ["cancelled"]


@on_gitee
def test_a_token_that_may_not_make_check_runs_still_reports_by_comment(gate, forge):
    forge.api.is_admin = False
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work()
    let_retries_run_out(gate)
    (trigger,) = gate.triggers()
    assert (trigger["state"], "only from an admin" in trigger["problem"]) == ("reported", True)
    assert "opfarm: passed" in forge.comments[0].body


@on_gitee
@pytest.mark.parametrize("code", [403, 404])
def test_a_passing_refusal_neither_loses_a_check_run_nor_leaves_it_in_progress(gate, forge, code):
    def states_after(step):
        forge.fail("/check-runs", Reply("no", code))
        step()
        assert str(code) in gate.triggers()[0]["problem"]
        gate.process(after=60)
        assert gate.triggers()[0]["problem"] == ""
        return [run["status"] for run in forge.api.check_runs.values()]

    assert states_after(lambda: gate.deliver(forge.open_pull(rsqrt_edit()))) == ["in_progress"]
    assert states_after(gate.work) == ["completed"]


@pytest.mark.parametrize("kind", ["gitcode"])
def test_a_forge_that_repeats_a_page_of_comments_still_gets_the_verdict(gate, forge):
    forge.api.ignores_page_number = True
    forge.add_comment(7, "member", "please look")
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work()
    assert ["opfarm: passed" in comment.body for comment in forge.comments] == [False, True]
