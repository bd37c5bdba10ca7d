"""A CPU worker and a real Paddle plug-in with two chips, on one farm."""

import pytest

from tests.support.farm import Farm
from tests.support.services import eventually
from tests.support.standin import KIND, StandIn

CHIPS = [f"lab:{KIND}0", f"lab:{KIND}1"]
SMALL = {"level": "smoke", "checks": ["forward"], "classes": ["ordinary"], "runtimes": ["paddle"]}


@pytest.fixture(scope="module")
def plugin(tmp_path_factory):
    return StandIn(tmp_path_factory.mktemp("standin"))


@pytest.fixture
def standin(plugin):
    yield plugin
    plugin.mend()


@pytest.fixture(scope="module")
def api(tmp_path_factory, plugin):
    quick = {"OPFARM_KERNEL_TIMEOUT": "2", "OPFARM_RETEST_SECONDS": "1", "OPFARM_FORK_SAFE": KIND}
    with Farm(tmp_path_factory.mktemp("farm"), env={"OPFARM_LEASE_SECONDS": "12"}) as farm:
        farm.server()
        farm.worker("lab", "--workers", "0", "--runtime", "paddle", env=plugin.env | quick)
        farm.worker("plain", "--runtime", "paddle", "--chips", "none")
        farm.api.wait_for_devices(3)
        yield farm.api


def test_each_chip_is_a_device_of_the_plugins_own_kind(api):
    devices = api.devices()
    assert sorted(devices) == [*CHIPS, "plain:cpu0"]
    assert {(devices[chip]["kind"], devices[chip]["model"]) for chip in CHIPS} == {(KIND, KIND)}


def test_one_job_gives_every_verdict_where_it_belongs(api, standin):
    standin.plant("rsqrt", "wrong")
    standin.plant("multiply", "crash")
    standin.plant("divide", "hang")
    api.post(f"/devices/{CHIPS[1]}/drain")  # Repeating each failure there is the next test's part.
    job = api.run(
        *("add", "rsqrt", "multiply", "divide", "subtract"),
        **SMALL,
        dtypes=["float32", "uint8"],
        modes=["eager", "static"],
    )
    api.post(f"/devices/{CHIPS[1]}/resume")
    results = api.results(job["id"])
    verdicts = {(r["device"]["kind"], r["op"], r["dtype"], r["mode"]): r for r in results}

    for mode in ("eager", "static"):
        expected = {
            "add": "pass",
            "rsqrt": "fail",
            "multiply": "crash",
            "divide": "timeout",
            "subtract": "fallback",
        }
        for op, verdict in expected.items():
            assert verdicts[KIND, op, "float32", mode]["verdict"] == verdict
            assert verdicts["cpu", op, "float32", mode]["verdict"] == "pass"
        assert "subtract" in verdicts[KIND, "subtract", "float32", mode]["reason"]
        assert verdicts[KIND, "subtract", "uint8", mode]["verdict"] == "unsupported"
    assert job["conclusion"] == "failure"
    assert {device["health"] for device in api.devices().values()} == {"healthy"}
    assert "ascend" not in api.get(f"/jobs/{job['id']}/report.md").lower()


def test_a_bad_chip_is_quarantined_and_returns_when_its_case_passes(api, standin):
    standin.plant("rsqrt", "wrong", device=1)
    rsqrt = {**SMALL, "dtypes": ["float32"], "modes": ["eager"]}
    job = api.run("rsqrt", **rsqrt, devices=[CHIPS[1]])

    assert [result["verdict"] for result in api.results(job["id"])] == ["error"]
    assert [api.devices()[chip]["health"] for chip in CHIPS] == ["healthy", "quarantined"]
    assert "rsqrt" in api.devices()[CHIPS[1]]["reason"]

    [elsewhere] = api.results(api.run("rsqrt", **rsqrt, devices=[KIND])["id"])
    assert (elsewhere["verdict"], elsewhere["device"]["id"]) == ("pass", CHIPS[0])
    assert api.devices()[CHIPS[1]]["health"] == "quarantined"

    standin.mend()
    eventually(lambda: api.devices()[CHIPS[1]]["health"] == "healthy", seconds=300, pause=0.2)
