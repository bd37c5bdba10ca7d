"""roi_align and roi_pool, which pool each box of an image into a grid of bins."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.layers import gradients_of, model_op, reference_of
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import large
from opfarm_ops.families.vision.boxes import corners, sides_of

# More than rounding moves a point in float32, and less than the gap between two that are drawn.
_NUDGE = 2.0**-15


def _bins(output_size: Any) -> tuple[int, int]:
    rows, columns = (output_size,) * 2 if isinstance(output_size, int) else output_size
    return rows, columns


@dataclass(frozen=True)
class _Regions:
    x: Array
    boxes: Array
    boxes_num: Array
    output_size: Any
    spatial_scale: float = 1.0

    def __post_init__(self) -> None:
        ops.require(self.x.ndim == 4 and self.x.size, "a batch of images")
        ops.require(self.boxes_num.shape == self.x.shape[:1], "a count for each image")
        ops.require(len(sides_of(self.boxes)) == len(self.images), "as many boxes as are counted")
        ops.require(min(_bins(self.output_size)) > 0 and self.spatial_scale > 0, "positive sizes")

    @cached_property
    def images(self) -> Array:
        """The image of each box."""
        return np.repeat(np.arange(len(self.x)), self.boxes_num)

    @property
    def shape(self) -> ops.Shape:
        return len(self.boxes), self.x.shape[1], *_bins(self.output_size)

    def axes_of(self, box: Array) -> Iterator[tuple[float, float, int, int]]:
        """Down and then across: the box's ends in the image, its bins, and the image's pixels."""
        left, top, right, bottom = box * self.spatial_scale
        return zip((top, left), (bottom, right), self.shape[2:], self.x.shape[2:], strict=True)


@dataclass(frozen=True)
class _Aligned(_Regions):
    """A bin is the mean of points that are read bilinearly, so each axis is one matrix."""

    sampling_ratio: int = -1
    aligned: bool = True

    def output(self, margin: float = 0) -> Array:
        pooled = np.zeros(self.shape)
        for at, (image, down, across) in enumerate(self._matrices(margin)):
            pooled[at] = down @ self.x[image] @ across.T
        return pooled

    def gradient(self, wrt: str, dy: Array, margin: float = 0) -> Array:
        spread = np.zeros(self.x.shape)
        for at, (image, down, across) in enumerate(self._matrices(margin)):
            spread[image] += down.T @ dy[at] @ across
        return spread

    def error(self, dtype: DType) -> Array:
        largest = np.abs(self.x).max((2, 3), keepdims=True)
        return np.asarray(largest[self.images] * self._misplacement())

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        """A misplaced point may reach the pixels beyond its own."""
        sizes = np.zeros((*self.x.shape[:2], 1, 1))
        np.add.at(sizes, self.images, np.abs(dy).max((2, 3), keepdims=True))
        return np.asarray((sizes + self.gradient(wrt, np.abs(dy))) * self._misplacement())

    def _misplacement(self) -> float:
        return 4 + 2 * float(np.abs(self.boxes * self.spatial_scale).max(initial=0))

    def _matrices(self, margin: float) -> Iterator[tuple[int, Array, Array]]:
        for image, box in zip(self.images, self.boxes, strict=True):
            down, across = (self._weights(*axis, margin) for axis in self.axes_of(box))
            yield image, down, across

    def _weights(self, start: float, end: float, bins: int, pixels: int, margin: float) -> Array:
        """A point more than a pixel outside the image is zero, and a nearer one reads the edge."""
        length = end - start if self.aligned else max(end - start, 1)
        count = self.sampling_ratio if self.sampling_ratio > 0 else math.ceil(length / bins)
        shares = (np.arange(bins * count) + 0.5) / (bins * count)
        points = (start - 0.5 * self.aligned + length * shares)[:, None]
        weights = np.maximum(1 - np.abs(np.clip(points, 0, pixels - 1) - np.arange(pixels)), 0)
        is_read = (points >= -1 - margin) & (points <= pixels + margin)
        return np.asarray((weights * is_read).reshape(bins, count, pixels).mean(1))


def _on_the_border(**given: Any) -> Array:
    regions = _Aligned(**given | {"x": np.ones_like(given["x"])})
    return np.asarray(regions.output(_NUDGE) != regions.output(-_NUDGE))


def _read_from_the_border(dy: Array, **given: Any) -> Array:
    regions, ones = _Aligned(**given), np.ones_like(dy)
    return np.asarray(regions.gradient("x", ones, _NUDGE) != regions.gradient("x", ones, -_NUDGE))


@dataclass(frozen=True)
class _Pooled(_Regions):
    """A bin is the largest of whole pixels, or zero if it has none."""

    def output(self) -> Array:
        return np.where(self._sources < 0, 0, self.x.ravel()[self._sources])

    def gradient(self, wrt: str, dy: Array) -> Array:
        sums = np.bincount(self._sources.ravel() + 1, dy.ravel(), self.x.size + 1)
        return sums[1:].reshape(self.x.shape)

    def border(self, nth: int, length: int, bins: int) -> Any:
        return nth * length / bins

    @cached_property
    def _sources(self) -> Array:
        """The flat position in `x` of each output, or -1."""
        positions = np.arange(self.x.size).reshape(self.x.shape)
        sources, channels = np.full(self.shape, -1), np.arange(self.x.shape[1])
        for at, (image, box) in enumerate(zip(self.images, self.boxes, strict=True)):
            down, across = (self._spans(*axis) for axis in self.axes_of(box))
            for row, column in np.ndindex(self.shape[2:]):
                window = positions[image, :, down[row], across[column]].reshape(len(channels), -1)
                if window.size:
                    sources[at, :, row, column] = window[channels, self.x.flat[window].argmax(1)]
        return sources

    def _spans(self, start: float, end: float, bins: int, pixels: int) -> list[slice]:
        first, last = (int(each + math.copysign(0.5, each)) for each in (start, end))
        borders = np.array([self.border(nth, last - first + 1, bins) for nth in range(bins + 1)])
        ends = np.clip(first + np.stack([np.floor(borders[:-1]), np.ceil(borders[1:])]), 0, pixels)
        return list(map(slice, *ends.astype(int)))


@dataclass(frozen=True)
class _RoundedPooled(_Pooled):
    dtype: DType = DType.FLOAT32

    def border(self, nth: int, length: int, bins: int) -> Any:
        number = ops.NUMPY[self.dtype].type
        return number(nth) * (number(length) / number(bins))


def _call(x: Tensor, counts: list[int], boxes: ops.Values, **more: Any) -> dict[str, Any]:
    counted = ops.literal(counts, DType.INT32)
    return {"x": x, "boxes": boxes[sum(counts), 4], "boxes_num": counted, **more}


def _samples(
    dtype: DType, pixels: ops.Values, options: dict[str, list[Any]], **first: Any
) -> Samples:
    inside, around = corners(0, 4, 5), corners(-5, 12, 12)
    x = pixels[2, 3, 9, 11]
    yield smoke(**_call(x, [2, 3], inside, output_size=2, **first))
    sizes: dict[str, list[Any]] = {"output_size": [1, (2, 3), 7], "spatial_scale": [OMITTED, 0.25]}
    for row in ops.pairwise(sizes | options):
        yield core(**_call(x, [2, 3], inside, **row))
        yield broad(**_call(x, [5, 4], around, **row))
    usual = {"output_size": (3, 2), **first}
    yield from (core(**_call(x, counts, inside, **usual)) for counts in ([0, 2], [2, 0], [0, 0]))
    yield broad(**_call(x, [4, 4], corners(0, 8, 1), **usual))
    yield broad(**_call(pixels[1, 2, 1, 1], [3], corners(0, 0, 1), **usual))
    yield broad(**_call(pixels[1, 33, 6, 5], [2], inside, **usual))
    yield broad(**_call(pixels[3, 1, 9, 9], [40, 1, 24], inside, **usual))
    yield large(dtype)(**_call(pixels[1, 16, 64, 67], [4], corners(0, 30, 33), **usual))
    counts = [ops.literal(each, DType.INT32) for each in ([2, 9], [5], [7, -2])]
    valid = _call(x, [2, 3], inside, **usual)
    yield from odd_calls(dtype, valid, boxes_num=counts, output_size=[0], boxes=[inside[5, 3]])


def _images_of(boxes_num: Tensor) -> list[int] | None:
    """ONNX names each box's image, in place of counting the boxes of each."""
    counts = boxes_num.values.parameters
    is_known = boxes_num.values.name == "given" and len(counts) == boxes_num.size
    return np.repeat(np.arange(len(counts)), counts).tolist() if is_known else None


