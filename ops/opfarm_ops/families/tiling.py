"""The sizes at which a kernel splits its work, and values that show a tile that it drops."""

from collections.abc import Iterator

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, broad, thorough

# The most terms in a sum whose budget is still less than one of them.
_MOST_SPIKES = {DType.BFLOAT16: 24, DType.FLOAT16: 128}
# Rows and their length. Both divide evenly among tiles and cores, or one is past 2^16.
_ROWS = ((40, 512), (48, 256), (960, 64), (8, 4096), (1, 65_536), (ops.LONG, 2), (2, ops.LONG))


@ops.values()
def spikes(draw: ops.Draw, gap: int, ground: int = 0) -> Array:
    """`ground`, but for both ends and one element in each `gap`, which are 1 to 2 from zero."""
    starts = np.arange(0, draw.size, gap)
    places = np.minimum(starts + draw.integers(0, gap - 1, len(starts)), draw.size - 1)
    is_spike = np.zeros(draw.size, bool)
    is_spike[places] = is_spike[0] = is_spike[-1] = True
    return np.where(is_spike, draw.between(1, 2) * draw.signs(), ground)


def addends(length: int, dtype: DType) -> ops.Values:
    """For sums of this length. A sum's budget grows with its terms, and hides a dense tile."""
    return spikes(max(length // _MOST_SPIKES.get(dtype, 8192), 1))


def few_addends(length: int, dtype: DType, *ground: int) -> ops.Values:
    """For sums whose budget is a share of the result, which grows to 3% at 2^20 terms."""
    return spikes(max(length // (6 if dtype is DType.BFLOAT16 else 16), 1), *ground)


def large(dtype: DType) -> ops.Tier:
    """The tier of a case with up to about 2^17 elements."""
    return broad if dtype in (DType.FLOAT32, DType.FLOAT16, DType.BOOL) else thorough


def huge(dtype: DType) -> ops.Tier:
    """The tier of a case with about 2^20 elements."""
    return broad if dtype is DType.FLOAT32 else thorough


def tiled_rows(dtype: DType) -> Iterator[tuple[ops.Tier, int, int]]:
    """A number of rows and their length, for an op that works on each row as a whole."""
    yield from ((large(dtype), *each) for each in _ROWS)
    for size in ops.TILE_MULTIPLES:
        yield from ((thorough, 3, size), (thorough, size, 3))
    yield thorough, 1025, 1024
