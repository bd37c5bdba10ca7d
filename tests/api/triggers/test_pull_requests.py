import pytest

from tests.support.gate import OPS, PUBLIC_URL, kernel_file, rsqrt_edit
from tests.support.webhooks import FORGES

STATES = {"github": ["pending", "failure", "success"], "gitlab": ["running", "failed", "success"]}


@pytest.mark.parametrize("kind", FORGES)
def test_a_break_turns_the_one_comment_and_the_status_red_and_a_fix_turns_them_green(gate, forge):
    base = forge.branches["main"]
    opened = forge.open_pull(rsqrt_edit("broken") | {"kernels/activation kernels.cc": None})
    forge.push({"kernels/cast_kernel.cc": kernel_file("cast")})
    broken = forge.pulls[7].commit
    gate.deliver(opened.as_form())
    baseline, job = gate.jobs()
    assert (baseline["spec"]["build"]["commit"], job["spec"]["build"]["commit"]) == (base, broken)
    assert job["spec"]["ops"] == baseline["spec"]["ops"] == ["rsqrt", "tanh"]
    assert (job["pull_request"], job["spec"]["baseline"]) == (7, baseline["id"])
    assert "running" in forge.comments[0].body

    gate.work(failing={broken: "rsqrt"})
    (comment,) = forge.comments
    summary = "1 new failure: rsqrt float32 (paddle eager forward) on Scripted1"
    link = f"{PUBLIC_URL}/jobs/{job['id']}"
    assert all(part in comment.body for part in ("opfarm: failed", summary, link, "paddle 1.0"))

    gate.deliver(forge.update_pull(rsqrt_edit("mended")))
    gate.work()
    assert forge.comments == [comment]
    assert "opfarm: passed" in comment.body
    assert len(gate.jobs()) == 3, "the baseline is run once"
    assert gate.api.items("/matrix") == gate.api.items("/matrix", branch="main") == []
    if forge.kind in STATES:
        running, red, green = STATES[forge.kind]
        assert [status["state"] for status in forge.statuses] == [running, red, running, green]
        assert (forge.status(broken)["description"], forge.status(broken)["target_url"]) == (
            summary,
            link,
        )


def test_a_failure_that_the_merge_base_has_too_is_not_red(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work(failing=dict.fromkeys([forge.branches["main"], forge.pulls[7].commit], "rsqrt"))
    assert (forge.status()["state"], forge.status()["description"]) == ("success", "no new failure")
    assert "fail, still" in forge.comments[0].body


def test_the_baseline_has_the_same_other_packages_and_the_code_comes_from_the_settings(gate, forge):
    gate.configure(job={"build": {"requirements": ["paddlepaddle==3.3.1"]}})
    gate.deliver(forge.open_pull(rsqrt_edit()))
    requirements = [job["spec"]["build"]["requirements"] for job in gate.jobs()]
    assert requirements == [["paddlepaddle==3.3.1"]] * 2
    order = gate.device.post("/builds/claim", {"host": "host1", "platform": "linux-x86_64"})
    assert order["compilation"]["command"] == "make"
    assert order["compilation"]["checkout"]["repository"] == "file:///srv/kernels.git"


def test_the_merge_bases_own_job_is_reused_only_while_it_covers_the_cases(gate, forge):
    gate.deliver(forge.push({}))
    gate.work()
    (pushed,) = gate.jobs()
    matrix = gate.api.items("/matrix")
    assert {cell["op"] for cell in matrix} == set(OPS)

    def is_reused(number):
        gate.deliver(forge.open_pull(rsqrt_edit(), number))
        gate.work()
        return gate.jobs()[-1]["spec"]["baseline"] == pushed["id"]

    assert is_reused(1)
    gate.configure(job={"level": "smoke"})
    assert is_reused(2)
    for number, wider in enumerate([{"level": "thorough"}, {"seed": 1}, {"dtypes": []}], start=3):
        gate.configure(job=wider)
        assert not is_reused(number)
    gate.configure()
    gate.device.versions["paddle"] = "2.0"
    gate.device.post("/register", gate.device.registration)
    assert not is_reused(6)
    assert gate.api.items("/matrix") == matrix


def test_a_newer_push_cancels_the_older_job_and_keeps_its_baseline_going(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit("first")))
    first = forge.pulls[7].commit
    gate.deliver(forge.update_pull(rsqrt_edit("second")))
    second = forge.pulls[7].commit
    baseline, older, newer = gate.jobs()
    assert [job["state"] for job in (baseline, older, newer)] == ["queued", "cancelled", "queued"]
    assert newer["spec"]["baseline"] == baseline["id"]
    assert forge.status(first)["state"] == "error"
    assert forge.status(first)["description"] == f"superseded by {second[:12]}"
    assert f"running** at `{second[:12]}`" in forge.comments[0].body


