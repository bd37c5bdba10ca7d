"""A convolution that moves each tap by an offset of its own, and reads the image bilinearly."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.layers import model_op
from opfarm_ops.families.tiling import large


def _pair(size: Any) -> Array:
    return np.broadcast_to(size, 2)


def _places(image: Any, taps: Any, stride: Any, padding: Any, dilation: Any) -> ops.Shape:
    reach = _pair(dilation) * (np.array(taps) - 1) + 1
    return tuple(((np.array(image) + 2 * _pair(padding) - reach) // _pair(stride) + 1).tolist())


@dataclass(frozen=True)
class _Deformed:
    """Columns are what the taps read: (batch, channel, tap, place). Errors are in units of eps."""

    x: Array
    offset: Array
    weight: Array
    bias: Array | None = None
    stride: Any = 1
    padding: Any = 0
    dilation: Any = 1
    deformable_groups: int = 1
    groups: int = 1
    mask: Array | None = None

    def __post_init__(self) -> None:
        (batch, channels, *image), (filters, seen, *taps) = self.x.shape, self.weight.shape
        places = _places(image, taps, self.stride, self.padding, self.dilation)
        moved = self.deformable_groups * math.prod(taps)
        ops.require(self.x.size and self.weight.size and min(places) > 0, "no empty tensor")
        ops.require(self.offset.shape == (batch, 2 * moved, *places), "two offsets for each tap")
        ops.require(self.mask is None or self.mask.shape == (batch, moved, *places), "a whole mask")
        ops.require(self.bias is None or self.bias.shape == (filters,), "a bias for each filter")
        uneven = filters % self.groups or channels % self.deformable_groups
        ops.require(channels == seen * self.groups and not uneven, "even groups")

    def output(self, whole: bool = False) -> Array:
        """With `whole`, each tap takes all of its four pixels, which bounds the terms."""
        columns = self._grouped(self._columns(whole) * self._masks)
        sums = (self._filters @ columns).reshape(len(self.x), -1, *self.offset.shape[2:])
        return np.asarray(sums if self.bias is None else sums + self.bias[:, None, None])

    def gradient(self, wrt: str, dy: Array, whole: bool = False) -> Array:
        if wrt == "bias":
            return np.asarray(dy.sum((0, 2, 3)))
        upstream = dy.reshape(len(dy), self.groups, -1, self.points.shape[-1])
        if wrt == "weight":
            columns = self._grouped(self._columns(whole) * self._masks)
            return np.asarray((upstream @ columns.swapaxes(2, 3)).sum(0).reshape(self.weight.shape))
        d_points = (self._filters.swapaxes(1, 2) @ upstream).reshape(self.points.shape[1:])
        if wrt == "mask":
            return self._per_offset(d_points * self._columns(whole)).reshape(
                len(dy), -1, *dy.shape[2:]
            )
        d_points = d_points * self._masks
        if wrt == "x":
            corners = self._corners(whole)
            size = self.x.size + 1
            sums = sum(
                np.bincount(at.ravel(), (d_points * a * b).ravel(), size)
                for at, (a, b), _ in corners
            )
            return np.asarray(sums)[:-1].reshape(self.x.shape)
        slopes = sum(
            self._pixels[at] * shares[::-1] * signs for at, shares, signs in self._corners(whole)
        )
        moves = np.stack([self._per_offset(d_points * each) for each in np.asarray(slopes)], axis=3)
        return moves.reshape(self.offset.shape)

    def error(self, dtype: DType) -> Array:
        return self._sizes().output(whole=True) * self._roundings(self.weight[0].size)

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        terms = dy[:, 0].size if wrt in ("weight", "bias") else self.weight.size
        return self._sizes().gradient(wrt, np.abs(dy), whole=True) * self._roundings(terms)

    @cached_property
    def points(self) -> Array:
        """(axis, batch, channel, tap, place), in pixels."""
        taps = np.indices(self.weight.shape[2:]).reshape(2, -1, 1)
        places = np.indices(self.offset.shape[2:]).reshape(2, 1, -1)
        stride, padding, dilation = (
            _pair(each)[:, None, None] for each in (self.stride, self.padding, self.dilation)
        )
        regular = places * stride - padding + taps * dilation
        moves = self.offset.reshape(len(self.x), self.deformable_groups, -1, 2, places.shape[2])
        return np.asarray(np.moveaxis(self._per_channel(moves), 3, 0) + regular[:, None, None])

    def near_a_pixel(self, dtype: DType) -> Array:
        """The offsets whose slope rounding can take from the other side of a pixel."""
        near = np.abs(self.points - np.rint(self.points)) <= ops.ulp(np.abs(self.points) + 1, dtype)
        return np.stack(list(map(self._per_offset, near)), axis=3).reshape(self.offset.shape) > 0

    def _roundings(self, terms: int) -> float:
        return 4 + float(np.abs(self.points).max()) + math.sqrt(terms) / 4

    def _sizes(self) -> "_Deformed":
        names = [name for name in ("x", "weight", "bias", "mask") if vars(self)[name] is not None]
        return replace(self, **{name: np.abs(vars(self)[name]) for name in names})

    def _corners(self, whole: bool) -> Iterator[tuple[Array, Array, Any]]:
        """A pixel's flat position (past the end if outside), its two shares, and their slopes."""
        floor = np.floor(self.points)
        height, width = self.x.shape[2:]
        planes = np.arange(0, self.x.size, height * width).reshape(*self.x.shape[:2], 1, 1)
        for side in itertools.product((0, 1), repeat=2):
            steps = np.reshape(side, (2, 1, 1, 1, 1))
            row, column = (floor + steps).astype(np.intp)
            is_inside = (row >= 0) & (row < height) & (column >= 0) & (column < width)
            at = np.where(is_inside, planes + row * width + column, self.x.size)
            shares = 1 - np.abs(self.points - floor - steps)
            yield (at, np.ones_like(shares), 1) if whole else (at, shares, 2 * steps - 1)

    def _columns(self, whole: bool) -> Array:
        return np.asarray(sum(self._pixels[at] * a * b for at, (a, b), _ in self._corners(whole)))

    @cached_property
    def _pixels(self) -> Array:
        return np.append(self.x, 0)

    @property
    def _filters(self) -> Array:
        return self.weight.reshape(self.groups, -1, self.weight[0].size)

    @property
    def _masks(self) -> Any:
        shape = len(self.x), self.deformable_groups, *self.points.shape[3:]
        return 1 if self.mask is None else self._per_channel(self.mask.reshape(shape))

    def _grouped(self, columns: Array) -> Array:
        return columns.reshape(len(columns), self.groups, -1, columns.shape[-1])

    def _per_channel(self, of_groups: Array) -> Array:
        return np.repeat(of_groups, self.x.shape[1] // self.deformable_groups, axis=1)

    def _per_offset(self, columns: Array) -> Array:
        shape = len(columns), self.deformable_groups, -1, *columns.shape[2:]
        return np.asarray(columns.reshape(shape).sum(2))


def _call(
    x: ops.Shape,
    filters: int = 4,
    taps: tuple[int, int] = (3, 2),
    moves: ops.Values = ops.uniform(-2, 2),  # noqa: B008
    has_mask: bool = True,
    has_bias: bool = False,
    **attributes: Any,
) -> dict[str, Any]:
    given = {name: value for name, value in attributes.items() if value is not OMITTED}
    window = (given.get(*each) for each in (("stride", 1), ("padding", 0), ("dilation", 1)))
    places = _places(x[2:], taps, *window)
    moved = given.get("deformable_groups", 1) * math.prod(taps)
    return {
        "x": normal[x],
        "offset": moves[x[0], 2 * moved, *places],
        "weight": normal[filters, x[1] // given.get("groups", 1), *taps],
        "bias": normal[filters] if has_bias else OMITTED,
        "mask": ops.uniform(0, 1)[x[0], moved, *places] if has_mask else OMITTED,
        **given,
    }


def _samples(dtype: DType) -> Samples:
    yield smoke(**_call((2, 3, 5, 4)))
    options: dict[str, list[Any]] = {
        "stride": [OMITTED, [2, 1]],
        "padding": [OMITTED, [1, 2]],
        "dilation": [OMITTED, [1, 2]],
        "groups": [OMITTED, 2],
        "deformable_groups": [OMITTED, 2],
        "has_mask": [True, False],
        "has_bias": [False, True],
    }
    # A gradient for one input alone can crash on Paddle, so most of those wait for `thorough`.
    for row in ops.pairwise(options):
        yield core(**_call((1, 4, 5, 4), **row)).forward_only
        yield broad(**_call((1, 4, 5, 4), **row))
    # Training starts from offsets of zero.
    yield broad(**_call((1, 2, 4, 5), moves=ops.const(0), padding=1))
    yield broad(**_call((1, 2, 4, 5), moves=ops.steps(0.5, 6))).forward_only
    yield broad(**_call((1, 1, 1, 1), 1, (1, 1), ops.uniform(-1, 1))).forward_only
    yield broad(**_call((3, 17, 4, 4), 33, (1, 1))).forward_only
    yield large(dtype)(**_call((2, 16, 16, 17), 16, (3, 3), padding=1)).forward_only
    yield ops.thorough(**_call((2, 16, 16, 17), 16, (3, 3), padding=1, has_bias=True))


def _onnx(
    bias: Tensor | None, mask: Tensor | None, stride: Any, padding: Any, dilation: Any
) -> str:
    inputs = "x, weight, offset" + ", bias" * bool(bias or mask) + ", mask" * bool(mask)
    strides, pads, dilations = (_pair(each).tolist() for each in (stride, padding, dilation))
    window = f"strides={strides}, pads={2 * pads}, dilations={dilations}"
    return f"op.DeformConv({inputs}, {window}, group=groups, offset_group=deformable_groups)"


OPS = ops.with_calls(
    model_op(
        "deform_conv2d",
        _Deformed,
        _samples,
        ("x", "offset", "weight", "bias", "mask"),
        "taps are placed in the dtype, which rounds their weights, and are then added up",
        dtypes=ops.WIDE_FLOATS,
        conventions=[
            ops.Convention(
                "Paddle-Lite checks for as many groups of offsets as of channels",
                "paddle-lite",
                lambda groups, deformable_groups: groups != deformable_groups,
                may_raise=True,
            ),
            ops.Convention(
                "the slope by an offset jumps at each pixel",
                unspecified_gradient=lambda wrt, dtype, **given: (
                    wrt == "offset" and _Deformed(**given).near_a_pixel(dtype)
                ),
            ),
        ],
        torch=ops.NO_CALL,
        onnx=_onnx,
        aliases=("deformable_conv", "deformable_conv_v1"),
        kernels=("deformable_conv",),
    ),
    paddle="paddle.vision.ops",
)
