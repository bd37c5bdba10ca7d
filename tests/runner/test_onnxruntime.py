import sys

import numpy as np
import pytest

from opfarm_runner.protocol import Call, Status
from opfarm_runner.runtime import COMMON_SCOPE, as_function
from opfarm_runner.runtimes.onnxruntime.standalone import build, op
from opfarm_workers.runners import Launcher, LaunchError, RunnerSpec
from tests.runner.calls import (
    BFLOAT16,
    TOYS,
    X,
    assert_script_agrees,
    awkward_arrays,
    bits,
    outcome_of,
    outputs_of,
)

CALLS = [
    Call("op.Reciprocal(op.Sqrt(x))", {"x": X}, "graph"),
    Call("op.Clip(x, None, np.float32(5))", {"x": X}, "graph"),
    Call("op.Split(x, axis=0, num_outputs=2, outputs=2)", {"x": X}, "graph"),
    Call("op.ConstantOfShape(np.array([2]), value=np.array([7]))", {}, "graph"),
    Call("op.Constant(value=x)", {"x": X.astype(BFLOAT16)}, "graph", host=["x"]),
]


@pytest.fixture(scope="module")
def launcher():
    with Launcher(RunnerSpec(sys.executable, "onnxruntime")) as launcher:
        yield launcher


def test_inputs_reach_the_call_bit_for_bit(runner):
    for array in awkward_arrays():
        if array.dtype.kind != "c":
            assert bits(outputs_of(runner, "op.Identity(x)", "graph", x=array)) == bits([array])


def test_an_expression_may_nest_omit_inputs_and_hold_constants(runner):
    outcomes = runner.run(CALLS, 60)
    right = [[X**-0.5], [X.clip(max=5)], [X[:1], X[1:]], [np.array([7, 7])], [X.astype(BFLOAT16)]]
    assert [bits(outcome.outputs) for outcome in outcomes] == list(map(bits, right))
    assert outcomes[0].kernels == ("Sqrt", "Reciprocal")


@pytest.mark.parametrize(
    ("expression", "dtype", "status"),
    [
        ("op.Sqrt(x)", "int32", Status.REFUSED_BY_API),
        ("op.Sqrt(x)", BFLOAT16, Status.NO_KERNEL),
        ("op.Identity(x)", "complex64", Status.NO_KERNEL),
        ("op.Reshape(x, np.array([5]))", "float32", Status.RAISED),
        ("x + x", "float32", Status.HARNESS_ERROR),
    ],
)
def test_exceptions_are_classed(runner, expression, dtype, status):
    outcome = outcome_of(runner, expression, "graph", x=X.astype(dtype))
    assert outcome.status is status, outcome.message


def test_stand_alone_scripts_make_the_same_calls(launcher):
    assert_script_agrees(launcher, CALLS)


@pytest.mark.parametrize(
    ("expression", "opset"),
    [("op.Sqrt(x)", 15), ("op.ReduceMax(x, np.array([0]))", 21), ("op.RMSNormalization(x, x)", 23)],
)
def test_a_model_takes_the_preferred_opset_unless_it_needs_a_newer_one(expression, opset):
    model, _ = build(as_function(Call(expression), {**COMMON_SCOPE, "op": op}), {"x": X}, (), 15)
    assert model.opset_import[0].version == opset


def test_ascend_is_refused_without_the_cann_provider():
    spec = RunnerSpec(sys.executable, "onnxruntime", "npu")
    with Launcher(spec) as launcher, pytest.raises(LaunchError, match="install onnxruntime-cann"):
        launcher.fresh()


def test_a_node_that_the_provider_leaves_to_the_cpu_is_a_fallback():
    spec = RunnerSpec(sys.executable, "absent_devices:OnnxRuntime", "npu", env=TOYS)
    with Launcher(spec) as launcher, launcher.fresh() as runner:
        outcomes = runner.run(CALLS, 60)
    assert [outcome.status for outcome in outcomes] == [Status.FALLBACK] * len(CALLS)
    assert outcomes[1].host_kernels == ("Clip",)
