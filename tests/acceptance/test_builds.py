"""A job tests the build that it names, and not what the worker has installed."""

import hashlib
import subprocess
import sys

import pytest

from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.cache import cached
from tests.support.farm import Farm
from tests.support.wheels import write_wheel

OLD_PADDLE = "paddlepaddle==2.6.2"
EAGER = {"runtimes": ["paddle"], "modes": ["eager"], "checks": ["forward"]}


def download(folder):
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--dest", folder, OLD_PADDLE]
    subprocess.run(command, check=True)


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    if sys.version_info >= (3, 13):
        pytest.skip(f"{OLD_PADDLE} has no wheel for this Python")
    wheels = cached(f"wheels-paddle-2.6.2-{sys.implementation.cache_tag}", download)
    pip = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(wheels), "PIP_COMPILE": "0"}
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.server()
        farm.worker("lab", "--allow-builds", "--runtime", "paddle", "--chips", "none", env=pip)
        farm.api.wait_for_devices(1)
        yield farm.api


def test_an_older_paddles_assign_value_bugs_are_new_against_the_installed_one(api):
    cells = {**EAGER, "dtypes": ["float32", "float64", "int64"]}
    baseline = api.run("assign_value", **cells)
    job = api.run(
        "assign_value", **cells, build={"requirements": [OLD_PADDLE]}, baseline=baseline["id"]
    )
    assert job["conclusion"] == "failure", job["reason"]
    results = {result["dtype"]: result for result in api.results(job["id"])}
    assert {result["versions"]["paddle"] for result in results.values()} == {"2.6.2"}

    def new_failures(dtype):
        return [failure for failure in results[dtype]["failures"] if failure["change"] == "new"]

    assert (results["float32"]["verdict"], results["float32"]["change"]) == ("crash", "new")
    assert any(failure["verdict"] == "crash" for failure in new_failures("float32"))
    assert any("float32" in failure["summary"] for failure in new_failures("float64"))
    assert "still" in {failure["change"] for failure in results["int64"]["failures"]}


def test_an_uploaded_wheel_that_cannot_be_imported_is_red_and_blames_nothing_else(api, tmp_path):
    wheel = write_wheel(tmp_path, "paddle", "1.0", "raise ImportError('undefined symbol: rsqrt')")
    sha256 = hashlib.sha256(wheel.read_bytes()).hexdigest()
    upload = {"content": wheel.read_bytes(), "headers": bearer(ADMIN_TOKEN)}
    api.http.put(f"/api/v1/artifacts/{sha256}", **upload).raise_for_status()

    job = api.run("rsqrt", **EAGER, build={"wheels": [{"name": wheel.name, "sha256": sha256}]})

    assert (job["conclusion"], api.results(job["id"])) == ("failure", [])
    assert "undefined symbol: rsqrt" in api.get(f"/builds/{job['build']}")["orders"][0]["log"]
    assert api.devices()["lab:cpu0"]["health"] == "healthy"
