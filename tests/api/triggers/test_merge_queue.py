import pytest

from tests.support import webhooks
from tests.support.gate import kernel_file, rsqrt_edit


def test_a_queued_commit_gets_the_pull_requests_status_and_joins_no_history(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work()
    (comment,) = [each.body for each in forge.comments]
    branch, queued = forge.enqueue(rsqrt_edit())
    commit = forge.branches[branch]
    gate.deliver(queued)
    assert forge.status(commit)["state"] == "pending"
    gate.work(failing={commit: "rsqrt"})
    assert (forge.status(commit)["state"], forge.status()["state"]) == ("failure", "success")
    assert {status["context"] for status in forge.statuses} == {"opfarm/default"}
    assert [each.body for each in forge.comments] == [comment]
    job, trigger = gate.jobs()[-1], gate.triggers()[-1]
    assert (job["branch"], job["pull_request"], job["commit"]) == ("main", 7, commit)
    assert (trigger["kind"], trigger["subject"], trigger["merges_into"]) == ("push", branch, "main")
    assert gate.api.items("/matrix") == gate.api.items("/matrix", branch=branch) == []


def test_an_entry_is_tested_with_those_ahead_of_it_which_may_merge_on_its_status(gate, forge):
    ahead, first = forge.enqueue(rsqrt_edit())
    edit = {"kernels/exp_kernel.cc": kernel_file("exp")}
    behind, second = forge.enqueue(edit, 8, behind=forge.branches[ahead])
    gate.deliver(first)
    gate.deliver(second)
    commits = [forge.branches[ahead], forge.branches[behind]]
    gate.work(failing=dict.fromkeys(commits, "rsqrt"))
    assert gate.jobs()[-1]["spec"]["ops"] == ["exp", "rsqrt"]
    assert [forge.status(commit)["state"] for commit in commits] == ["failure"] * 2


def test_a_forks_entry_needs_no_second_approval(gate, forge):
    forge.open_pull(rsqrt_edit(), from_fork=True, author="stranger")
    branch, queued = forge.enqueue(rsqrt_edit())
    gate.deliver(queued)
    gate.work()
    assert forge.status(forge.branches[branch])["state"] == "success"


def test_leaving_the_queue_cancels_the_jobs(gate, forge):
    branch, queued = forge.enqueue(rsqrt_edit())
    gate.deliver(queued)
    gate.deliver(forge.dequeue(branch, "invalidated"))
    assert [job["state"] for job in gate.jobs()] == ["cancelled"] * 2
    assert gate.jobs()[-1]["reason"] == "it has left the merge queue"


def test_a_merged_commit_joins_the_branch_by_its_push_alone(gate, forge):
    gate.configure(forge={"branches": ["*"]})
    branch, queued = forge.enqueue(rsqrt_edit())
    commit = forge.branches[branch]
    assert gate.deliver(webhooks.push("github", f"refs/heads/{branch}", commit))["triggers"] == []
    gate.deliver(queued)
    gate.deliver(forge.dequeue(branch, "merged"))
    gate.deliver(webhooks.push("github", "refs/heads/main", commit))
    gate.work()
    ended = {status["context"]: status["state"] for status in forge.statuses}
    assert ended == {"opfarm/default": "success", "opfarm/default/push": "success"}
    assert {cell["job"] for cell in gate.api.items("/matrix")} == {gate.jobs()[-1]["id"]}


def test_the_queue_of_a_branch_that_is_not_tested_is_left_alone(gate, forge):
    gate.configure(forge={"branches": ["release/*"]})
    assert gate.deliver(forge.enqueue(rsqrt_edit())[1])["triggers"] == []


@pytest.mark.parametrize("branches", [["main"], ["*"]])
def test_an_entry_is_retested_as_an_entry(gate, forge, branches):
    gate.configure(forge={"branches": branches})
    branch, queued = forge.enqueue(rsqrt_edit())
    commit = forge.branches[branch]
    gate.deliver(queued)
    gate.work(failing={commit: "rsqrt"})
    gate.api.post("/projects/default/triggers", {"branch": branch})
    gate.process()
    gate.work()
    job, status = gate.jobs()[-1], forge.status(commit)
    assert (job["branch"], job["pull_request"]) == ("main", 7)
    assert (status["context"], status["state"]) == ("opfarm/default", "success")
