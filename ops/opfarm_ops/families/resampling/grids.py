"""grid_sample, which reads an image at given points, and affine_grid, which makes such points."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import layer_ops, model_op
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.resampling.interpolation import cubic_kernel
from opfarm_ops.families.tiling import large
from opfarm_ops.families.windows import Windows


@ops.values()
def between_pixels(draw: ops.Draw, limit: float) -> Array:
    """Odd 32nds within `limit` of zero. On an axis of under 32 pixels, none of them falls on a
    pixel's centre, where the gradient jumps, or midway between two, where nearest has a tie."""
    half = int(limit * 16)
    return np.asarray((2 * draw.integers(-half, half - 1) + 1) / 32)


@dataclass(frozen=True)
class _Sampling:
    """`points` and `slopes` are (batch, point, axis), in pixels, and in the image's order."""

    x: Array
    grid: Array
    points: Array
    slopes: Array
    nearest: bool

    def output(self) -> Array:
        return self._shaped(
            sum(self._read(at) * shares.prod(2)[:, None] for at, shares, _ in self._corners())
        )

    def image_gradient(self, dy: Array, weighted: bool = True) -> Array:
        image, flat = Windows(self.x.shape[2:], ()), self._flat(dy)
        spread = (
            image.scatter(
                (flat * (shares.prod(2)[:, None] if weighted else 1))[:, :, None], at[:, None, None]
            )
            for at, shares, _ in self._corners()
        )
        return np.asarray(sum(spread))

    def gradient(self, wrt: str, dy: Array) -> Array:
        if wrt == "x":
            return self.image_gradient(dy)
        gradient = np.zeros(self.points.shape)
        for at, shares, signs in () if self.nearest else self._corners():
            d_share = (self._read(at) * self._flat(dy)).sum(1)
            for axis, sign in enumerate(signs):
                gradient[..., axis] += d_share * sign * np.delete(shares, axis, 2).prod(2)
        return np.asarray((gradient * self.slopes)[..., ::-1].reshape(self.grid.shape))

    def error(self, dtype: DType) -> Array:
        """A misplaced point may reach the pixels beyond its corners, so take the largest."""
        largest = np.abs(self.x).max(tuple(range(2, self.x.ndim)))[..., None]
        return self._shaped(largest * self._misplacement()[:, None])

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        sizes = self._flat(np.abs(dy)) * self._misplacement()[:, None]
        if wrt == "x":
            return self.image_gradient(sizes, weighted=False)
        d_share = sum((np.abs(self._read(at)) * sizes).sum(1) for at, _, _ in self._corners())
        return np.asarray(
            (np.expand_dims(d_share, 2) * np.abs(self.slopes))[..., ::-1].reshape(self.grid.shape)
        )

    def distance(self) -> Array:
        """The size of the numbers that each point's place is worked out from."""
        grid = self.grid.reshape(self.points.shape)[..., ::-1]
        return np.asarray(((np.abs(grid) + 1) * self.x.shape[2:]).sum(2))

    def _misplacement(self) -> Array:
        """The weights' error in units of eps."""
        return np.asarray(2 + self.distance() * (not self.nearest))

    def _corners(self) -> Iterator[tuple[Array, Array, Array]]:
        """Each corner's flat position (-1 outside), its share along each axis, and their slopes."""
        extents = self.x.shape[2:]
        floor = np.rint(self.points) if self.nearest else np.floor(self.points)
        beyond = np.zeros(floor.shape) if self.nearest else self.points - floor
        for side in itertools.product((0,) if self.nearest else (0, 1), repeat=len(extents)):
            pixel = (floor + side).astype(np.intp)
            inside = ((pixel >= 0) & (pixel < extents)).all(2)
            flat = np.ravel_multi_index(tuple(np.moveaxis(pixel, 2, 0)), extents, mode="clip")
            yield (
                np.where(inside, flat, -1),
                np.where(side, beyond, 1 - beyond),
                2 * np.array(side) - 1,
            )

    def _read(self, at: Array) -> Array:
        pixels = np.take_along_axis(self._flat(self.x), at[:, None], 2)
        return np.where(at[:, None] >= 0, pixels, 0)

    def _flat(self, images: Array) -> Array:
        return images.reshape(*images.shape[:2], math.prod(images.shape[2:]))

    def _shaped(self, flat: Any) -> Array:
        return np.asarray(flat.reshape(*self.x.shape[:2], *self.grid.shape[1:-1]))


