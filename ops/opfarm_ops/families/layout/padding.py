"""`F.pad`, which reaches one of two kernels: `pad` for any axes, `pad3d` for spatial ones."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.shape_arguments import ints, onnx_ints

# numpy's names for the modes, which are ONNX's too.
_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}
_FORMATS = ("NCL", "NLC", "NCHW", "NHWC", "NCDHW", "NDHWC")
Widths = list[tuple[int, int]]


def _pairs(pad: Any) -> Widths:
    amounts = ints(pad)
    return list(zip(amounts[::2], amounts[1::2], strict=True))


def _any_widths(x: Array | ops.Tensor, pad: Any, pad_from_left_axis: bool) -> Widths:
    """Before and after each axis. A short list starts from the last axis."""
    pairs = _pairs(pad)
    if len(pairs) == x.ndim and pad_from_left_axis:
        return pairs
    return [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1]


def _spatial_widths(pad: Any, data_format: str | None) -> Widths:
    pairs = _pairs(pad)[::-1]
    channels_last = data_format and data_format.endswith("C")
    return [(0, 0), *pairs, (0, 0)] if channels_last else [(0, 0), (0, 0), *pairs]


def _pad(x: Array, pad: Any, value: float = 0.0, pad_from_left_axis: bool = True) -> Array:
    """A negative width crops."""
    widths = np.reshape(_any_widths(x, pad, pad_from_left_axis), (-1, 2))
    padded = np.pad(x, np.maximum(widths, 0), constant_values=value)
    cuts = zip(np.minimum(widths, 0), padded.shape, strict=True)
    return padded[tuple(slice(-before, extent + after) for (before, after), extent in cuts)]


def _pad3d(
    x: Array, pad: Any, mode: str = "constant", value: float = 0.0, data_format: str | None = None
) -> Array:
    widths = _spatial_widths(pad, data_format)
    ops.require(len(widths) == x.ndim, "a pair of widths for each spatial axis")
    if mode == "constant":
        return np.pad(x, widths, constant_values=value)
    spare = min(
        extent - max(pair) for extent, pair in zip(x.shape, widths, strict=True) if any(pair)
    )
    ops.require(
        spare >= {"reflect": 1, "circular": 0}.get(mode, spare), "the input covers the padding"
    )
    numpy_mode: Any = _MODES[mode]
    return np.asarray(np.pad(x, widths, numpy_mode))


_PADDINGS: tuple[tuple[ops.Shape, list[int]], ...] = (
    ((5,), [2, 3]),
    ((1,), [0, 4]),
    ((2, 3), [0, 0, 0, 0]),
    ((2, 3), [1, 2]),
    ((2, 3, 4), [1, 0, 2, 3, 0, 1]),
    ((2, 3, 4), [0, 0, 2, 1, 0, 0]),
    ((2, 3, 4), [1, 2, 3, 0]),
    ((2, 3, 4, 5), [2, 1]),
    ((2, 3, 4, 5), [1, 2, 0, 0, 0, 0, 0, 0]),
    ((2, 1, 3, 2, 2), [0, 0, 0, 0, 0, 0, 1, 2, 0, 0]),
    ((2, 3, 1, 2, 2, 3), [1, 0, 0, 1, 2, 0, 0, 0, 1, 1, 0, 2]),
    ((0, 3), [1, 1, 0, 2]),
    ((0, 3), [0, 0, 1, 2]),
)


def _pads(dtype: DType) -> Samples:
    numbers = ops.float_attributes(dtype)
    yield smoke(x=normal[3, 17], pad=[1, 2, 3, 0], value=numbers[0])
    for shape, pad in _PADDINGS:
        yield core(x=normal[shape], pad=pad, value=numbers[0])
        yield broad(x=normal[shape], pad=tuple(pad), pad_from_left_axis=False)
    yield core(x=normal[2, 3], pad=[1, 0, 2, 3], pad_from_left_axis=False)
    yield from (core(x=normal[3], pad=[1, 2], value=number) for number in numbers)
    yield from (broad(x=normal[2, n], pad=[1, 0, n % 5, 3]) for n in ops.SIZES)
    yield broad(x=normal[3], pad=[2, ops.LONG], value=numbers[0])
    yield from (broad(x=normal[4, 5], pad=pad) for pad in ([-1, 2, 1, -2], [0, 0, -2, -3]))


def _spatial_pads(dtype: DType) -> Samples:
    numbers = ops.float_attributes(dtype)
    yield smoke(x=normal[2, 3, 4, 5], pad=[1, 2, 3, 0], mode="reflect")
    for at, (mode, data_format) in enumerate(itertools.product(_MODES, _FORMATS)):
        rank = len(data_format)
        x, pad = normal[(2, 4, 5, 6, 3)[:rank]], [2, 1, 0, 3, 1, 2][: 2 * rank - 4]
        tier = core if rank == 5 or at % 5 < 2 else broad
        yield tier(x=x, pad=pad, mode=mode, data_format=data_format)
        yield broad(x=x, pad=ops.literal(pad, DType.INT32), mode=mode, data_format=data_format)
    for mode, widest in (("constant", 9), ("reflect", 3), ("replicate", 9), ("circular", 4)):
        yield core(x=normal[1, 2, 4, 4], pad=[widest, widest, 0, widest], mode=mode)
        yield core(x=normal[0, 2, 4], pad=[1, 2], mode=mode)
        yield from (broad(x=normal[1, 2, n], pad=[2, 1], mode=mode) for n in ops.LENGTHS[2::4])
        yield broad(x=normal[1, 3, 3, 33], pad=[1, 2, 2, 1], mode=mode, data_format="NHWC")
    yield from (core(x=normal[1, 1, 1], pad=[1, 1], mode=mode) for mode in (OMITTED, "replicate"))
    yield core(x=normal[1, 2, 3], pad=ops.literal([1, 2], DType.INT32), value=numbers[0])
    yield core(x=normal[1, 2, 0], pad=[1, 2], value=numbers[0])
    yield from (broad(x=normal[1, 2, 3], pad=[1, 2], value=number) for number in numbers)
    yield broad(x=normal[1, 1, ops.LONG], pad=[5, 70], mode="reflect")
    yield invalid(x=normal[1, 2, 3], pad=[3, 0], mode="reflect")
    for mode in _MODES:
        for shape, pad in (((1, 2, 0), [1, 1]), ((1, 2, 4), [-1, 2]), ((1, 2, 4), [-3, -3])):
            yield ops.undefined(x=normal[shape], pad=pad, mode=mode)
    yield ops.undefined(x=normal[1, 2, 3], pad=[7, 7], mode="circular")


def _large_spatial_pads(rows: int, columns: int) -> list[dict[str, Any]]:
    x = normal[1, 1, rows, columns]
    return [{"x": x, "pad": [1, 0, 1, 1], "mode": mode} for mode in _MODES]


def _torch_amounts(widths: Widths) -> list[int]:
    return [amount for pair in reversed(widths) for amount in pair]


def _torch_pad3d(pad: Any, mode: str, value: float, data_format: str | None) -> str | None:
    if isinstance(pad, ops.Tensor):
        return None
    if mode == "constant":
        return f"F.pad(x, {_torch_amounts(_spatial_widths(pad, data_format))}, value=value)"
    if data_format and data_format.endswith("C"):
        return "F.pad(x.movedim(-1, 1), pad, mode).movedim(1, -1)"
    return "F.pad(x, pad, mode)"


def _onnx_pad(widths: Widths, mode: str = "constant") -> str:
    amounts = onnx_ints([pair[side] for side in (0, 1) for pair in widths])
    return f"op.Pad(x, {amounts}, op.CastLike(np.array(value), x), mode={_MODES[mode]!r})"


def _onnx_pad3d(pad: Any, mode: str, data_format: str | None) -> str | None:
    return (
        None if isinstance(pad, ops.Tensor) else _onnx_pad(_spatial_widths(pad, data_format), mode)
    )


_copying = partial(ops.copying, odd=ops.odd_arguments)
OPS = ops.with_calls(
    _copying(
        "pad",
        _pad,
        _pads,
        paddle="F.pad",
        torch=lambda x, pad, pad_from_left_axis: (
            f"F.pad(x, {_torch_amounts(_any_widths(x, pad, pad_from_left_axis))}, value=value)"
        ),
        onnx=lambda x, pad, pad_from_left_axis: _onnx_pad(_any_widths(x, pad, pad_from_left_axis)),
        large=lambda x: [{"x": x, "pad": pad} for pad in ([1, 1, 0, 0], [0, 0, 1, 2])],
        conventions=[
            ops.Convention(
                "Paddle does not document negative widths",
                on="paddle paddle-lite",
                when=lambda pad: min(pad, default=0) < 0,
                anything=True,
            )
        ],
    ),
    _copying(
        "pad3d",
        _pad3d,
        _spatial_pads,
        gradient_budget=ops.SCATTERED_SUMS,
        paddle="F.pad",
        torch=_torch_pad3d,
        onnx=_onnx_pad3d,
        large=_large_spatial_pads,
    ),
)
