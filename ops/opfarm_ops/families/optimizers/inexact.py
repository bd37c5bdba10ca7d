"""Numbers that carry a bound on their rounding error, so that a formula gives its own budget.

An update is small beside its parameter, its terms may cancel, and its error is carried into the
next step. No fixed number of ULP is both safe and tight for that.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from opfarm_ops.authoring import FORMATS, HALVES, DType, accumulator

Operand: TypeAlias = "Inexact | float"


@dataclass(frozen=True)
class Inexact:
    """A kernel that computes in `dtype` has a number within `error` of `value`."""

    value: Any
    error: Any
    dtype: DType

    @classmethod
    def attribute(cls, number: float, dtype: DType) -> "Inexact":
        """An attribute may be rounded to float32, whatever the kernel computes in.

        That may use half of its error, as rounding a result does.
        """
        return cls(np.float64(number), 2 * abs(float(np.float32(number)) - number), dtype)

    def __add__(self, other: Operand) -> "Inexact":
        a, b = _in_one_dtype(self, other)
        return _rounded(a.value + b.value, a.error + b.error, a.dtype)

    def __mul__(self, other: Operand) -> "Inexact":
        a, b = _in_one_dtype(self, other)
        error = a.error * (np.abs(b.value) + b.error) + b.error * np.abs(a.value)
        return _rounded(a.value * b.value, error, a.dtype)

    def __truediv__(self, other: Operand) -> "Inexact":
        a, b = _in_one_dtype(self, other)
        quotient, least = a.value / b.value, np.maximum(np.abs(b.value) - b.error, 0)
        return _rounded(quotient, (a.error + np.abs(quotient) * b.error) / least, a.dtype)

    def __pow__(self, exponent: "Inexact") -> "Inexact":
        """For a base of at least 0, and an exact exponent of at least 1."""
        power = self.value**exponent.value
        return _rounded(power, (self.value + self.error) ** exponent.value - power, self.dtype)

    def __neg__(self) -> "Inexact":
        return Inexact(-self.value, self.error, self.dtype)

    def __abs__(self) -> "Inexact":
        return Inexact(np.abs(self.value), self.error, self.dtype)

    def __sub__(self, other: Operand) -> "Inexact":
        return self + -other

    def __rsub__(self, other: float) -> "Inexact":
        return -self + other

    def stored_in(self, dtype: DType) -> "Inexact":
        """Written to a tensor of that dtype, and read again."""
        return Inexact(self.value, _rounded(self.value, self.error, dtype).error, self.dtype)


def sqrt(x: Inexact) -> Inexact:
    root = np.sqrt(x.value)
    fall = root - np.sqrt(np.maximum(x.value - x.error, 0))
    return _rounded(root, np.maximum(fall, np.sqrt(x.value + x.error) - root), x.dtype)


def maximum(a: Inexact, b: Inexact) -> Inexact:
    return Inexact(np.maximum(a.value, b.value), np.maximum(a.error, b.error), a.dtype)


def norm(x: Inexact) -> Inexact:
    """The 2-norm of all elements, summed in any order."""
    squares, terms = x * x, np.size(x.value)
    total = np.sum(squares.value)
    running = FORMATS[x.dtype].eps * accumulator(x.dtype) * (np.sqrt(terms) + terms) / 4
    return sqrt(_rounded(total, np.sum(squares.error) + running * total, x.dtype))


def moving_average(old: Inexact, new: Inexact, decay: Inexact) -> Inexact:
    """Kernels compute it in either of two forms."""
    weighted, moved = decay * old + (1 - decay) * new, old + (1 - decay) * (new - old)
    return Inexact(weighted.value, np.maximum(weighted.error, moved.error), weighted.dtype)


def _rounded(value: Any, error: Any, dtype: DType) -> Inexact:
    """A step may cost an ULP, and may flush a subnormal. A half type rounds a float32 result."""
    form = FORMATS[dtype]
    relative = form.eps / 2 if dtype in HALVES else form.eps
    underflow = form.smallest if dtype is DType.FLOAT16 else form.tiny
    return Inexact(value, error + relative * np.abs(value) + underflow, dtype)


def _in_one_dtype(a: Inexact, b: Operand) -> tuple[Inexact, Inexact]:
    """A scalar may be rounded to the dtype of the tensor that it meets."""
    if not isinstance(b, Inexact):
        return a, Inexact(b, 0.0, a.dtype)
    if a.dtype is b.dtype:
        return a, b
    if a.dtype in HALVES:
        return a, _rounded(b.value, b.error, a.dtype)
    return _rounded(a.value, a.error, b.dtype), b
