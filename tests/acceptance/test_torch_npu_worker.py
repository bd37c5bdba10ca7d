"""A whole worker with the real torch-npu, the stand-in for CANN and a mock `npu-smi`."""

import pytest

from tests.support.cann import VERSION, Cann
from tests.support.farm import Farm
from tests.support.npu_smi import MockNpuSmi

CHIP = "lab:npu3.0"
SMALL = {"level": "smoke", "checks": ["forward"], "classes": ["ordinary"], "runtimes": ["torch"]}


@pytest.fixture(scope="module")
def cann(tmp_path_factory):
    return Cann(tmp_path_factory.mktemp("cann"))


@pytest.fixture(scope="module")
def api(tmp_path_factory, cann):
    smi = MockNpuSmi(tmp_path_factory.mktemp("smi") / "bin", "910b")
    smi.change("Warning", "OK     ")
    for table in smi.folder.glob("*.txt"):
        table.write_text(table.read_text().replace("910B3", "StandIn"))
    variables = cann.env("torch") | {"PATH": smi.path, "OPFARM_TRIAGE_BUDGET": "0.001"}
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.server()
        farm.worker("lab", "--workers=0", "--chips=3", "--runtime=torch", env=variables)
        farm.api.wait_for_devices(1)
        yield farm.api


def test_a_chip_passes_its_self_test_and_gives_each_op_its_verdict(api, cann):
    assert "StandIn" in api.devices()[CHIP]["model"]
    job = api.run("add", "sin", "sort", "adaptive_max_pool3d", **SMALL, dtypes=["float64"])
    results = api.results(job["id"])
    assert {result["op"]: result["verdict"] for result in results} == {
        "add": "pass",
        "sin": "fail",  # The stand-in leaves its output unwritten.
        "sort": "unsupported",
        "adaptive_max_pool3d": "fallback",
    }
    assert {result["versions"]["cann"] for result in results} == {VERSION}
    assert set(cann.events("start")) == {"1"}  # the chip's logical id
