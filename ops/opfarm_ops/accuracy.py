"""How far past its budget a team lets a result be. See docs/reference/budgets.md."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from opfarm_ops.dtypes import INEXACT, Array, ulp
from opfarm_ops.vocabulary import DType

TABLE = "accuracy-table"

_CAP_ULPS = 32


@dataclass(frozen=True)
class Tolerance:
    """An element is close within `atol + rtol x abs(right)`.

    With a `cap`, the share `outliers` of an output need not be close, and no element may be
    further off than the cap or 32 ULP, whichever is more.
    """

    rtol: float
    atol: float
    cap: float | None = None
    outliers: float = 0

    def close(self, right: Array, dtype: DType) -> Array:
        """Zero where the right value is NaN or infinite."""
        size = np.where(np.isfinite(right), self.atol + self.rtol * np.abs(right), 0)
        return np.asarray(size if self.cap is None else np.minimum(size, self.most(right, dtype)))

    def most(self, right: Array, dtype: DType) -> Array:
        if self.cap is None:
            return self.close(right, dtype)
        return np.where(np.isfinite(right), np.maximum(self.cap, _CAP_ULPS * ulp(right, dtype)), 0)


@dataclass(frozen=True, eq=False)
class Accuracy:
    """Tolerances by the dtype of an output. A pass that needs one has the allowance `name`.

    What depends on a finite input beyond `largest_input` is not judged.
    """

    name: str
    tolerances: Mapping[DType, Tolerance]
    largest_input: float = np.inf

    def leaves_out(self, inputs: Array) -> Array:
        return np.asarray(np.isfinite(inputs) & (np.abs(inputs) > self.largest_input))


STRICT = Accuracy("strict", {})
# From docs/zh/ops_precision_standard/experimental_standard.md in CANN's opbase, at aa3cd74.
CANN = Accuracy(
    "cann",
    {
        DType.FLOAT16: Tolerance(2**-9, 2**-9, cap=0.1, outliers=0.01),
        DType.BFLOAT16: Tolerance(2**-6, 2**-6, cap=1, outliers=0.01),
        DType.FLOAT32: Tolerance(2**-10, 2**-16, cap=0.01, outliers=0.01),
    },
    # Its widest inputs are normal, with a mean of 5 and a deviation of 2. This is six deviations.
    largest_input=17,
)


def of_table(rtol: float, atol: float) -> Accuracy:
    return Accuracy(TABLE, dict.fromkeys(INEXACT, Tolerance(rtol, atol)))
