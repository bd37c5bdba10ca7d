"""softmax and log_softmax."""

import math
from functools import partial

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import layer_ops, sum_scale
from opfarm_ops.families.logits import Softmax, logit_ranges, peaks
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import huge, tiled_rows


def _tiles(dtype: DType, longest: float) -> Samples:
    """Rows past `longest` wait for `thorough` in the wide dtypes."""
    for at, (tier, count, length) in enumerate(tiled_rows(dtype)):
        tier = ops.thorough if length > longest and dtype in ops.WIDE_FLOATS else tier
        x = peaks(length)
        yield tier(x=x[count, length])
        yield (ops.thorough if at % 2 else tier)(x=x[length, count], axis=0)
    yield huge(dtype)(x=normal[8200, 128]).forward_only


def _samples(longest: float, dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[3, 4, 5], axis=axis) for axis in (0, 1, 2, -2))
    yield from (core(x=normal[shape]) for shape in ((), (1,), (5, 1), ops.EMPTY[1], ops.EMPTY[3]))
    yield from (broad(x=normal[shape], axis=0) for shape in ((), (1, 5), *ops.EMPTY))
    for shape in ops.HIGH_RANK:
        yield from (broad(x=normal[shape], axis=axis) for axis in (2, -1))
    for axis in (OMITTED, 0):
        yield core(x=normal[5, 7].strided, axis=axis)
    for length in ops.LENGTHS:
        yield broad(x=normal(0, 3)[2, length])
        yield broad(x=normal(0, 3)[2, 3, length], axis=1)
    # This row's sum is past float16. Wider dtypes wait, since some kernels are quadratic in it.
    yield (broad if dtype in ops.HALVES else ops.thorough)(x=normal(0, 0.01)[ops.LONG + 4096])
    yield broad(x=normal(0, 0.01)[5003])
    yield broad(x=normal[300, 229])
    yield broad(x=normal(0, 0.01)[5000, 3], axis=0)
    yield broad(x=normal[5000, 3])
    yield from _tiles(dtype, longest)
    masked = ops.sprinkled(normal, -math.inf)
    poisoned = [ops.planted(normal, number, 1) for number in (math.nan, math.inf)]
    for at, values in enumerate([masked, *logit_ranges(dtype), *poisoned, ops.const(-math.inf)]):
        yield (core if at < 5 else broad)(x=values[3, 37])
        yield broad(x=values[4, 2])
        yield broad(x=values[5, 19], axis=0)
    yield core(x=masked[3, 37]).gradient_only
    if dtype in (*ops.HALVES, DType.FLOAT64):
        yield core(x=normal[3, 37], to=DType.FLOAT32).forward_only
    if dtype in (*ops.HALVES, DType.FLOAT32):
        yield core(x=normal[3, 37], axis=0, to=DType.FLOAT64)
    yield from odd_calls(dtype, {"x": normal[2, 3]}, axis=[2**32, -(2**31)])
    yield invalid(x=normal[2, 3], axis=2)


def _softmax(x: Array, axis: int = -1, to: DType | None = None) -> Array:
    return Softmax(x, axis).shares


def _log_softmax(x: Array, axis: int = -1, to: DType | None = None) -> Array:
    return Softmax(x, axis).logs


def _gradient_error(softmax: Softmax, dy: Array, errors: Array, dtype: DType) -> Array:
    """Of `shares x (dy - mean)`, where the shares that weigh the mean have these errors."""
    weighted = softmax.shares * dy
    mean_error = softmax.total(errors * np.abs(dy)) + sum_scale(weighted, softmax.axes, dtype)
    sizes = np.abs(dy) + np.abs(softmax.total(weighted))
    return _through_the_peak(softmax, errors * sizes + softmax.shares * mean_error)


def _share_error(x: Array, axis: int, dtype: DType, to: DType | None = None) -> Array:
    return Softmax(x, axis).share_error(to or dtype)


def _share_gradient_error(x: Array, axis: int, dy: Array, dtype: DType) -> Array:
    softmax = Softmax(x, axis)
    return _gradient_error(softmax, dy, softmax.share_error(dtype), dtype)


def _log_gradient(x: Array, axis: int, dy: Array) -> Array:
    softmax = Softmax(x, axis)
    return np.asarray(dy - softmax.shares * softmax.total(dy))


def _log_gradient_error(x: Array, axis: int, dy: Array, dtype: DType) -> Array:
    softmax = Softmax(x, axis)
    errors = softmax.share_error(dtype) * np.abs(softmax.total(dy))
    return _through_the_peak(softmax, errors + softmax.shares * sum_scale(dy, softmax.axes, dtype))


def _through_the_peak(softmax: Softmax, errors: Array) -> Array:
    """Differentiated step by step, the shift sends the largest logit a sum that is zero but for
    the errors of its terms."""
    return np.asarray(
        errors
        + (softmax.shifted == 0) * softmax.total(errors) / softmax.total(softmax.shifted == 0)
    )


def _onnx(node: str, x: Array, to: DType | None) -> str | None:
    source = "op.Cast(x, to=to)" if to else "x"
    return f"op.{node}({source}, axis=axis)" if x.ndim else None


_SHIFTED = "the exponents are rounded differences, and every result depends on their sum"

OPS = layer_ops(
    ops.Op(
        "softmax",
        _softmax,
        partial(_samples, math.inf),
        result=lambda to: to,
        budget=ops.Budget(scale=_share_error, reason=_SHIFTED),
        gradient={"x": lambda x, axis, dy, out: out * (dy - Softmax(x, axis).total(out * dy))},
        gradient_budget=ops.Budget(scale=_share_gradient_error, reason=_SHIFTED),
        onnx=lambda x, to: _onnx("Softmax", x, to),
    ),
    ops.Op(
        "log_softmax",
        _log_softmax,
        partial(_samples, 4096),
        result=lambda to: to,
        budget=ops.Budget(
            scale=lambda x, axis, dtype, to: Softmax(x, axis).log_error(to or dtype),
            reason=_SHIFTED,
        ),
        gradient={"x": _log_gradient},
        gradient_budget=ops.Budget(scale=_log_gradient_error, reason=_SHIFTED),
        onnx=lambda x, to: _onnx("LogSoftmax", x, to),
    ),
)
