"""One worker with several environments: Paddle-Lite, PyTorch and ONNX Runtime, all real."""

import sys

import pytest

from opfarm_cli.commands.demo import TEN_OPS
from tests.support.farm import Farm
from tests.support.pythons import lite_with_numpy2_python, old_paddle_python


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    pythons = [sys.executable, f"lite={old_paddle_python()}", f"bad={lite_with_numpy2_python()}"]
    settings = {
        "OPFARM_PYTHON": ",".join(pythons),
        "OPFARM_RUNTIME": "paddle-lite,torch,onnxruntime",
    }
    with Farm(tmp_path_factory.mktemp("farm")) as farm:
        farm.server()
        farm.worker("lab", "--chips", "none", env=settings)
        farm.api.wait_for_devices(1)
        yield farm.api


def test_an_environment_that_computes_garbage_is_refused_with_the_cause(api):
    device = api.devices()["lab:cpu0"]
    assert {(offer["environment"], offer["runtime"]) for offer in device["offers"]} == {
        ("default", "torch"),
        ("default", "onnxruntime"),
        ("lite", "paddle-lite"),
    }
    assert "refused paddle-lite in bad" in device["reason"]
    assert "numpy<2" in device["reason"]


def test_rsqrt_and_fill_zeros_like_pass_on_paddle_lite(api):
    job = api.run(
        "rsqrt", "fill_zeros_like", runtimes=["paddle-lite"], dtypes=["float32"], level="smoke"
    )
    results = api.results(job["id"])
    assert sorted((r["op"], r["verdict"]) for r in results) == [
        ("rsqrt", "pass"),
        ("zeros_like", "pass"),
    ]
    assert results[0]["versions"]["python"].startswith("3.10.")
    assert results[0]["versions"]["numpy"].startswith("1.")


@pytest.mark.parametrize(
    ("runtime", "checks"), [("torch", {"forward", "gradient"}), ("onnxruntime", {"forward"})]
)
def test_the_ten_ops_run(api, runtime, checks):
    results = api.results(api.run(*TEN_OPS, runtimes=[runtime], level="smoke")["id"])
    passed = [result for result in results if result["verdict"] == "pass"]
    assert {result["op"] for result in passed} == set(TEN_OPS)
    assert {result["check"] for result in passed} == checks
    assert {result["verdict"] for result in results} <= {"pass", "unsupported"}
