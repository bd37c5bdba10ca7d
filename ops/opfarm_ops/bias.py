"""Errors that are each within their budget, but fall one way.

A few steps in bfloat16 can cost an element 10% of its value, so a gradient that is 5% too large
can meet every element's budget. Right errors fall both ways, so the mean relative error must be
small too. Each element is weighted by `(right / tolerance)^2`. The limit is the larger of:

- `2.5 eps`. A step that truncates costs about `0.4 eps` on average, and so passes.
- `t (1/4 + 1.5 / sqrt(n))`, where `t` is the mean relative tolerance and `n` counts the elements
  by their weights. So an output of four elements or fewer is never biased.

Claims and `one_sided` budgets are not checked, and neither are sums that add into the output.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opfarm_ops.dtypes import FORMATS, HALVES, Array
from opfarm_ops.expectations import Expected
from opfarm_ops.mismatches import Mismatch

BIASED = "biased values"

# Enough to average the noise out, and few enough for a script to hold.
_MOST_ELEMENTS = 1024
# An element whose tolerance is a larger share of it says nothing of the output's scale.
_LOOSEST = 0.25
# In eps: rounded constants, a rounded divisor that a whole slice shares, or a few truncations.
_SHARED_ROUNDINGS = 2.5
# Shares of the tolerance: what may be systematic, and what chance adds to a single element.
_SYSTEMATIC = 0.25
_CHANCE = 1.5


@dataclass(frozen=True, kw_only=True)
class Bias(Mismatch):
    """The elements marked `wrong` are too large by the share `mean`, which is beyond `limit`."""

    mean: float
    limit: float

    @property
    def worst_error(self) -> float:
        return abs(self.mean) / self.limit

    @property
    def weights(self) -> Array:
        return _precision(self.expected, np.flatnonzero(self.wrong)) ** 2

    def describe(self) -> tuple[str, str, str]:
        summary = (
            f"{self.expected.name} is {abs(self.mean):.2%} too "
            f"{'large' if self.mean > 0 else 'small'} on average, where rounding explains "
            f"{self.limit:.2%}; over {int(self.wrong.sum()):,} elements, each within its budget"
        )
        return BIASED, BIASED, summary


def bias_of(
    output: int,
    expected: Expected,
    got: Array,
    distinct_inputs: Callable[[], int],
    accepted: Array | None = None,
    judged: Array | None = None,
) -> Bias | None:
    """The mean relative error, if rounding can't explain it and it is beyond what is `accepted`.

    Equal inputs have equal errors, so no more elements count as independent than `distinct_inputs`.
    """
    if expected.dtype not in HALVES or expected.tolerance is None or expected.is_one_sided:
        return None
    at = _telling_positions(expected, got, judged)
    if not at.size:
        return None
    right, precision = expected.right.flat[at], _precision(expected, at)
    weights = precision**2
    mean = float(np.average(got.flat[at] / right - 1, weights=weights))
    limit = _SHARED_ROUNDINGS * FORMATS[expected.dtype].eps
    if abs(mean) <= limit:
        return None
    independent = min(precision.sum() ** 2 / weights.sum(), distinct_inputs())
    tolerance = precision.sum() / weights.sum()
    limit = max(limit, tolerance * (_SYSTEMATIC + _CHANCE / np.sqrt(independent)))
    if accepted is not None:
        limit = max(limit, np.average(accepted.flat[at] / np.abs(right), weights=weights))
    if abs(mean) <= limit:
        return None
    counted = np.zeros(got.shape, bool)
    counted.flat[at] = True
    return Bias(output, expected, got, counted, np.zeros(()), mean=mean, limit=float(limit))


def _telling_positions(expected: Expected, got: Array, judged: Array | None) -> Array:
    """Elements that passed by an allowance or a convention are not errors of rounding."""
    right, tolerance = expected.right, np.asarray(expected.tolerance)
    telling = (np.abs(got - right) <= tolerance) & (tolerance < _LOOSEST * np.abs(right))
    telling &= tolerance > 0  # An element that must be exact has no rounding error.
    if expected.unspecified is not None:
        telling &= ~expected.unspecified
    at = np.flatnonzero(telling if judged is None else telling & judged)
    if at.size <= _MOST_ELEMENTS:
        return at
    return at[np.linspace(0, at.size - 1, _MOST_ELEMENTS, dtype=int)]


def _precision(expected: Expected, at: Array) -> Array:
    """How many tolerances each right value is from zero."""
    tolerance = np.broadcast_to(np.asarray(expected.tolerance), expected.right.shape)
    return np.asarray(np.abs(expected.right.flat[at]) / tolerance.flat[at])
