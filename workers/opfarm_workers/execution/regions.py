"""Where in an output the wrong elements sit, in words and as a map."""

import numpy as np
from numpy.typing import NDArray

from opfarm_models.messages.reports import ErrorMap

Mask = NDArray[np.bool_]

_MAP_ROWS, _MAP_COLUMNS = 32, 64


def describe_region(wrong: Mask) -> str:
    """Such as `the last 3 of 67 elements`. At least one element is wrong."""
    count, size = int(wrong.sum()), wrong.size
    if count == size:
        return "the only element" if size == 1 else f"all {size} elements"
    positions = np.flatnonzero(wrong)
    first, last = int(positions[0]), int(positions[-1])
    if count == 1:
        place = {0: "the first", size - 1: "the last"}.get(first, "one")
        return f"{place} of {size} elements, at {index_text(first, wrong.shape)}"
    if band := _band(wrong):
        return f"{count} of {size} elements, {band}"
    if last - first + 1 == count:
        return f"{_span(first, last, size)} elements"
    return f"{count} of {size} elements, scattered from {index_text(first, wrong.shape)} on"


def index_text(position: int, shape: tuple[int, ...]) -> str:
    return str([int(index) for index in np.unravel_index(position, shape)])


def _band(wrong: Mask) -> str | None:
    """A run of whole slices along one axis, such as a row, or the tail of every row."""
    if sum(side > 1 for side in wrong.shape) < 2:
        return None
    for axis, side in enumerate(wrong.shape):
        slices = np.moveaxis(wrong, axis, 0).reshape(side, -1)
        touched = np.flatnonzero(slices.any(axis=1))
        first, last = int(touched[0]), int(touched[-1])
        if slices[first : last + 1].all():
            names = {wrong.ndim - 1: "column", wrong.ndim - 2: "row"}
            if first == last:
                return f"{names.get(axis, 'index')} {first} of {side} on axis {axis}"
            return f"{_span(first, last, side)} on axis {axis}"
    return None


def _span(first: int, last: int, size: int) -> str:
    if last == size - 1:
        return f"the last {size - first} of {size}"
    if first == 0:
        return f"the first {last + 1} of {size}"
    return f"positions {first} to {last} of {size}"


def map_errors(wrong: Mask) -> ErrorMap:
    grid = wrong.reshape(-1, wrong.shape[-1] if wrong.ndim else 1)
    rows, columns = _tile_edges(len(grid), _MAP_ROWS), _tile_edges(grid.shape[1], _MAP_COLUMNS)
    by_column = np.add.reduceat(grid, columns[:-1], axis=1, dtype=np.int64)
    counts = np.add.reduceat(by_column, rows[:-1], axis=0)
    shares = counts / np.outer(np.diff(rows), np.diff(columns))
    # Rounding up keeps one wrong element in a large tile visible.
    tiles = np.ceil(shares * 1000) / 1000
    return ErrorMap(shape=list(wrong.shape), wrong=int(counts.sum()), tiles=tiles.tolist())


def _tile_edges(side: int, most: int) -> NDArray[np.int64]:
    tiles = min(side, most)
    return np.arange(tiles + 1, dtype=np.int64) * side // tiles
