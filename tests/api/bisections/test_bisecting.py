import random
from datetime import timedelta

import pytest

from opfarm_api.scheduler import build_tasks
from opfarm_models.queries import retention
from opfarm_models.tables.base import now
from opfarm_models.tables.bisections import Bisection
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.histories import AUTHOR
from tests.support.own_ops import report_ops
from tests.support.scripted import ONE_CELL, scripted_farm


def history_of(api):
    return [api.items(path) for path in ("/history", "/matrix", "/flaky")]


def test_it_takes_its_ends_from_history_and_leaves_that_untouched(lab_on_each_database):
    lab = lab_on_each_database
    lab.run("good")
    lab.run("c2")
    lab.run("c12", {"a": "fail"})
    failure = lab.run("c15", {"a": "fail"})
    before, lab.broken = history_of(lab.api), {"c7"}

    found = lab.bisect(failure)

    assert (found["good"], found["bad"], found["commits"]) == (lab.ids["c2"], lab.ids["c12"], 10)
    assert (found["commit"], found["subject"]) == (lab.ids["c9"], "Change c9")
    assert (found["outcome"], found["author"], found["candidates"]) == ("found", AUTHOR, [])
    assert "c7" in lab.built
    assert len(set(lab.built)) == len(lab.built) == 4 + found["builds"]
    assert history_of(lab.api) == before
    assert lab.api.get(f"/failures/{failure}")["bisection"] == found
    assert lab.ids["c9"] in lab.api.http.get(f"/failures/{failure}").text
    assert f"bisecting failure {failure}" in lab.api.http.get(f"/jobs/{found['id']}").text


def test_each_step_has_the_failures_cell_flags_accuracy_and_predecessors(lab):
    failure = {"verdict": "fail", "cause": "cause of a", "summary": "", "case_id": "a-shrunk"}
    report = {"failures": [{**failure, "case_ids": ["a"], "depends_on": ["b"]}]}
    spec = {"flags": {"FLAGS_use_stride_kernel": "0"}, "accuracy": "cann", "modes": ["static"]}
    lab.run("good", **spec)
    lab.run("c12")  # With other flags, a pass is no good end.

    found = lab.bisect(lab.run("c15", {"a": "fail"}, report=report, **spec))

    assert (found["good"], found["commit"]) == (lab.ids["good"], lab.ids["c9"])
    for lease in lab.leases[1:]:
        work = lease["work"]
        assert (lease["flags"], work["accuracy"]) == (spec["flags"], "cann")
        assert (work["repeat"], work["after"]) == (["a-shrunk"], {"a-shrunk": ["b"]})
        assert [cell["mode"] for cell in work["cells"]] == ["static"]


def test_the_failures_own_declarations_judge_every_commit(lab):
    lab.configure(ops="ops")
    job = lab.api.submit("rope", **ONE_CELL, commit=lab.ids["c15"])
    report_ops(lab.device, lab.device.claim(), ["rope"], "1")
    lab.device.work({"a": "fail"})

    found = lab.bisect(lab.api.results(job)[0]["failures"][0]["id"], good="good")

    assert found["commit"] == lab.ids["c9"]
    sources = {lease["work"]["source"]["checkout"]["commit"] for lease in lab.leases[1:]}
    assert sources == {lab.ids["c15"]}


def test_an_imported_failure_is_refused(lab):
    report = '<testsuite><testcase classname="a" name="b"><failure/></testcase></testsuite>'
    query, headers = {"runtime": "paddle", "device": "npu"}, bearer(ADMIN_TOKEN)
    job = lab.api.http.post("/api/v1/imports", content=report, params=query, headers=headers)
    failure = lab.api.results(job.json()["id"])[0]["failures"][0]["id"]

    assert "only a case can be bisected" in lab.api.call("POST", f"/failures/{failure}/bisect").text


def test_a_failure_of_a_wheel_is_bisected_with_the_projects_builds(lab):
    failure = lab.regress(build={"wheels": [lab.api.upload(b"x")], "requirements": ["six==1.0"]})

    assert lab.bisect(failure)["commit"] == lab.ids["c9"]
    tasks = [task for name, task in lab.builds if name]
    assert all(not task["artifacts"] and task["requirements"] == ["six==1.0"] for task in tasks)
    assert not {"good", "c15"} & set(lab.built)


def test_earlier_results_within_given_ends_spare_all_builds(lab):
    lab.run("c8", build={"commit": lab.ids["c8"][:8]}, commit=lab.ids["c8"][:8])
    lab.run("c9", {"a": "fail"})
    found = lab.bisect(lab.run("c15", {"a": "fail"}), good="good", bad="c15")

    assert (found["commit"], found["builds"], len(found["steps"])) == (lab.ids["c9"], 0, 2)


