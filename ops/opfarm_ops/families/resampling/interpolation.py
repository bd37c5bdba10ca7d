"""interpolate. Every mode resizes one axis at a time, by a matrix of weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import layers
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import huge, large
from opfarm_ops.families.windows import adaptive_windows, per_axis

_RANKS = {"linear": 1, "bilinear": 2, "bicubic": 2, "trilinear": 3}
_NEAREST = ("nearest", "nearest-exact")
# Channels first and last. Older releases default to NCHW at any rank.
_FORMATS = {1: ("NCW", "NWC"), 2: (OMITTED, "NHWC"), 3: ("NCDHW", "NDHWC")}


@dataclass(frozen=True)
class _Axis:
    """`step` is the distance between output pixels, in input pixels."""

    extent: int
    size: int
    step: float

    def nearest(self, mode: str) -> Array:
        pixels = np.arange(self.size) + 0.5 * (mode == "nearest-exact")
        # The nudge keeps a product that is exactly whole from rounding down.
        sources = np.floor(pixels * self.step + 1e-9).astype(np.intp)
        return np.asarray(np.minimum(sources, self.extent - 1))

    def area(self) -> Array:
        taps = adaptive_windows((self.extent,), [self.size]).positions.T
        return self._matrix(taps, (taps >= 0) / (taps >= 0).sum(1, keepdims=True))

    def sources(self, align_corners: bool, from_origin: bool) -> Array:
        pixels = np.arange(self.size)
        if align_corners:
            return np.asarray(pixels * (self.extent - 1) / max(self.size - 1, 1))
        return np.asarray(pixels * self.step if from_origin else (pixels + 0.5) * self.step - 0.5)

    def blend(self, sources: Array, cubic: bool) -> Array:
        """Taps beyond the image repeat its border."""
        taps = np.floor(sources)[:, None] + np.arange(-1, 3)
        distances = np.abs(taps - sources[:, None])
        return self._matrix(taps, cubic_kernel(distances) if cubic else _tent(distances))

    def antialiased(self, mode: str) -> Array:
        """Pillow's way: the filter widens with the step, and is cut off at the border."""
        offsets = np.arange(self.extent) - self.sources(False, False)[:, None]
        distances = np.abs(offsets) / max(self.step, 1)
        weights = _FILTERS[mode](distances)
        return np.asarray(weights / weights.sum(1, keepdims=True))

    def _matrix(self, taps: Array, weights: Array) -> Array:
        matrix = np.zeros((self.size, self.extent))
        columns = np.clip(taps, 0, self.extent - 1).astype(np.intp)
        np.add.at(matrix, (np.arange(self.size)[:, None], columns), weights)
        return matrix


def _tent(distance: Array) -> Array:
    return np.asarray(np.maximum(1 - distance, 0))


def cubic_kernel(distance: Array, a: float = -0.75) -> Array:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (distance - 1) * (distance - 2) ** 2
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


_FILTERS: dict[str, Callable[[Array], Array]] = {
    "bilinear": _tent,
    "bicubic": lambda distance: cubic_kernel(distance, -0.5),
    "lanczos": lambda distance: np.sinc(distance) * np.sinc(distance / 3) * (distance < 3),
}


@dataclass(frozen=True)
class _Resize:
    x: Array
    axes: Sequence[_Axis]
    matrices: Sequence[Array]
    mode: str
    data_format: str | None

    def output(self) -> Array:
        if self.mode not in _NEAREST:
            return self._through(self.matrices, self.x)
        pixels: Any = np.ix_(*(axis.nearest(self.mode) for axis in self.axes))
        return layers.from_first(
            layers.to_first(self.x, self.data_format)[:, :, *pixels], self.data_format
        )

    def gradient(self, dy: Array) -> Array:
        return self._through([matrix.T for matrix in self.matrices], dy)

    def misplacement(self, values: Array, dtype: DType, backward: bool = False) -> Array:
        """A source position is good to a few eps of its own size, and so are the weights of the
        pixels around it, the next ones out included."""
        if self.mode in (*_NEAREST, "area"):
            return np.zeros(())
        reach = [_widened(matrix != 0) for matrix in self.matrices]
        reach = [matrix.T for matrix in reach] if backward else reach
        farthest = sum(axis.extent for axis in self.axes)
        return self._through(reach, np.abs(values)) * (2 + farthest * ops.accumulator(dtype))

    def overlap(self, axis: int) -> int:
        """The most terms in one output (axis 1), or in one input's gradient (axis 0)."""
        return math.prod(int((matrix != 0).sum(axis).max()) for matrix in self.matrices)

    def _through(self, matrices: Sequence[Array], images: Array) -> Array:
        images = layers.to_first(images, self.data_format)
        for matrix in matrices:
            images = np.tensordot(images, matrix, (2, 1))
        return layers.from_first(images, self.data_format)


