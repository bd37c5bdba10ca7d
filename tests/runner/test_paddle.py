import subprocess
import sys

import numpy as np
import pytest

from opfarm_runner.protocol import Call, Status
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.runner.calls import (
    BFLOAT16,
    X,
    assert_script_agrees,
    awkward_arrays,
    bits,
    outcome_of,
    outputs_of,
    strided,
)
from tests.support.pythons import old_paddle_python

Y = np.array([2, 4], np.float32)
DY = np.array([[1, -2, 3], [5, 7, -1]], np.float32)
DIVIDE = {
    "eager": "paddle.divide(x, y)",
    "static": "paddle.divide(x, y)",
    "prim": "paddle.divide(x, y)",
    "legacy": "legacy('elementwise_div', {'X': x, 'Y': y})",
    "legacy-prim": "legacy('elementwise_div', {'X': x, 'Y': y})",
    "to-static": "paddle.divide(x, y)",
}


@pytest.fixture(scope="module")
def launcher():
    with Launcher(RunnerSpec(sys.executable, "paddle")) as launcher:
        yield launcher


@pytest.fixture(scope="module")
def old_launcher():
    with Launcher(RunnerSpec(old_paddle_python(), "paddle")) as launcher:
        yield launcher


def test_it_tells_its_modes_versions_and_kernels(launcher):
    description = launcher.describe()
    assert list(description.modes) == [*DIVIDE]
    assert {"paddle", "python", "numpy"} <= description.versions.keys()
    assert {"rsqrt", "divide_grad"} <= set(description.kernels)


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
def test_inputs_reach_the_call_bit_for_bit(runner, mode):
    call = "paddle.assign(x)" if mode == "legacy" else "x"
    for array in awkward_arrays():
        assert bits(outputs_of(runner, call, mode, x=array)) == bits([array])


def test_a_legacy_call_that_appends_no_operator_is_refused(runner):
    assert outcome_of(runner, "x", "legacy", x=X).status is Status.REFUSED_BY_API


@pytest.mark.parametrize("mode", DIVIDE)
def test_gradients_follow_the_upstream_gradient(runner, mode):
    y = Y[:, None]
    dy, dx = outputs_of(runner, DIVIDE[mode], mode, x=X, y=y, wrt=["y", "x"], upstream=[DY])
    assert np.array_equal(dx, DY / y)
    assert np.array_equal(dy, (-DY * X / y**2).sum(1, keepdims=True))


@pytest.mark.parametrize("mode", ["eager", "static"])
def test_an_unused_output_or_input_adds_nothing_to_the_gradient(runner, mode):
    fields = {"x": X, "y": Y, "wrt": ["x", "y"], "upstream": [None, DY]}
    dx, dy = outputs_of(runner, "[paddle.exp(y), x * 2]", mode, **fields)
    assert bits([dx, dy]) == bits([DY * 2, np.zeros_like(Y)])


@pytest.mark.parametrize("mode", DIVIDE)
def test_only_prim_mode_leaves_no_gradient_kernel(runner, mode):
    kernels = outcome_of(runner, DIVIDE[mode], mode, x=X, y=X, wrt=["x"], upstream=[DY]).kernels
    assert "divide" in kernels
    assert ("divide_grad" in kernels) == ("prim" not in mode)


def test_prim_mode_decomposes_the_forward_pass_or_says_that_it_did_not(runner):
    decomposed = outcome_of(runner, "F.softmax(x)", "prim", x=X)
    assert "exp" in decomposed.kernels
    assert "softmax" not in decomposed.kernels
    assert outcome_of(runner, "paddle.rsqrt(x)", "prim", x=X).status is Status.NOT_DECOMPOSED
    assert outcome_of(runner, "F.softmax(x)", "static", x=X).kernels == ("softmax",)


@pytest.mark.parametrize("mode", ["static", "prim", "legacy"])
def test_a_gradient_works_where_the_output_shape_is_known_only_at_run_time(runner, mode):
    fields = {"x": X, "shape": np.array([3, 2], "int32"), "upstream": [DY.reshape(3, 2)]}
    gradients = outputs_of(runner, "paddle.reshape(x, shape)", mode, wrt=["x"], **fields)
    assert bits(gradients) == bits([DY])


@pytest.mark.parametrize("mode", DIVIDE)
def test_an_output_of_the_wrong_shape_is_not_differentiated(runner, mode):
    outcome = outcome_of(runner, DIVIDE[mode], mode, x=X, y=X, wrt=["x"], upstream=[DY[:1]])
    assert outcome.status is Status.RAISED
    assert "has shape (2, 3), not (1, 3)" in outcome.message


def test_legacy_mode_broadcasts_along_an_axis(runner):
    expression = "legacy('elementwise_add', {'X': x, 'Y': y}, axis=0)"
    assert np.array_equal(outputs_of(runner, expression, "legacy", x=X, y=Y)[0], X + Y[:, None])


@pytest.mark.parametrize("mode", ["eager", "static", "legacy"])
def test_the_kernels_are_the_calls_own(runner, mode):
    assert outcome_of(runner, "paddle.zeros_like(x)", mode, x=X).kernels == ("full_like",)


