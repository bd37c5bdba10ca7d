"""Views: the memory of a tensor, read with other strides, another shape or another dtype."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import (
    OMITTED,
    Array,
    DType,
    Samples,
    broad,
    core,
    invalid,
    normal,
    smoke,
)

_NEEDS_FITTING_STRIDES = ops.Convention(
    "a view never copies, so it may refuse the strides of its input",
    when=lambda x: x.view is not None,
    may_raise=True,
)
_EMPTY_PAIRS = ops.Convention(
    "torch wants a last stride of 1, and an empty array from numpy has strides of 0",
    "torch",
    when=lambda x: not x.size,
    may_raise=True,
)


def _windows() -> Samples:
    """Windows overlap, touch, leave gaps, and stop short of the end."""
    yield smoke(x=normal[3, 37], axis=1, size=5, step=2)
    for size, step in ((3, 1), (3, 3), (2, 3), (1, 1), (8, 1), (5, 9), (4, 2)):
        yield core(x=normal[8], axis=0, size=size, step=step)
    yield from (core(x=normal[4, 5, 6], axis=axis, size=3, step=1) for axis in (0, 1, -1, -3))
    yield core(x=normal[0, 5], axis=1, size=2, step=1)
    yield core(x=normal[ops.HIGH_RANK[1]], axis=1, size=2, step=1)
    yield from (broad(x=normal[2, 2 * n], axis=1, size=n, step=n // 2 + 1) for n in (8, 33, 257))
    for axis, size, step in ((0, 6, 1), (0, 2, 0), (0, 2, -1), (1, 2, 1)):
        yield invalid(x=normal[5], axis=axis, size=size, step=step)


def _unfold(x: Array, axis: int, size: int, step: int) -> Array:
    ops.require(step > 0, "the step is positive")
    windows = np.lib.stride_tricks.sliding_window_view(x, size, axis)
    return windows.take(np.arange(0, x.shape[axis] - size + 1, step), axis % x.ndim)


# Contiguous, transposed, with gaps, overlapping, repeating, a diagonal, one element and none.
_STRIDES: tuple[tuple[list[int], list[int]], ...] = (
    *(([4, 6], [6, 1]), ([6, 4], [1, 6]), ([2, 3], [12, 2]), ([5, 4], [1, 1]), ([3, 4], [0, 2])),
    *(([4], [7]), ([2, 3, 2], [3, 2, 7]), ([1, 1], [5, 9]), ([], []), ([0, 3], [3, 1])),
)


def _stridings() -> Samples:
    yield smoke(x=normal[3, 37], shape=[5, 11], stride=[9, 2], offset=3)
    for shape, stride in _STRIDES:
        yield core(x=normal[4, 6], shape=shape, stride=stride)
        yield broad(x=normal[2, 3, 5], shape=shape, stride=stride, offset=5)
    yield broad(x=normal[2 * ops.LONG], shape=[ops.LONG], stride=[2], offset=1)
    yield from (invalid(x=normal[6], shape=[2, 3], stride=stride) for stride in ([3], [3, 1, 1]))


def _as_strided(x: Array, shape: list[int], stride: list[int], offset: int = 0) -> Array:
    steps = zip(np.indices(shape), stride, strict=True)
    ops.require(min([offset, *stride]) >= 0, "strides and the offset are not negative")
    return np.asarray(x.ravel()[offset + sum(index * step for index, step in steps)])


def _paddle_as_strided(offset: int, target: ops.Target) -> Any:
    in_bytes = ", offset * x.element_size()" if offset else ""
    return ops.eager_only(f"paddle.as_strided(x, shape, stride{in_bytes})")(target)


def _shapes() -> Samples:
    yield smoke(x=normal[3, 37], shape=[37, 3])
    for shape in ([24], [-1, 2], [2, 3, 2, 2], [1, 6, 1, 4], (4, -1)):
        yield core(x=normal[2, 3, 4], shape=shape)
    yield from (core(x=normal[()], shape=[1, 1]), core(x=normal[0, 4], shape=[2, 2, 0]))
    yield from (invalid(x=normal[6], shape=shape) for shape in ([4], [-1, -1]))


def _reinterpretations(dtype: DType, variant: DType) -> Samples:
    yield smoke(x=normal[3, 32])
    yield from (core(x=normal[shape]) for shape in ((16,), (2, 1, 3, 8)))
    yield core(x=ops.wide[5, 8])
    if ops.NUMPY[variant].itemsize > ops.NUMPY[dtype].itemsize:
        yield invalid(x=normal[8, 3])


def _reinterpret(x: Array, dtype: DType, variant: DType) -> Array:
    return ops.widen(np.ascontiguousarray(ops.round_to(x, dtype)).view(ops.NUMPY[variant]))


def _any_shapes(*last: int) -> Samples:
    yield smoke(x=normal[3, 37, *last])
    yield from (core(x=normal[*shape, *last]) for shape in ((), (1,), (0, 3), (2, 3, 4, 5)))
    yield from (broad(x=normal[length, *last]) for length in (7, 64, 257, ops.LONG))


def _as_complex(x: Array) -> Array:
    ops.require(x.shape[-1:] == (2,), "the last axis holds the two parts")
    return np.ascontiguousarray(x).view(np.complex128)[..., 0]


def _as_real(x: Array) -> Array:
    return np.stack([x.real, x.imag], axis=-1)


def _narrowings() -> Samples:
    yield smoke(x=normal[5, 37], axis=1, start=3, length=20)
    bounds = ((0, 7), (2, 1), (-3, 2), (6, 1), (3, 0))
    for axis, (start, length) in zip(itertools.cycle((0, 1, -1)), bounds):
        yield core(x=normal[7, 7, 7], axis=axis, start=start, length=length)
    yield invalid(x=normal[7], axis=0, start=5, length=3)


def _narrow(x: Array, axis: int, start: int, length: int) -> Array:
    first = start + x.shape[axis] * (start < 0)
    ops.require(min(first, length) >= 0, "the part lies within the axis")
    return x.take(np.arange(first, first + length), axis)


def _unflattenings() -> Samples:
    yield smoke(x=normal[3, 36], axis=1, shape=[4, 9])
    for axis, shape in ((0, [2, 3]), (1, [-1, 2]), (-1, (1, 6, 1)), (-2, [6])):
        yield core(x=normal[6, 6, 6], axis=axis, shape=shape)
    yield invalid(x=normal[3, 6], axis=1, shape=[4, 2])


def _unflatten(x: Array, axis: int, shape: list[int]) -> Array:
    at = range(x.ndim)[axis]
    return x.reshape(*x.shape[:at], *shape, *x.shape[at + 1 :])


def _moves() -> Samples:
    yield smoke(x=normal[3, 5, 7], source=0, destination=2)
    for source, destination in ((-1, 0), (1, 1), ([0, 1], [3, 0]), ((3, -3, 0), (0, 2, -1))):
        yield core(x=normal[2, 3, 4, 5], source=source, destination=destination)
    yield core(x=normal[2, 0, 3], source=1, destination=0)
    yield invalid(x=normal[2, 3], source=[0, 0], destination=[0, 1])


def _uneven_splits() -> Samples:
    yield smoke(x=normal[37, 3], parts=3)
    for parts, axis in ((1, OMITTED), (4, 1), (7, -1), ([2, 5], 1), ([-3], 0), ((1, 1, 4), -1)):
        yield core(x=normal[5, 7], parts=parts, axis=axis)
    yield from (broad(x=normal[3, 2], parts=parts) for parts in (5, [2, 9]))
    yield invalid(x=normal[4], parts=0)


_NATIVE_WIDTHS = (DType.UINT8, DType.FLOAT16, DType.INT32, DType.FLOAT32, DType.INT64)
# These only work out the arguments of a kernel that another op tries in every dtype.
_wrapper = partial(ops.copying, dtypes=(DType.INT64, DType.FLOAT16, DType.FLOAT32, DType.FLOAT64))

OPS = ops.with_calls(
    ops.copying(
        "tensor_unfold",
        _unfold,
        _windows,
        gradient_budget=ops.SCATTERED_SUMS,
        paddle=ops.eager_only("x.unfold(axis, size, step)"),
        torch="x.unfold(axis, size, step)",
    ),
    ops.copying(
        "as_strided",
        _as_strided,
        _stridings,
        gradient_budget=ops.SCATTERED_SUMS,
        conventions=[
            ops.refused("it addresses the memory beneath a view", "", lambda x: x.view is not None)
        ],
        paddle=_paddle_as_strided,
    ),
    ops.copying(
        "view",
        lambda x, shape: x.reshape(shape),
        _shapes,
        conventions=[_NEEDS_FITTING_STRIDES],
        paddle=ops.eager_only("paddle.view(x, shape)"),
        torch="x.view(shape)",
        aliases=("view_shape", "view_as"),
        kernels=("view_shape",),
    ),
    ops.Op(
        "view_dtype",
        _reinterpret,
        _reinterpretations,
        dtypes=(*_NATIVE_WIDTHS, DType.BFLOAT16, DType.FLOAT64, DType.COMPLEX64),
        variants=_NATIVE_WIDTHS,
        result=lambda variant: variant,
        budget=ops.EXACT,
        conventions=[_NEEDS_FITTING_STRIDES],
        paddle=ops.eager_only("paddle.view(x, variant)"),
        torch="x.view(variant)",
    ),
    ops.copying(
        "as_complex",
        _as_complex,
        lambda: [*_any_shapes(2), invalid(x=normal[4, 3])],
        dtypes=ops.WIDE_FLOATS,
        gradient={"x": lambda dy: _as_real(dy)},
        conventions=[_NEEDS_FITTING_STRIDES, _EMPTY_PAIRS],
        torch="torch.view_as_complex",
        aliases=("view_as_complex",),
    ),
    ops.copying(
        "as_real",
        _as_real,
        lambda: _any_shapes(),
        dtypes=ops.COMPLEX,
        gradient={"x": lambda dy: _as_complex(dy)},
        conventions=[_EMPTY_PAIRS],
        torch="torch.view_as_real",
        aliases=("view_as_real",),
    ),
    _wrapper(
        "narrow",
        _narrow,
        _narrowings,
        gradient_dtypes=ops.WIDE_FLOATS,
        paddle=ops.eager_only("paddle.narrow(x, axis, start, length)"),
        kernels=("as_strided",),
    ),
    _wrapper("unflatten", _unflatten, _unflattenings, kernels=("reshape",)),
    _wrapper(
        "moveaxis",
        lambda x, source, destination: np.moveaxis(x, source, destination),
        _moves,
        aliases=("movedim",),
        kernels=("transpose",),
    ),
    _wrapper(
        "tensor_split",
        lambda x, parts, axis=0: np.array_split(x, parts, axis),
        _uneven_splits,
        kernels=("split", "slice"),
    ),
)
