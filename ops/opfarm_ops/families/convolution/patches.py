"""unfold, which lays an image's windows out as columns, and fold, which adds them back."""

import math
from collections.abc import Iterator
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import layer_ops
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import large
from opfarm_ops.families.windows import Slide, Windows, is_symmetric, onnx_pads, per_axis

_ODD: dict[str, Any] = {
    "kernel_sizes": [0, 2**16],
    "strides": [0],
    "dilations": [0, ops.INT32_MAX],
    "paddings": [-1],
}


def _slide(
    extents: ops.Shape, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1
) -> Slide:
    # Unlike a convolution's, four paddings are top, left, bottom and right.
    if isinstance(paddings, list) and len(paddings) == 4:
        paddings = [paddings[side] for side in (0, 2, 1, 3)]
    return Slide.of(extents, kernel_sizes, strides, paddings, dilations)


def _columns(windows: Windows, x: Array) -> Array:
    taps, count = windows.positions.shape
    return windows.gather(x).reshape(len(x), x.shape[1] * taps, count)


def _images(windows: Windows, columns: Array) -> Array:
    taps, count = windows.positions.shape
    ops.require(columns.shape[2:] == (count,), "a column for each window")
    return windows.scatter(columns.reshape(len(columns), columns.shape[1] // taps, taps, count))


def _unfold(
    x: Array, kernel_sizes: Any, strides: Any = 1, paddings: Any = 0, dilations: Any = 1
) -> Array:
    ops.require(x.ndim == 4, "a batch of images")
    return _columns(_slide(x.shape[2:], kernel_sizes, strides, paddings, dilations).windows(), x)


def _fold(
    x: Array,
    output_sizes: list[int],
    kernel_sizes: Any,
    strides: Any = 1,
    paddings: Any = 0,
    dilations: Any = 1,
) -> Array:
    slide = _slide(tuple(output_sizes), kernel_sizes, strides, paddings, dilations)
    return _images(slide.windows(), x)


def _fold_slide(x: object, output_sizes: list[int], **settings: Any) -> Slide:
    return _slide(tuple(output_sizes), **settings)


def _layouts(dtype: DType) -> Iterator[tuple[ops.Tier, ops.Values, ops.Shape, dict[str, Any]]]:
    """The images and settings that both ops are tried on."""
    yield smoke, normal, (2, 3, 6, 7), {"kernel_sizes": 3, "paddings": 1}
    options: dict[str, list[Any]] = {
        "paddings": [OMITTED, 1, [2, 0], [0, 1, 2, 3]],
        "kernel_sizes": [1, 2, [3, 2]],
        "strides": [OMITTED, 2, [1, 3]],
        "dilations": [OMITTED, 2, [1, 3]],
    }
    for row in ops.pairwise(options):
        yield core, normal, (2, 3, 6, 7), {k: v for k, v in row.items() if v is not OMITTED}
    for shape in ((0, 2, 4, 4), (1, 1, 2, 2)):
        yield core, normal, shape, {"kernel_sizes": 2}
    for shape in ((1, 17, 3, 33), (3, 1, 16, 1), (1, 2, 1, 1), (1, 2, 60, 63)):
        yield broad, normal, shape, {"kernel_sizes": 3, "paddings": 1}
    for shape in ((1, 16, 32, 32), (40, 48, 2, 4), (1, 1, 2, ops.LONG + 1)):
        yield large(dtype), normal, shape, {"kernel_sizes": 2, "strides": 2}
    yield large(dtype), normal, (1, 2, 20, 21), {"kernel_sizes": 16}
    yield ops.thorough, normal, (1, 4, 172, 173), {"kernel_sizes": 3, "paddings": 1}
    yield broad, normal, (1, 2, 3, 4), {"kernel_sizes": 2, "strides": 1000}
    yield broad, normal, (1, 2, 3, 4), {"kernel_sizes": 2, "paddings": 6, "dilations": 5}
    for values in (ops.wide, ops.specials):
        yield core, values, (1, 2, 6, 8), {"kernel_sizes": 2, "strides": 2}


def _unfold_samples(dtype: DType) -> Samples:
    yield from (tier(x=values[shape], **row) for tier, values, shape, row in _layouts(dtype))
    yield core(x=normal[2, 3, 4, 5].strided, kernel_sizes=2)
    yield from odd_calls(dtype, {"x": normal[1, 2, 3, 4], "kernel_sizes": 2}, **_ODD)
    yield invalid(x=normal[1, 1, 2, 2], kernel_sizes=4)


def _fold_samples(dtype: DType) -> Samples:
    for tier, values, (batch, channels, *extents), row in _layouts(dtype):
        slide = _slide(tuple(extents), **row)
        shape = batch, channels * math.prod(slide.kernel), slide.count(0) * slide.count(1)
        yield tier(x=values[shape], output_sizes=extents, **row)
    yield core(x=normal[2, 8, 6].strided, output_sizes=[3, 4], kernel_sizes=2)
    call = {"x": normal[2, 8, 6], "output_sizes": [3, 4], "kernel_sizes": 2}
    yield from odd_calls(dtype, call, **_ODD, output_sizes=[[0, 4], [-1, -2]])
    yield invalid(x=normal[2, 8, 5], output_sizes=[3, 4], kernel_sizes=2)


def _torch(call: str, paddings: Any) -> str | None:
    pads = _slide((1, 1), 1, paddings=paddings).pads
    padding = [before for before, _ in pads]
    return f"{call}, kernel_sizes, dilations, {padding}, strides)" if is_symmetric(pads) else None


def _col2im(kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> str:
    slide = _slide((1, 1), kernel_sizes, strides, paddings, dilations)
    sizes = f"np.array(output_sizes, 'int64'), np.array({per_axis(kernel_sizes, 2)}, 'int64')"
    settings = f"dilations={slide.dilations}, pads={onnx_pads(slide.pads)}, strides={slide.strides}"
    return f"op.Col2Im(x, {sizes}, {settings})"


OPS = layer_ops(
    ops.Op(
        "unfold",
        _unfold,
        _unfold_samples,
        budget=ops.EXACT,
        gradient={"x": lambda dy, x, **rest: _images(_slide(x.shape[2:], **rest).windows(), dy)},
        torch=lambda paddings: _torch("F.unfold(x", paddings),
        aliases=("im2col",),
    ),
    ops.Op(
        "fold",
        _fold,
        _fold_samples,
        dtypes=ops.INEXACT,
        budget=ops.SUMS,
        gradient={"x": lambda dy, **given: _columns(_fold_slide(**given).windows(), dy)},
        torch=lambda paddings: _torch("F.fold(x, output_sizes", paddings),
        onnx=_col2im,
        aliases=("col2im",),
    ),
)
