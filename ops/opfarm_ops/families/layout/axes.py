"""Ops that reorder, add, drop or merge axes, or move elements along them."""

import itertools
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.shape_arguments import ints, onnx_ints


def _transposes() -> Samples:
    yield smoke(x=normal[3, 5, 7], perm=[2, 0, 1])
    yield from (core(x=normal[2, 3, 4], perm=[*perm]) for perm in itertools.permutations(range(3)))
    yield core(x=normal[()], perm=[])
    yield core(x=normal[5], perm=[0])
    yield core(x=normal[2, 3, 4], perm=(-1, 0, -2))
    yield core(x=normal[4, 4, 4], perm=[1, 2, 0])
    yield core(x=normal[1, 5, 1, 3], perm=[3, 2, 1, 0])
    for shape in (*ops.EMPTY, *ops.HIGH_RANK):
        yield core(x=normal[shape], perm=[*range(1, len(shape)), 0])
    for perm in itertools.permutations(range(4)):
        yield broad(x=normal[2, 3, 4, 5], perm=[*perm])
    for rows, columns in zip(ops.LENGTHS, (*ops.LENGTHS[8:-1], *ops.LENGTHS[:9]), strict=True):
        yield broad(x=normal[rows, columns], perm=[1, 0])
    yield broad(x=normal[3, 33, 65], perm=[0, 2, 1])
    yield broad(x=normal[2, 16, 8, 8], perm=[0, 2, 3, 1])
    yield broad(x=normal[ops.LONG, 2], perm=[1, 0])
    yield from (invalid(x=normal[2, 3], perm=perm) for perm in ([0, 0], [0, 2], [1, 0, 2]))


def _squeezes() -> Samples:
    yield smoke(x=normal[1, 3, 1, 37, 1], axis=[2, 0])
    for axis in (OMITTED, 0, -1, [0, 2], [4, 0], (-3, 0), [0, 2, 4], 1, [1, 2]):
        yield core(x=normal[1, 3, 1, 5, 1], axis=axis)
    yield from (core(x=normal[shape]) for shape in ((), (1,), (1, 1), (2, 3), (1, 0, 3)))
    yield from (core(x=normal[()], axis=axis) for axis in (0, -1))
    yield core(x=normal[0, 1, 3], axis=[0, 1])
    yield from (broad(x=normal[shape]) for shape in (*ops.HIGH_RANK, (1, ops.LONG)))
    yield invalid(x=normal[1, 3], axis=[2])
    yield ops.undefined(x=normal[1, 3, 1], axis=[0, -3])


def _squeeze(x: Array, axis: Any = None) -> Array:
    """An axis longer than 1 is left alone."""
    named = range(x.ndim) if axis is None else ints(axis)
    axes = {normalize_axis_index(each, max(x.ndim, 1)) for each in named}
    return x.reshape([extent for at, extent in enumerate(x.shape) if at not in axes or extent != 1])


def _onnx_squeeze(x: ops.Tensor, axis: Any) -> str | None:
    if axis is None:
        return "op.Squeeze(x)"
    axes = ints(axis)
    all_single = all(at < x.ndim and x.ndim and x.shape[at] == 1 for at in axes)
    return f"op.Squeeze(x, {onnx_ints(axes)})" if all_single else None


def _unsqueezes() -> Samples:
    yield smoke(x=normal[3, 37], axis=[1])
    for axis in (0, 2, -1, -3, [0, 2], [2, 0], [1, 1], (0, -1), [-1, -1], [0, 3, 1]):
        yield core(x=normal[3, 5], axis=axis)
    yield from (core(x=normal[()], axis=axis) for axis in (0, -1, [0, 1]))
    yield from (core(x=normal[shape], axis=1) for shape in ops.EMPTY)
    yield from (broad(x=normal[shape], axis=-2) for shape in (*ops.HIGH_RANK[:2], (ops.LONG,)))
    yield from (invalid(x=normal[3, 5], axis=axis) for axis in (3, -4))
    yield ops.undefined(x=normal[3, 5], axis=[0] * 9)


def _unsqueeze(x: Array, axis: Any) -> Array:
    """Axes are inserted one after another, each counted in the result so far."""
    for each in ints(axis):
        x = np.expand_dims(x, each)
    return x


def _one_at_a_time(call: str, axis: Any) -> str:
    expression = "x"
    for each in ints(axis):
        expression = call.format(expression, each)
    return expression


