"""Ops that write or add at indices. Which of two writes to one place wins is never tested."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Shape, Tensor
from opfarm_ops.budgets import EXACT, SCATTERED_SUMS, SUMS
from opfarm_ops.declaration import require
from opfarm_ops.domains import const, index, literal, mask, normal, positive
from opfarm_ops.dtypes import NUMBERS, Array
from opfarm_ops.families.conventions import since
from opfarm_ops.families.indexing.indices import (
    added,
    along,
    coordinates,
    index_lists,
    negative_index,
    no_negative_indices,
    unique_index,
    written,
)
from opfarm_ops.families.layout.family import copying
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, smoke
from opfarm_ops.shapes import HIGH_RANK, LENGTHS, LONG, SIZES
from opfarm_ops.vocabulary import DType


def _rows(shape: Shape, positions: Tensor) -> dict[str, Tensor]:
    return {"x": normal[shape], "index": positions, "updates": normal[positions.shape + shape[1:]]}


def _scatters() -> Iterator[Sample]:
    yield smoke(**_rows((7, 17), unique_index(7)[4]))
    for shape in ((5,), (5, 1), (5, 3, 4)):
        yield core(**_rows(shape, unique_index(5)[3].of(DType.INT32)), overwrite=True)
        for at, positions in enumerate(index_lists(5)):
            yield (broad if at else core)(**_rows(shape, positions), overwrite=False)
    for overwrite in (OMITTED, False):
        for positions in (index(5)[()], index(5)[0], unique_index(5)[5], negative_index(5)[3]):
            yield core(**_rows((5, 3), positions), overwrite=overwrite)
        yield core(**_rows((5, 0), unique_index(5)[2]), overwrite=overwrite)
        yield broad(**_rows(HIGH_RANK[1], unique_index(2)[1]), overwrite=overwrite)
        yield broad(**_rows((LONG,), unique_index(LONG)[LONG - 9]), overwrite=overwrite)
    yield from (broad(**_rows((3, n), unique_index(3)[2])) for n in LENGTHS[::2])
    yield from (broad(**_rows((3, n), index(3)[4]), overwrite=False) for n in LENGTHS[1::2])
    yield broad(**_rows((9, 2), index(9)[1025]), overwrite=False)
    yield invalid(x=normal[5, 3], index=unique_index(5)[3], updates=normal[3, 4])


def _scatter(x: Array, index: Array, updates: Array, overwrite: bool = True) -> Array:
    """Without `overwrite`, the rows that are named start from zero."""
    require(updates.shape == index.shape + x.shape[1:], "a row of updates for each index")
    return written(x, index, updates) if overwrite else added(written(x, index, 0), index, updates)


def _torch_scatter(index: Tensor, overwrite: bool) -> str | None:
    if not index.ndim:
        return None
    if overwrite:
        return "x.index_copy(0, index.long(), updates)"
    return "x.index_fill(0, index.long(), 0).index_add(0, index, updates)"


def _onnx_scatter(overwrite: bool) -> str | None:
    rows = "op.Unsqueeze(op.Cast(index, to=7), np.array([-1], 'int64'))"
    return f"op.ScatterND(x, {rows}, updates)" if overwrite else None


def _places(shape: Shape, places: Tensor) -> dict[str, Tensor]:
    updates = normal[places.shape[:-1] + shape[places.shape[-1] :]]
    return {"x": normal[shape], "index": places, "updates": updates}


def _nd_additions() -> Iterator[Sample]:
    yield smoke(**_places((7, 17), unique_index(7, -2)[4, 1]))
    shape = (3, 4, 5)
    batches = ((), (1,), (19,), (2, 3), (0,))
    for at, (depth, batch) in enumerate(itertools.product((1, 2, 3), batches)):
        places = coordinates(*shape[:depth])[(*batch, depth)]
        yield core(**_places(shape, places.of(DType.INT32) if at % 2 else places))
    yield core(**_places((6,), coordinates(6)[9, 1]))
    yield core(**_places((4, 4, 3), negative_index(4)[5, 2]))
    yield core(**_places((3, 0), coordinates(3)[2, 1]))
    yield from (broad(**_places(each, coordinates(*each[:4])[3, 4])) for each in HIGH_RANK)
    yield from (broad(**_places((3, n), coordinates(3)[4, 1])) for n in LENGTHS[::2])
    yield from (broad(**_places((9, 7), coordinates(9, 7)[n, 2])) for n in LENGTHS[1::2])
    yield broad(**_places((LONG,), coordinates(LONG)[LONG, 1]))
    yield invalid(x=normal[3, 4], index=coordinates(3)[2, 1], updates=normal[2, 5])


def _nd_key(index: Array) -> tuple[Array, ...]:
    return tuple(np.moveaxis(index, -1, 0))


def _scatter_nd_add(x: Array, index: Array, updates: Array) -> Array:
    require(updates.shape == x[_nd_key(index)].shape, "an update for each place")
    return added(x, _nd_key(index), updates)


def _lines(shape: Shape, positions: Tensor, axis: int) -> dict[str, Any]:
    extents = list(shape)
    extents[axis] = positions.size
    return {"x": normal[shape], "index": positions, "axis": axis, "value": normal[extents]}


def _index_additions() -> Iterator[Sample]:
    yield smoke(**_lines((5, 17), unique_index(17)[9], 1))
    shape = (3, 4, 5)
    for turn, axis in enumerate((0, 1, 2, -1, -3)):
        for at, positions in enumerate(index_lists(shape[axis])):
            yield (core if at in (0, turn) else broad)(**_lines(shape, positions, axis))
    yield from (core(**_lines((n,), index(n)[4], 0)) for n in (1, 6))
    yield from (core(**_lines(shape, index(4)[5], 1), alpha=alpha) for alpha in (2, 0))
    yield core(**_lines((4, 4), negative_index(4)[5], 1))
    yield core(**_lines((4, 4), index(4)[0], 1))
    yield core(**_lines((3, 0), index(3)[2], 0))
    yield from (broad(**_lines(each, index(2)[3], -1)) for each in HIGH_RANK)
    yield from (broad(**_lines((3, n), index(3)[4], 0)) for n in LENGTHS[::2])
    yield from (broad(**_lines((2, 9), index(9)[n], 1)) for n in LENGTHS[1::2])
    yield broad(**_lines((LONG,), index(LONG)[LONG], 0))
    yield broad(x=const(0)[2], index=index(2)[200], axis=0, value=positive[200])
    yield invalid(x=normal[3, 4], index=index(3)[2], axis=0, value=normal[2, 5])


def _index_add(x: Array, index: Array, axis: int, value: Array, alpha: int = 1) -> Array:
    require(value.shape == np.take(x, index, axis).shape, "a slice of values for each index")
    return added(x, along(x, axis, index), value * alpha)


def _puts() -> Iterator[Sample]:
    yield smoke(x=normal[7, 17], indices=(unique_index(7)[5], index(17)[5]), value=normal[5])
    rows = unique_index(4)[3]
    puts: list[tuple[tuple[Tensor, ...], Shape]] = [
        ((rows,), (3, 5, 6)),
        ((rows,), (5, 1)),
        ((rows.of(DType.INT32), index(5)[3].of(DType.INT32)), (3, 6)),
        ((rows, index(5)[3], index(6)[3]), (1,)),
        ((rows, index(5)[3]), ()),
        ((unique_index(4, -2)[3, 1], unique_index(5)[2]), (3, 2, 6)),
        ((negative_index(4)[3], negative_index(5)[3]), (6,)),
        ((index(4)[0],), (0, 5, 6)),
        ((mask[4, 5],), (6,)),
        ((mask[4, 5, 6],), ()),
        ((mask(0)[4],), (1,)),
        ((literal([True, False, True, True], DType.BOOL), index(5)[3]), (3, 6)),
    ]
    for at, ((indices, shape), accumulate) in enumerate(itertools.product(puts, (OMITTED, True))):
        tier = core if at % 4 in (0, 3) else broad
        yield tier(x=normal[4, 5, 6], indices=indices, value=normal[shape], accumulate=accumulate)
    for n in (*LENGTHS[::3], 11):
        repeated = (index(3)[n], index(2)[n])
        tier = core if n == 11 else broad
        yield tier(x=normal[3, 2], indices=repeated, value=normal[n], accumulate=True)
    for n in SIZES[::2]:
        yield broad(x=normal[n + 1], indices=(unique_index(n + 1)[n],), value=normal[n])
    yield invalid(x=normal[4, 5], indices=(rows,), value=normal[3, 4])


def _index_put(x: Array, indices: Any, value: Array, accumulate: bool = False) -> Array:
    return (added if accumulate else written)(x, tuple(indices), value)


OPS = [
    copying(
        "scatter",
        _scatter,
        _scatters,
        dtypes=NUMBERS,
        budget=lambda overwrite: EXACT if overwrite else SCATTERED_SUMS,
        gradient={
            "x": lambda dy, index: written(dy, index, 0),
            "updates": lambda dy, index: dy[index],
        },
        conventions=[no_negative_indices("torch paddle<3")],
        paddle="paddle.scatter(x, index, updates, overwrite=overwrite)",
        torch=_torch_scatter,
        onnx=_onnx_scatter,
    ),
    copying(
        "scatter_nd_add",
        _scatter_nd_add,
        _nd_additions,
        dtypes=NUMBERS,
        budget=SCATTERED_SUMS,
        gradient={"x": lambda dy: dy, "updates": lambda dy, index: dy[_nd_key(index)]},
        conventions=[no_negative_indices("paddle<3")],
        paddle="paddle.scatter_nd_add(x, index, updates)",
        torch="x.index_put(index.unbind(-1), updates, accumulate=True)",
        onnx="op.ScatterND(x, op.Cast(index, to=7), updates, reduction='add')",
    ),
    copying(
        "index_add",
        _index_add,
        _index_additions,
        dtypes=NUMBERS,
        budget=SCATTERED_SUMS,
        gradient={
            "x": lambda dy: dy,
            "value": lambda dy, index, axis, alpha: np.take(dy, index, axis) * alpha,
        },
        conventions=[
            no_negative_indices("torch paddle<3"),
            since("3.3", "alpha", lambda alpha: alpha != 1),
        ],
        paddle="paddle.index_add(x, index, axis, value, alpha=alpha)",
        torch="torch.index_add(x, axis, index, value, alpha=alpha)",
    ),
    copying(
        "index_put",
        _index_put,
        _puts,
        budget=lambda accumulate: SCATTERED_SUMS if accumulate else EXACT,
        gradient={
            "x": lambda dy, indices, accumulate: dy if accumulate else written(dy, indices, 0),
            "value": lambda dy, indices: dy[indices],
        },
        gradient_budget=SUMS,
        paddle="paddle.index_put(x, indices, value, accumulate=accumulate)",
        torch="torch.index_put(x, indices, value, accumulate)",
    ),
]
