"""Budgets and conventions that many elementwise ops share."""

from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_ops.binding import Formula, Scope
from opfarm_ops.budgets import DERIVATIVE, Budget
from opfarm_ops.declaration import Convention
from opfarm_ops.dtypes import FORMATS, Array
from opfarm_ops.vocabulary import DType

COMPOSITE = Budget(ulps=6, half_ulps=3, reason="several steps, each rounded to the dtype")


def cancellation_budget(scale: Formula, reason: str) -> Budget:
    """A formula of several steps whose terms, of size `scale`, may cancel."""
    return replace(COMPOSITE, scale=scale, reason=reason)


def slope_cancellation_budget(scale: Formula, reason: str) -> Budget:
    return replace(DERIVATIVE, scale=scale, reason=reason)


SLOPE_FROM_RESULT = slope_cancellation_budget(
    lambda dy: 4 * dy, "the slope is a difference of terms near 1, such as 1 - tanh(x)**2"
)


def _beyond_squaring(values: Any, dtype: DType) -> Array:
    """Where a square, or its product with an upstream gradient, leaves the dtype's range."""
    form, square = FORMATS[dtype], np.abs(values) ** 2.0
    return np.asarray((square > form.max / 8) | ((square < form.tiny * 16) & (values != 0)))


def squares_in_backward(size: Formula) -> Convention:
    """`size` gives what the backward formula squares."""

    def unspecified(dtype: DType, out: Array, **arguments: Any) -> Array:
        return _beyond_squaring(Scope(arguments, {}, {})(size), dtype)

    return Convention(
        "every framework's backward formula squares an input, which may overflow or underflow",
        unspecified_gradient=unspecified,
    )


def backward_step(name: str, step: Formula) -> Convention:
    """`step` gives a value that a backward formula needs, and that the dtype may not hold."""

    def unspecified(dtype: DType, dy: Array, out: Array, wrt: str, **arguments: Any) -> Array:
        form = FORMATS[dtype]
        size = np.abs(Scope(arguments, {}, {"dy": dy, "out": out, "wrt": wrt})(step))
        return np.asarray((size > form.max / 2) | ((size < form.tiny) & (size != 0)))

    return Convention(
        f"the backward formula takes {name}, which may overflow or underflow",
        unspecified_gradient=unspecified,
    )


SQUARES_LARGE_X = squares_in_backward(lambda x: np.maximum(np.abs(x), 1))


def near_a_whole_number(quotient: Array, dtype: DType) -> Array:
    """Where one rounding to the dtype may carry an inexact quotient across a whole number."""
    distance = np.abs(quotient - np.round(quotient))
    return np.asarray((distance > 0) & (distance <= FORMATS[dtype].eps * np.abs(quotient)))


def absolute_tolerance(on: str, size: Formula, reason: str) -> Convention:
    """A runtime whose formula is good to a share of `size`, and not of a result far below it."""
    return Convention(reason, on, budget=cancellation_budget(size, reason))
