"""How likely each stretch of values is, with room for a right kernel's rounding."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from opfarm_ops.authoring import FORMATS, Array, DType

# A generator may start from uniform numbers of 23 bits, and round twice more in float32.
SOURCE_ERROR = 2.0**-21
_BODY = np.arange(1, 16) / 16
_TAIL = 2.0 ** -np.arange(5, 25)
_LEVELS = np.sort(np.concatenate([_TAIL, _BODY, 1 - _TAIL]))
_MOST_CUTS = 32


@dataclass(frozen=True)
class Distribution:
    """A sample is at most `cuts[c]` with a chance from `least[g, c]` to `most[g, c]`.

    `groups` gives each sample's `g`. The cuts rise from minus infinity to infinity.
    """

    cuts: Array
    least: Array
    most: Array
    groups: Array = field(default_factory=lambda: np.zeros(1, int))


def _with_ends(cuts: Array, least: Array, most: Array, groups: Array) -> Distribution:
    def bounded(chances: Array) -> Array:
        rows = np.clip(np.atleast_2d(chances), 0, 1)
        return np.hstack([np.zeros((len(rows), 1)), rows, np.ones((len(rows), 1))])

    ends = np.concatenate([[-np.inf], cuts, [np.inf]])
    return Distribution(ends, bounded(least), bounded(most), groups)


def rounding_unit(dtype: DType) -> float:
    """Attributes are float32, even in a float64 kernel."""
    return max(FORMATS[dtype].eps, FORMATS[DType.FLOAT32].eps)


def continuous(
    cdf: Callable[[Array], Array],
    quantile: Callable[[Array], Array],
    magnitude: Callable[[Array], Array | float],
    dtype: DType,
    source_error: float = SOURCE_ERROR,
) -> Distribution:
    """Rounding may move a value by 1.5 eps of the `magnitude` of the steps that lead to it."""
    cuts = np.unique(quantile(_LEVELS))
    moved = 1.5 * rounding_unit(dtype) * magnitude(cuts) + FORMATS[dtype].tiny
    least, most = cdf(cuts - moved) - source_error, cdf(cuts + moved) + source_error
    return _with_ends(cuts, least, most, np.zeros(1, int))


def discrete(
    cuts: Array, chances: Array, error: float = SOURCE_ERROR, groups: Array | None = None
) -> Distribution:
    """`chances` are those of a value up to each cut, with a row for each group."""
    groups = np.zeros(1, int) if groups is None else groups.ravel()
    return _with_ends(cuts, chances - error, chances + error, groups)


def chance_error(dtype: DType) -> float:
    """A kernel may round a chance to its dtype."""
    return SOURCE_ERROR + rounding_unit(dtype) / 4


def coins(chance: Array | float, error: float = SOURCE_ERROR) -> Distribution:
    """1 with this chance, and otherwise 0. An array has a chance for each sample."""
    kinds, groups = np.unique(chance, return_inverse=True)
    return discrete(np.zeros(1), 1 - kinds[:, None], error, groups)


def whole_numbers(low: int, high: int, error: float = SOURCE_ERROR) -> Distribution:
    """Each from `low` up to, but not including, `high` is as likely."""
    cuts = np.unique(low + np.floor(_LEVELS * (high - low)))
    return discrete(cuts, (cuts + 1 - low) / (high - low), error)


def categories(chances: Array, groups: Array, dtype: DType) -> Distribution:
    """Positions in a row of `chances`, which a kernel may add up in float32."""
    count, below = chances.shape[1], chances.cumsum(1)
    cuts = np.arange(count)
    if count > _MOST_CUTS:
        cuts = np.unique(np.searchsorted(below.mean(0), np.arange(1, _MOST_CUTS) / _MOST_CUTS))
        cuts = np.unique([0, *cuts, count - 2])
    error = chance_error(dtype) + count * FORMATS[DType.FLOAT32].eps / 2
    return discrete(cuts, below[:, cuts], error, groups)
