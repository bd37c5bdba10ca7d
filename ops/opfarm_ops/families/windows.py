"""The windows of convolutions and pools: where they lie, and what they hold."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array
from opfarm_ops.families.layers import is_last

# Before and after, for each spatial axis.
Pads: TypeAlias = list[tuple[int, int]]

_MOST_GATHERED = 2**20

SAME_LOWER_IS_ONNX_ONLY = ops.refused(
    "only ONNX can put the spare padding first",
    "paddle paddle-lite torch",
    lambda padding: padding == "SAME_LOWER",
)


def per_axis(setting: Any, rank: int) -> list[Any]:
    """An attribute that is one number for all the axes, or one for each."""
    settings = list(setting) if isinstance(setting, list | tuple) else [setting] * rank
    ops.require(len(settings) == rank, "one setting for each axis")
    return settings


def _explicit_pads(padding: Any, rank: int, data_format: str | None = None) -> Pads:
    """Read any of Paddle's ways to write a padding, except "SAME"."""
    if padding == "VALID":
        return [(0, 0)] * rank
    if isinstance(padding, list) and isinstance(padding[0], list):
        pairs = padding[1:-1] if is_last(data_format) else padding[2:]
        return [(before, after) for before, after in pairs]
    if isinstance(padding, list) and len(padding) == 2 * rank:
        return list(zip(padding[::2], padding[1::2], strict=True))
    return [(pad, pad) for pad in per_axis(padding, rank)]


def is_symmetric(pads: Pads) -> bool:
    return all(before == after for before, after in pads)


def onnx_pads(pads: Pads) -> list[int]:
    return [pad for side in zip(*pads, strict=True) for pad in side]


@dataclass(frozen=True)
class Windows:
    """`taps` has a (tap, window) table of positions for each axis. Some lie outside `extents`."""

    extents: ops.Shape
    taps: Sequence[Array]

    @property
    def counts(self) -> ops.Shape:
        return tuple(table.shape[1] for table in self.taps)

    @cached_property
    def positions(self) -> Array:
        """(tap, window) positions in the flattened image; -1 is outside it."""
        flat = np.zeros((1, 1), np.intp)
        for extent, table in zip(self.extents, self.taps, strict=True):
            outer, inner = flat[:, None, :, None], table[None, :, None, :]
            both = np.where(
                (outer < 0) | (inner < 0) | (inner >= extent), -1, outer * extent + inner
            )
            flat = both.reshape(len(flat) * len(table), -1)
        return flat

    def parts_of(self, batch: int, channels: int) -> Iterator[slice]:
        """A few images at a time, since their windows hold each element many times."""
        step = max(_MOST_GATHERED // max(channels * self.positions.size, 1), 1)
        return (slice(start, start + step) for start in range(0, max(batch, 1), step))

    def by_images(self, formula: Callable[..., Array], channels: int, *arrays: Array) -> Array:
        """`formula(*arrays)`, where it treats each image of the batch by itself."""
        parts = self.parts_of(len(arrays[0]), channels)
        found = [formula(*(each[part] for each in arrays)) for part in parts]
        return np.concatenate(found) if len(found) > 1 else found[0]

    def gather(self, x: Array, outside: float = 0) -> Array:
        """From (batch, channel, *extents) to (batch, channel, tap, window)."""
        ops.require(x.shape[2:] == self.extents, "the image's size")
        flat = x.reshape(*x.shape[:2], math.prod(self.extents))
        padded = np.concatenate([flat, np.full((*x.shape[:2], 1), outside)], axis=2)
        return np.asarray(padded.take(self.positions, axis=2))

    def scatter(self, values: Array, positions: Array | None = None) -> Array:
        """Add (batch, channel, tap, window) values into an image: the transpose of `gather`."""
        if np.iscomplexobj(values):
            real, imag = (self.scatter(part, positions) for part in (values.real, values.imag))
            return np.stack([real, imag], axis=-1).view(np.complex128)[..., 0]
        planes, size = values.shape[:2], math.prod(self.extents) + 1
        starts = np.arange(math.prod(planes)).reshape(*planes, 1, 1) * size + 1
        places = starts + (self.positions if positions is None else positions)
        weights = np.broadcast_to(values, places.shape).ravel()
        sums = np.bincount(places.ravel(), weights, starts.size * size).astype(np.float64)
        return sums.reshape(*planes, size)[..., 1:].reshape(*planes, *self.extents)


@dataclass(frozen=True)
class Slide:
    """How a kernel moves over an image. Each field has an entry for each spatial axis."""

    extents: ops.Shape
    kernel: list[int]
    strides: list[int]
    dilations: list[int]
    pads: Pads
    starts_in_padding: bool = False

    @classmethod
    def of(
        cls,
        extents: ops.Shape,
        kernel: Any,
        stride: Any,
        padding: Any,
        dilation: Any = 1,
        data_format: str | None = None,
    ) -> "Slide":
        rank = len(extents)
        sizes, strides, dilations = (per_axis(each, rank) for each in (kernel, stride, dilation))
        if padding not in ("SAME", "SAME_LOWER"):
            return cls(
                extents, sizes, strides, dilations, _explicit_pads(padding, rank, data_format)
            )
        totals = [
            max((math.ceil(extent / step) - 1) * step + (size - 1) * gap + 1 - extent, 0)
            for extent, size, step, gap in zip(extents, sizes, strides, dilations, strict=True)
        ]
        pads = [(n // 2, n - n // 2) if padding == "SAME" else (n - n // 2, n // 2) for n in totals]
        return cls(extents, sizes, strides, dilations, pads)

    def count(self, axis: int, ceil_mode: bool = False) -> int:
        """The number of windows. `ceil_mode` adds one that overhangs, if it starts in the image."""
        extent, stride, (before, after) = self.extents[axis], self.strides[axis], self.pads[axis]
        room = before + extent + after - (self.kernel[axis] - 1) * self.dilations[axis] - 1
        ops.require(room >= 0, "a window within the padded image")
        count = room // stride + 1
        end = before + extent + after * self.starts_in_padding
        return count + bool(ceil_mode and room % stride and count * stride < end)

    def windows(self, ceil_mode: bool = False) -> Windows:
        taps = [
            np.arange(size)[:, None] * self.dilations[axis]
            + np.arange(self.count(axis, ceil_mode)) * self.strides[axis]
            - self.pads[axis][0]
            for axis, size in enumerate(self.kernel)
        ]
        return Windows(self.extents, taps)


def adaptive_windows(extents: ops.Shape, counts: Sequence[int]) -> Windows:
    """This many windows along each axis, which cover it and may overlap."""
    taps = []
    for extent, count in zip(extents, counts, strict=True):
        bounds = np.arange(count + 1) * extent
        starts, ends = bounds[:-1] // count, -(-bounds[1:] // count)
        table = starts + np.arange((ends - starts).max())[:, None]
        taps.append(np.where(table < ends, table, -1))
    return Windows(extents, taps)
