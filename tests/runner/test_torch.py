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


@pytest.fixture(scope="module")
def launcher():
    with Launcher(RunnerSpec(sys.executable, "torch")) as launcher:
        yield launcher


def test_inputs_reach_the_call_bit_for_bit_in_either_layout(runner):
    for array in awkward_arrays():
        assert bits(outputs_of(runner, "x", x=array)) == bits([array])
        assert bits(outputs_of(runner, "x", x=array, strided=["x"])) == bits([array])
    assert outputs_of(runner, "torch.tensor(x.is_contiguous())", x=X, strided=["x"]) == (False,)


def test_a_lazy_conjugate_is_read_as_its_values(runner):
    assert bits(outputs_of(runner, "torch.conj(x)", x=X + 1j)) == bits([X - 1j])


def test_gradients_follow_the_upstream_gradient_and_name_their_operators(runner):
    fields = {"x": X, "y": X, "wrt": ["x", "y"], "upstream": [-X], "strided": ["x"]}
    outcome = outcome_of(runner, "F.relu(x)", **fields)
    assert bits(outcome.outputs) == bits([-X, 0 * X])
    assert outcome.kernels[:2] == ("relu", "threshold_backward")


def test_a_gradient_that_torch_never_stores_is_read_as_zeros(runner):
    x = X.astype(BFLOAT16)
    gradients = outputs_of(runner, "torch.sgn(x)", x=x, wrt=["x"], upstream=[x])
    assert bits(gradients) == bits([np.zeros_like(x)])


def test_a_changed_input_is_named(runner):
    assert outcome_of(runner, "y.mul_(x)", x=X, y=X).changed == ("y",)


@pytest.mark.parametrize(
    ("expression", "dtype", "status"),
    [
        ("torch.floor(x)", "bool", Status.NO_KERNEL),
        ("torch.sub(x, x)", "bool", Status.REFUSED_BY_API),
        ("torch.clamp(x, 0, 1)", "complex64", Status.REFUSED_BY_API),
        ("torch.mean(x)", "int32", Status.REFUSED_BY_API),
        ("torch.linalg.inv(x[:, :2])", "float16", Status.REFUSED_BY_API),
        ("torch.reshape(x, [5])", "float32", Status.RAISED),
        ("x @ x.T.double()", "float32", Status.RAISED),
        ("torch.ones(2**45)", "float32", Status.OUT_OF_MEMORY),
    ],
)
def test_exceptions_are_classed(runner, expression, dtype, status):
    outcome = outcome_of(runner, expression, x=X.astype(dtype))
    assert outcome.status is status, outcome.message


def test_stand_alone_scripts_make_the_same_calls(launcher):
    calls = [
        Call("torch.rsqrt(x)", {"x": X.astype(BFLOAT16)}, strided=strided(x=X.astype(BFLOAT16))),
        Call("x / y", {"x": X, "y": X[0]}, strided=strided(x=X), wrt=["y", "x"], upstream=[X]),
        Call("torch.tensor(x, device=device)", {"x": X}, host=["x"]),
        Call("torch.full([2], -inf)"),
        Call("torch.exp(x)", {"x": np.array(1, BFLOAT16)}),
    ]
    assert_script_agrees(launcher, calls)
