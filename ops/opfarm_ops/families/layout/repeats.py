"""Ops that repeat elements, so that their gradients are sums."""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.shape_arguments import ints, onnx_ints

# More terms in a gradient than float16 can count.
_MANY_COPIES = 5000

_TILINGS: tuple[tuple[ops.Shape, ops.Shape], ...] = (
    ((2, 3), (1, 1)),
    ((2, 3), (3, 1)),
    ((2, 3), (2,)),
    ((2, 3), (2, 1, 3)),
    ((2, 3, 4), (2, 2)),
    ((1, 3, 1), (4, 2, 3)),
    ((5,), (3,)),
    ((), ()),
    ((), (3,)),
    ((), (2, 3)),
    ((0, 3), (2, 2)),
    ((2, 0), (3, 1, 2)),
    ((2, 1, 3, 2, 2), (1, 2, 2, 1, 2)),
    ((2, 3, 1, 2, 2, 3), (2, 1, 2, 1, 2, 1)),
)


def _tiles() -> Samples:
    yield smoke(x=normal[3, 17], repeat_times=[2, 3])
    yield from (core(x=normal[shape], repeat_times=[*times]) for shape, times in _TILINGS)
    yield core(x=normal[2, 3], repeat_times=(2, 2))
    yield from (broad(x=normal[n], repeat_times=[2]) for n in ops.SIZES)
    yield from (broad(x=normal[2, 3], repeat_times=[1, n]) for n in ops.LENGTHS[::3])
    yield broad(x=normal[1, 2], repeat_times=[_MANY_COPIES, 1])
    yield invalid(x=normal[2, 3], repeat_times=[2, -2])
    yield from (ops.undefined(x=normal[2, 3], repeat_times=times) for times in ([2, 0], [1] * 10))


def _onnx_tile(x: ops.Tensor, repeat_times: list[int]) -> str | None:
    times = [1] * (x.ndim - len(repeat_times)) + [*repeat_times]
    return f"op.Tile(x, {onnx_ints(times)})" if len(times) == x.ndim else None


def _expansions() -> Iterator[tuple[ops.Tier, ops.Shape, ops.Shape]]:
    yield smoke, (3, 1), (2, 3, 17)
    yield from ((core, (), target) for target in ((), (1,), (2, 3)))
    for tier, pairs in ((core, ops.BROADCASTS), (core, ops.EMPTY_BROADCASTS)):
        for first, second in pairs:
            target = np.broadcast_shapes(first, second)
            yield tier, second, target
            yield broad, first, target
    yield from ((broad, (2, 1), (2, n)) for n in ops.LENGTHS[::2])
    yield from ((broad, (n,), (2, n)) for n in ops.SIZES[::2])
    yield broad, (2,), (_MANY_COPIES, 2)
    yield broad, (2, 1), (2, ops.LONG)


def _expands() -> Samples:
    yield from (tier(x=normal[source], shape=[*target]) for tier, source, target in _expansions())
    for shape in ([-1, 4], (2, -1, 4), [-1, -1], [2, 3, -1]):
        yield core(x=normal[3, 1], shape=shape)
    yield from (invalid(x=normal[3, 2], shape=shape) for shape in ([3, 4], [2, 2]))
    yield from (ops.undefined(x=normal[3, 1], shape=shape) for shape in ([0, 4], [-1, 3, 4]))


def _target(x: Array | ops.Tensor, shape: Any) -> list[int]:
    """-1 keeps the input's extent."""
    extents = ints(shape)
    return [x.shape[at - len(extents)] if n == -1 else n for at, n in enumerate(extents)]


def _lines(x: ops.Tensor) -> list[ops.Tensor]:
    """A row and a column of this matrix."""
    return [normal[x.shape[1]], normal[x.shape[0], 1]]


def _expands_as() -> Samples:
    yield from (tier(x=normal[source], y=normal[target]) for tier, source, target in _expansions())
    yield invalid(x=normal[3, 2], y=normal[3, 4])


def _meshgrids() -> Samples:
    yield smoke(x=[normal[3], normal[17]])
    lengths = ((4,), (1, 1), (3, 3), (2, 3, 4), (4, 1, 2), (2, 0), (2, 3, 1, 2, 2, 3))
    for each, indexing in itertools.product(lengths, (OMITTED, "xy")):
        yield core(x=[normal[n] for n in each], indexing=indexing)
    yield core(x=[normal[()], normal[3]])
    yield core(x=[normal[2], normal[3]], indexing="ij")
    yield from (broad(x=[normal[2], normal[n]]) for n in ops.SIZES[::2])
    yield broad(x=[normal[_MANY_COPIES], normal[2]])


