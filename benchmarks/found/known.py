"""The known bugs. Nothing here reaches the case generators: these only recognise what they find."""

from typing import Any

import ml_dtypes
import numpy as np
from numpy import inf

from benchmarks.found.symptoms import KnownBug, Symptom
from opfarm_runner.protocol import Array, Call

PADDLE, TORCH, ONNX = "paddle 3.3.1", "torch 2.13.0", "onnxruntime 1.32.0"
PADDLE_2, PADDLE_3_0 = "paddle 2.6.2", "paddle 3.0.0"
_F32_MAX = float(np.finfo(np.float32).max)


def _f32(values: Any) -> Array:
    return np.array(values, np.float32)


def _bf16(values: Any) -> Array:
    return np.array(values, ml_dtypes.bfloat16)


def _call(expression: str, mode: str = "eager", **inputs: Array) -> list[Call]:
    return [Call(expression, inputs, mode)]


def _gradient(
    expression: str, wrt: str, dy: Array, mode: str = "eager", **inputs: Array
) -> list[Call]:
    return [Call(expression, inputs, mode, wrt=[wrt], upstream=[dy])]


def _assign(x: Array, mode: str = "eager") -> list[Call]:
    return [Call("paddle.assign(x)", {"x": x}, mode, host=["x"])]


def _went_through_double(s: Symptom) -> Any:
    pairs = zip(s.right.tolist(), s.got.tolist(), strict=True)
    return any(abs(right) > 2**53 and got == int(float(right)) for right, got in pairs)


def _is_one_too_long(s: Symptom) -> bool:
    return (
        s.failure.cause == "wrong shape"
        and s.evidence.outputs[0].size > s.evidence.expected[0].right.size
    )


def _is_single_for_double(s: Symptom) -> bool:
    is_rounded = s.output and np.any(s.got == s.right.astype(np.float32))
    return bool(is_rounded) or s.evidence.outputs[0].dtype == np.float32


def _indexes_the_new_axis(s: Symptom) -> bool:
    """For `x[None, index]`, the result has the shape of `x[None][index]`."""
    key, x = s.arguments["key"], s.inputs[0]
    if s.failure.cause != "wrong shape" or not isinstance(key, tuple) or len(key) != 2:
        return False
    right, got = s.evidence.expected[0].right.shape, s.evidence.outputs[0].shape
    return key[0] is None and got == right[1 : len(right) - x.ndim + 1] + x.shape


def _rounds_each_step_of_floor_division(s: Symptom) -> Any:
    x, y = _bf16(s.at("x")), _bf16(s.at("y"))
    rest = np.fmod(x, y)
    steps = (x - rest) / y - _bf16((rest != 0) & ((rest < 0) != (y < 0)))
    return np.abs(s.got - steps.astype(np.float64)) <= 0.5


_GROUP = _f32([1, 2, 4, 7]).reshape(1, 2, 1, 2)
_GROUP_DY = _f32([1, 0, 0, 0]).reshape(1, 2, 1, 2)
_RAMP = np.arange(60, dtype=np.float32).reshape(1, 2, 6, 5)
_ROWS = np.arange(12, dtype=np.float32).reshape(3, 4)
_ADDENDS = {"x": _f32([1, 2]), "y": _f32([3, 4])}
_STEPS = _f32([[[1, 2, 3, 4]]])

