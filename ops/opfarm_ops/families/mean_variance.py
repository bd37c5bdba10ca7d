"""What every norm layer computes, and how far a right kernel may be from it.

Errors are in units of the dtype's eps. They allow for the rounding of a large mean, but not for
its square: a variance taken as `mean(x^2) - mean(x)^2` fails where the spread is small.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType
from opfarm_ops.families.layers import from_first, model_op, sum_scale, to_first


@dataclass(frozen=True)
class Standardizing:
    """`x`, with its channels first, is seen in the shape `view` and standardized over `axes`.

    The weight and the bias run along the `features` axes. With `statistics`, the mean and the
    variance are given, also by feature. Unless it is `centred`, the mean counts as zero.
    `wide_parameters` are float32 beside a 16-bit input.
    """

    x: Array
    view: tuple[int, ...]
    axes: tuple[int, ...]
    features: tuple[int, ...]
    weight: Array | None
    bias: Array | None
    epsilon: float
    data_format: str | None = None
    statistics: tuple[Array, Array] | None = None
    centred: bool = True
    wide_parameters: bool = False

    def output(self) -> Any:
        return self._restored(self._standard * self._gain + self._by_feature(self.bias, 0))

    def error(self, dtype: DType) -> Any:
        shift = np.abs(self._by_feature(self.bias, 0))
        return self._restored(self._standard_error(dtype) * np.abs(self._gain) + shift)

    def gradient(self, wrt: str, dy: Array) -> Array:
        dy = self._viewed(dy)
        if wrt != "x":
            terms = dy * self._standard if wrt == "weight" else dy
            return self._as_parameter(wrt, terms.sum(self._others))
        d_standard = dy * self._gain
        along_mean, along_spread = self._projections(d_standard)
        return self._restored(
            (d_standard - along_mean - self._standard * along_spread) / self._spread
        )

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        dy, standard = self._viewed(dy), self._standard
        if wrt != "x":
            return self._as_parameter(wrt, self._parameter_error(wrt, dy, dtype))
        errors = self._standard_error(dtype)
        d_standard = dy * self._gain
        along_mean, along_spread = map(np.abs, self._projections(d_standard))
        sizes = np.abs(d_standard) + along_mean + np.abs(standard) * along_spread
        error = sizes * self.spread_error(dtype) + errors * along_spread
        if not self.statistics:
            carried = self._mean_error(d_standard * standard, dtype) + self._mean(
                np.abs(d_standard) * errors
            )
            error = error + self._mean_error(d_standard, dtype) + np.abs(standard) * carried
        return self._restored(error / self._spread)

    @property
    def count(self) -> int:
        return math.prod(self.view[axis] for axis in self.axes)

    @cached_property
    def mean(self) -> Array:
        if self.statistics:
            return self._by_feature(self.statistics[0], 0)
        return self._mean(self._viewed(self.x)) if self.centred else np.zeros(())

    @cached_property
    def variance(self) -> Array:
        if self.statistics:
            return self._by_feature(self.statistics[1], 1)
        return self._mean(np.square(self._viewed(self.x) - self.mean))

    def centre_error(self, dtype: DType) -> Array:
        """Of the mean, in units of the spread."""
        if self.statistics or not self.centred:
            return np.asarray(2 * np.abs(self.mean) / self._spread)
        return np.asarray(self._mean_error(self._viewed(self.x), dtype) / self._spread)

    def spread_error(self, dtype: DType) -> Array:
        """Relative. Every runtime holds `epsilon` as a float32."""
        error = 3 + ops.single_precision(dtype) * self.epsilon / np.square(self._spread)
        if self.statistics:
            return np.asarray(error)
        summing = self._mean_error(np.square(self._standard), dtype) / 2
        return np.asarray(error + summing + self.centre_error(dtype))

    def _parameter_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        """In units of the parameter's eps. Beside wide parameters the statistics are wide too."""
        held = DType.FLOAT32 if self.wide_parameters and dtype in ops.HALVES else dtype
        terms = dy * self._standard if wrt == "weight" else dy
        total = partial(np.sum, axis=self._others, keepdims=True)
        error = sum_scale(terms, self._others, held)
        if wrt == "weight":
            error = error + total(np.abs(dy) * self._standard_error(held))
        if held is dtype:
            return error
        # The terms, and then their sum, may still be rounded as the input is.
        scatter = np.fmin(total(np.abs(terms)), 1.5 * np.sqrt(total(np.square(terms))))
        return np.asarray(error + (scatter + np.abs(total(terms)) / 2) / ops.accumulator(dtype))

    def _standard_error(self, dtype: DType) -> Array:
        return np.asarray(
            self.centre_error(dtype) + np.abs(self._standard) * self.spread_error(dtype)
        )

    def _projections(self, d_standard: Array) -> tuple[Array, Array]:
        """What the gradient loses because the mean and the variance move with the input."""
        if self.statistics:
            return np.zeros(()), np.zeros(())
        return self._mean(d_standard) * self.centred, self._mean(d_standard * self._standard)

    @cached_property
    def _spread(self) -> Array:
        return np.asarray(np.sqrt(self.variance + self.epsilon))

    @cached_property
    def _standard(self) -> Array:
        return np.asarray((self._viewed(self.x) - self.mean) / self._spread)

    @property
    def _gain(self) -> Array:
        return self._by_feature(self.weight, 1)

    @property
    def _others(self) -> tuple[int, ...]:
        return tuple(axis for axis in range(len(self.view)) if axis not in self.features)

    def _mean(self, terms: Array) -> Array:
        return np.asarray(terms.sum(self.axes, keepdims=True) / self.count)

    def _mean_error(self, terms: Array, dtype: DType) -> Array:
        return sum_scale(terms, self.axes, dtype) / self.count

    def _by_feature(self, parameter: Array | None, default: float) -> Array:
        if parameter is None:
            return np.asarray(default)
        return parameter.reshape(
            [n if at in self.features else 1 for at, n in enumerate(self.view)]
        )

    def _as_parameter(self, name: str, sums: Array) -> Array:
        return sums.reshape(getattr(self, name).shape)

    def _viewed(self, like_x: Array) -> Array:
        return to_first(like_x, self.data_format).reshape(self.view)

    def _restored(self, viewed: Array) -> Array:
        return from_first(
            viewed.reshape(to_first(self.x, self.data_format).shape), self.data_format
        )


norm_layer = partial(
    model_op,
    inputs=("x", "weight", "bias"),
    reason="the mean and the variance are sums, and subtracting the mean cancels",
)
