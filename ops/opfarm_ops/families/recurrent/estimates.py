"""Arithmetic that also estimates the rounding error of a kernel which takes the same steps.

A recurrence feeds each rounding into every later step, so no fixed number of ULP suits it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType


@dataclass(frozen=True)
class Estimate:
    """A value, and the sum of the squares of the errors that reach it, in units of `eps`.

    Each step counts as one whole `eps` of its result. That is over three times the standard
    deviation of a rounding to nearest.
    """

    value: Array
    variance: Array
    dtype: DType

    @classmethod
    def exact(cls, value: Array, dtype: DType) -> Self:
        return cls(value, np.zeros(value.shape), dtype)

    @property
    def error(self) -> Array:
        """What a right kernel stays within. The margin also covers errors that are correlated."""
        return np.asarray(2 * np.sqrt(self.variance))

    @property
    def transposed(self) -> "Estimate":
        return Estimate(self.value.T, self.variance.T, self.dtype)

    def __getitem__(self, key: Any) -> "Estimate":
        return Estimate(self.value[key], self.variance[key], self.dtype)

    def __add__(self, other: "Estimate") -> "Estimate":
        return self._rounded(self.value + other.value, self.variance + other.variance)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self._rounded(self.value - other.value, self.variance + other.variance)

    def __mul__(self, other: "Estimate") -> "Estimate":
        carried = self.variance * other.value**2 + self.value**2 * other.variance
        return self._rounded(self.value * other.value, carried)

    def __matmul__(self, other: "Estimate") -> "Estimate":
        """The running sum is at least float32."""
        summing = self.value.shape[-1] * ops.accumulator(self.dtype) ** 2
        left, right = self.value**2, other.value**2
        carried = (self.variance + summing * left) @ right + left @ other.variance
        return self._rounded(self.value @ other.value, carried)

    def complement(self) -> "Estimate":
        """One minus the value."""
        return self._rounded(1 - self.value, self.variance)

    def sigmoid(self) -> "Estimate":
        value = scipy.special.expit(self.value)
        return self._activated(value, value * (1 - value))

    def tanh(self) -> "Estimate":
        value = np.tanh(self.value)
        return self._activated(value, 1 - value**2)

    def is_positive(self) -> "Estimate":
        """1 or 0. Where the value is within its error of zero, a kernel may find either."""
        eps = ops.FORMATS[self.dtype].eps
        is_open = np.abs(self.value) <= eps * self.error
        return Estimate(1.0 * (self.value > 0), is_open / eps**2, self.dtype)

    def relu(self) -> "Estimate":
        may_pass = self.value > -ops.FORMATS[self.dtype].eps * self.error
        return Estimate(np.maximum(self.value, 0), self.variance * may_pass, self.dtype)

    def where(self, mask: Array, other: "Estimate | None" = None) -> "Estimate":
        """Elsewhere it is `other`, or zero."""
        value, variance = (other.value, other.variance) if other else (0, 0)
        return Estimate(
            np.where(mask, self.value, value), np.where(mask, self.variance, variance), self.dtype
        )

    def split(self, count: int) -> list["Estimate"]:
        """Along the last axis."""
        size = self.value.shape[-1] // count
        return [self[..., at * size : (at + 1) * size] for at in range(count)]

    def _rounded(self, value: Array, carried: Array) -> "Estimate":
        return Estimate(value, carried + value**2, self.dtype)

    def _activated(self, value: Array, slope: Array) -> "Estimate":
        """Fast forms, such as `2 sigmoid(2 x) - 1`, are good to a share of 1 and not of `value`."""
        absolute = 2 * ops.accumulator(self.dtype)
        return self._rounded(value, self.variance * slope**2 + absolute**2)


def joined(parts: Sequence[Estimate], axis: int = -1) -> Estimate:
    values, variances = [part.value for part in parts], [part.variance for part in parts]
    return Estimate(np.concatenate(values, axis), np.concatenate(variances, axis), parts[0].dtype)


def stacked(parts: Sequence[Estimate]) -> Estimate:
    return joined([part[None] for part in parts], axis=0)
