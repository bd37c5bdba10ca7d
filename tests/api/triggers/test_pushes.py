import pytest

from tests.support import webhooks
from tests.support.gate import OPS, kernel_file, rsqrt_edit


@pytest.mark.parametrize("kind", ["github", "gitlab", "gitcode"])
def test_the_first_push_runs_everything_and_the_next_what_it_changed(gate, forge):
    gate.deliver(forge.push({}))
    gate.work()
    gate.deliver(forge.push(rsqrt_edit()))
    head = forge.branches["main"]
    gate.work(failing={head: "rsqrt"})
    first, second = gate.jobs()
    assert (first["spec"]["ops"], first["conclusion"]) == (OPS, "success")
    assert (second["spec"]["ops"], second["spec"]["baseline"]) == (["rsqrt"], first["id"])
    assert {cell["op"]: cell["verdict"] for cell in gate.api.items("/matrix")}["rsqrt"] == "fail"
    if forge.kind in ("github", "gitlab"):
        assert forge.status(head)["description"].startswith("1 new failure: rsqrt")
        assert forge.comments == []
    else:
        (comment,) = [comment for comment in forge.comments if comment.place == head]
        assert "1 new failure: rsqrt" in comment.body


def test_a_push_covers_the_files_of_the_one_that_it_cancels(gate, forge):
    gate.deliver(forge.push({}))
    gate.work()
    gate.deliver(forge.push(rsqrt_edit()))
    gate.deliver(forge.push({"kernels/exp_kernel.cc": kernel_file("exp")}))
    first, cancelled, newest = gate.jobs()
    assert cancelled["state"] == "cancelled"
    assert (newest["spec"]["ops"], newest["spec"]["baseline"]) == (["exp", "rsqrt"], first["id"])


def test_a_baseline_on_an_older_commit_leaves_the_matrix_as_it_was(gate, forge):
    gate.configure(job={"ops": ["add"]})
    gate.deliver(forge.push({}))
    older = forge.branches["main"]
    gate.work()
    gate.configure()
    gate.deliver(forge.push(rsqrt_edit()))
    gate.work(failing={older: "rsqrt"})
    _, baseline, job = gate.jobs()
    assert (baseline["commit"], job["changes"]) == (older, {"fixed": 1})
    gate.api.post(f"/jobs/{baseline['id']}/rerun")
    gate.work(failing={older: "rsqrt"})
    assert gate.jobs()[-1]["counts"] == {"fail": 1}
    assert {cell["verdict"] for cell in gate.api.items("/matrix")} == {"pass"}


def test_a_force_push_runs_everything(gate, forge):
    root = forge.branches["main"]
    gate.deliver(forge.push({"kernels/exp_kernel.cc": kernel_file("exp")}))
    gate.work()
    gate.deliver(forge.push(rsqrt_edit(), onto=root))
    job = gate.jobs()[-1]
    assert (job["spec"]["ops"], job["spec"]["baseline"]) == (OPS, "main")
    assert job["notes"] == ["runs every op: the branch was force-pushed"]


def test_only_the_chosen_branches_are_tested_and_deleting_one_cancels_its_job(gate, forge):
    gate.configure(forge={"branches": ["main", "release/*"]})
    assert gate.deliver(forge.push({}, "scratch"))["triggers"] == []
    assert gate.deliver(webhooks.push("github", "refs/tags/main", "a" * 40))["triggers"] == []
    gate.deliver(forge.push({}, "release/版本3"))
    del forge.branches["release/版本3"]
    gate.deliver(webhooks.push("github", "refs/heads/release/版本3", None))
    (job,) = gate.jobs()
    assert (job["branch"], job["reason"]) == ("release/版本3", "the branch was deleted")


def test_each_project_of_a_repository_has_its_own_job_and_status(gate, forge):
    gate.configure("mlu")
    assert len(gate.deliver(forge.push({}))["triggers"]) == 2
    assert {s["context"] for s in forge.statuses} == {"opfarm/default/push", "opfarm/mlu/push"}
