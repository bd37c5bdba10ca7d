"""Softmax with its errors, and the logits that test it. The losses over classes use them too."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, normal
from opfarm_ops.families.layers import sum_scale
from opfarm_ops.families.tiling import spikes


@dataclass(frozen=True)
class Softmax:
    """Errors are in units of the dtype's eps."""

    x: Array
    axis: int

    @property
    def axes(self) -> int | None:
        return self.axis if self.x.ndim else None

    @cached_property
    def shifted(self) -> Array:
        return np.asarray(self.x - self.x.max(self.axes, keepdims=True, initial=-np.inf))

    @cached_property
    def logs(self) -> Array:
        return np.asarray(self.shifted - np.log(self.total(np.exp(self.shifted))))

    @cached_property
    def shares(self) -> Array:
        return np.asarray(np.exp(self.logs))

    def total(self, terms: Array) -> Array:
        return np.asarray(terms.sum(self.axes, keepdims=True))

    def log_error(self, dtype: DType) -> Array:
        """The absolute error of each logarithm, which is the relative error of each share."""
        depth = np.where(np.isfinite(self.logs), -self.logs, 0)
        own = depth + 2
        summed = sum_scale(self.shares, self.axes, dtype) + self._repeated(dtype)
        return np.asarray(own + self.total(self.shares * own) + summed)

    def _repeated(self, dtype: DType) -> Array:
        """Equal terms all round one way: each by up to half of the sum's last bit."""
        if not self.x.ndim:
            return np.zeros(())
        ordered = np.sort(self.shares, self.axis)
        repeats = self.total((np.diff(ordered, axis=self.axis) == 0) * 1.0)
        return repeats * ops.accumulator(dtype) / 4

    def share_error(self, dtype: DType) -> Array:
        form = ops.FORMATS[dtype]
        # Vector exponentials lose the precision of subnormal results, or flush them.
        underflow = form.smallest if dtype is DType.FLOAT16 else form.tiny
        return np.asarray(self.shares * self.log_error(dtype) + underflow / form.eps)


def peaks(length: int) -> ops.Values:
    """A few logits in each row hold most of its sum, so a dropped tile moves every share."""
    return spikes(length // 16, -12) if length >= 256 else normal


def logit_ranges(dtype: DType) -> list[ops.Values]:
    """Finite logits that the textbook formula gets wrong: exp overflows, or underflows."""
    far = ops.FORMATS[dtype].max / 4
    return [
        ops.uniform(-60, 60),
        normal(1000, 1),
        normal(-1000, 1),
        ops.uniform(-1000, 1000),
        ops.planted(normal, 30, -1),
        ops.integers(0, 1),
        ops.const(0),
        ops.among(-far, -1, 0, far),
        ops.const(-far),
    ]
