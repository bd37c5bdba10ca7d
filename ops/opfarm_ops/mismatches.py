"""Where an output is wrong, and the words for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_ops.arguments import text_of
from opfarm_ops.blocks import in_blocks
from opfarm_ops.dtypes import FORMATS, Array, round_to, ulp, widen
from opfarm_ops.expectations import Expected
from opfarm_ops.vocabulary import DType

# Values are imprecise if each is within this many budgets, and this share of the right value.
_IMPRECISE_BUDGETS = 1000
_IMPRECISE_SHARE = 0.02


@dataclass(frozen=True)
class Mismatch:
    """The elements that are `wrong`. `output` is None when `got` was derived from the outputs.

    `expected` has the tolerance that they missed, and `shares` are errors as shares of the budget.
    As many as `spare` of them would be let through, if none were further off than `cap`.
    """

    output: int | None
    expected: Expected
    got: Array
    wrong: Array
    shares: Array
    spare: int = 0
    cap: Array | None = None

    @property
    def largest_miss(self) -> float:
        """Among the wrong elements that are finite. It measures a result that has no budget."""
        with np.errstate(all="ignore"):
            [misses] = in_blocks(
                _finite_misses, self.expected.right[self.wrong], self.got[self.wrong]
            )
        return float(misses.max(initial=0))

    @property
    def worst_error(self) -> float | None:
        return bounded(np.broadcast_to(self.shares, self.wrong.shape)[self.wrong].max()) or None

    @property
    def has_non_finite(self) -> bool:
        """Whether a wrong element is, or should be, a NaN or an infinity."""
        right, got, _ = self._wrong_elements()
        return not (np.isfinite(right).all() and np.isfinite(got).all())

    def describe(self) -> tuple[str, str, str]:
        """Its cause, the cause as release 0.1.0 worded it, and a summary."""
        right, got, shares = self._wrong_elements()
        numeric = np.isfinite(right) & np.isfinite(got)
        shown = int(np.argmax(np.where(numeric, shares + (right != got), -1)))
        if self.output is None:
            cause = f"{self.expected.name} does not hold"
            return cause, cause, self._summary(shown)
        former = _cause(right[shown], got[shown], 0 < shares[shown] <= _IMPRECISE_BUDGETS)
        [near] = in_blocks(_is_near, right, got, shares)
        is_slight = numeric & ((right == got) | ((shares > 0) & near))
        # A slight miss must not speak for an element that is far off, or is no number.
        if not is_slight.all():
            shown = int(np.argmax(np.where(is_slight, -2, np.where(numeric, shares, -1))))
        held = right[shown]
        if self.expected.dtype in FORMATS:  # Past the dtype's range, infinity is right.
            rounded = widen(round_to(held, self.expected.dtype))
            held = rounded if np.isinf(rounded) else held
        return _cause(held, got[shown], bool(is_slight.all())), former, self._summary(shown)

    def _summary(self, shown: int) -> str:
        expected, wrong = self.expected, self.wrong
        at = np.unravel_index(np.flatnonzero(wrong)[shown], wrong.shape) if wrong.ndim else ()
        right, got = np.asarray(expected.right)[at], np.asarray(self.got)[at]
        share = np.broadcast_to(self.shares, wrong.shape)[at]
        position = text_of([int(each) for each in at], ", ") if at else ""
        summary = (
            f"{expected.name}{position} is {_number(got, expected.dtype)}, "
            f"not {_number(right, expected.dtype)}"
        )
        if share:
            ulps = abs(got - right) / ulp(np.asarray(right), expected.dtype)
            summary += f" ({ulps:.3g} ULP, {share:.3g} times the budget)"
        return f"{summary}; {int(wrong.sum()):,} of {wrong.size:,} wrong"

    def _wrong_elements(self) -> tuple[Array, Array, Array]:
        shares = np.broadcast_to(self.shares, self.wrong.shape)
        return self.expected.right[self.wrong], self.got[self.wrong], shares[self.wrong]


def _is_near(right: Array, got: Array, shares: Array) -> list[Array]:
    return [(shares <= _IMPRECISE_BUDGETS) & np.isclose(got, right, _IMPRECISE_SHARE, atol=0)]


def _finite_misses(right: Array, got: Array) -> list[Array]:
    misses = np.abs(got.astype(np.clongdouble) - right.astype(np.clongdouble))
    held = np.minimum(misses, np.finfo(np.float64).max)
    return [np.where(np.isfinite(misses), held, 0).astype(np.float64)]


def bounded(share: Any) -> float:
    """An error as a number that can be stored."""
    return min(float(share), FORMATS[DType.FLOAT32].max)


def _cause(right: Any, got: Any, is_slight: bool) -> str:
    if np.isnan(got) != np.isnan(right):
        return "NaN where a number is right" if np.isnan(got) else "a number where NaN is right"
    if np.isinf(got) and not np.isinf(right):
        return "infinity where a finite value is right"
    if np.isinf(right) and not np.isinf(got):
        return "a finite value where infinity is right"
    if got == right:
        return "wrong sign of zero"
    return "imprecise values" if is_slight else "wrong values"


def _number(value: Any, dtype: DType) -> str:
    digits = 17 if dtype in (DType.FLOAT64, DType.COMPLEX128) else 9
    return f"{value:.{digits}g}" if value.dtype.kind in "fc" else str(value)
