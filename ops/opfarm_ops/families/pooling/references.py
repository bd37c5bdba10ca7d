"""What pools compute, over sliding or adaptive windows."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array
from opfarm_ops.families.layers import extents_of, from_first, to_first
from opfarm_ops.families.windows import Slide, Windows, adaptive_windows, per_axis


@dataclass(frozen=True)
class Pool:
    x: Array
    windows: Windows
    data_format: str | None

    def _by_images(self, formula: Callable[..., Array], *more: Array) -> Array:
        x = to_first(self.x, self.data_format)
        return self.windows.by_images(formula, x.shape[1], x, *more)

    def _shaped(self, flat: Array) -> Array:
        return from_first(flat.reshape(*flat.shape[:2], *self.windows.counts), self.data_format)

    def _flat(self, dy: Array) -> Array:
        dy = to_first(dy, self.data_format)
        return dy.reshape(*dy.shape[:2], 1, math.prod(self.windows.counts))


@dataclass(frozen=True)
class AveragePool(Pool):
    divisors: Any

    def output(self) -> Array:
        return self._shaped(
            self._by_images(lambda x: self.windows.gather(x).sum(2)) / self.divisors
        )

    def gradient(self, dy: Array) -> Array:
        shares = self._flat(dy) / self.divisors
        spread = self._by_images(lambda _, some: self.windows.scatter(some), shares)
        return from_first(spread, self.data_format)

    def overlaps(self) -> int:
        """The most windows that one element lies in."""
        return int(np.bincount(self.windows.positions.ravel() + 1)[1:].max())


@dataclass(frozen=True)
class MaxPool(Pool):
    """Of equal values the first wins, or else the `last`. NaN beats any number."""

    return_mask: bool
    last: bool = False

    def output(self) -> Array | tuple[Array, Array]:
        largest = self._shaped(self._by_images(lambda x: self.windows.gather(x, -np.inf).max(2)))
        return (
            (largest, self._shaped(self._by_images(self._winners))) if self.return_mask else largest
        )

    def gradient(self, dy: Array) -> Array:
        winners = self._by_images(self._winners)[:, :, None]
        return from_first(self.windows.scatter(self._flat(dy), winners), self.data_format)

    def _winners(self, x: Array) -> Array:
        values, positions = self.windows.gather(x, -np.inf), self.windows.positions
        ops.require((positions >= 0).any(0).all(), "an element in every window")
        wins = ((values == values.max(2, keepdims=True)) | np.isnan(values)) & (positions >= 0)
        if self.last:
            return np.asarray(np.where(wins, positions, -1).max(2))
        return np.asarray(np.where(wins, positions, positions.max()).min(2))


def slide_of(shape: ops.Shape, kernel_size: Any, stride: Any, padding: Any, **given: Any) -> Slide:
    data_format = given["data_format"]
    extents, dilation = extents_of(shape, data_format), given.get("dilation", 1)
    stride = kernel_size if stride is None else stride
    return Slide.of(extents, kernel_size, stride, padding, dilation, data_format)


def average(
    x: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    exclusive: bool = True,
    divisor_override: int | None = None,
    data_format: str | None = None,
) -> AveragePool:
    slide = slide_of(x.shape, kernel_size, stride, padding, data_format=data_format)
    return _average_over(slide, x, ceil_mode, exclusive, divisor_override, data_format)


def average_into_padding(x: Array, **given: Any) -> AveragePool:
    """The same, where `ceil_mode` keeps a last window that holds only padding."""
    slide = replace(slide_of(x.shape, **given), starts_in_padding=True)
    names = "ceil_mode", "exclusive", "divisor_override", "data_format"
    return _average_over(slide, x, *(given[name] for name in names))


def _average_over(
    slide: Slide,
    x: Array,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: int | None,
    data_format: str | None,
) -> AveragePool:
    windows = counted = slide.windows(ceil_mode)
    if not exclusive:
        # The padding counts, but not what `ceil_mode` overhangs beyond it.
        padded = tuple(n + sum(pads) for n, pads in zip(slide.extents, slide.pads, strict=True))
        taps = [table + pads[0] for table, pads in zip(windows.taps, slide.pads, strict=True)]
        counted = replace(windows, extents=padded, taps=taps)
    return AveragePool(x, windows, data_format, divisor_override or _sizes(counted))


def maximum(
    x: Array,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    return_mask: bool = False,
    ceil_mode: bool = False,
    data_format: str | None = None,
) -> MaxPool:
    slide = slide_of(
        x.shape, kernel_size, stride, padding, dilation=dilation, data_format=data_format
    )
    return MaxPool(x, slide.windows(ceil_mode), data_format, return_mask)


def adaptive_average(x: Array, output_size: Any, data_format: str | None = None) -> AveragePool:
    windows = _adaptive(extents_of(x.shape, data_format), output_size)
    return AveragePool(x, windows, data_format, _sizes(windows))


def adaptive_maximum(x: Array, output_size: Any, return_mask: bool = False) -> MaxPool:
    return MaxPool(x, _adaptive(x.shape[2:], output_size), None, return_mask)


def _adaptive(extents: ops.Shape, output_size: Any) -> Windows:
    sizes = zip(per_axis(output_size, len(extents)), extents, strict=True)
    return adaptive_windows(extents, [size or extent for size, extent in sizes])


def _sizes(windows: Windows) -> Array:
    return np.asarray((windows.positions >= 0).sum(0))