@dataclass(frozen=True, kw_only=True)
class _CubicSampling(_Sampling):
    """Here the padding moves each of the sixteen pixels, and not the point."""

    padding_mode: str
    align_corners: bool

    def _misplacement(self) -> Array:
        # A cubic's terms are up to 12 times its value, and cancel.
        return np.asarray(12 + 2 * self.distance())

    def _corners(self) -> Iterator[tuple[Array, Array, Array]]:
        extents = np.array(self.x.shape[2:])
        for side in itertools.product(range(-1, 3), repeat=2):
            pixel = np.floor(self.points) + side
            offsets = self.points - pixel
            if self.padding_mode == "reflection":
                low = 0 if self.align_corners else -0.5
                span = np.maximum(extents - 1 - 2 * low, 1)
                pixel = span - np.abs((pixel - low) % (2 * span) - span) + low
            inside = ((pixel >= 0) & (pixel < extents)).all(2) | (self.padding_mode != "zeros")
            places = tuple(np.moveaxis(pixel, 2, 0).astype(np.intp))
            flat = np.ravel_multi_index(places, self.x.shape[2:], mode="clip")
            slopes = np.moveaxis(np.sign(offsets) * _cubic_slope(np.abs(offsets)), 2, 0)
            yield np.where(inside, flat, -1), cubic_kernel(np.abs(offsets)), slopes


def _cubic_slope(distance: Array) -> Array:
    near, far = distance * (3.75 * distance - 4.5), -0.75 * (distance - 2) * (3 * distance - 4)
    return np.where(distance <= 1, near, far)


def _sampling(
    x: Array,
    grid: Array,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool = True,
) -> _Sampling:
    ops.require(x.ndim in (4, 5) and grid.ndim == x.ndim and len(grid) == len(x), "a grid for each")
    ops.require(grid.shape[-1] == x.ndim - 2, "a coordinate for each axis")
    extents = np.array(x.shape[2:])
    span, low = (extents - 1, 0.0) if align_corners else (extents, -0.5)
    unit = grid.reshape(len(x), math.prod(grid.shape[1:-1]), len(extents))[..., ::-1]
    slopes = np.broadcast_to(span / 2, unit.shape)
    if mode == "bicubic":
        fields = x, grid, (unit + 1) * span / 2 + low, slopes, False
        return _CubicSampling(*fields, padding_mode=padding_mode, align_corners=align_corners)
    if padding_mode == "reflection":
        phase = (unit + 1) % 4
        unit, slopes = 1 - np.abs(phase - 2), np.where(phase < 2, slopes, -slopes)
    points = (unit + 1) * span / 2 + low
    if padding_mode != "zeros":
        slopes = np.where((points > 0) & (points < extents - 1), slopes, 0)
        points = np.clip(points, 0, extents - 1)
    return _Sampling(x, grid, points, slopes, mode == "nearest")


