"""`to-static`, `cinn` and `legacy-prim`, and what a program declares."""

import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest

from benchmarks.local import run_cells
from opfarm_models.messages.kernels import MISDECLARED
from opfarm_ops.vocabulary import CellSpec, Check, DType, Level
from opfarm_runner.declarations import misdeclared
from opfarm_runner.protocol import Call, Status
from opfarm_workers.execution import Backend, Limits
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.runner.calls import BFLOAT16, PATIENCE, X, outcome_of, outputs_of
from tests.support.scripts import run_script

on_3_3_1 = pytest.mark.skipif(version("paddlepaddle") != "3.3.1", reason="a bug of Paddle 3.3.1")
DIVIDE = "legacy('elementwise_div', {'X': x, 'Y': y})"


@pytest.fixture(scope="module")
def launcher():
    with Launcher(RunnerSpec(sys.executable, "paddle")) as launcher:
        yield launcher


@on_3_3_1
def test_to_static_loses_a_change_in_place_as_it_does_for_a_user(runner):
    [lost] = outputs_of(runner, "(x.add_(y), x)[1]", "to-static", x=X, y=X)
    [returned] = outputs_of(runner, "x.add_(y)", "to-static", x=X, y=X)
    assert np.array_equal(lost, X)
    assert np.array_equal(returned, X + X)


def test_to_static_converts_the_source_and_does_not_only_trace_it(runner):
    expression = "x if x.sum() > 0 else -x"
    for x in (X, -X):
        assert np.array_equal(outputs_of(runner, expression, "to-static", x=x)[0], X)


def test_to_static_passes_a_complex_scalar_on_whole(runner):
    [got] = outputs_of(runner, "paddle.full([1], complex(1.5, -2), 'complex64')", "to-static")
    assert got == 1.5 - 2j


def test_what_to_static_cannot_convert_is_not_run_in_eager_mode(runner):
    assert outcome_of(runner, "x.fill_(2)", "to-static", x=X).status is Status.REFUSED_BY_API


def test_to_static_names_the_kernels_of_the_call_alone(runner):
    outcome = outcome_of(runner, "x / y", "to-static", x=X, y=X, wrt=["y"], upstream=[X])
    assert outcome.kernels == ("divide", "divide_grad")


def test_to_static_takes_each_calls_own_host_inputs(runner):
    for x in (X, -X):
        [got] = outputs_of(runner, "paddle.assign(x)", "to-static", x=x, host=["x"])
        assert np.array_equal(got, x)


def test_legacy_prim_leaves_no_gradient_op_and_skips_what_it_does_not_change(runner):
    outcome = outcome_of(runner, DIVIDE, "legacy-prim", x=X, y=X, wrt=["y"], upstream=[X])
    assert np.array_equal(outcome.outputs[0], -np.ones_like(X))
    assert "divide" in outcome.kernels
    assert not any(kernel.endswith("_grad") for kernel in outcome.kernels)
    assert outcome_of(runner, DIVIDE, "legacy-prim", x=X, y=X).status is Status.NOT_DECOMPOSED


def test_a_call_that_cinn_did_not_compile_is_refused_and_other_files_are_left_alone(tmp_path):
    """This build has no CINN, so Paddle would run its ordinary kernels without a word."""
    program = """if True:
        import numpy as np
        from opfarm_runner.protocol import Call
        from opfarm_runner.runtimes.paddle import jit, runtime
        call = Call("x * 2", {"x": np.ones(2, "float32")}, "cinn")
        print(jit.execute_cinn(call, runtime.Paddle("cpu", 0)._device).message)
    """
    (tmp_path / "kept").touch()
    variables = {"TMPDIR": str(tmp_path), "OMP_NUM_THREADS": "1"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert printed.strip() == "CINN compiles no part of this call"
    assert [path.name for path in tmp_path.iterdir()] == ["kept"]


@pytest.mark.parametrize(
    ("dtype", "shape", "is_wrong"),
    [
        ("float32", [2, 3], False),
        ("float32", [-1, 3], False),
        ("float64", [2, 3], True),
        ("float32", [2, 1], True),
        ("float32", [-1], True),
    ],
)
def test_only_an_extent_of_minus_one_is_left_to_the_run(dtype, shape, is_wrong):
    assert bool(misdeclared([None, (dtype, shape)], [X, X])) is is_wrong


@on_3_3_1
def test_a_wrongly_declared_dtype_is_a_failure_with_a_script(launcher):
    backend = Backend(launcher, "host/0", "cpu", limits=Limits(PATIENCE, triage_budget=0))
    cells = [
        CellSpec("unique", "", DType.INT64, mode, Check.FORWARD) for mode in ("static", "to-static")
    ]
    failures = [f for report in run_cells(cells, backend, Level.SMOKE) for f in report.failures]
    assert [failure.cause for failure in failures] == [MISDECLARED] * 2
    done = run_script(failures[0].script)
    assert done.returncode
    assert "UserWarning: the program declares float32[-1] for output 0" in done.stderr


def test_to_static_calls_do_not_spoil_each_other(runner):
    gradient = Call("x * y", {"x": X, "y": X}, "to-static", wrt=["x"], upstream=[X])
    outcomes = runner.run([gradient, Call("x * y", gradient.inputs, "to-static")] * 60, PATIENCE)
    assert {outcome.status for outcome in outcomes} == {Status.OK}
    assert all(np.array_equal(outcome.outputs[0], X * X) for outcome in outcomes)


def test_bfloat16_under_to_static_is_refused_only_where_static_refuses_it(runner):
    x = X.astype(BFLOAT16)
    static, converted = (outcome_of(runner, "F.relu(x)", m, x=x) for m in ("static", "to-static"))
    assert converted.status is static.status