def _widened(taps: Array) -> Array:
    padded = np.pad(taps, ((0, 0), (1, 1)))
    return np.asarray(taps + (padded[:, :-2] | padded[:, 2:]) / 4)


def _resize(
    x: Array,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool = False,
    align_mode: int = 0,
    data_format: str | None = None,
    recompute_scale_factor: bool = False,
    antialias: bool = False,
) -> _Resize:
    extents = layers.extents_of(x.shape, data_format)
    ops.require(len(extents) == _RANKS.get(mode, len(extents)) > 0, "the rank that the mode needs")
    ops.require(mode != "nearest" or (len(extents) > 1 and not align_corners), "nearest's settings")
    ops.require((size is None) != (scale_factor is None), "a size or a scale")
    axes = list(_axes(extents, size, scale_factor, recompute_scale_factor))
    ops.require(all(axis.size for axis in axes), "an output")

    def matrix(axis: _Axis) -> Array:
        if mode in _NEAREST:
            return np.asarray(axis.nearest(mode)[:, None] == np.arange(axis.extent), float)
        if mode == "area":
            return axis.area()
        if antialias:
            return axis.antialiased(mode)
        return axis.blend(axis.sources(align_corners, align_mode == 1), mode == "bicubic")

    return _Resize(x, axes, [matrix(axis) for axis in axes], mode, data_format)


def _axes(extents: ops.Shape, size: Any, scale_factor: Any, recompute: bool) -> Iterator[_Axis]:
    wanted = np.asarray(scale_factor if size is None else size).tolist()
    for extent, each in zip(extents, per_axis(wanted, len(extents)), strict=True):
        count = int(extent * each) if size is None else each
        yield _Axis(extent, count, 1 / each if size is None and not recompute else extent / count)


_PLACED = "source positions are rounded, and the weights with them"
_FORWARD = ops.Budget(
    sums=True,
    terms=lambda **given: _resize(**given).overlap(1),
    scale=lambda dtype, **given: _resize(**given).misplacement(given["x"], dtype),
    reason=_PLACED,
)
_BACKWARD = ops.Budget(
    sums=True,
    magnitudes=lambda dy, **given: _resize(**given).gradient(np.abs(dy)),
    terms=lambda **given: _resize(**given).overlap(0),
    scale=lambda dy, dtype, **given: _resize(**given).misplacement(dy, dtype, backward=True),
    reason=_PLACED,
)


def _call(
    mode: str,
    rank: int,
    extents: Sequence[int] = (3, 5, 7),
    planes: tuple[int, int] = (2, 3),
    values: ops.Values = normal,
    last: bool = False,
    **attributes: Any,
) -> dict[str, Any]:
    """Lists are written for three axes, and the last `rank` are used."""
    data_format = _FORMATS[rank][last]
    settings = {k: v[-rank:] if isinstance(v, list) else v for k, v in attributes.items()}
    return {
        "x": values[layers.image(*planes, extents[-rank:], data_format)],
        "mode": OMITTED if mode == "nearest" else mode,
        "data_format": data_format,
        **settings,
    }


def _alignments(mode: str) -> list[dict[str, Any]]:
    if mode in ("nearest", "area"):
        return [{}]
    return [{}, {"align_corners": True}, *([{"align_mode": 1}] if mode != "bicubic" else [])]