def _sampling_samples(dtype: DType) -> Samples:
    inside, around = between_pixels(1), between_pixels(3.5)
    yield smoke(x=normal[2, 3, 5, 7], grid=between_pixels(1.25)[2, 4, 6, 2])
    settings = itertools.product(
        (OMITTED, "nearest"), (OMITTED, "border", "reflection"), (OMITTED, False)
    )
    for mode, padding_mode, align_corners in settings:
        row = {"mode": mode, "padding_mode": padding_mode, "align_corners": align_corners}
        yield core(x=normal[2, 3, 5, 6], grid=between_pixels(1.5)[2, 7, 9, 2], **row)
        yield broad(x=normal[1, 2, 4, 3], grid=around[1, 3, 17, 2], **row)
        yield broad(x=normal[2, 2, 3, 4, 5], grid=between_pixels(1.5)[2, 3, 2, 7, 3], **row)
        yield broad(x=normal[1, 2, 1, 3], grid=around[1, 4, 5, 2], **row)
        if mode is OMITTED:
            # Centres, edges and corners exactly; then points that take every bit of the dtype.
            for points in (
                ops.steps(0.25, 3),
                ops.uniform(-1.2, 1.2),
                ops.among(-100, -1, 0, 1, 37.5),
            ):
                yield broad(x=normal[1, 2, 5, 4], grid=points[1, 9, 11, 2], **row).forward_only
        else:
            yield broad(
                x=normal[1, 2, 5, 4], grid=ops.steps(0.25, 1)[1, 9, 11, 2], **row
            ).forward_only
    paddings: dict[str, list[Any]] = {
        "padding_mode": [OMITTED, "border", "reflection"],
        "align_corners": [OMITTED, False],
    }
    for row in ops.pairwise(paddings):
        yield broad(
            x=normal[2, 3, 5, 6], grid=between_pixels(1.5)[2, 7, 9, 2], mode="bicubic", **row
        )
    for padding_mode in paddings["padding_mode"]:
        call = {"x": normal[1, 2, 4, 5], "grid": inside[1, 3, 7, 2], "padding_mode": padding_mode}
        far = [values[1, 3, 7, 2] for values in (ops.specials, ops.wide)]
        yield from odd_calls(dtype, call, grid=far, x=[normal[1, 2, 0, 5]])
    yield core(x=normal[1, 2, 3, 4, 5], grid=inside[1, 2, 3, 4, 3])
    yield core(x=normal[0, 2, 3, 4], grid=inside[0, 2, 2, 2])
    yield core(x=normal[2, 3, 4, 5].strided, grid=inside[2, 3, 3, 2].strided)
    # A half type places a point well only in a tiny image, so only there is d/dgrid sharp.
    yield core(x=normal[67, 1, 1, 2], grid=inside[67, 2, 4, 2], align_corners=False)
    yield broad(x=normal[1, 17, 4, 5], grid=inside[1, 1, 1, 2])
    yield broad(x=normal[1, 1, 30, 31], grid=inside[1, 70, 71, 2])
    yield large(dtype)(x=normal[2, 32, 16, 16], grid=inside[2, 16, 32, 2])
    yield large(dtype)(x=normal[40, 2, 4, 4], grid=inside[40, 8, 8, 2])
    yield large(dtype)(x=normal[1, 1, 5, 6], grid=inside[1, 1, ops.LONG, 2]).forward_only
    if dtype in ops.WIDE_FLOATS:
        yield large(dtype)(x=normal[1, 2, 257, 259], grid=inside[1, 9, 9, 2]).forward_only
    yield ops.thorough(x=normal[2, 64, 16, 16], grid=inside[2, 91, 91, 2])
    yield invalid(x=normal[2, 3, 4, 5], grid=inside[2, 3, 3, 3])


def _near(sampling: _Sampling, fraction: float, eps: float) -> Array:
    """The points that rounding by `eps` could move across this fraction of a pixel."""
    gaps = np.abs((sampling.points - fraction + 0.5) % 1 - 0.5).min(2)
    return np.asarray(gaps <= eps * sampling.distance() / 2).reshape(sampling.grid.shape[:-1])


def _ties_going(way: int) -> ops.Convention:
    def output(**given: Any) -> Array:
        sampling = _sampling(**given)
        return replace(sampling, points=sampling.points + way * 2.0**-20).output()

    reason = "Paddle does not say which of two pixels is nearest"
    return ops.Convention(reason, "paddle", lambda mode: mode == "nearest", also=output)


def _near_a_tie(dtype: DType, **given: Any) -> Array:
    sampling = _sampling(**given)
    return _near(sampling, 0.5, ops.FORMATS[dtype].eps)[:, None] & sampling.nearest


def _near_a_jump(wrt: str, dy: Array, dtype: DType, **given: Any) -> Any:
    sampling = _sampling(**given)
    if wrt == "x":
        doubtful = np.broadcast_to(_near_a_tie(dtype, **given), dy.shape)
        return replace(sampling, nearest=False).image_gradient(doubtful, weighted=False) > 0
    is_linear = given["mode"] == "bilinear"
    return _near(sampling, 0, ops.FORMATS[dtype].eps)[..., None] & is_linear


def _base_grid(out_shape: Any, align_corners: bool) -> Array:
    """(*extents, rank + 1): each pixel's coordinates, last axis first, and then a one."""
    lines = [
        np.linspace(-1, 1, n) if align_corners else (2 * np.arange(n) + 1) / n - 1
        for n in out_shape[2:]
    ]
    coordinates = np.meshgrid(*lines, indexing="ij")[::-1]
    return np.stack([*coordinates, np.ones_like(coordinates[0])], axis=-1)