def _flattens() -> Samples:
    yield smoke(x=normal[3, 5, 7], start_axis=1)
    for start, stop in itertools.product((OMITTED, 1, -2), (OMITTED, 2, -2)):
        yield core(x=normal[2, 3, 4, 5], start_axis=start, stop_axis=stop)
    yield from (core(x=normal[shape]) for shape in ((), (1,), (5,), *ops.EMPTY))
    yield core(x=normal[2, 0, 3], start_axis=1)
    yield core(x=normal[0, 2, 3], start_axis=1)
    yield core(x=normal[2, 3, 0], stop_axis=1)
    for shape in (*ops.HIGH_RANK, (1, ops.LONG, 1, 2)):
        yield broad(x=normal[shape], start_axis=1, stop_axis=-2)
    yield invalid(x=normal[2, 3, 4], start_axis=2, stop_axis=1)
    yield invalid(x=normal[2, 3, 4], start_axis=0, stop_axis=3)


def _flatten(x: Array, start_axis: int = 0, stop_axis: int = -1) -> Array:
    first, last = (normalize_axis_index(axis, max(x.ndim, 1)) for axis in (start_axis, stop_axis))
    ops.require(first <= last, "start_axis comes before stop_axis")
    return x.reshape(*x.shape[:first], math.prod(x.shape[first : last + 1]), *x.shape[last + 1 :])


def _onnx_flatten(x: ops.Tensor, start_axis: int, stop_axis: int) -> str | None:
    """ONNX's Flatten always gives a matrix."""
    return "op.Flatten(x, axis=1)" if (start_axis, stop_axis) == (1, -1) and x.ndim > 1 else None


def _flips() -> Samples:
    yield smoke(x=normal[3, 37], axis=[1])
    for axis in (0, 1, -1, [0, 2], [2, 1], (-3, 1), [0, 1, 2], []):
        yield core(x=normal[3, 4, 5], axis=axis)
    yield core(x=normal[()], axis=[])
    yield core(x=normal[1, 4, 1], axis=[0, 1])
    yield from (core(x=normal[shape], axis=[0]) for shape in ops.EMPTY)
    yield from (core(x=normal[shape], axis=[0, 3, -1]) for shape in ops.HIGH_RANK)
    yield from (broad(x=normal[2, n], axis=[at % 2]) for at, n in enumerate(ops.SIZES, 1))
    yield broad(x=normal[5, 67, 3], axis=[2])
    yield from (invalid(x=normal[3, 4], axis=[axis]) for axis in (2, -3))


def _onnx_flip(axis: Any) -> str | None:
    if not (axes := ints(axis)):
        return None
    back, start = onnx_ints([-1] * len(axes)), onnx_ints([-(2**63)] * len(axes))
    return f"op.Slice(x, {back}, {start}, {onnx_ints(axes)}, {back})"


