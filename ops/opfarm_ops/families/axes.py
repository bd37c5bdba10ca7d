"""Paddle's `axis` and `keepdim`, for references and for the spellings of other runtimes."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array

Axis: TypeAlias = int | Sequence[int] | None


def axes_of(x: Array | ops.Tensor, axis: Axis) -> tuple[int, ...]:
    """No axis, or an empty list, means every axis. A 0-D tensor takes axis 0 or -1."""
    if axis is None or axis == []:
        return tuple(range(x.ndim))
    return tuple(sorted(normalize_axis_tuple(axis, max(x.ndim, 1))))[: x.ndim]


def length_of(x: Array | ops.Tensor, axis: Axis) -> int:
    """The number of elements in a slice."""
    return math.prod(x.shape[at] for at in axes_of(x, axis))


def reduced_shape(x: Array, axis: Axis, keepdim: bool) -> ops.Shape:
    axes = axes_of(x, axis)
    if keepdim:
        return tuple(1 if at in axes else extent for at, extent in enumerate(x.shape))
    return tuple(extent for at, extent in enumerate(x.shape) if at not in axes)


def aligned(result: Any, x: Array, axis: Axis) -> Array:
    """One number for each slice, shaped to broadcast against `x`."""
    return np.reshape(result, reduced_shape(x, axis, keepdim=True))


def as_rows(x: Array, axis: Axis) -> Array:
    """The slices of `x`, each laid along the last axis."""
    axes = axes_of(x, axis)
    moved = np.moveaxis(x, axes, range(x.ndim - len(axes), x.ndim))
    return moved.reshape((*reduced_shape(x, axis, keepdim=False), length_of(x, axis)))


def from_rows(rows: Array, x: Array, axis: Axis) -> Array:
    """The inverse of `as_rows`."""
    axes = axes_of(x, axis)
    moved = rows.reshape((*rows.shape[:-1], *(x.shape[at] for at in axes)))
    return np.moveaxis(moved, range(x.ndim - len(axes), x.ndim), axes)


def folded(fold: ops.Formula, x: Array, axis: Axis, keepdim: bool = True) -> Array:
    """`fold` is a function such as `np.sum`."""
    return np.asarray(fold(x, axis=axes_of(x, axis), keepdims=keepdim))


def folding(fold: ops.Formula) -> ops.Formula:
    """The reference of a reduction that has no other attributes."""
    return lambda x, axis=None, keepdim=False: folded(fold, x, axis, keepdim)


def products_before(rows: Array) -> Array:
    """For each element, the product of those before it in its row."""
    before = np.ones_like(rows)
    before[..., 1:] = np.cumprod(rows[..., :-1], axis=-1)
    return before


def products_of_others(rows: Array) -> Array:
    """Takes no quotient, so it is right where an element is zero."""
    return np.asarray(products_before(rows) * products_before(rows[..., ::-1])[..., ::-1])


def torch_call(function: str, more: str = "") -> str:
    return f"torch.{function}(x, dim=axis, keepdim=keepdim, {more})"


def torch_axes(x: ops.Tensor, axis: Axis) -> Axis:
    """For the functions of torch that need every axis named."""
    return list(range(x.ndim)) if axis is None or axis == [] else axis


def onnx_call(op_type: str) -> ops.Formula:
    def spelling(axis: Axis, keepdim: bool) -> str:
        axes = None if axis is None else f"np.array({np.ravel(axis).tolist()}, 'int64')"
        return f"op.{op_type}(x, {axes}, keepdims={int(keepdim)})"

    return spelling
