"""The transforms, their adjoints, and the size of their rounding errors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array

# The transform that runs the other way round the circle, between the same two kinds of array.
_OPPOSITES = {"fft": "ifft", "rfft": "irfft", "hfft": "ihfft"}
_OPPOSITES |= {inverse: forward for forward, inverse in _OPPOSITES.items()}
_OPPOSITE_NORMS = {"backward": "forward", "forward": "backward", "ortho": "ortho"}
# These give half a spectrum, and these take half of one.
FROM_REAL, TO_REAL = ("rfft", "ihfft"), ("irfft", "hfft")


def _resized(x: Array, lengths: Sequence[int], axes: Sequence[int]) -> Array:
    """Cropped, or padded with zeros, at the end of each axis."""
    for length, axis in zip(lengths, axes, strict=True):
        widths = [(0, max(length - x.shape[at], 0) * (at == axis)) for at in range(x.ndim)]
        x = np.pad(x, widths).take(np.arange(length), axis)
    return x


@dataclass(frozen=True)
class Transform:
    """One call. `lengths` are those of the whole signal, even where half its spectrum is kept."""

    kind: str
    x: Array
    lengths: tuple[int, ...]
    axes: tuple[int, ...]
    norm: Any

    @classmethod
    def of(cls, kind: str, x: Array, s: Any, axes: Any, norm: str) -> "Transform":
        if axes is None:
            axes = range(-len(s), 0) if s else range(x.ndim)
        axes = tuple(range(x.ndim)[axis] for axis in axes)
        ops.require(axes and len(set(axes)) == len(axes), "there are axes, and none is repeated")
        ops.require(norm in _OPPOSITE_NORMS, "the norm is backward, forward or ortho")
        lengths = list(s or (x.shape[axis] for axis in axes))
        if kind in TO_REAL and not s:
            lengths[-1] = 2 * (lengths[-1] - 1)
        ops.require(min(lengths) > 0, "each length is positive")
        return cls(kind, x, tuple(lengths), axes, norm)

    def result(self) -> Array:
        return self._run(self.kind, self.x, self.norm)

    def adjoint(self, dy: Array) -> Array:
        """Swapping the direction and the norm conjugates the matrix and keeps its factor."""
        norm, last = _OPPOSITE_NORMS[self.norm], self.lengths[-1]
        if self.kind in FROM_REAL:
            whole = self._run("ifft" if self.kind == "rfft" else "fft", dy, norm)
        else:
            whole = self._run(_OPPOSITES[self.kind], dy, norm)
        if self.kind in TO_REAL:  # each bin but the two ends stands for its mirror image too
            counts = np.where(2 * np.arange(last // 2 + 1) % last, 2, 1)
            whole = whole * counts.reshape(-1, *[1] * (dy.ndim - 1 - self.axes[-1]))
        return _resized(whole, [self.x.shape[axis] for axis in self.axes], self.axes)

    def error(self, source: Array, result: Array) -> Any:
        """In `eps`, for each signal of the batch.

        Every input reaches every output, so a small output has the errors of the large ones. An FFT
        rounds once in each of its stages, and a product with the DFT matrix sums `n` terms.
        Such a product passes, unless its angles are first rounded to float32.
        """
        size = math.prod(self.lengths)
        scaled_by = "backward" if self.kind.startswith("i") else "forward"
        factor = size**-0.5 if self.norm == "ortho" else 1 / size if self.norm == scaled_by else 1
        typical = factor * np.sqrt(np.sum(np.abs(source) ** 2, self.axes, keepdims=True))
        peak = np.abs(result).max(self.axes, keepdims=True, initial=0)
        steps = 2 + math.log2(size) + sum(math.sqrt(length) for length in self.lengths) / 8
        return steps * np.maximum(typical, peak)

    def _run(self, kind: str, x: Array, norm: str) -> Array:
        return np.asarray(getattr(scipy.fft, f"{kind}n")(x, self.lengths, self.axes, norm))