@pytest.mark.parametrize(
    ("first", "outcome", "words"),
    [(-1, "good_fails", "the good end"), (99, "not_reproduced", "the case passed 20 runs there")],
)
@pytest.mark.parametrize("build", [{}, {"build": None}], ids=["built", "never built"])
def test_a_wrong_end_gives_no_culprit_whatever_history_says(lab, build, first, outcome, words):
    failure = lab.regress(**build)
    lab.behaviour = lambda name: "fail" if first < 0 else "pass"

    found = lab.bisect(failure)

    assert (found["commit"], found["outcome"]) == (None, outcome)
    assert words in found["reason"]


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        (None, "its build is broken"),
        ("error", "error"),
        ("unsupported", "unsupported"),
        (("crash", "kills its process"), "another cause: kills its process"),
    ],
)
def test_a_skipped_commit_beside_the_culprit_leaves_two_candidates(lab, verdict, words):
    failure, usual = lab.regress(), lab.behaviour
    lab.broken = set() if verdict else {"c8"}
    lab.behaviour = lambda name: verdict if name == "c8" else usual(name)

    found = lab.bisect(failure)

    assert (found["commit"], found["outcome"]) == (None, "ambiguous")
    assert [each["subject"] for each in found["candidates"]] == ["Change c8", "Change c9"]
    assert [words in step["obstacle"] for step in found["steps"] if step["obstacle"]] == [True]
    assert "Change c8" in lab.api.http.get(f"/failures/{failure}").text
    assert lab.bisect(failure)["builds"] == 0
    assert lab.built.count("c8") == 1


def test_a_farm_fault_is_no_broken_commit_and_the_same_request_goes_on(lab):
    failure, lab.lost = lab.regress(), {"c8"}
    found = lab.bisect(failure)
    assert (found["outcome"], found["candidates"]) == ("error", [])
    assert "the disk is full" in found["reason"]

    lab.lost = set()
    again = lab.bisect(failure)
    assert (again["commit"], again["builds"]) == (lab.ids["c9"], 0)


def test_a_build_that_no_host_can_finish_is_a_farm_fault(lab):
    started = lab.start(lab.regress())
    for _ in range(3):  # The listing, and the two ends
        lab.step()
    while task := lab.device.claim_build():
        lab.device.report_build(task, ok=False, host_fault=True)
        build_tasks.give_up_lost_builds(lab.api.farm)

    found = lab.finish(started)
    assert found["outcome"] == "error"
    assert "no host could finish the build" in found["reason"]


def test_an_unsteady_case_is_repeated_until_its_passes_count(lab):
    lab.run("good")
    failure, chance, steady = lab.run("c15", {"a": "flaky"}), random.Random(0), lab.behaviour
    lab.behaviour = lambda name: steady(name) if chance.random() < 0.02 else "pass"

    found = lab.bisect(failure)

    assert found["commit"] == lab.ids["c9"]
    parent = next(step for step in found["steps"] if step["commit"] == lab.ids["c8"])
    assert parent["runs"]["passes"] > 400


def test_it_survives_a_restart_and_a_repeat_joins_it(lab):
    failure = lab.regress()
    started = lab.start(failure)
    for _ in range(4):
        lab.step()
    assert "left; testing" in lab.api.http.get(f"/failures/{failure}").text

    with scripted_farm(lab.api.farm.settings.data_dir) as lab.api:
        lab.device._api = lab.api
        assert lab.start(failure)["id"] == started["id"]
        assert lab.finish(started)["commit"] == lab.ids["c9"]
        assert lab.start(failure, good=lab.ids["good"][:7])["id"] == started["id"]
        assert lab.start(failure, good="c1")["id"] != started["id"]


def test_a_cancelled_bisection_stops_and_a_new_one_builds_nothing_twice(lab):
    failure = lab.regress()
    started = lab.start(failure)
    for _ in range(4):
        lab.step()
    lab.api.post(f"/jobs/{started['id']}/cancel")

    assert not lab.step()
    assert lab.finish(started)["outcome"] == "cancelled"
    assert lab.api.call("POST", f"/jobs/{started['id']}/rerun").status_code == 409
    assert lab.bisect(failure)["commit"] == lab.ids["c9"]
    assert len(set(lab.built)) == len(lab.built)


def test_a_later_failure_shows_the_answer_until_the_case_has_passed(lab):
    lab.run("good")
    first = lab.run("c10", {"a": "fail"})
    found = lab.bisect(first)

    def shown(*arguments, **spec):
        return lab.api.get(f"/failures/{lab.run(*arguments, **spec)}")["bisection"]

    assert shown("c11", {"a": "fail"}) == found
    assert shown("c12", {"b": "fail", "a": "error"}) is None
    assert shown("c12", {"a": "fail"}, branch="other") is None
    assert shown("c13", {"a": "fail"}, accuracy="cann") is None
    lab.run("c14")
    assert shown("c15", {"a": "fail"}) is None


