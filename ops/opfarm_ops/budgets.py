"""How far a right kernel may be from the reference. See docs/reference/budgets.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_ops.binding import Formula
from opfarm_ops.dtypes import COMPLEX, FORMATS, HALVES, Array, real_of, ulp
from opfarm_ops.vocabulary import DType

# A float64 kernel is judged by a float64 reference, which has an error of its own.
REFERENCE_ULPS = 4


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The error allowed in each element: the sum of up to four terms.

    - `ulps` of the right value (`half_ulps` in float16 and bfloat16);
    - `eps x scale(...)`, for a formula that cancels, or amplifies the rounding of an input;
    - `floor` times the smallest normal number, for an intermediate result that underflows;
    - if `sums`, the error of adding up `terms(...)` numbers whose absolute values add up to
      `magnitudes(...)`. These default to the op itself on ones, and on absolute values. The running
      sum is at least float32, unless it is kept `in_place`, in the output's own dtype.

    Errors must not all fall one way, unless the budget is `one_sided` or `in_place`.
    """

    ulps: float = 4
    half_ulps: float = 1
    scale: Formula | None = None
    floor: float = 0
    sums: bool = False
    magnitudes: Formula | None = None
    terms: Formula | None = None
    in_place: bool = False
    one_sided: bool = False
    signed_zeros: bool = False
    reason: str = ""

    def __post_init__(self) -> None:
        widened = self.scale or self.floor or self.in_place or self.one_sided
        if (self.ulps > 4 or self.half_ulps > 1 or widened) and not self.reason:
            raise ValueError("a budget above the default needs a reason")

    @property
    def is_exact(self) -> bool:
        return not (self.ulps or self.scale or self.sums)

    @property
    def is_one_sided(self) -> bool:
        """A sum in a half type stops growing once its terms are too small for it."""
        return self.one_sided or self.in_place

    def rounding(self, right: Array, dtype: DType) -> Array:
        ulps = self.half_ulps if dtype in HALVES else self.ulps
        if real_of(dtype) is DType.FLOAT64:
            ulps += REFERENCE_ULPS
        if dtype in COMPLEX:  # each part has errors of its own, and takes in the other's
            ulps *= 2
        tolerance = ulps * ulp(right, dtype)
        if self.floor:
            tolerance += self.floor * min(FORMATS[dtype].tiny, FORMATS[DType.FLOAT32].tiny)
        return tolerance


EXACT = Budget(ulps=0, half_ulps=0, signed_zeros=True)
SAME_VALUE = Budget(ulps=0, half_ulps=0)
ELEMENTWISE = Budget()
SUMS = Budget(ulps=1, sums=True)
SCATTERED_SUMS = Budget(
    ulps=1,
    sums=True,
    in_place=True,
    reason="adds at repeated indices go straight into the output, so each is rounded to its dtype",
)
DERIVATIVE = Budget(
    ulps=12,
    half_ulps=6,
    floor=16,
    reason="a backward formula takes the rounded result through several more rounded steps",
)


def single_precision(dtype: DType) -> float:
    """float32's rounding error, in units of the dtype's."""
    return FORMATS[DType.FLOAT32].eps / FORMATS[dtype].eps


def accumulator(dtype: DType) -> float:
    """The rounding error of a kernel's arithmetic, which is at least float32, in the same units."""
    return min(single_precision(dtype), 1)


def summing_error(
    right: Array, magnitudes: Any, terms: Any, dtype: DType, in_place: bool = False
) -> Array:
    """What adding in any order may cost, with an accumulator of at least float32 or `in_place`.

    Roundings of random sign grow with the root of the length. Those of a steadily growing sum can
    all fall one way, and grow with the length itself. That term is scaled by the result and not by
    the magnitudes, so that a float32 matmul with TF32 inputs still fails.
    """
    eps = FORMATS[dtype].eps
    running = eps if in_place else eps * accumulator(dtype)
    drift = np.sqrt(terms) * magnitudes + terms * np.abs(right)
    return np.asarray(2 * eps * magnitudes + running * drift / 4)
