"""Bessel functions other than I, Airy's function, and Hurwitz's zeta.

Paddle has none of these, so they run on torch.
"""

from functools import partial
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType

_special = partial(ops.math_op, dtypes=ops.WIDE_FLOATS, is_slow=True)
_SERIES = ops.Budget(
    ulps=16,
    floor=4,
    scale=lambda x, out: 8 * out * np.where(x <= 2, x * x, 0),
    reason="a long series; up to 2 it is added to log(x / 2) I(x), and the two cancel",
)


def _waves(amplitude: ops.Formula, phase: ops.Formula) -> ops.Budget:
    """Near a zero, the error is a share of the wave's height and not of the result."""
    return ops.Budget(
        ulps=16,
        floor=4,
        scale=lambda x: amplitude(np.abs(x)) * (8 + 2 * phase(np.abs(x))),
        reason="the function is an amplitude times the sine of a phase that is rounded",
    )


def _bessel(name: str, domain: ops.Values) -> ops.Op:
    """`j1` is small at the origin with no cancellation, so it keeps its digits there."""
    return _special(
        f"bessel_{name}",
        lambda x: np.where(np.isinf(x), np.nan, getattr(scipy.special, name)(x)),
        domain,
        budget=_waves(lambda x: np.minimum(x, 1) ** (name == "j1") / np.sqrt(1 + x), lambda x: x),
        conventions=[_AT_INFINITY],
    )


def _airy_error(x: Array, out: Array) -> Any:
    """Below 2 the power series is a difference of terms, and beyond it a rounded exponential."""
    height = np.where(x < 2.1, np.maximum(np.abs(x), 1) ** -0.25, np.abs(out))
    return height * (8 + 2 * np.abs(x) ** 1.5)


def _moderate(name: str, wanted: ops.Values | None, dtype: DType) -> ops.Values | None:
    """scipy gives NaN for Airy's function of a large number."""
    is_far = wanted and wanted.name in ("wide", "edges", "specials", "const")
    return ops.uniform(-100, 100) if is_far else wanted


_AT_INFINITY = ops.Convention(
    "the limit is 0, and the formula takes the sine of infinity",
    also=lambda x, out: np.where(np.isinf(x), 0, out),
)


def _k(name: str, order: int, is_scaled: bool) -> ops.Op:
    function = f"k{order}{'e' * is_scaled}"
    return _special(
        name, lambda x: getattr(scipy.special, function)(x), ops.positive, budget=_SERIES
    )


def _zeta_domain(name: str, wanted: ops.Values | None, dtype: DType) -> ops.Values | None:
    """The series converges for an order above 1 and a positive offset."""
    return wanted and (ops.uniform(1.0625, 12) if name == "x" else ops.uniform(2**-6, 60))


OPS = ops.with_calls(
    _bessel("j0", ops.uniform(-12, 12)),
    _bessel("j1", ops.uniform(-12, 12)),
    _bessel("y0", ops.uniform(0.1, 12)),
    _bessel("y1", ops.uniform(0.1, 12)),
    _k("modified_bessel_k0", 0, is_scaled=False),
    _k("modified_bessel_k1", 1, is_scaled=False),
    _k("scaled_modified_bessel_k0", 0, is_scaled=True),
    _k("scaled_modified_bessel_k1", 1, is_scaled=True),
    _special(
        "spherical_bessel_j0",
        lambda x: np.where(np.isinf(x), 0, np.where(x == 0, 1, np.sin(x) / x)),
        ops.uniform(-12, 12),
    ),
    _special(
        "airy_ai",
        lambda x: scipy.special.airy(x)[0],
        ops.uniform(-8, 4),
        confine=_moderate,
        budget=ops.Budget(
            ulps=16,
            floor=4,
            scale=_airy_error,
            reason="a series that cancels, or a rounded phase or exponent",
        ),
    ),
    ops.elementwise(
        "zeta",
        lambda x, y: scipy.special.zeta(x, y),
        {"x": ops.uniform(1.5, 6), "y": ops.positive},
        {"y": lambda x, y: -x * scipy.special.zeta(x + 1, y)},
        dtypes=ops.WIDE_FLOATS,
        confine=_zeta_domain,
        is_slow=True,
        budget=ops.cancellation_budget(
            lambda x, out: 2 * x * out, "each y + k is rounded, and then raised to -x"
        ),
        gradient_budget=ops.slope_cancellation_budget(
            lambda x, y, grad: 2 * (x + 1) * (1 + np.abs(np.log(y))) * grad, "x + 1 is rounded too"
        ),
    ),
    torch="torch.special",
    paddle=ops.NO_CALL,
)