def test_a_webhook_that_comes_late_leaves_the_newer_job_alone(gate, forge):
    late = forge.open_pull(rsqrt_edit("first"))
    gate.deliver(forge.update_pull(rsqrt_edit("second")))
    gate.deliver(late)
    for _ in range(3):
        gate.process(after=60)
    assert [job["state"] for job in gate.jobs()] == ["queued", "queued"]
    assert [trigger["state"] for trigger in gate.triggers()] == ["started", "skipped"]


def test_an_api_that_lags_behind_the_webhook_is_waited_for(gate, forge):
    forge.open_pull(rsqrt_edit("first"))
    old = forge.pulls[7].commit
    update = forge.update_pull(rsqrt_edit("second"))
    new, forge.pulls[7].commit = forge.pulls[7].commit, old
    gate.deliver(update)
    assert gate.jobs() == []
    forge.pulls[7].commit = new
    gate.process(after=5)
    assert gate.jobs()[-1]["commit"] == new


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_closing_cancels_the_jobs_and_reopening_runs_them_again(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.deliver(forge.pull_event("close"))
    assert [job["state"] for job in gate.jobs()] == ["cancelled"] * 2
    assert forge.status()["state"] == {"github": "error", "gitlab": "canceled"}[forge.kind]
    assert "the pull request was closed" in forge.comments[0].body
    gate.deliver(forge.pull_event("reopen"))
    gate.work()
    assert forge.status()["state"] == "success"


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_a_fork_runs_nothing_until_it_is_approved_and_each_push_needs_it_again(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=True, author="stranger"))
    gate.work()
    job = gate.jobs()[-1]
    assert gate.device.installed == []
    assert f"opfarm job approve {job['id']}" in forge.comments[0].body

    gate.api.post(f"/jobs/{job['id']}/approve")
    gate.process()
    assert "opfarm: running" in forge.comments[0].body
    gate.work()
    assert "opfarm: passed" in forge.comments[0].body

    gate.deliver(forge.update_pull(rsqrt_edit("again")))
    gate.work()
    assert gate.jobs()[-1]["needs_approval"]
    assert len(gate.device.installed) == 2
    assert "waiting for approval" in forge.comments[0].body


def test_cancelling_a_forks_job_is_no_approval(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=True))
    gate.api.post(f"/jobs/{gate.jobs()[-1]['id']}/cancel")
    gate.process()
    assert [(job["state"], job["shards"]) for job in gate.jobs()] == [("cancelled", 0)] * 2
    assert forge.status()["state"] == "error"


def test_a_trusted_authors_fork_runs_at_once(gate, forge):
    gate.configure(forge={"trusted_authors": ["@Friend"]})
    gate.deliver(forge.open_pull(rsqrt_edit(), from_fork=True, author="friend"))
    gate.work()
    assert forge.status()["state"] == "success"


def test_a_change_that_affects_no_op_is_green_and_says_why(gate, forge):
    gate.configure(job={"checks": ["gradient"], "ops": ["rsqrt", "isnan"]})
    changes = {"README.md": "new", "tests/test_cast_op.py": "", "tests/test_isnan_op.py": ""}
    gate.deliver(forge.open_pull(changes))
    assert gate.jobs() == []
    assert forge.status()["state"] == "success"
    assert forge.status()["description"].startswith("nothing to run")


def test_a_pull_request_into_another_branch_is_tested_once_it_is_retargeted(gate, forge):
    forge.push({}, "scratch")
    gate.deliver(forge.open_pull(rsqrt_edit(), target="scratch"))
    assert (gate.jobs(), forge.statuses, forge.comments) == ([], [], [])
    forge.pulls[7].target = "main"
    gate.deliver(forge.pull_event("edited"))
    assert forge.status()["state"] == "pending"


def test_an_admin_can_have_the_same_commit_tested_again(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit()))
    gate.work(failing={forge.pulls[7].commit: "rsqrt"})
    gate.api.post("/projects/default/triggers", {"pull_request": 7})
    gate.process()
    gate.work()
    assert [s["state"] for s in forge.statuses] == ["pending", "failure", "pending", "success"]


@pytest.mark.parametrize("kind", ["github"])
def test_a_new_accuracy_of_the_project_gets_a_new_baseline(gate, forge):
    gate.deliver(forge.open_pull(rsqrt_edit("one")))
    gate.work()
    gate.configure(accuracy="cann")
    gate.deliver(forge.update_pull(rsqrt_edit("two")))
    assert [job["accuracy"] for job in gate.jobs()] == ["strict"] * 2 + ["cann"] * 2