def _geometries(mode: str, rank: int) -> Samples:
    """Up, down and both at once; to one pixel and from one; by sizes and by scales."""
    sizes: list[dict[str, Any]] = [{"size": size} for size in ([4, 3, 11], [2, 8, 4], [1, 1, 1])]
    if mode != "area":
        sizes += [{"scale_factor": scale} for scale in (2, [2.5, 0.75, 1.5])]
    for at, alignment in enumerate(_alignments(mode)):
        for position, size in enumerate(sizes):
            tier = core if position == (0, 1, 4)[at] else broad
            yield tier(**_call(mode, rank, last=bool((at + position) % 2), **size, **alignment))
    yield core(**_call(mode, rank, size=[5, 9, 3], last=True))
    yield broad(**_call(mode, rank, size=[3, 5, 7]))
    yield broad(**_call(mode, rank, size=[3, 9, 7]))
    yield broad(**_call(mode, rank, (1, 1, 1), size=[2, 3, 4]))
    yield broad(**_call(mode, rank, planes=(0, 3), size=[2, 3, 4]))
    yield broad(**_call(mode, rank, (2, 2, 301), (1, 1), size=[1, 3, 523]))
    yield broad(**_call(mode, rank, (2, 3, 4), (1, 17), last=True, size=[3, 4, 33]))
    call = _call(mode, rank, size=[2, 7, 9])
    yield broad(**call | {"x": call["x"].strided})


def _tiles(mode: str, rank: int, dtype: DType) -> Samples:
    """Whole blocks of channels and pixels, and more planes or pixels than 16 bits count."""
    tier = large(dtype)
    yield tier(**_call(mode, rank, (2, 8, 16), (2, 20), size=[4, 16, 32]))
    yield tier(**_call(mode, rank, (2, 2, 4), (1, 256), last=True, size=[2, 4, 8]))
    yield tier(**_call(mode, rank, (1, 1, 4), (1, 2), size=[1, 1, 2**16 + 1024])).forward_only
    yield ops.thorough(**_call(mode, rank, (1, 1, 2), (1, ops.LONG), size=[1, 2, 3]))


def _rare_modes() -> Samples:
    for rank in (1, 2, 3):
        for last, size in ((False, [4, 3, 11]), (True, [2, 8, 4])):
            yield broad(**_call("nearest-exact", rank, last=last, size=size))
        yield broad(**_call("nearest-exact", rank, scale_factor=2))
        yield broad(**_call("area", rank, size=[2, 8, 4]))
    for size, last in (([4, 5], False), ([3, 23], True)):
        yield broad(**_call("lanczos", 2, (11, 17), last=last, size=size, antialias=True))


def _samples(dtype: DType) -> Samples:
    """No document says how a blend of integers is rounded."""
    samples = _float_samples(dtype)
    if dtype in ops.FLOATS:
        return samples
    copies = (each for each in samples if each.arguments.get("mode", "nearest") in _NEAREST)
    return (each for each in copies if each.arguments["x"].values is not ops.specials)


def _float_samples(dtype: DType) -> Samples:
    yield smoke(**_call("bilinear", 2, size=[8, 4]))
    yield smoke(**_call("nearest", 2, scale_factor=2))
    for mode, rank in (("nearest", 2), ("nearest", 3), *_RANKS.items(), ("area", 2)):
        yield from _geometries(mode, rank)
        yield from _tiles(mode, rank, dtype)
    for mode in ("nearest", "bilinear", "bicubic"):
        yield core(**_call(mode, 2, size=ops.literal([9, 4], DType.INT32)))
        yield broad(**_call(mode, 2, scale_factor=ops.literal([1.5, 2.0], DType.FLOAT32)))
        yield broad(**_call(mode, 2, scale_factor=0.5))
        for last in (False, True):
            yield broad(**_call(mode, 2, last=last, scale_factor=1.75, recompute_scale_factor=True))
    for mode in ("bilinear", "bicubic"):
        yield broad(**_call(mode, 2, values=ops.const(3), size=[11, 3]))
        for size, last in (([4, 5], False), ([3, 23], True)):
            yield broad(**_call(mode, 2, (11, 17), last=last, size=size, antialias=True))
    yield from (
        broad(**_call("nearest", 2, values=each, size=[8, 9])) for each in (ops.wide, ops.specials)
    )
    yield broad(**_call("nearest", 2, (1, 2), (1, 1), size=[1, 5001]))
    yield broad(**_call("bilinear", 2, (130, 131), (1, 1), scale_factor=2))
    for mode in ("nearest", "bilinear"):
        yield huge(dtype)(**_call(mode, 2, (128, 129), (1, 16), scale_factor=2)).forward_only
    yield from _rare_modes()
    for mode in ("nearest", "bilinear"):
        call = _call(mode, 2)
        yield core(**call | {"data_format": "NCHW"}, size=(4, 9))
        yield core(**call, size=[ops.const(4)[()].of(DType.INT32), 9])
        yield from odd_calls(
            dtype, call, size=[[0, 3], [-1, 3], [4]], scale_factor=[0.01, math.nan]
        )
        yield from odd_calls(dtype, call | {"size": [4, 9]}, x=[normal[2, 3, 0, 7]])
    yield invalid(**_call("bilinear", 2, scale_factor=-1))