@pytest.mark.parametrize(
    ("expression", "mode", "dtype", "status"),
    [
        ("paddle.rsqrt(x)", "eager", BFLOAT16, Status.NO_KERNEL),
        ("paddle.rsqrt(x)", "static", BFLOAT16, Status.REFUSED_BY_API),
        ("legacy('elementwise_sub', {'X': x, 'Y': x})", "legacy", "float16", Status.NO_KERNEL),
        ("legacy('fill_zeros_like', {'X': x})", "legacy", "float32", Status.NO_KERNEL),
        ("paddle.reshape(x, [5])", "eager", "float32", Status.RAISED),
        ("paddle.reshape(x, [5])", "static", "float32", Status.RAISED),
        ("paddle.full([2**45], 1.0)", "eager", "float32", Status.OUT_OF_MEMORY),
        ("x.shape[0]", "eager", "float32", Status.HARNESS_ERROR),
    ],
)
def test_exceptions_are_classed(runner, expression, mode, dtype, status):
    outcome = outcome_of(runner, expression, mode, x=X.astype(dtype))
    assert outcome.status is status
    assert outcome.message


def test_a_failed_static_call_leaves_the_next_mode_alone(runner):
    outcome_of(runner, "paddle.reshape(x, [5])", "prim", x=X)
    outcome_of(runner, "paddle.full([-2], 1)", "legacy")
    assert bits(outputs_of(runner, "paddle.rsqrt(x)", x=X)) == bits([X**-0.5])


@pytest.mark.parametrize(
    ("expression", "mode"),
    [
        ("x.scale_(2) + y", "eager"),
        ("paddle.assign(y + y, x)", "legacy"),
    ],
)
def test_a_changed_input_is_named(runner, expression, mode):
    assert outcome_of(runner, expression, mode, x=X, y=X).changed == ("x",)


@pytest.mark.parametrize("x", [X, X[0], X.astype(BFLOAT16)], ids=["matrix", "vector", "bfloat16"])
def test_a_strided_input_has_the_same_values_and_is_not_contiguous(runner, x):
    expression = "[x, paddle.to_tensor(x.is_contiguous())]"
    got, contiguous = outputs_of(runner, expression, x=x, strided=["x"])
    assert bits([got]) == bits([x])
    assert not contiguous


def test_host_data_stays_a_numpy_array(runner):
    outcome = outcome_of(runner, "paddle.assign(x)", "static", x=X, host=["x"])
    assert (outcome.kernels, bits(outcome.outputs)) == (("full", "assign_value"), bits([X]))


def test_an_unwritten_output_reads_as_nan(runner):
    assert np.isnan(outputs_of(runner, "paddle.empty([300])")[0]).all()


def scripted_calls(modes):
    inputs = {"x": X, "y": X + 1}
    for mode in modes:
        yield Call(
            DIVIDE[mode],
            inputs,
            mode,
            strided=strided(x=inputs["x"]),
            wrt=["x", "y"],
            upstream=[DY],
        )
    yield Call("paddle.reshape(x, [-1])", {"x": X.astype(BFLOAT16)})
    yield Call("paddle.assign(x)", {"x": X}, "legacy", host=["x"])


def test_stand_alone_scripts_make_the_same_calls(launcher):
    softmax = Call("F.softmax(x)", {"x": X / 99}, "prim")
    constant = Call("F.relu(x) * paddle.assign(y)", {"x": X, "y": X}, "to-static", host=["y"])
    others = [softmax, constant, Call("paddle.empty([300])")]
    assert_script_agrees(launcher, [*scripted_calls(DIVIDE), *others])


def test_paddle_2_offers_only_the_modes_that_it_has(old_launcher):
    description = old_launcher.describe()
    assert description.versions["paddle"] == "2.6.2"
    assert description.modes == ("eager", "legacy", "legacy-prim")
    with old_launcher.fresh() as runner:
        assert outcome_of(runner, "x", "static", x=X).status is Status.HARNESS_ERROR
        for array in awkward_arrays():
            assert bits(outputs_of(runner, "x", x=array)) == bits([array])


def test_stand_alone_scripts_make_the_same_calls_on_paddle_2(old_launcher):
    assert_script_agrees(old_launcher, list(scripted_calls(["eager", "legacy", "legacy-prim"])))


def test_a_real_segmentation_fault_is_a_crash(old_launcher):
    with old_launcher.fresh() as runner:
        outcome = outcome_of(runner, "paddle.assign(x)", x=np.zeros((0, 3), "float32"), host=["x"])
    assert (outcome.status, outcome.message) == (Status.CRASHED, "killed by SIGSEGV")


def test_a_gradient_call_whose_output_has_the_wrong_shape_names_the_forward_kernel(launcher):
    with launcher.fresh() as runner:
        outcome = outcome_of(runner, "paddle.tanh(x)", x=X, wrt=("x",), upstream=(X[:1],))
    assert "an output has shape (2, 3), not (1, 3)" in outcome.message
    assert list(outcome.kernels) == ["tanh"]


def test_a_script_fails_as_the_runner_does_on_an_output_declared_with_the_wrong_shape(launcher):
    call = Call("paddle.tanh(x)", {"x": X}, "static", wrt=("x",), upstream=(X[:1],))
    setup = f"x = np.array({X.tolist()}, {X.dtype.name!r})\nupstream = [x[:1]]"
    script = f"{launcher.describe().script([call])}\n{setup}\n{call.as_source()}"
    run = subprocess.run([sys.executable, "-"], input=script, capture_output=True, text=True)
    assert "an output has shape (2, 3), not (1, 3)" in run.stderr
