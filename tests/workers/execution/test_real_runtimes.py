import sys
from importlib.metadata import version

import pytest

from benchmarks.local import local_backend, run_cells
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level, Verdict
from opfarm_workers.execution import Backend, Limits, self_test
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.support.scripts import run_broken_then_mended, run_script
from tests.support.standin import KIND, StandIn


@pytest.mark.skipif(version("paddlepaddle") != "3.3.1", reason="a bug of Paddle 3.3.1")
def test_paddles_remembered_zero_is_a_failure_whose_script_replays_the_earlier_call():
    with local_backend("paddle") as backend:
        assert self_test(backend) is None
        [report] = run_cells(
            [CellSpec("full", "", DType.FLOAT32, "static", Check.FORWARD)], backend
        )
    [failure] = [failure for failure in report.failures if failure.cause == "wrong sign of zero"]
    assert (failure.verdict, failure.confirmed) == (Verdict.FAIL, True)
    [earlier] = failure.depends_on
    assert "0.0)" in earlier
    assert "STILL WRONG" in run_script(failure.script).stderr


@pytest.mark.skipif(version("onnxruntime") != "1.32.0", reason="a bug of ONNX Runtime 1.32.0")
def test_a_script_shows_a_wrong_shape_on_onnx_runtime():
    with local_backend("onnxruntime") as backend:
        cell = CellSpec("max_pool1d", "", DType.FLOAT32, "graph", Check.FORWARD)
        [report] = run_cells([cell], backend)
    [failure] = [failure for failure in report.failures if failure.cause == "wrong shape"]
    assert "STILL WRONG: got [('float32'" in run_script(failure.script).stderr


def test_a_script_runs_on_the_chip_that_failed_and_passes_once_it_is_mended(tmp_path):
    standin = StandIn(tmp_path)
    standin.plant("rsqrt", "wrong", device=1)
    with Launcher(RunnerSpec(sys.executable, "paddle", KIND, 1, standin.env)) as launcher:
        backend = Backend(launcher, "host/1", KIND, limits=Limits(120, triage_budget=0))
        cell = CellSpec("rsqrt", "", DType.FLOAT16, "static", Check.FORWARD)
        [report] = run_cells([cell], backend, Level.SMOKE)
    mend = f"open({standin.env['STANDIN_FAULTS']!r}, 'w'); print(status())"
    script = report.failures[0].script
    broken, mended = run_broken_then_mended(script, "print(status())", mend, standin.env)[-2:]
    assert broken.startswith("STILL WRONG")
    assert mended == "exit 0"
