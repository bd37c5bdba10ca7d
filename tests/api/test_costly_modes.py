"""Modes that a job has to name, in some dtypes or in all."""

import pytest


@pytest.fixture
def device(api):
    offer = {"runtime": "paddle", "environment": "default", "versions": {"paddle": "1.0"}}
    return api.device(offers=[{**offer, "modes": ["eager", "to-static", "cinn"], "kernels": []}])


def run(api, device, **spec):
    job_id = api.submit("rsqrt", checks=["forward"], **spec)
    device.work()
    return job_id


def dtypes_by_mode(api, job_id):
    found = {}
    for result in api.results(job_id):
        found.setdefault(result["mode"], set()).add(result["dtype"])
    return found


def test_a_mode_that_compiles_runs_only_when_it_is_named(api, device):
    assert dtypes_by_mode(api, run(api, device)).keys() == {"eager", "to-static"}
    assert dtypes_by_mode(api, run(api, device, modes=["cinn"])).keys() == {"cinn"}


def test_smoke_takes_to_static_in_float32_unless_more_is_named(api, device):
    def dtypes(**spec):
        return dtypes_by_mode(api, run(api, device, level="smoke", **spec))["to-static"]

    assert dtypes() == {"float32"}
    assert dtypes(dtypes=["float64"]) == {"float64"}
    assert dtypes(modes=["to-static"]) > {"float32", "float64"}


def test_a_baselines_cells_that_a_job_did_not_ask_for_are_not_removed(api, device):
    baseline = run(api, device, modes=["eager", "to-static", "cinn"])
    job_id = run(api, device, level="smoke", baseline=baseline)
    assert {result["verdict"] for result in api.results(job_id)} == {"pass"}


def test_shards_that_compile_are_small(api, device):
    api.submit("add", modes=["cinn"], level="thorough")
    assert len(device.claim()["work"]["cells"]) <= 6