def _holds_a_tensor(size: Any) -> bool:
    return isinstance(size, list) and any(isinstance(each, ops.Tensor) for each in size)


def _torch(
    x: ops.Tensor, mode: str, align_mode: int, data_format: str | None, **given: Any
) -> str | None:
    if align_mode or _holds_a_tensor(given["size"]):
        return None
    size, scale = (
        f"{name}.tolist()" if isinstance(given[name], ops.Tensor) else name
        for name in ("size", "scale_factor")
    )
    corners = "align_corners" if mode in _RANKS else None
    settings = f"{corners}, {given['recompute_scale_factor'] or None}, antialias"
    return layers.torch_format(
        f"F.interpolate({{x}}, {size}, {scale}, mode, {settings})", data_format
    )


def _onnx(x: ops.Tensor, mode: str, size: Any, scale_factor: Any, **given: Any) -> str | None:
    # With corners aligned, ONNX steps by the unrounded scaled length: another op.
    if (
        mode in ("area", "lanczos")
        or given["recompute_scale_factor"]
        or (given["align_corners"] and not size)
    ):
        return None
    if (
        isinstance(size, ops.Tensor)
        or isinstance(scale_factor, ops.Tensor)
        or _holds_a_tensor(size)
    ):
        return None
    if size:
        target = f"None, np.array({[*_planes(x, given['data_format']), *size]}, 'int64')"
    else:
        target = f"np.array({[1, 1, *per_axis(scale_factor, x.ndim - 2)]}, 'float32')"
    placing = "asymmetric" if mode == "nearest" or given["align_mode"] else "half_pixel"
    placing = "align_corners" if given["align_corners"] else placing
    kind = {
        "nearest": "'nearest', nearest_mode='floor'",
        "nearest-exact": "'nearest', nearest_mode='round_prefer_ceil'",
        "bicubic": "'cubic'",
    }.get(mode, "'linear'")
    settings = f"mode={kind}, coordinate_transformation_mode={placing!r}"
    if given["antialias"]:
        settings += ", antialias=1, cubic_coeff_a=-0.5, exclude_outside=1"
    return layers.onnx_format(
        f"op.Resize({{x}}, None, {target}, {settings})", x.ndim, given["data_format"]
    )


def _planes(x: ops.Tensor, data_format: str | None) -> tuple[int, int]:
    return x.shape[0], x.shape[-1 if layers.is_last(data_format) else 1]


_KERNELS = tuple(f"{mode}_interp" for mode in ("nearest", *_RANKS))
OPS = layers.layer_ops(
    ops.Op(
        "interpolate",
        layers.reference_of(_resize),
        _samples,
        dtypes=(DType.UINT8, *ops.FLOATS),
        budget=lambda mode: ops.EXACT if mode in _NEAREST else _FORWARD,
        gradient={"x": lambda dy, **given: _resize(**given).gradient(dy)},
        gradient_budget=_BACKWARD,
        conventions=[
            ops.refused(
                "Paddle does not have these modes",
                "paddle paddle-lite",
                lambda mode: mode in ("nearest-exact", "lanczos"),
            )
        ],
        torch=_torch,
        onnx=_onnx,
        kernels=(*_KERNELS, "interp_antialias"),
        aliases=(*_KERNELS, *(f"{kernel}_v2" for kernel in _KERNELS), "upsample"),
    ),
)