def _rolls() -> Samples:
    yield smoke(x=normal[3, 37], shifts=[5, -1], axis=[1, 0])
    for shifts, axis in itertools.product((1, -2, 0, 60, -127), (OMITTED, 0, -1)):
        yield core(x=normal[3, 4, 5], shifts=shifts, axis=axis)
    for both, axes in (([1, -2], [2, 0]), ((7, 9), (-2, -1)), ([1, 2], [1, 1])):
        yield core(x=normal[3, 4, 5], shifts=both, axis=axes)
    yield core(x=normal[7], shifts=2**32 + 1, axis=0)
    yield core(x=normal[1], shifts=3)
    yield from (core(x=normal[shape], shifts=1, axis=0) for shape in ops.EMPTY)
    yield core(x=normal[0, 3], shifts=1)
    yield from (broad(x=normal[shape], shifts=[1, -1], axis=[0, -1]) for shape in ops.HIGH_RANK)
    yield from (broad(x=normal[2, n], shifts=n // 3 + 1, axis=1) for n in ops.SIZES)
    yield invalid(x=normal[3, 4], shifts=1, axis=2)
    yield invalid(x=normal[3, 4], shifts=[1, 2], axis=[0])
    for shifts in (-(2**31), 2**31, -(2**40) - 1, 2**63 - 1):
        yield from (broad(x=normal[3, 7], shifts=shifts, axis=axis) for axis in (OMITTED, 1))


def _roll(x: Array, shifts: Any, axis: Any = None) -> Array:
    ops.require(
        len(ints(shifts)) == (1 if axis is None else len(ints(axis))), "a shift for each axis"
    )
    return np.roll(x, ints(shifts), axis)


def _diagonals() -> Samples:
    yield smoke(x=normal[9, 11], offset=1)
    for offset in (OMITTED, 1, -1, 4, -2, 5, -3, 9, -9):
        yield core(x=normal[3, 5], offset=offset)
    for at, (first, second) in enumerate(itertools.permutations((0, 1, -2, -1), 2)):
        yield core(x=normal[2, 3, 4, 5], offset=at % 3 - 1, axis1=first, axis2=second)
    yield from (core(x=normal[shape]) for shape in ((1, 1), (5, 3), (3, 3, 0), *ops.EMPTY[1:]))
    yield from (broad(x=normal[shape], axis1=2, axis2=-1) for shape in ops.HIGH_RANK)
    yield from (broad(x=normal[n, n + 1], offset=n % 3 - 1) for n in ops.LENGTHS[:-1:2])
    yield invalid(x=normal[3])
    yield invalid(x=normal[3, 3], axis1=1, axis2=-1)
    yield from (broad(x=normal[3, 5], offset=far) for far in (2**31 - 1, -(2**31), 2**32 + 1))


def _diagonal(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Array:
    """numpy keeps the offset in 32 bits."""
    longest = max(x.shape, default=0)
    return np.diagonal(x, min(max(offset, -longest), longest), axis1, axis2)


def _views() -> Samples:
    yield smoke(x=normal[3, 5, 7], perm=[1, 2, 0], step=2)
    for perm, step in itertools.product(itertools.permutations(range(3)), (1, 3)):
        yield core(x=normal[4, 5, 6], perm=[*perm], step=step)
    for shape in (*ops.EMPTY, *ops.HIGH_RANK[:2], (1,), (33, 65), (2, ops.LONG)):
        yield broad(x=normal[shape], perm=[*reversed(range(len(shape)))], step=2)


_copying = partial(ops.copying, odd=ops.odd_arguments)
OPS = ops.with_calls(
    _copying(
        "assign",
        lambda x: x,
        ops.any_tensors,
        elementwise=True,
        torch="torch.clone",
        onnx="op.Identity(x)",
        large=lambda x: [{"x": x}],
    ),
    _copying(
        "contiguous",
        lambda x, perm, step: x.transpose(perm)[::step],
        _views,
        paddle=ops.eager_only("paddle.transpose(x, perm)[::step].contiguous()"),
        torch="x.permute(perm)[::step].contiguous()",
        kernels=("contiguous", "strided_copy"),
        large=lambda x: [{"x": x, "perm": [1, 0], "step": 1}],
    ),
    _copying(
        "transpose",
        lambda x, perm: x.transpose(perm),
        _transposes,
        torch="torch.permute",
        onnx=lambda perm: (
            f"op.Transpose(x, perm={[at + len(perm) * (at < 0) for at in perm] or None})"
        ),
        aliases=("transpose2", "permute"),
        large=lambda x, rows, columns: [
            {"x": x, "perm": [1, 0]},
            {"x": normal[rows, 2, columns], "perm": [1, 0, 2]},
        ],
    ),
    _copying(
        "squeeze",
        _squeeze,
        _squeezes,
        tensor_attributes=("axis",),
        torch=lambda axis: "torch.squeeze(x)" if axis is None else "torch.squeeze(x, axis)",
        onnx=_onnx_squeeze,
        aliases=("squeeze2",),
        kernels=("squeeze", "squeeze_with_xshape"),
    ),
    _copying(
        "unsqueeze",
        _unsqueeze,
        _unsqueezes,
        tensor_attributes=("axis",),
        torch=lambda axis: _one_at_a_time("torch.unsqueeze({}, {})", axis),
        onnx=lambda axis: _one_at_a_time("op.Unsqueeze({}, np.array([{}], 'int64'))", axis),
        aliases=("unsqueeze2",),
        kernels=("unsqueeze", "unsqueeze_with_xshape"),
    ),
    _copying(
        "flatten",
        _flatten,
        _flattens,
        onnx=_onnx_flatten,
        aliases=("flatten_contiguous_range",),
        kernels=("flatten", "flatten_with_xshape"),
    ),
    _copying(
        "flip",
        lambda x, axis: np.flip(x, tuple(ints(axis))),
        _flips,
        torch=lambda axis: f"torch.flip(x, {ints(axis)})",
        onnx=_onnx_flip,
        aliases=("reverse",),
        large=lambda x: [{"x": x, "axis": [axis]} for axis in (0, 1)],
    ),
    _copying(
        "roll",
        _roll,
        _rolls,
        tensor_attributes=("shifts",),
        torch=lambda shifts, axis: f"torch.roll(x, shifts{'' if axis is None else ', axis'})",
        large=lambda x: [{"x": x, "shifts": -257, "axis": axis} for axis in (0, 1)],
    ),
    _copying(
        "diagonal",
        _diagonal,
        _diagonals,
        conventions=[
            ops.Convention(
                "the offset is a 32-bit attribute",
                on="paddle paddle-lite",
                when=lambda offset: offset > ops.INT32_MAX,
                may_raise=True,
            )
        ],
        large=lambda rows, columns: [{"x": normal[rows, columns, 2], "axis1": 1, "axis2": 2}],
    ),
)
