"""Elementwise work on large arrays, a block at a time.

A formula's intermediate results then stay in the cache, and take no memory to speak of.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opfarm_ops.dtypes import Array

BLOCK = 2**15
# Below this, cutting costs more than it saves.
LEAST_CUT = 2**18


def in_blocks(formula: Callable[..., Sequence[Any]], *arrays: Any) -> Sequence[Any]:
    """`formula(*arrays)`, where each element of its results depends on that of each array alone."""
    first = arrays[0]
    if first.size < LEAST_CUT or np.broadcast_shapes(*map(np.shape, arrays)) != first.shape:
        return formula(*arrays)
    spread = [np.broadcast_to(each, first.shape) if np.ndim(each) else each for each in arrays]
    results: list[Array] = []
    for block in _blocks(first.shape):
        parts = formula(*(each[block] if np.ndim(each) else each for each in spread))
        results = results or [np.empty(first.shape, np.result_type(part)) for part in parts]
        for result, part in zip(results, parts, strict=True):
            result[block] = part
    return results


def _blocks(shape: tuple[int, ...]) -> list[tuple[int | slice, ...]]:
    """Runs along the first axis whose items fit in a block."""
    axis = next(at for at in range(len(shape)) if math.prod(shape[at + 1 :]) <= BLOCK)
    step = BLOCK // math.prod(shape[axis + 1 :])
    starts = range(0, shape[axis], step)
    return [(*outer, slice(at, at + step)) for outer in np.ndindex(shape[:axis]) for at in starts]
