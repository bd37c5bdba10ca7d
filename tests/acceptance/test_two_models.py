"""One farm with two models of one kind of chip, on real workers, Redis and PostgreSQL.

The chips are stand-ins. One host has both models, and another has a second small chip.
"""

import json
from xml.etree import ElementTree

import pytest

from tests.support.farm import Farm
from tests.support.services import Redis, eventually
from tests.support.sleepy import RUNTIME, Sleepy

# As with real chips, one name begins with the other.
SMALL, LARGE = "Stand-in 3", "Stand-in 30"
MODEL_OF = {"mixed:sleepy0": SMALL, "mixed:sleepy1": LARGE, "other:sleepy0": SMALL}
FEW = {"level": "smoke", "dtypes": ["float32"], "checks": ["forward"], "classes": ["ordinary"]}
FLAGS = ("--level=smoke", "--dtype=float32", "--check=forward", "--class=ordinary")
SIN, COS = "np.sin(x)", "np.cos(x)"


def start_worker(farm, host, *models):
    env = {"SLEEPY_CHIPS": "\n".join(models)}
    return farm.worker(host, "--workers", "0", "--runtime", RUNTIME, env=env)


@pytest.fixture(scope="module")
def kernels(tmp_path_factory):
    return Sleepy(tmp_path_factory.mktemp("kernels"), seconds=0)


@pytest.fixture(scope="module")
def farm(tmp_path_factory, kernels, postgres):
    with Redis() as redis:
        urls = {"database_url": postgres.new_database(), "broker_url": redis.url}
        with Farm(tmp_path_factory.mktemp("farm"), **urls, env=kernels.env) as farm:
            farm.server()
            start_worker(farm, "mixed", SMALL, LARGE)
            start_worker(farm, "other", SMALL)
            farm.api.wait_for_devices(len(MODEL_OF))
            yield farm


@pytest.fixture
def api(farm, kernels):
    yield farm.api
    kernels.reset()


def by_cell(results, field="verdict"):
    cells = {(each["op"], each["device"]["model"]): each[field] for each in results}
    assert len(cells) == len(results)
    return cells


def test_a_job_runs_each_cell_once_on_each_model_that_it_names(api):
    assert {name: device["model"] for name, device in api.devices().items()} == MODEL_OF
    for named, models in [
        ([], [SMALL, LARGE]),
        (["sleepy"], [SMALL, LARGE]),
        ([SMALL.lower()], [SMALL]),
        (["mixed:sleepy1"], [LARGE]),
        ([LARGE, "other:sleepy0"], [SMALL, LARGE]),
    ]:
        results = api.results(api.run("sin", "cos", **FEW, devices=named)["id"])
        assert by_cell(results) == {(op, m): "pass" for op in ("sin", "cos") for m in models}
        assert all(MODEL_OF[each["device"]["id"]] == each["device"]["model"] for each in results)


@pytest.mark.parametrize(("bad", "good"), [(SMALL, LARGE), (LARGE, SMALL)])
def test_a_pass_on_one_model_neither_hides_nor_excuses_a_failure_on_the_other(
    farm, api, kernels, tmp_path, bad, good
):
    kernels.plant({bad: {SIN: "wrong"}, good: {COS: "absent"}})
    project, junit = bad.lower().replace(" ", "-"), tmp_path / "junit.xml"
    run = farm.cli("run", "sin", "cos", *FLAGS, "--project", project, "--junit", junit, "--json")
    job = json.loads(run.stdout)

    verdicts = {
        ("sin", bad): "fail",
        ("sin", good): "pass",
        ("cos", bad): "pass",
        ("cos", good): "unsupported",
    }
    assert (run.returncode, by_cell(job["results"])) == (1, verdicts)
    assert by_cell(api.items("/matrix", project=project)) == verdicts
    assert {device["health"] for device in api.devices().values()} == {"healthy"}

    tests = list(ElementTree.parse(junit).iter("testcase"))
    assert len({(test.get("classname"), test.get("name")) for test in tests}) == len(verdicts)
    assert sum(test.find("failure") is not None for test in tests) == 1

    def badge(**query):
        return api.get(f"{farm.url}/badge.svg", project=project, **query)

    assert ["fail" in badge(device=name) for name in (bad, good, "sleepy")] == [True, False, True]


def test_each_model_is_compared_with_its_own_baseline(api, kernels):
    kernels.plant({SMALL: {SIN: "wrong"}})
    api.run("sin", **FEW, project="moved", branch="main")

    def pull_request():
        job = api.run("sin", **FEW, project="moved", baseline="main", pull_request=1)
        changes = by_cell(api.results(job["id"]), "change")
        return job["conclusion"], changes["sin", SMALL], changes["sin", LARGE]

    assert pull_request() == ("success", "still", None)
    kernels.plant({LARGE: {SIN: "wrong"}})
    assert pull_request() == ("failure", "fixed", "new")


def test_a_known_failure_of_one_model_excuses_no_other_and_a_rerun_takes_only_that(
    farm, api, kernels
):
    kernels.plant({SMALL: {SIN: "wrong"}})
    first = api.run("sin", **FEW, project="known")
    rerun = api.wait(api.post(f"/jobs/{first['id']}/rerun")["id"])
    assert by_cell(api.results(rerun["id"])) == {("sin", SMALL): "fail"}

    added = farm.cli("known", "add", f"op=sin,device={SMALL}", "--project=known", "--reason=slow")
    assert added.returncode == 0, added.stderr
    assert api.run("sin", **FEW, project="known")["conclusion"] == "success"

    kernels.plant({SMALL: {SIN: "wrong"}, LARGE: {SIN: "wrong"}})
    job = api.run("sin", **FEW, project="known")
    assert job["conclusion"] == "failure"
    assert LARGE in job["reason"]


def test_a_models_work_waits_for_it_and_holds_up_no_other(api):
    api.post("/devices/mixed:sleepy1/drain")
    try:
        waiting = api.submit("sin", **FEW, devices=[LARGE], priority=9)
        assert api.run("cos", **FEW, devices=[SMALL])["conclusion"] == "success"
        assert api.results(waiting) == []
        assert LARGE in api.job(waiting)["reason"]
    finally:
        api.post("/devices/mixed:sleepy1/resume")
    assert api.wait(waiting)["conclusion"] == "success"


def test_a_model_that_goes_offline_is_lost_coverage_and_never_a_pass(farm, api):
    gone = "Stand-in 1"
    worker = start_worker(farm, "leaving", gone)
    api.wait_for_devices(len(MODEL_OF) + 1)
    api.run("sin", **FEW, project="lost", branch="main")
    worker.stop()
    eventually(lambda: api.devices()["leaving:sleepy0"]["health"] == "offline")

    def pull_request():
        return api.run("sin", **FEW, project="lost", baseline="main", pull_request=1)

    job = pull_request()
    assert farm.cli("device", "forget", "leaving:sleepy0").returncode == 0
    assert (job["conclusion"], gone in job["reason"]) == ("error", True)
    assert by_cell(api.results(job["id"])) == {("sin", SMALL): "pass", ("sin", LARGE): "pass"}
    assert pull_request()["conclusion"] == "success"