def test_a_pull_request_is_bisected_from_where_it_left_its_baseline(lab):
    lab.run("c3")
    lab.run("c15")  # The branch has moved on.
    failure = lab.run("c12", {"a": "fail"}, pull_request=7, baseline="main")

    found = lab.bisect(failure)

    assert (found["good"], found["commit"]) == (lab.ids["c3"], lab.ids["c9"])
    assert not lab.builds[-1][1]["compiler_cache"]["may_write"]


def test_commits_that_may_be_a_forks_wait_for_an_admin(lab):
    failure = lab.regress()
    lab.repository.git("update-ref", "refs/pull/7/head", "main")
    lab.repository.git("reset", "--quiet", "--hard", lab.ids["c3"])

    held = lab.finish(lab.start(failure, token=lab.api.new_token(rights=["builds"])))
    assert (held["outcome"], held["steps"]) == (None, [])
    assert "approval" in held["reason"]

    lab.api.post(f"/jobs/{held['id']}/approve")
    assert lab.finish(held)["commit"] == lab.ids["c9"]


def test_steps_run_on_the_chip_that_failed(lab):
    failure = lab.regress()
    other = lab.api.device("host1:chip1")
    other.installed = lab.device.installed
    started = lab.start(failure)
    while lab.step():
        lab.build()
        assert other.claim() is None
    assert lab.finish(started)["commit"] == lab.ids["c9"]


def test_a_fault_of_a_chip_that_leaves_service_is_not_put_down_to_a_commit(lab):
    failure = lab.regress()
    other = lab.api.device("host1:chip1")
    other.installed, lab.behaviour = lab.device.installed, lambda name: "fail"
    started = lab.start(failure, good="c1")
    for _ in range(3):
        lab.step()

    lab.device.heartbeat(health="quarantined")
    lab.device, lab.behaviour = other, lambda name: "pass"

    assert lab.finish(started)["outcome"] == "not_reproduced"


def test_the_flags_of_another_runtime_are_left_out(lab):
    torch = lab.api.device("host2:chip0", runtime="torch")
    torch.installed, flags = lab.device.installed, {"FLAGS_use_stride_kernel": "0"}
    build = {"commit": lab.ids["c15"]}
    job = lab.api.submit("rsqrt", **ONE_CELL | {"runtimes": []}, flags=flags, build=build)
    lab.build()
    lab.device.work()
    torch.work({"a": "fail"})
    (failure,) = (each for result in lab.api.results(job) for each in result["failures"])

    started = lab.start(failure["id"], good="good")

    assert (started["outcome"], lab.api.job(started["id"])["flags"]) == (None, {})


def test_what_cannot_be_bisected_is_refused_with_the_reason(lab):
    def refusal(failure, **body):
        response = lab.api.call("POST", f"/failures/{failure}/bisect", body)
        assert response.is_client_error
        return response.text

    unnamed = lab.run("c14", {"a": "fail"}, commit=None, build=None, branch=None)
    failure = lab.run("c15", {"a": "fail"})
    assert "names no commit" in refusal(unnamed)
    assert "no earlier commit at which this case passed" in refusal(failure)
    assert "good" in refusal(failure, good="HEAD~3")
    assert "there is no failure 999" in refusal(999)
    swapped = lab.bisect(failure, good="c15", bad="c3")
    assert (swapped["outcome"], "not an ancestor" in swapped["reason"]) == ("refused", True)
    lab.configure(build_command=None)
    assert "has no build_command" in refusal(failure, good=lab.ids["good"])


def test_retention_keeps_its_builds_while_it_is_recent_and_its_answer_for_good(
    lab_on_each_database,
):
    lab = lab_on_each_database
    failure = lab.regress()
    started = lab.start(failure)
    for _ in range(3):
        lab.step()
    lab.device.report_build(lab.device.claim_build(), ok=False, log="no such type")
    found = lab.finish(started)
    (build,) = (step["build"] for step in found["steps"] if step["obstacle"])

    def log_after_pruning(cutoff):
        with lab.api.farm.writing() as session:
            retention.prune_builds(session, cutoff)
        return lab.api.get(f"/builds/{build}")["orders"][0]["log"]

    assert log_after_pruning(now() - timedelta(days=1)) == "no such type"
    assert log_after_pruning(now() + timedelta(days=1)) == ""
    with lab.api.farm.writing() as session:
        retention.prune_job(session, found["id"])
        assert session.get_one(Bisection, found["id"]).listing is None
    assert lab.api.get(f"/failures/{failure}")["bisection"] == found


def test_an_end_that_is_no_commit_id_is_refused_in_words(sqlite_api):
    refused = sqlite_api.call("POST", "/failures/1/bisect", {"good": "v1", "bad": "HEAD"})
    assert [each["message"] for each in refused.json()["errors"]] == [
        "must be 7 to 64 hex digits"
    ] * 2