def _affine_grid(theta: Array, out_shape: Any, align_corners: bool = True) -> Array:
    rank = len(out_shape) - 2
    ops.require(theta.shape == (out_shape[0], rank, rank + 1), "a matrix for each image")
    return np.asarray(np.einsum("...j,nij->n...i", _base_grid(out_shape, align_corners), theta))


def _affine_gradient(dy: Array, out_shape: Any, align_corners: bool) -> Array:
    base = _base_grid(out_shape, align_corners)
    return np.tensordot(dy, base, (range(1, dy.ndim - 1), range(base.ndim - 1)))


def _affine_samples(dtype: DType) -> Samples:
    yield smoke(theta=normal[2, 2, 3], out_shape=[2, 3, 4, 5])
    for shape in ([1, 1, 2, 2], [3, 2, 17, 33], [2, 1, 3, 4, 5], [1, 1, 70, 71]):
        theta = normal[shape[0], len(shape) - 2, len(shape) - 1]
        for align_corners in (OMITTED, False):
            yield core(theta=theta, out_shape=shape, align_corners=align_corners)
    yield core(theta=normal[2, 2, 3], out_shape=[2, 1, 1, 3], align_corners=False)
    for shape in ([40, 1, 16, 32], [1, 1, 1, ops.LONG]):
        yield large(dtype)(theta=normal[shape[0], 2, 3], out_shape=shape, align_corners=False)
    yield ops.thorough(theta=normal[2, 2, 3], out_shape=[2, 1, 512, 513])
    shapes = [[2, 3, 0, 5], [2, 3, -1, 5], [3, 3, 4, 5], [2, 3, 4, 5, 6], [2, 3]]
    yield from odd_calls(dtype, {"theta": normal[2, 2, 3]}, out_shape=shapes)
    yield core(theta=normal[2, 2, 3].strided, out_shape=[2, 3, 4, 5])
    yield core(theta=normal[2, 2, 3], out_shape=ops.literal([2, 3, 4, 5], DType.INT32))


_MISPLACED = "points are scaled up to pixels in the dtype, which rounds the weights"
_STEPPED = "coordinates near zero are differences of numbers near one"
OPS = layer_ops(
    model_op(
        "grid_sample",
        _sampling,
        _sampling_samples,
        ("x", "grid"),
        _MISPLACED,
        conventions=[
            ops.refused(
                "Paddle has no bicubic mode", "paddle paddle-lite", lambda mode: mode == "bicubic"
            ),
            _ties_going(1),
            _ties_going(-1),
            ops.Convention(
                "a point that is placed in 16 bits may land across a pixel's border",
                when=lambda dtype: dtype in ops.HALVES,
                unspecified=_near_a_tie,
                unspecified_gradient=_near_a_jump,
            ),
        ],
        onnx=lambda mode: (
            f"op.GridSample(x, grid, mode={mode.removeprefix('bi')!r}, "
            "padding_mode=padding_mode, align_corners=int(align_corners))"
        ),
        aliases=("grid_sampler",),
    ),
    ops.Op(
        "affine_grid",
        _affine_grid,
        _affine_samples,
        budget=ops.Budget(
            scale=lambda theta, out: (
                4 * np.abs(theta).sum(2).reshape(len(out), *[1] * (out.ndim - 2), -1)
            ),
            reason=_STEPPED,
        ),
        gradient={"theta": _affine_gradient},
        gradient_budget=ops.Budget(
            sums=True,
            magnitudes=lambda dy: np.abs(dy).sum(tuple(range(1, dy.ndim - 1)))[..., None],
            terms=lambda out_shape: math.prod(out_shape[2:]),
        ),
        torch=lambda out_shape: (
            "F.affine_grid(theta, out_shape, align_corners)"
            if isinstance(out_shape, list)
            else None
        ),
        onnx=lambda out_shape: (
            "op.AffineGrid(theta, np.array(out_shape, 'int64'), align_corners=int(align_corners))"
            if isinstance(out_shape, list)
            else None
        ),
    ),
)
