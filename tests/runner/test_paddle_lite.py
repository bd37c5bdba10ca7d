import numpy as np
import pytest

from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec
from tests.runner.calls import TOYS, X, assert_script_agrees, bits, outcome_of, outputs_of
from tests.support.pythons import lite_with_numpy2_python, old_paddle_python

ZEROS_LIKE = "legacy('fill_zeros_like', {'X': x})"


@pytest.fixture(scope="module")
def launcher():
    with Launcher(RunnerSpec(old_paddle_python(), "paddle-lite")) as launcher:
        yield launcher


def test_rsqrt_and_fill_zeros_like_are_right(runner):
    assert np.allclose(outputs_of(runner, "paddle.rsqrt(x)", "graph", x=X)[0], X**-0.5, rtol=1e-6)
    zeros = outcome_of(runner, ZEROS_LIKE, "graph", x=X)
    assert (zeros.kernels, bits(zeros.outputs)) == (("fill_zeros_like",), bits([0 * X]))


@pytest.mark.parametrize("x", [X > 2, X.astype("float64"), np.array([2**63 - 1])], ids=str)
def test_inputs_reach_the_call_bit_for_bit(runner, x):
    assert bits(outputs_of(runner, "paddle.reshape(x, [-1])", "graph", x=x)) == bits([x.ravel()])


@pytest.mark.parametrize(
    ("expression", "dtype", "status"),
    [
        ("paddle.lgamma(x)", "float32", Status.NO_KERNEL),
        ("paddle.cast(x, 'int16')", "float32", Status.NO_KERNEL),
        ("paddle.rsqrt(x)", "float64", Status.NO_KERNEL),
        ("paddle.rsqrt(x)", "float16", Status.REFUSED_BY_API),
        ("paddle.reshape(x, [5])", "float32", Status.NOT_EXPORTED),
        (
            "paddle.transpose(x.reshape([1] * 6 + [-1]), [0, 1, 2, 3, 4, 6, 5])",
            "float32",
            Status.REFUSED_BY_API,
        ),
        ("paddle.unbind(x.reshape([1, -1]))", "float32", Status.RAISED),
        ("x", "float32", Status.NO_KERNEL),
    ],
)
def test_its_aborts_are_classed_and_cost_no_runner(runner, expression, dtype, status):
    assert outcome_of(runner, expression, "graph", x=X.astype(dtype)).status is status
    assert runner.alive


def test_a_segmentation_fault_is_still_a_crash(runner):
    outcome = outcome_of(runner, "__import__('ctypes').string_at(0)", "graph")
    assert (outcome.status, outcome.message) == (Status.CRASHED, "killed by SIGSEGV")


def test_stand_alone_scripts_make_the_same_calls(launcher):
    calls = [
        Call(ZEROS_LIKE, {"x": X}, "graph"),
        Call("paddle.divide(y, x)", {"x": X, "y": X + 1}, "graph"),
        Call("paddle.full([2], 3, 'int64')", {}, "graph"),
    ]
    assert_script_agrees(launcher, calls)


def test_it_is_refused_under_numpy_2():
    spec = RunnerSpec(lite_with_numpy2_python(), "paddle-lite")
    with Launcher(spec) as launcher, pytest.raises(LaunchError, match="garbage under numpy 2"):
        launcher.fresh()


def test_ascend_is_refused_without_the_nnadapter_driver():
    spec = RunnerSpec(old_paddle_python(), "paddle-lite", "npu")
    with Launcher(spec) as launcher, pytest.raises(LaunchError, match="build it from source"):
        launcher.fresh()


def test_an_op_outside_the_nnadapter_subgraph_is_a_fallback():
    spec = RunnerSpec(old_paddle_python(), "absent_devices:PaddleLite", "npu", env=TOYS)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        outcome = outcome_of(runner, "paddle.rsqrt(x)", "graph", x=X)
    assert (outcome.status, outcome.host_kernels) == (Status.FALLBACK, ("rsqrt",))
