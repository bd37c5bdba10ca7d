"""Tensors of indices, and numpy's way to write at them.

A device need not check for an index that is out of range, so only the CPU is given one.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, require


@ops.values(dtype=DType.INT64)
def unique_index(draw: ops.Draw, extent: int, axis: int = -1) -> Array:
    """Positions along an axis, none twice in a line along the index tensor's own `axis`."""
    shape = list(draw.shape or (1, 1))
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
    count = math.ceil(draw.size / len(extents))
    rows = np.stack([draw.integers(0, extent - 1, count) for extent in extents], -1)
    return rows.ravel()[: draw.size]


@ops.values(dtype=DType.INT64)
def outside(draw: ops.Draw, position: int) -> Array:
    """A position that the axis does not have."""
    return np.full(draw.size, position)


def _tensors(arguments: Mapping[str, Any]) -> list[ops.Tensor]:
    items = (item for argument in arguments.values() for item in ops.as_list(argument))
    return [item for item in items if isinstance(item, ops.Tensor)]


def _pointing_at(position: int, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    def moved(_: str, tensor: ops.Tensor) -> ops.Tensor:
        return replace(tensor, values=outside(position)) if tensor.dtype in ops.INDICES else tensor

    return {name: ops.map_tensors(name, each, moved) for name, each in arguments.items()}


def _odd_indices(arguments: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """The far positions lie in no mapped memory, so an unchecked write spoils no later case."""
    for odd in ops.odd_arguments(arguments):
        is_emptied = any(not (each.size or each.dtype) for each in _tensors(odd))
        yield _pointing_at(0, odd) if is_emptied else odd
    if any(each.dtype in ops.INDICES for each in _tensors(arguments)):
        yield from (_pointing_at(far, arguments) for far in (2**40, -(2**40)))


_CHECKED_ON_THE_CPU = ops.refused(
    "a device need not check its indices",
    "",
    lambda target, **arguments: (
        target.device != "cpu"
        and any(each.values.name == outside.name for each in _tensors(arguments))
    ),
)


def indexing(name: str, reference: ops.Formula, calls: ops.Formula, **more: Any) -> ops.Op:
    """`copying`, for an op that takes indices."""
    more["conventions"] = [*more.get("conventions", ()), _CHECKED_ON_THE_CPU]
    return ops.copying(name, reference, calls, odd=_odd_indices, **more)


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
