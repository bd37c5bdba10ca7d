"""Builds a loss from its values element by element, and brings the reductions."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples
from opfarm_ops.families.layers import model_op, sum_scale

REDUCTIONS = (OMITTED, "sum", "none")
LOGS = ops.uniform(-6, 0)


@dataclass(frozen=True)
class Rounded:
    """Numbers, and a formula for their absolute error in units of a dtype's eps."""

    values: Array
    error: Callable[[DType], Any] = lambda _: 0


@dataclass(frozen=True)
class Losses:
    """`each` holds the losses before `reduction`, and `slopes` their derivatives by input.

    The mean divides by the sum of `counts`, which are ones by default. Unreduced losses are
    returned in `shape`, if that is not their own.
    """

    each: Rounded
    slopes: Mapping[str, Rounded]
    reduction: str
    counts: Array | None = None
    shape: ops.Shape | None = None

    def output(self) -> Any:
        return self._reduced(self.each.values)

    def error(self, dtype: DType) -> Any:
        values = self.each.values
        errors = np.broadcast_to(self.each.error(dtype), values.shape) + 2 * np.abs(values)
        if self.reduction == "none":
            return self._reduced(errors)
        summing = sum_scale(values, None, dtype).item() / self.divisor
        return (
            self._reduced(errors) + summing + np.abs(self._reduced(values)) * self._counting(dtype)
        )

    def gradient(self, wrt: str, dy: Array) -> Array:
        return self._upstream(dy) * self.slopes[wrt].values

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        slope = self.slopes[wrt]
        errors = slope.error(dtype) + np.abs(slope.values) * (4 + self._counting(dtype))
        # A mean's 1 / n may be subnormal, in float16 above all, and so may its products.
        underflow = ops.FORMATS[dtype].tiny * (1 + np.abs(slope.values)) * np.abs(dy).max(initial=1)
        return np.asarray(np.abs(self._upstream(dy)) * errors + underflow)

    @property
    def divisor(self) -> float:
        """With every element ignored the mean is zero, and with no elements it is NaN."""
        values = self.each.values
        if self.reduction == "batchmean":
            return np.float64(len(values) if values.ndim else 1)
        if self.reduction != "mean":
            return 1
        if self.counts is None or not values.size:
            return np.float64(values.size)
        return float(self.counts.sum()) or 1

    def _counting(self, dtype: DType) -> float:
        """The divisor's relative error."""
        if self.counts is None or self.reduction != "mean" or not self.counts.size:
            return 0
        return float(sum_scale(self.counts, None, dtype).item() / self.divisor)

    def _reduced(self, values: Array) -> Array:
        if self.reduction == "none":
            return np.reshape(values, values.shape if self.shape is None else self.shape)
        return np.asarray(np.sum(values) / self.divisor)

    def _upstream(self, dy: Array) -> Array:
        return dy.reshape(self.each.values.shape) if self.reduction == "none" else dy / self.divisor


def loss(
    name: str,
    model: Callable[..., Losses],
    samples: Callable[[DType], Samples],
    inputs: tuple[str, ...] = ("input",),
    on_request: tuple[str, ...] = (),
    **more: Any,
) -> ops.Op:
    """Each sample differentiates `inputs`, unless it names others, as from `on_request`."""

    def differentiated(dtype: DType) -> Samples:
        return (replace(each, wrt=each.wrt or inputs) for each in samples(dtype))

    reason = "the terms of a loss cancel, and a reduction adds up their errors"
    return model_op(name, model, differentiated, inputs + on_request, reason, **more)


CONSTANT_LABELS = ops.refused(
    "Paddle's kernels take the labels as constants", "paddle", lambda wrt: "label" in wrt
)