def _interleavings() -> Samples:
    yield smoke(x=normal[3, 17], repeats=2, axis=1)
    for axis, count in ((OMITTED, 24), (0, 2), (1, 3), (-1, 4)):
        yield from (core(x=normal[2, 3, 4], repeats=times, axis=axis) for times in (1, 3))
        for dtype in ops.INDICES:
            yield core(x=normal[2, 3, 4], repeats=ops.integers(0, 3)[count].of(dtype), axis=axis)
    for counts in ([0, 2, 0], [0, 0, 0], [0, 0, 3]):
        yield core(x=normal[2, 3], repeats=ops.literal(counts, DType.INT64), axis=1)
    yield core(x=normal[()], repeats=3)
    yield core(x=normal[2, 3], repeats=2, axis=1, output_size=6)
    yield core(x=normal[3], repeats=ops.literal([2, 0, 3], DType.INT64), output_size=5)
    yield from (core(x=normal[0, 3], repeats=2, axis=axis) for axis in (OMITTED, 0, 1))
    yield from (broad(x=normal[n], repeats=2, axis=0) for n in ops.SIZES[::2])
    yield from (broad(x=normal[2, n], repeats=3, axis=0) for n in ops.LENGTHS[1::2])
    yield broad(x=normal[2, 3, 1, 2, 2, 3], repeats=2, axis=3)
    yield broad(x=normal[2], repeats=300)
    yield invalid(x=normal[2, 3], repeats=ops.literal([1, 2], DType.INT64), axis=1)
    yield invalid(x=normal[2, 3], repeats=-1, axis=1)
    yield from (
        core(x=normal[2, 3], repeats=ops.const(2)[one].of(DType.INT64), axis=1)
        for one in ((), (1,))
    )
    for repeats in (0, ops.literal([2, -1, 3], DType.INT64), ops.literal([[1, 2, 3]], DType.INT64)):
        yield ops.undefined(x=normal[2, 3], repeats=repeats, axis=1)


def _repeat_interleave(
    x: Array, repeats: Any, axis: int | None = None, output_size: int | None = None
) -> Array:
    out = np.repeat(x, repeats, axis)
    ops.require(output_size in (None, out.shape[axis or 0]), "output_size is the result's length")
    ops.require(
        np.shape(repeats) in ((), (1,), (x.size if axis is None else x.shape[axis],)),
        "a count each",
    )
    return out


_copying = partial(ops.copying, odd=ops.odd_arguments)
_repeating = partial(_copying, gradient_budget=ops.SUMS)
OPS = ops.with_calls(
    _repeating(
        "tile",
        lambda x, repeat_times: np.tile(x, ints(repeat_times)),
        _tiles,
        tensor_attributes=("repeat_times",),
        onnx=_onnx_tile,
        large=lambda x: [{"x": x, "repeat_times": times} for times in ([2, 1], [1, 2])],
    ),
    _repeating(
        "expand",
        lambda x, shape: np.broadcast_to(x, _target(x, shape)),
        _expands,
        tensor_attributes=("shape",),
        torch="x.expand(shape)",
        onnx=lambda x, shape: f"op.Expand(x, {onnx_ints(_target(x, shape))})",
        aliases=("expand_v2", "broadcast_to"),
        large=lambda x: [{"x": line, "shape": [*x.shape]} for line in _lines(x)],
    ),
    _repeating(
        "expand_as",
        lambda x, y: np.broadcast_to(x, y.shape),
        _expands_as,
        torch="x.expand_as(y)",
        onnx="op.Expand(x, op.Shape(y))",
        aliases=("expand_as_v2",),
        large=lambda x: [{"x": line, "y": x} for line in _lines(x)],
    ),
    _repeating(
        "meshgrid",
        lambda x, indexing="ij": list(np.meshgrid(*x, indexing=indexing)),
        _meshgrids,
        large=lambda rows, columns: [{"x": [normal[rows], normal[columns]]}],
    ),
    _copying(
        "repeat_interleave",
        _repeat_interleave,
        _interleavings,
        gradient_budget=ops.SCATTERED_SUMS,
        torch="torch.repeat_interleave(x, repeats, axis, output_size=output_size)",
        kernels=("repeat_interleave", "repeat_interleave_with_tensor_index"),
        large=lambda x, rows: [
            {"x": x, "repeats": ops.integers(0, 2)[rows].of(DType.INT64), "axis": 0},
            {"x": x, "repeats": 2, "axis": 1},
        ],
    ),
    torch_keywords=True,
)
