"""Ops that write or add at indices. Which of two writes to one place wins is never tested."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.indexing.indices import (
    added,
    along,
    coordinates,
    index_lists,
    indexing,
    negative_index,
    unique_index,
    written,
)


def _rows(shape: ops.Shape, positions: ops.Tensor) -> dict[str, ops.Tensor]:
    return {"x": normal[shape], "index": positions, "updates": normal[positions.shape + shape[1:]]}


def _scatters() -> Samples:
    yield smoke(**_rows((7, 17), unique_index(7)[4]))
    for shape in ((5,), (5, 1), (5, 3, 4)):
        yield core(**_rows(shape, unique_index(5)[3].of(DType.INT32)), overwrite=True)
        for at, positions in enumerate(index_lists(5)):
            yield (broad if at else core)(**_rows(shape, positions), overwrite=False)
    for overwrite in (OMITTED, False):
        for positions in (
            ops.index(5)[()],
            ops.index(5)[0],
            unique_index(5)[5],
            negative_index(5)[3],
        ):
            yield core(**_rows((5, 3), positions), overwrite=overwrite)
        yield core(**_rows((5, 0), unique_index(5)[2]), overwrite=overwrite)
        yield broad(**_rows(ops.HIGH_RANK[1], unique_index(2)[1]), overwrite=overwrite)
        yield broad(**_rows((ops.LONG,), unique_index(ops.LONG)[ops.LONG - 9]), overwrite=overwrite)
    yield from (broad(**_rows((3, n), unique_index(3)[2])) for n in ops.LENGTHS[::2])
    yield from (broad(**_rows((3, n), ops.index(3)[4]), overwrite=False) for n in ops.LENGTHS[1::2])
    yield broad(**_rows((9, 2), ops.index(9)[1025]), overwrite=False)
    yield invalid(x=normal[5, 3], index=unique_index(5)[3], updates=normal[3, 4])


def _scatter(x: Array, index: Array, updates: Array, overwrite: bool = True) -> Array:
    """Without `overwrite`, the rows that are named start from zero."""
    ops.require(updates.shape == index.shape + x.shape[1:], "a row of updates for each index")
    return written(x, index, updates) if overwrite else added(written(x, index, 0), index, updates)


def _torch_scatter(index: ops.Tensor, overwrite: bool) -> str | None:
    if not index.ndim:
        return None
    if overwrite:
        return "x.index_copy(0, index.long(), updates)"
    return "x.index_fill(0, index.long(), 0).index_add(0, index, updates)"


def _onnx_scatter(overwrite: bool) -> str | None:
    rows = "op.Unsqueeze(op.Cast(index, to=7), np.array([-1], 'int64'))"
    return f"op.ScatterND(x, {rows}, updates)" if overwrite else None


def _places(shape: ops.Shape, places: ops.Tensor) -> dict[str, ops.Tensor]:
    updates = normal[places.shape[:-1] + shape[places.shape[-1] :]]
    return {"x": normal[shape], "index": places, "updates": updates}


def _nd_additions() -> Samples:
    yield smoke(**_places((7, 17), unique_index(7, -2)[4, 1]))
    shape = (3, 4, 5)
    batches = ((), (1,), (19,), (2, 3), (0,))
    for at, (depth, batch) in enumerate(itertools.product((1, 2, 3), batches)):
        places = coordinates(*shape[:depth])[(*batch, depth)]
        yield core(**_places(shape, places.of(DType.INT32) if at % 2 else places))
    yield core(**_places((6,), coordinates(6)[9, 1]))
    yield core(**_places((4, 4, 3), negative_index(4)[5, 2]))
    yield core(**_places((3, 0), coordinates(3)[2, 1]))
    yield from (broad(**_places(each, coordinates(*each[:4])[3, 4])) for each in ops.HIGH_RANK)
    yield from (broad(**_places((3, n), coordinates(3)[4, 1])) for n in ops.LENGTHS[::2])
    yield from (broad(**_places((9, 7), coordinates(9, 7)[n, 2])) for n in ops.LENGTHS[1::2])
    yield broad(**_places((ops.LONG,), coordinates(ops.LONG)[ops.LONG, 1]))
    yield invalid(x=normal[3, 4], index=coordinates(3)[2, 1], updates=normal[2, 5])


def _nd_key(index: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(index, -1, 0))


def _scatter_nd_add(x: Array, index: Array, updates: Array) -> Array:
    ops.require(updates.shape == x[_nd_key(index)].shape, "an update for each place")
    return added(x, _nd_key(index), updates)


def _lines(shape: ops.Shape, positions: ops.Tensor, axis: int) -> dict[str, Any]:
    extents = list(shape)
    extents[axis] = positions.size
    return {"x": normal[shape], "index": positions, "axis": axis, "value": normal[extents]}


def _index_additions(dtype: DType) -> Samples:
    yield smoke(**_lines((5, 17), unique_index(17)[9], 1))
    shape = (3, 4, 5)
    for nth, axis in enumerate((0, 1, 2, -1, -3)):
        for at, positions in enumerate(index_lists(shape[axis])):
            yield (core if at in (0, nth) else broad)(**_lines(shape, positions, axis))
    yield from (core(**_lines((n,), ops.index(n)[4], 0)) for n in (1, 6))
    yield from (core(**_lines(shape, ops.index(4)[5], 1), alpha=alpha) for alpha in (2, 0))
    yield core(**_lines((4, 4), negative_index(4)[5], 1))
    yield core(**_lines((4, 4), ops.index(4)[0], 1))
    yield core(**_lines((3, 0), ops.index(3)[2], 0))
    yield from (broad(**_lines(each, ops.index(2)[3], -1)) for each in ops.HIGH_RANK)
    yield from (broad(**_lines((3, n), ops.index(3)[4], 0)) for n in ops.LENGTHS[::2])
    yield from (broad(**_lines((2, 9), ops.index(9)[n], 1)) for n in ops.LENGTHS[1::2])
    yield broad(**_lines((ops.LONG,), ops.index(ops.LONG)[ops.LONG], 0))
    yield broad(x=ops.const(0)[2], index=ops.index(2)[200], axis=0, value=ops.positive[200])
    yield invalid(x=normal[3, 4], index=ops.index(3)[2], axis=0, value=normal[2, 5])
    if dtype in ops.INEXACT:
        yield from (core(**_lines(shape, ops.index(4)[5], 1), alpha=each) for each in (0.5, -2))


def _index_add(x: Array, index: Array, axis: int, value: Array, alpha: float = 1) -> Array:
    ops.require(value.shape == np.take(x, index, axis).shape, "a slice of values for each index")
    return added(x, along(x, axis, index), value * alpha)


def _index_add_sizes(x: Array, index: Array, axis: int, value: Array, alpha: float) -> Array:
    return _index_add(np.abs(x), index, axis, np.abs(value), abs(alpha))


def _index_add_terms(x: Array, index: Array, axis: int, value: Array) -> Array:
    return _index_add(np.ones(x.shape), index, axis, np.ones(value.shape))


def _puts() -> Samples:
    yield smoke(x=normal[7, 17], indices=(unique_index(7)[5], ops.index(17)[5]), value=normal[5])
    rows = unique_index(4)[3]
    puts: list[tuple[tuple[ops.Tensor, ...], ops.Shape]] = [
        ((rows,), (3, 5, 6)),
        ((rows,), (5, 1)),
        ((rows.of(DType.INT32), ops.index(5)[3].of(DType.INT32)), (3, 6)),
        ((rows, ops.index(5)[3], ops.index(6)[3]), (1,)),
        ((rows, ops.index(5)[3]), ()),
        ((unique_index(4, -2)[3, 1], unique_index(5)[2]), (3, 2, 6)),
        ((negative_index(4)[3], negative_index(5)[3]), (6,)),
        ((ops.index(4)[0],), (0, 5, 6)),
        ((ops.mask[4, 5],), (6,)),
        ((ops.mask[4, 5, 6],), ()),
        ((ops.mask(0)[4],), (1,)),
        ((ops.literal([True, False, True, True], DType.BOOL), ops.index(5)[3]), (3, 6)),
    ]
    for at, ((indices, shape), accumulate) in enumerate(itertools.product(puts, (OMITTED, True))):
        tier = core if at % 4 in (0, 3) else broad
        yield tier(x=normal[4, 5, 6], indices=indices, value=normal[shape], accumulate=accumulate)
    for n in (*ops.LENGTHS[::3], 11):
        repeated = (ops.index(3)[n], ops.index(2)[n])
        tier = core if n == 11 else broad
        yield tier(x=normal[3, 2], indices=repeated, value=normal[n], accumulate=True)
    for n in ops.SIZES[::2]:
        yield broad(x=normal[n + 1], indices=(unique_index(n + 1)[n],), value=normal[n])
    yield invalid(x=normal[4, 5], indices=(rows,), value=normal[3, 4])


def _index_put(x: Array, indices: Any, value: Array, accumulate: bool = False) -> Array:
    return (added if accumulate else written)(x, tuple(indices), value)


_adding = partial(indexing, dtypes=ops.NUMBERS, budget=ops.SCATTERED_SUMS)
OPS = ops.with_calls(
    _adding(
        "scatter",
        _scatter,
        _scatters,
        budget=lambda overwrite: ops.EXACT if overwrite else ops.SCATTERED_SUMS,
        gradient={
            "x": lambda dy, index: written(dy, index, 0),
            "updates": lambda dy, index: dy[index],
        },
        torch=_torch_scatter,
        onnx=_onnx_scatter,
        large=lambda x, rows: [
            _rows(x.shape, unique_index(rows)[rows // 2]),
            {**_rows(x.shape, ops.index(rows)[rows]), "overwrite": False},
        ],
    ),
    _adding(
        "scatter_nd_add",
        _scatter_nd_add,
        _nd_additions,
        gradient={"x": lambda dy: dy, "updates": lambda dy, index: dy[_nd_key(index)]},
        torch="x.index_put(index.unbind(-1), updates, accumulate=True)",
        onnx="op.ScatterND(x, op.Cast(index, to=7), updates, reduction='add')",
        large=lambda x, rows: [
            _places(x.shape, coordinates(rows)[rows, 1]),
            _places(x.shape, coordinates(*x.shape)[x.size // 2, 2]),
        ],
    ),
    _adding(
        "index_add",
        _index_add,
        _index_additions,
        gradient={
            "x": lambda dy: dy,
            "value": lambda dy, index, axis, alpha: np.take(dy, index, axis) * alpha,
        },
        torch="torch.index_add(x, axis, index, value, alpha=alpha)",
        large=lambda x: [_lines(x.shape, ops.index(n)[n], at) for at, n in enumerate(x.shape)],
        budget=replace(ops.SCATTERED_SUMS, magnitudes=_index_add_sizes, terms=_index_add_terms),
    ),
    indexing(
        "index_put",
        _index_put,
        _puts,
        budget=lambda accumulate: ops.SCATTERED_SUMS if accumulate else ops.EXACT,
        gradient={
            "x": lambda dy, indices, accumulate: dy if accumulate else written(dy, indices, 0),
            "value": lambda dy, indices: dy[indices],
        },
        gradient_budget=ops.SUMS,
        large=lambda x, rows: [
            {"x": x, "indices": (unique_index(rows)[rows],), "value": x},
            {"x": x, "indices": (ops.index(rows)[rows],), "value": x, "accumulate": True},
        ],
    ),
)