def _onnx_align(
    boxes_num: Tensor, output_size: Any, sampling_ratio: int, aligned: bool
) -> str | None:
    if not (images := _images_of(boxes_num)):
        return None
    (rows, columns), mode = _bins(output_size), "half_pixel" if aligned else "output_half_pixel"
    return (
        f"op.RoiAlign(x, boxes, np.array({images}), output_height={rows}, output_width={columns},"
        f" sampling_ratio={max(sampling_ratio, 0)}, spatial_scale=spatial_scale,"
        f" coordinate_transformation_mode={mode!r})"
    )


def _onnx_pool(boxes_num: Tensor, output_size: Any, dtype: DType) -> str | None:
    if not (images := _images_of(boxes_num)):
        return None
    rois = f"op.Concat(np.array({images}, '{dtype}')[:, None], boxes, axis=1)"
    bins = list(_bins(output_size))
    return f"op.MaxRoiPool(x, {rois}, pooled_shape={bins}, spatial_scale=spatial_scale)"


_SAMPLINGS: dict[str, list[Any]] = {"sampling_ratio": [OMITTED, 2], "aligned": [OMITTED, False]}
OPS = ops.with_calls(
    model_op(
        "roi_align",
        _Aligned,
        # Ascend's kernel refuses `aligned`, so most calls do without it.
        lambda dtype: _samples(dtype, normal, _SAMPLINGS, aligned=False),
        ("x",),
        "points are placed in the dtype, which rounds their weights",
        dtypes=ops.WIDE_FLOATS,
        conventions=[
            ops.Convention(
                "rounding decides whether a point just one pixel outside the image is read",
                unspecified=_on_the_border,
                unspecified_gradient=_read_from_the_border,
            )
        ],
        torch=ops.NO_CALL,
        onnx=_onnx_align,
    ),
    ops.Op(
        "roi_pool",
        reference_of(_Pooled),
        lambda dtype: _samples(dtype, ops.distinct, {}),
        dtypes=ops.WIDE_FLOATS,
        budget=ops.SAME_VALUE,
        gradient=gradients_of(_Pooled, ("x",)),
        gradient_budget=ops.Budget(
            ulps=1,
            sums=True,
            magnitudes=lambda dy, **given: _Pooled(**given).gradient("x", np.abs(dy)),
            terms=lambda dy, **given: _Pooled(**given).gradient("x", np.ones_like(dy)),
        ),
        conventions=[
            ops.Convention(
                "a bin's size is rounded to the dtype, which can move its border past a pixel",
                also=lambda dtype, **given: _RoundedPooled(**given, dtype=dtype).output(),
                also_gradient={
                    "x": lambda dy, dtype, **given: _RoundedPooled(**given, dtype=dtype).gradient(
                        "x", dy
                    )
                },
            )
        ],
        lite=ops.NO_CALL,
        torch=ops.NO_CALL,
        onnx=_onnx_pool,
    ),
    paddle="paddle.vision.ops",
)
