"""Ops that join tensors, and cut them into pieces."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.shape_arguments import ints, onnx_ints

# Kernels pass a fixed number of pointers at a time, and take another path past it.
_MANY = (5, 9, 17, 33, 65, 130)


def _pieces(shape: ops.Shape, axis: int, extents: list[int]) -> list[ops.Tensor]:
    at = axis % len(shape)
    return [normal[(*shape[:at], extent, *shape[at + 1 :])] for extent in extents]


def _concats() -> Samples:
    yield smoke(x=[normal[3, 17], normal[3, 20]], axis=1)
    yield core(x=[normal[2, 3], normal[4, 3]])
    for axis, extents in itertools.product((0, 1, -1), ([3], [2, 2, 2], [1, 4, 2], [0, 3, 0, 2])):
        yield core(x=_pieces((2, 3, 4), axis, extents), axis=axis)
    yield core(x=(normal[1], normal[1]), axis=-1)
    yield core(x=[normal[0, 3], normal[0, 3]], axis=0)
    yield core(x=[normal[0, 3], normal[0, 2]], axis=1)
    yield core(x=[normal[2, 0], normal[3, 0]], axis=0)
    yield from (core(x=_pieces(shape, 3, [2, 1]), axis=3) for shape in ops.HIGH_RANK)
    yield broad(x=[normal[3, 4], normal[3, 5].strided], axis=1)
    yield from (broad(x=[normal[2, n], normal[2, 8]], axis=1) for n in ops.SIZES)
    for count in _MANY:
        yield broad(x=_pieces((2, 1), 1, [at % 3 + 1 for at in range(count)]), axis=1).forward_only
    yield broad(x=_pieces((2, 1), 1, [2] * 17), axis=1)
    yield invalid(x=[normal[2, 3], normal[3, 3]], axis=1)
    yield invalid(x=[normal[2, 3], normal[2, 3]], axis=2)
    yield invalid(x=[normal[2, 3], normal[3]], axis=0)
    yield broad(x=[normal[2, 3], normal[2, 17].of(DType.INT8)], axis=1)


def _stacks() -> Samples:
    yield smoke(x=[normal[3, 17]] * 2, axis=1)
    for axis, count in itertools.product((OMITTED, 1, 2, -1, -3), (1, 3)):
        yield core(x=[normal[2, 4]] * count, axis=axis)
    yield from (core(x=(normal[()],) * 3, axis=axis) for axis in (0, -1))
    yield from (core(x=[normal[0, 3]] * 2, axis=axis) for axis in (0, 1, 2))
    yield from (core(x=[normal[shape]] * 2, axis=3) for shape in ops.HIGH_RANK)
    yield broad(x=[normal[3, 4], normal[3, 4].strided], axis=1)
    yield from (broad(x=[normal[n]] * 2, axis=at % 2) for at, n in enumerate(ops.SIZES, 1))
    yield from (broad(x=[normal[2, 3]] * count, axis=1).forward_only for count in _MANY)
    yield broad(x=[normal[2, 3]] * 17, axis=-1)
    yield invalid(x=[normal[2, 3], normal[3, 2]], axis=0)
    yield invalid(x=[normal[2, 3]] * 2, axis=3)


def _onnx_stack(x: list[ops.Tensor], axis: int) -> str:
    return f"op.Concat(*[op.Unsqueeze(each, {onnx_ints([axis])}) for each in x], axis=axis)"


def _splits() -> Samples:
    yield smoke(x=normal[3, 37], num_or_sections=[17, 20], axis=1)
    for axis, how in itertools.product((OMITTED, 1, -1), (1, 3, [1, 3, 2], (2, -1, 1))):
        yield core(x=normal[6, 6, 6], num_or_sections=how, axis=axis)
    for how in (6, [6], [-1, 2], [2, 0, 4], [0, 6], [6, -1]):
        yield core(x=normal[2, 6, 3], num_or_sections=how, axis=-2)
    yield core(x=normal[0, 4], num_or_sections=2, axis=1)
    yield core(x=normal[4, 0], num_or_sections=[1, 3], axis=0)
    yield from (core(x=normal[shape], num_or_sections=[1, -1], axis=-1) for shape in ops.HIGH_RANK)
    yield from (broad(x=normal[2, n + 8], num_or_sections=[n, 8], axis=1) for n in ops.SIZES)
    yield from (broad(x=normal[2, 2 * count], num_or_sections=count, axis=1) for count in _MANY[:4])
    yield broad(x=normal[2, 130], num_or_sections=130, axis=1).forward_only
    yield from (invalid(x=normal[2, 6], num_or_sections=how, axis=1) for how in ([2, 3], [4, 4]))
    for how in (0, -2, 4, 7, [-1, -1], [8, -1], [8, -2]):
        yield ops.undefined(x=normal[2, 6], num_or_sections=how, axis=1)


def _sections(extent: int, num_or_sections: Any) -> list[int]:
    if np.ndim(num_or_sections) == 0:
        return [extent // int(num_or_sections)] * int(num_or_sections)
    sizes = ints(num_or_sections)
    return [extent - sum(sizes) - 1 if size == -1 else size for size in sizes]


def _split(x: Array, num_or_sections: Any, axis: Any = 0) -> list[Array]:
    sizes = _sections(x.shape[axis], num_or_sections)
    ops.require(sum(sizes) == x.shape[axis] and min(sizes) >= 0, "the sections fill the axis")
    return np.split(x, np.cumsum(sizes)[:-1], int(axis))


def _onnx_split(x: ops.Tensor, num_or_sections: Any, axis: int) -> str:
    sizes = _sections(x.shape[axis], num_or_sections)
    if isinstance(num_or_sections, int):
        return f"op.Split(x, axis=axis, num_outputs={len(sizes)}, outputs={len(sizes)})"
    return f"op.Split(x, {onnx_ints(sizes)}, axis=axis, outputs={len(sizes)})"


def _torch_split(x: ops.Tensor, num_or_sections: Any, axis: int) -> str:
    if isinstance(num_or_sections, int):
        return "torch.chunk(x, num_or_sections, axis)"
    return f"torch.split(x, {_sections(x.shape[axis], num_or_sections)}, axis)"


def _large_unbinds(x: ops.Tensor) -> list[dict[str, Any]]:
    return [{"x": normal[(*x.shape, 2)], "axis": 2}, {"x": normal[(2, *x.shape)], "axis": 0}]


def _unbinds() -> Samples:
    yield smoke(x=normal[17, 3], axis=1)
    yield from (core(x=normal[2, 3, 4], axis=axis) for axis in (OMITTED, 1, 2, -1, -3))
    yield from (core(x=normal[shape]) for shape in ((1,), (3,), (1, 4), (3, 0), (2, 0, 3)))
    yield core(x=normal[4, 1, 2], axis=1)
    yield from (core(x=normal[shape], axis=-2) for shape in ops.HIGH_RANK)
    yield from (broad(x=normal[2, n]) for n in ops.SIZES)
    yield from (broad(x=normal[n, 2], axis=1) for n in ops.LENGTHS[::3])
    yield from (broad(x=normal[3, count], axis=1) for count in _MANY[:4])
    yield invalid(x=normal[2, 3], axis=2)


def _unstacks() -> Samples:
    yield from _unbinds()
    yield core(x=normal[2, 3, 4], axis=1, num=3)
    yield from (ops.undefined(x=normal[2, 3], axis=1, num=num) for num in (0, 2, 5, -1))


def _unstack(x: Array, axis: int = 0, num: int | None = None) -> list[Array]:
    ops.require(num in (None, x.shape[axis]), "num is the length of the axis")
    return [np.asarray(piece) for piece in np.moveaxis(x, axis, 0)]


_copying = partial(ops.copying, odd=ops.odd_arguments)
OPS = ops.with_calls(
    _copying(
        "concat",
        lambda x, axis=0: np.concatenate(x, int(axis)),
        _concats,
        tensor_attributes=("axis",),
        torch="torch.cat",
        onnx="op.Concat(*x, axis=axis)",
        aliases=("cat",),
        large=lambda x: [{"x": [x, x], "axis": axis} for axis in (0, 1)],
        conventions=[
            ops.refused(
                "only torch joins tensors of two dtypes",
                "",
                lambda x, dtype, target: (
                    any(each.dtype for each in x)
                    and (target.runtime != "torch" or dtype not in ops.INEXACT)
                ),
            )
        ],
    ),
    _copying(
        "stack",
        lambda x, axis=0: np.stack(x, axis),
        _stacks,
        onnx=_onnx_stack,
        large=lambda x: [{"x": [x, x], "axis": axis} for axis in (1, 2)],
    ),
    _copying(
        "split",
        _split,
        _splits,
        tensor_attributes=("axis",),
        torch=_torch_split,
        onnx=_onnx_split,
        kernels=("split", "split_with_num"),
        large=lambda x: [
            {"x": x, "num_or_sections": [x.shape[at] // 2, -1], "axis": at} for at in (0, 1)
        ],
    ),
    _copying(
        "unbind",
        lambda x, axis=0: _unstack(x, axis),
        _unbinds,
        large=_large_unbinds,
    ),
    _copying(
        "unstack",
        _unstack,
        _unstacks,
        torch=ops.NO_CALL,
        large=_large_unbinds,
    ),
)
