"""A kernel author's commands, on `opfarm up` with the test plug-in."""

import json
import os
import subprocess

import pytest

from tests.support.farm import Farm
from tests.support.standin import KIND, StandIn, fault_line, plugin_folder

CASE = "rsqrt:float32(x=positive[17])"
ON_THE_CHIP = ["--device", KIND, "--mode", "eager"]


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        variables = {"OPFARM_FORK_SAFE": KIND, "OPFARM_CHIPS": f"{KIND}0"}
        # With no file of faults named, the plug-in reads the one beside it.
        variables["CUSTOM_DEVICE_ROOT"] = StandIn(farm.folder).env["CUSTOM_DEVICE_ROOT"]
        farm.up("--workers=1", "--runtime=paddle", env=variables)
        yield farm


@pytest.fixture
def cli(farm):
    def run(*arguments, status=0):
        result = farm.cli(*arguments)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout if status < 2 else result.stderr

    return run


def test_listed_cases_are_planned_run_and_fixed_by_another_build(farm, cli, tmp_path):
    library, faults, listed = (
        plugin_folder() / "libstandin.so",
        tmp_path / "faults",
        tmp_path / "ids",
    )
    faults.write_text(fault_line("rsqrt", "wrong", sizes=range(2, 10**9)))
    filters = ["--dtype=fp32", "--check=forward", "--class=ordinary", "--level=smoke"]
    listed.write_text(cli("cases", "rsqrt", "--runtime=paddle", "--mode=eager", *filters))
    run = ["run", "--cases", listed, *ON_THE_CHIP, "--wheel", library, "--wheel", faults]

    planned = cli(*run, "--dry-run")
    assert (farm.api.items("/jobs"), list(farm.data_dir.glob("artifacts/*"))) == ([], [])
    job = json.loads(cli(*run, "--json", status=1))
    assert job["cases"] == len(listed.read_text().splitlines())
    assert f"It would run {job['cases']} case" in planned
    assert "History can't tell how long" in planned
    assert "It would take" in cli(*run, "--dry-run")

    [result] = job["results"]
    assert {failure["blame"] for failure in result["failures"]} == {"device"}
    failed = result["counts"]["fail"]
    output = cli("job", "rerun", job["id"], "--failed-cases", "--wheel", library)
    assert f"{failed} of {failed} fixed." in output


@pytest.mark.parametrize("device", [KIND, "cpu"])
def test_a_plugin_that_gives_no_device_is_a_failed_build(cli, tmp_path, device):
    library = tmp_path / f"lib{device}.so"
    subprocess.run(["g++", "-shared", "-xc++", os.devnull, "-o", library], check=True)
    output = cli("run", "--case", CASE, "--device", device, "--wheel", library, status=1)
    assert "failure (the build failed)\n" in output


def test_a_mistyped_id_is_shown_with_its_place(cli):
    assert cli("run", "--case", CASE.replace("positive", "postive"), status=2).splitlines() == [
        "opfarm: case 1: unknown values postive; did you mean positive?",
        "  rsqrt:float32(x=postive[17])",
        "                  ^^^^^^^",
    ]
    assert "name it with --case" in cli("run", CASE, status=2)
