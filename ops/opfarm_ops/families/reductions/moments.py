"""Variance and standard deviation."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import FORMATS, OMITTED, Array, DType, core, normal, wide
from opfarm_ops.families.axes import Axis, aligned, folded, length_of, torch_call
from opfarm_ops.families.slice_domains import non_finite, off_centre
from opfarm_ops.families.slices import Slices, along_axes, roundings
from opfarm_ops.families.tiling import few_addends

_REASON = "each deviation carries the rounding of the mean"


def _spreads(dtype: DType) -> Iterator[ops.Values]:
    yield from (off_centre, ops.TIES, ops.const(0.3), wide(0.25), normal(0, 0.05), normal(0, 100))
    yield from non_finite(dtype)


def _mean(x: Array, axis: Axis) -> Any:
    return folded(np.sum, x, axis) / np.float64(length_of(x, axis))


def _freedom(x: Array, axis: Axis, unbiased: bool, correction: float) -> Any:
    return np.float64(max(length_of(x, axis) - correction * unbiased, 0))


def _var(
    x: Array, axis: Axis = None, keepdim: bool = False, unbiased: bool = True, correction: float = 1
) -> Any:
    squares = folded(np.sum, (x - _mean(x, axis)) ** 2, axis, keepdim)
    return squares / _freedom(x, axis, unbiased, correction)


def _std(x: Array, axis: Axis = None, keepdim: bool = False, unbiased: bool = True) -> Any:
    return np.sqrt(_var(x, axis, keepdim, unbiased))


def _var_error(x: Array, axis: Axis, out: Array, dtype: DType) -> Any:
    """Two passes and Welford's method are within this. The mean of squares less a square is not."""
    steps = roundings(length_of(x, axis), dtype)
    level = _mean(np.abs(x), axis).reshape(np.shape(out))
    return steps * out + 4 * level * np.sqrt(out) + 2 * FORMATS[dtype].eps * (steps * level) ** 2


def _std_error(x: Array, axis: Axis, out: Array, dtype: DType) -> Any:
    error = _var_error(x, axis, out**2, dtype)
    return error / (out + np.sqrt(out**2 + FORMATS[dtype].eps * error))


def _var_slope(dy: Array, x: Array, axis: Axis, unbiased: bool, correction: float = 1) -> Any:
    """The gradient for each unit of deviation."""
    return 2 * aligned(dy, x, axis) / _freedom(x, axis, unbiased, correction)


def _var_gradient(dy: Array, x: Array, axis: Axis, unbiased: bool, correction: float = 1) -> Any:
    return _var_slope(dy, x, axis, unbiased, correction) * (x - _mean(x, axis))


def _var_gradient_error(
    dy: Array, x: Array, axis: Axis, unbiased: bool, dtype: DType, correction: float = 1
) -> Any:
    deviation = 2 * np.abs(x) + roundings(length_of(x, axis), dtype) * _mean(np.abs(x), axis)
    return 2 * np.abs(_var_slope(dy, x, axis, unbiased, correction)) * deviation


def _std_gradient_error(
    dy: Array, x: Array, axis: Axis, unbiased: bool, out: Array, grad: Array, dtype: DType
) -> Any:
    relative = aligned(_std_error(x, axis, out, dtype) / out, x, axis)
    return _var_gradient_error(dy / (2 * out), x, axis, unbiased, dtype) + np.abs(grad) * relative


def _corrections(dtype: DType) -> ops.Samples:
    yield from (core(x=normal[3, 5], axis=1, correction=c) for c in (0, 2, 1.5))
    yield ops.broad(x=normal[3, 5], axis=1, correction=-1)
    # With no degree of freedom left the result is infinite, and has no gradient.
    for tier, correction in ((core, 7), (ops.broad, 5), (ops.broad, 2**32 + 1)):
        yield tier(x=normal[3, 5], axis=1, correction=correction).forward_only


def _in_torch(name: str) -> ops.Formula:
    return lambda unbiased, correction=1: torch_call(name, f"correction={correction * unbiased}")


_BIASES = {"unbiased": [OMITTED, False, True]}
_ONE_ELEMENT = ops.Convention(
    "older releases give 0 for one element",
    on="paddle<3.3",
    also=lambda x, axis, out: np.where(length_of(x, axis) == 1, 0, out),
)

OPS = ops.with_calls(
    along_axes(
        "var",
        _var,
        Slices(
            ranges=_spreads,
            tiled=few_addends,
            attributes=_BIASES,
            extra=_corrections,
        ),
        budget=ops.Budget(scale=_var_error, reason=_REASON),
        gradient={"x": _var_gradient},
        gradient_budget=ops.Budget(scale=_var_gradient_error, reason=_REASON),
        conventions=[_ONE_ELEMENT],
        torch=_in_torch("var"),
        kernels=("var", "variance"),
    ),
    along_axes(
        "std",
        _std,
        Slices(ranges=_spreads, tiled=few_addends, attributes=_BIASES),
        budget=ops.Budget(scale=_std_error, reason=_REASON),
        gradient={
            "x": lambda dy, x, axis, unbiased, out: _var_gradient(dy / (2 * out), x, axis, unbiased)
        },
        gradient_budget=ops.Budget(scale=_std_gradient_error, reason=_REASON),
        conventions=[_ONE_ELEMENT],
        torch=_in_torch("std"),
    ),
)