KNOWN = [
    KnownBug(
        PADDLE, "full", "int64", "the value goes through a double",
        _call(f"paddle.full([1], {2**53 + 1}, 'int64')", "static"), [2**53 + 1],
        _went_through_double,
    ),
    KnownBug(
        PADDLE, "full", "int64", "the largest integer becomes the smallest",
        _call(f"paddle.full([1], {2**63 - 1}, 'int64')", "static"), [2**63 - 1],
        lambda s: (s.right == 2**63 - 1) & (s.got == -(2**63)),
    ),
    *(
        KnownBug(
            PADDLE, "assign_value", "int64", "the values go through a double",
            _assign(np.array([2**53 + 1]), mode), [2**53 + 1],
            _went_through_double,
        )
        for mode in ("eager", "static")
    ),
    KnownBug(
        PADDLE, "full", "float32", "zero takes the sign of an earlier zero",
        _call("paddle.full([1], -0.0)", "static") + _call("paddle.full([1], 0.0)", "static"), [0.0],
        lambda s: s.failure.cause == "wrong sign of zero" and bool(s.failure.depends_on),
    ),
    KnownBug(
        PADDLE_2, "assign_value", "float64", "doubles are narrowed to float32",
        _assign(np.array([0.1, 1e300])), [0.1, 1e300],
        _is_single_for_double,
    ),
    KnownBug(
        PADDLE_2, "assign_value", "float32", "an empty array crashes",
        _assign(np.zeros((0, 3), np.float32)), np.zeros((0, 3)),
        lambda s: s.failure.verdict == "crash" and s.inputs[0].size == 0,
    ),
    KnownBug(
        PADDLE, "log_softmax", "float32", "logits are clipped 64 below the maximum",
        _call("F.log_softmax(x)", x=_f32([0, -100])), [0, -100],
        lambda s: (s.right < s.got - 1) & (s.got <= -64) & (s.got > -76),
    ),
    KnownBug(
        PADDLE, "cross_entropy", "float32", "the loss is capped near 64",
        _call("F.cross_entropy(x, label)", x=_f32([[0, -100]]), label=np.array([1])), 100,
        lambda s: np.ptp(s.inputs[0]) > 64 and (s.got > 0) & (s.got < s.right) & (s.got < 76),
    ),
    KnownBug(
        PADDLE, "group_norm", "float32", "d/dx is wrong with no weight",
        _gradient("F.group_norm(x, 1)", "x", _GROUP_DY, x=_GROUP),
        np.reshape([0.1974352934, -0.1870435793, -0.08313059516, 0.0727388811], _GROUP.shape),
        lambda s: s.output == "d/dx" and len(s.inputs) == 1 and s.wrong.mean() > 0.5
        and s.failure.cause.startswith("wrong values"),
    ),
    KnownBug(
        PADDLE, "group_norm", "float32", "d/dweight is 0 where the weight is 0",
        _gradient(
            "F.group_norm(x, 1, weight=w, bias=b)", "w", _GROUP_DY,
            x=_GROUP, w=_f32([0, 1]), b=_f32([0, 0]),
        ),
        [-1.091088412, 0],
        lambda s: s.output == "d/dweight" and (s.at("weight") == 0) & (s.got == 0),
    ),
    KnownBug(
        PADDLE, "matmul", "float32", "the gradient of a broadcast batch raises",
        _gradient(
            "paddle.matmul(x, y)", "y", np.ones((2, 3, 2, 4), np.float32),
            x=np.ones((2, 3, 2, 3), np.float32), y=np.ones((3, 3, 4), np.float32),
        ),
        np.full((3, 3, 4), 4),
        lambda s: "Input dimension size should be equal to 2" in s.failure.output,
    ),
    KnownBug(
        PADDLE, "prod", "float32", "the gradient at a zero is NaN",
        _gradient("paddle.prod(x)", "x", _f32(1), x=_f32([0, 2, 3])), [6, 0, 0],
        lambda s: (s.at("x") == 0) & np.isnan(s.got),
    ),
    KnownBug(
        PADDLE, "silu", "float32", "the gradient overflows far below zero",
        _gradient("F.silu(x)", "x", _f32([1, 1]), x=_f32([-88, -100])), [0, 0],
        lambda s: (s.at("x") < -80) & (s.at("x") > -1e4) & ~np.isfinite(s.got),
    ),
    KnownBug(
        PADDLE, "avg_pool1d", "float32", "ceil_mode adds a window past the end",
        _call("F.avg_pool1d(x, 1, 2, ceil_mode=True)", x=_STEPS), [[[1, 3]]],
        lambda s: "ceil_mode=True" in s.call and _is_one_too_long(s),
    ),
    KnownBug(
        PADDLE, "max_pool2d", "float32", "the gradient with ceil_mode and a mask corrupts the heap",
        _gradient(
            "F.max_pool2d(x, 1, 2, ceil_mode=True, return_mask=True)[0].sum()", "x", _f32(1),
            x=_RAMP,
        ) * 32,
        (np.indices(_RAMP.shape)[2:] % 2).sum(0) == 0,
        lambda s: s.failure.verdict == "crash"
        and "ceil_mode=True" in s.call and "return_mask=True" in s.call,
    ),
    KnownBug(
        PADDLE, "pow", "float64", "a Python exponent is rounded to float32",
        _call("paddle.pow(x, 1 / 3)", x=np.array([8, 1e30])), [2, 1e10],
        lambda s: len(s.inputs) == 1
        and np.isclose(s.got, s.at("x") ** s.at("y").astype(np.float32), rtol=1e-13, atol=0),
    ),
    KnownBug(
        PADDLE, "pow", "int64", "the power goes through a double",
        _call("paddle.pow(x, y)", x=np.array([3]), y=np.array([39])), [3**39],
        lambda s: len(s.inputs) == 2 and np.any(s.at("y") > 1) and _went_through_double(s),
    ),
    KnownBug(
        PADDLE, "clip", "int32", "no upper bound means one just under the largest integer",
        _call("paddle.clip(x, min=0)", x=np.array([2**31 - 1], np.int32)), [2**31 - 1],
        lambda s: s.arguments.get("max") is None and (s.got == 2147483519) & (s.right > s.got),
    ),
    KnownBug(
        PADDLE, "clip", "float32", "no upper bound means the largest finite value",
        _call("paddle.clip(x, min=0)", x=_f32([inf])), [inf],
        lambda s: s.arguments.get("max") is None and (s.right == inf) & (s.got == _F32_MAX),
    ),
    KnownBug(
        PADDLE, "sqrt", "float32", "infinity gives NaN on the vector path",
        _call("paddle.sqrt(x)", x=_f32([inf] * 16)), [inf] * 16,
        lambda s: (s.at("x") == inf) & np.isnan(s.got),
    ),
    KnownBug(
        PADDLE, "logsumexp", "float32", "an infinite result is NaN",
        _call("paddle.logsumexp(x, axis=1)", x=_f32([[-inf, -inf], [inf, 1]])), [-inf, inf],
        lambda s: np.isinf(s.right) & np.isnan(s.got),
    ),
    KnownBug(
        PADDLE, "logaddexp", "float32", "two equal infinities give NaN",
        _call("paddle.logaddexp(x, x)", x=_f32([inf, -inf])), [inf, -inf],
        lambda s: s.failure.cause.startswith("NaN") and np.isinf(s.right) & np.isnan(s.got),
    ),
    KnownBug(
        PADDLE, "unique", "float32", "NaN is counted 0 times",
        _call("paddle.unique(x, return_counts=True)[1]", x=_f32([1, 1, np.nan])), [2, 1],
        lambda s: np.isnan(s.inputs[0]).any() and (s.got == 0) & (s.right == 1),
    ),
    KnownBug(
        PADDLE, "gelu", "float32", "a huge input overflows",
        _call("F.gelu(x)", x=_f32([3e38])), [3e38],
        lambda s: (s.right > 1e38) & (s.right < inf) & (s.got == inf),
    ),
    KnownBug(
        PADDLE, "equal", "float64", "values that are close count as equal",
        _call("paddle.equal(x, y)", x=np.array([1e-20]), y=np.array([0.0])), [False],
        lambda s: (s.got == 1) & (np.abs(s.at("x") - s.at("y")) < 1e-8),
    ),
    KnownBug(
        PADDLE, "elu", "float32", "the gradient of a large input is NaN",
        _gradient("F.elu(x)", "x", _f32([1] * 16), "prim", x=_f32([100] * 16)), [1] * 16,
        lambda s: (s.at("x") > 88) & (s.at("x") < inf) & np.isnan(s.got),
    ),
    KnownBug(
        PADDLE, "pow", "float32", "the gradient of 0 ** 0 is NaN",
        _gradient("paddle.pow(x, 0)", "x", _f32([1, 1]), "prim", x=_f32([0, 2])), [0, 0],
        lambda s: s.output == "d/dx" and (s.at("x") == 0) & (s.at("y") == 0) & np.isnan(s.got),
    ),
    KnownBug(
        PADDLE, "relu", "float32", "a tiny input is taken for the kink",
        _gradient("F.relu(x)", "x", _f32([1, 1]), "prim", x=_f32([1e-30, -1e-30])), [1, 0],
        lambda s: (s.at("x") != 0) & (np.abs(s.at("x")) < 1e-7) & np.isfinite(s.got),
    ),
    KnownBug(
        PADDLE, "add", "float32", "an in-place call leaves its tensor as it was",
        [Call("[x.add_(y), x][1]", _ADDENDS, "to-static", written=["x"])], [4, 6],
        lambda s: "x.add_(" in s.call and s.got == s.at("x"),
    ),
    KnownBug(
        PADDLE, "getitem", "float32", "an index after None is applied to the new axis",
        _call("x[None, index]", x=_ROWS, index=np.array([2, 0])), _ROWS[None, [2, 0]],
        _indexes_the_new_axis,
    ),
    KnownBug(
        PADDLE, "unique", "int64", "the program declares float32 for the result",
        _call("paddle.cast(paddle.unique(x), 'int32')", "static", x=np.array([5, 2, 5])), [2, 5],
        lambda s: "declares float32" in s.failure.summary and "returns int64" in s.failure.summary,
    ),
    KnownBug(
        PADDLE_3_0, "gather", "float32", "every row gets the first row's gradient",
        _gradient(
            "paddle.gather(x, index, axis=1)", "x", _f32([[1, 2], [3, 4]]),
            x=np.ones((2, 3), np.float32), index=np.array([2, 0]),
        ),
        [[2, 0, 1], [4, 0, 3]],
        lambda s: s.output == "d/dx" and s.wrong.ndim > 1 and not s.wrong[0].any()
        and np.isin(s.got, s.evidence.outputs[0][0]).all(),
    ),
    KnownBug(
        PADDLE_3_0, "sum", "float16", "a float16 accumulator stalls",
        _call("paddle.sum(x, axis=0)", x=np.ones((5000, 2), np.float16)), [5000, 5000],
        lambda s: s.arguments.get("axis") == 0 and s.inputs[0].ndim > 1
        and (s.right > 3000) & (s.got >= 1024) & (s.got < 2100),
    ),
    KnownBug(
        PADDLE_3_0, "matmul", "float32", "an empty inner axis leaves the output unwritten",
        _call("paddle.matmul(x, y)", x=np.ones((2, 0), np.float32), y=np.ones((0, 3), np.float32)),
        np.zeros((2, 3)),
        lambda s: s.inputs[0].size == s.inputs[1].size == 0 and s.right == 0,
    ),
    KnownBug(
        TORCH, "sinh", "float32", "it overflows early on the vector path",
        _call("torch.sinh(x)", x=_f32([89] * 32)), [2.24480641e38] * 32,
        lambda s: (np.abs(s.right) < _F32_MAX) & np.isinf(s.got),
    ),
    KnownBug(
        TORCH, "layer_norm", "bfloat16", "d/dbias is summed in bfloat16",
        _gradient(
            "F.layer_norm(x, [4], torch.ones_like(b), b)", "b",
            np.ones((2000, 4), ml_dtypes.bfloat16),
            x=np.sin(np.arange(8000)).reshape(2000, 4).astype(ml_dtypes.bfloat16),
            b=np.zeros(4, ml_dtypes.bfloat16),
        ),
        [2000] * 4,
        lambda s: s.output == "d/dbias" and s.inputs[0].size >= 256 * s.wrong.size
        and np.isfinite(s.got),
    ),
    KnownBug(
        TORCH, "log_softmax", "float16", "the sum of a long row overflows",
        _call("F.log_softmax(x, -1)", x=np.zeros(70000, np.float16)), [-11.15625052] * 70000,
        lambda s: s.inputs[0].size > 65504 and (s.right > -100) & (s.got == -inf),
    ),
    KnownBug(
        TORCH, "divide", "int32", "truncating the least integer over -1 kills the process",
        _call(
            "torch.div(x, y, rounding_mode='trunc')",
            x=np.array([-(2**31)], np.int32), y=np.array([-1], np.int32),
        ),
        [-(2**31)],
        lambda s: "SIGFPE" in s.failure.summary and s.arguments.get("rounding_mode") == "trunc"
        and np.any((s.inputs[0] == -(2**31)) & (s.inputs[-1] == -1)),
    ),
    KnownBug(
        TORCH, "floor_divide", "bfloat16", "each step is rounded to bfloat16",
        _call("torch.floor_divide(x, y)", x=_bf16([8.25, 560]), y=_bf16([0.104, 3])), [79, 186],
        _rounds_each_step_of_floor_division,
    ),
    KnownBug(
        TORCH, "polygamma", "float32", "trigamma is finite at a pole",
        _call("torch.polygamma(1, x)", x=_f32([-4])), [inf],
        lambda s: s.arguments["n"] == 1 and (s.at("x") < 0) & (s.at("x") % 1 == 0)
        & (s.right == inf) & np.isfinite(s.got),
    ),
    KnownBug(
        ONNX, "sum", "int64", "the sum goes through a double",
        _call("op.ReduceSum(x)", "graph", x=np.array([2**53 + 1, 2])), [2**53 + 3],
        lambda s: (np.abs(s.right * 1.0) > 2**53) & np.isclose(s.got, s.right * 1.0, rtol=1e-12),
    ),
    KnownBug(
        ONNX, "max_pool1d", "float32", "SAME padding ignores the dilation",
        _call(
            "op.MaxPool(x, kernel_shape=[2], dilations=[2], auto_pad='SAME_UPPER')", "graph",
            x=_STEPS,
        ),
        [[[2, 3, 4, 3]]],
        lambda s: "SAME" in s.call and np.max(s.arguments.get("dilation", 1)) > 1
        and s.failure.cause == "wrong shape",
    ),
]  # fmt: skip
