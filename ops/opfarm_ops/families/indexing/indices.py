"""Tensors of indices, and numpy's way to write at them.

No case holds an index that is out of range: a device need not check for one.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, require


@ops.values(dtype=DType.INT64)
def unique_index(draw: ops.Draw, extent: int, axis: int = -1) -> Array:
    """Positions along an axis, none twice in a line along the index tensor's own `axis`."""
    shape = list(draw.shape or (1,))
    count, shape[axis] = shape[axis], extent
    ranks = draw.bits(math.prod(shape)).reshape(shape).argsort(axis, kind="stable")
    return ranks.take(np.arange(count), axis).ravel()


@ops.values(dtype=DType.INT64)
def negative_index(draw: ops.Draw, extent: int) -> Array:
    """Positions along an axis, counted from its end."""
    return draw.each_of(np.arange(-extent, 0))


@ops.values(dtype=DType.INT64)
def coordinates(draw: ops.Draw, *extents: int) -> Array:
    """Places in a tensor of these extents, one in each row, with repeats."""
    count = draw.size // len(extents)
    return np.stack([draw.integers(0, extent - 1, count) for extent in extents], -1).ravel()


def index_lists(extent: int) -> Iterator[ops.Tensor]:
    """Indices into an axis of at least 3: few, many, of both dtypes, and in telling orders."""
    yield ops.index(extent)[2 * extent + 1].of(DType.INT32)
    yield unique_index(extent)[extent]
    yield ops.literal([extent - 1, 0], DType.INT64)
    yield ops.literal([1, 1, 1], DType.INT64)
    yield ops.index(extent)[1]


def along(x: Array, axis: int, positions: Any) -> tuple[Any, ...]:
    """The key that picks these positions along one axis."""
    return (*[slice(None)] * range(x.ndim)[axis], positions)


def written(x: Array, key: Any, value: Any) -> Array:
    """A copy of `x` after `x[key] = value`."""
    places = np.arange(x.size).reshape(x.shape)[key]
    if np.ndim(value):
        require(np.bincount(np.ravel(places)).max(initial=0) < 2, "writes to one place would race")
    out = np.array(x, np.result_type(x, value) if x.dtype.kind == "f" else x.dtype)
    out[key] = value
    return out


def added(x: Array, key: Any, value: Any) -> Array:
    """A copy of `x` after `x[key] += value`, with every repeat of an index counted."""
    places = np.arange(x.size).reshape(x.shape)[key]
    out = x.flatten()
    np.add.at(out, np.ravel(places), np.broadcast_to(value, np.shape(places)).ravel())
    return out.reshape(x.shape)
