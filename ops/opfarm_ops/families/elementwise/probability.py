"""The tails of the normal distribution, and the logarithms of information theory.

Paddle has none of these, so they run on torch.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, cancellation_budget, slope_cancellation_budget

_SQUARED = "a tail is exp(-x**2) times a series, and x**2 is rounded"


def _density(x: Array) -> Any:
    return np.exp(-x * x / 2) / math.sqrt(2 * math.pi)


def _hazard(x: Array) -> Any:
    """The density over the distribution function, with no quotient of two that underflow."""
    by_erfcx = math.sqrt(2 / math.pi) / scipy.special.erfcx(-x / math.sqrt(2))
    return np.where(x > 0, _density(x) / scipy.special.ndtr(x), by_erfcx)


def _tail(size: ops.Formula) -> ops.Budget:
    return ops.Budget(ulps=8, half_ulps=2, floor=1, scale=size, reason=_SQUARED)


def _widened(dtype: DType) -> float:
    """A half type is worked out in float32, or else its tails would keep no digit."""
    return 2 * (ops.accumulator(dtype) if dtype in ops.HALVES else 1)


def _of_a_weighted_log(pole: int) -> list[ops.Convention]:
    jump = ops.Convention(
        "at the pole the function jumps from 0 to infinity, so it has no derivative",
        unspecified_gradient=lambda x, y: (x == 0) & (y == pole),
    )
    return [jump, ops.backward_step("dy * x", lambda dy, x: dy * x)]


_probability = partial(ops.math_op, dtypes=(DType.INT32, *ops.FLOATS))
_weighted_log = partial(ops.binary, x=ops.normal, y=ops.positive, budget=ops.COMPOSITE)

OPS = ops.with_calls(
    _probability(
        "erfc",
        lambda x: scipy.special.erfc(x),
        derivative=lambda x: -2 / math.sqrt(math.pi) * np.exp(-x * x),
        budget=_tail(lambda x, out, dtype: _widened(dtype) * out * np.maximum(x, 0) ** 2),
        gradient_budget=slope_cancellation_budget(lambda grad, x: grad * x * x, _SQUARED),
    ),
    _probability(
        "erfcx",
        lambda x: scipy.special.erfcx(x),
        derivative=lambda x, out: 2 * x * out - 2 / math.sqrt(math.pi),
        budget=_tail(lambda x, out, dtype: _widened(dtype) * out * (4 + np.minimum(x, 0) ** 2)),
        gradient_budget=slope_cancellation_budget(
            lambda dy, x, out: dy * (8 + np.minimum(x, 0) ** 2) * (1 + np.abs(2 * x * out)),
            "the slope is 2 x erfcx(x) less a constant, and these cancel",
        ),
        conventions=[ops.backward_step("2 * x", lambda x: 2 * np.maximum(np.abs(x), 1))],
    ),
    _probability(
        "ndtr",
        lambda x: scipy.special.ndtr(x),
        derivative=_density,
        budget=_tail(lambda x, out, dtype: _widened(dtype) * out * np.minimum(x, 0) ** 2),
        gradient_budget=slope_cancellation_budget(lambda grad, x: 2 * grad * x * x, _SQUARED),
        conventions=[
            ops.absolute_tolerance(
                "torch", lambda: 0.5, "torch computes (1 + erf(x / sqrt(2))) / 2"
            )
        ],
    ),
    _probability(
        "log_ndtr",
        lambda x: scipy.special.log_ndtr(x),
        derivative=_hazard,
        budget=_tail(lambda x, out, dtype: _widened(dtype) * out * np.maximum(x, 0) ** 2),
        gradient_budget=slope_cancellation_budget(
            lambda grad, x: 4 * grad * x * x, "the slope is exp(-x**2 / 2 - result), which cancels"
        ),
    ),
    _probability(
        "ndtri",
        lambda x: scipy.special.ndtri(x),
        ops.uniform(0.005, 0.995),
        lambda out: 1 / _density(out),
        budget=ops.COMPOSITE,
        gradient_budget=slope_cancellation_budget(
            lambda grad, out: 8 * grad * out * out,
            "the slope is exp of the rounded result's square",
        ),
    ),
    _probability(
        "entr",
        lambda x: scipy.special.entr(x),
        ops.positive,
        lambda x: -1 - np.log(x),
        budget=ops.COMPOSITE,
        gradient_budget=slope_cancellation_budget(lambda dy: 2 * dy, "1 + log(x) cancels"),
    ),
    _weighted_log(
        "xlogy",
        lambda x, y: scipy.special.xlogy(x, y),
        derivatives=(lambda y: np.log(y), lambda x, y: x / y),
        conventions=_of_a_weighted_log(pole=0),
    ),
    _weighted_log(
        "xlog1py",
        lambda x, y: scipy.special.xlog1py(x, y),
        derivatives=(lambda y: np.log1p(y), lambda x, y: x / (1 + y)),
        conventions=_of_a_weighted_log(pole=-1),
    ),
    _probability(
        "exp2",
        lambda x: np.exp2(x),
        derivative=lambda out: out * math.log(2),
        conventions=[ops.backward_step("dy times the result", lambda dy, out: dy * out)],
    ),
    ops.binary(
        "logaddexp2",
        lambda x, y: np.logaddexp2(x, y),
        derivatives=(
            lambda x, y: scipy.special.expit((x - y) * math.log(2)),
            lambda x, y: scipy.special.expit((y - x) * math.log(2)),
        ),
        budget=cancellation_budget(
            lambda x, y, out: (
                2 * np.abs(np.maximum(x, y)) + (out - np.maximum(x, y)) * np.abs(x - y)
            ),
            "max(x, y) may cancel log2(1 + 2**-|x - y|), and x - y is rounded",
        ),
        gradient_budget=slope_cancellation_budget(
            lambda grad, x, y: 2 * grad * (x - y), "x - y is rounded"
        ),
        conventions=[ops.backward_step("x - y", lambda x, y: np.maximum(np.abs(x - y), 1))],
        torch="torch.logaddexp2",
    ),
    torch="torch.special",
    paddle=ops.NO_CALL,
)
