"""The average and max pools, sliding and adaptive, in one to three dimensions."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, Budget, DType, Formula, Op
from opfarm_ops.families.layers import (
    extents_of,
    layer_ops,
    onnx_format,
    reference_of,
    torch_format,
)
from opfarm_ops.families.pooling import references
from opfarm_ops.families.pooling.references import AveragePool, MaxPool, slide_of
from opfarm_ops.families.pooling.samples import Pools
from opfarm_ops.families.windows import (
    SAME_LOWER_IS_ONNX_ONLY,
    Slide,
    is_symmetric,
    onnx_pads,
    per_axis,
)


def _averaging(name: str, model: Callable[..., AveragePool], samples: Formula, **more: Any) -> Op:
    more["budget"] = Budget(sums=True, terms=lambda **given: len(model(**given).windows.positions))
    more["gradient"] = {"x": lambda dy, **given: model(**given).gradient(dy)}
    more["gradient_budget"] = Budget(sums=True, terms=lambda **given: model(**given).overlaps())
    return Op(name, reference_of(model), samples, **more)


def _maximizing(name: str, model: Callable[..., MaxPool], samples: Formula, **more: Any) -> Op:
    def gradient(dy: Array, **given: Any) -> Array:
        return model(**given).gradient(dy)

    def magnitudes(dy: Array, **given: Any) -> Array:
        return gradient(np.abs(dy), **given)

    def holds_nan(x: Array, **given: Any) -> Array:
        pool = replace(model(x=np.isnan(x) * 1.0, **given), return_mask=False)
        return np.asarray(pool.output()) > 0

    more["budget"] = ops.SAME_VALUE
    more["gradient"] = {"x": gradient}
    more["gradient_budget"] = Budget(ulps=1, sums=True, magnitudes=magnitudes, terms=lambda: 8)
    more["conventions"] = [
        *more.get("conventions", ()),
        ops.Convention(
            "either end of a tie may win",
            also=lambda **given: replace(model(**given), last=True).output(),
            also_gradient={
                "x": lambda dy, **given: replace(model(**given), last=True).gradient(dy)
            },
        ),
        ops.Convention(
            "Paddle's mask is int32",
            on="paddle",
            when=lambda return_mask: return_mask,
            result=(None, DType.INT32),
        ),
        ops.Convention("ONNX does not say what NaN does", on="onnxruntime", unspecified=holds_nan),
    ]
    return Op(name, reference_of(model), samples, **more)


_PADDING_COUNTS = ops.Convention(
    "where padding counts as zeros, Paddle keeps a last window that holds nothing else",
    on="paddle",
    when=lambda ceil_mode, exclusive: ceil_mode and not exclusive,
    reference=reference_of(references.average_into_padding),
    gradient={"x": lambda dy, **given: references.average_into_padding(**given).gradient(dy)},
)


def _torch_window(slide: Slide) -> str | None:
    """torch pads both sides alike, by at most half the kernel."""
    padding = [before for before, _ in slide.pads]
    fits = all(2 * pad <= size for pad, size in zip(padding, slide.kernel, strict=True))
    if not (fits and is_symmetric(slide.pads)):
        return None
    return f"{len(padding)}d({{x}}, {slide.kernel}, {slide.strides}, {padding}"


def _torch_average(x: ops.Tensor, **given: Any) -> str | None:
    slide = slide_of(x.shape, **given)
    # In three dimensions torch refuses a kernel that fits only with the padding.
    if x.ndim == 5 and np.greater(slide.kernel, slide.extents).any():
        return None
    window = _torch_window(slide)
    divisor = ", divisor_override" if given["divisor_override"] else ""
    call = f"F.avg_pool{window}, ceil_mode, {not given['exclusive']}{divisor})"
    return window and torch_format(call, given["data_format"])


def _torch_maximum(x: ops.Tensor, **given: Any) -> str | None:
    window = _torch_window(slide_of(x.shape, **given))
    call = f"F.max_pool{window}, dilation, ceil_mode, return_mask)"
    return window and torch_format(call, given["data_format"])


def _onnx_window(x: ops.Tensor, **given: Any) -> str:
    slide = slide_of(x.shape, **given)
    padding = f"pads={onnx_pads(slide.pads)}"
    if isinstance(given["padding"], str):
        padding = f"auto_pad={'SAME_UPPER' if given['padding'] == 'SAME' else given['padding']!r}"
    return (
        f"{{x}}, kernel_shape={slide.kernel}, strides={slide.strides}, {padding}, "
        f"dilations={slide.dilations}, ceil_mode={given['ceil_mode']:d}"
    )


def _onnx_average(x: ops.Tensor, **given: Any) -> str | None:
    call = (
        f"op.AveragePool({_onnx_window(x, **given)}, count_include_pad={not given['exclusive']:d})"
    )
    return None if given["divisor_override"] else onnx_format(call, x.ndim, given["data_format"])


def _onnx_maximum(x: ops.Tensor, **given: Any) -> str:
    window = _onnx_window(x, **given)
    if not given["return_mask"]:
        return onnx_format(f"op.MaxPool({window})", x.ndim, given["data_format"])
    # ONNX counts positions through the whole batch, and Paddle through one plane.
    within = f"op.Mod(at, np.array({np.prod(x.shape[2:])}, 'int64'))"
    return f"(lambda y, at: [y, {within}])(*op.MaxPool({window.format(x='x')}, outputs=2))"


def _onnx_global(node: str, x: ops.Tensor, output_size: Any, data_format: str | None) -> str | None:
    is_global = set(per_axis(output_size, len(extents_of(x.shape, data_format)))) == {1}
    return onnx_format(f"op.{node}({{x}})", x.ndim, data_format) if is_global else None


def _pools(rank: int) -> list[Op]:
    averages, maxima = Pools(rank, is_max=False), Pools(rank, is_max=True)
    kernel = f"pool{max(rank, 2)}d"
    max_kernels = (kernel, f"max_{kernel}_with_index")
    window = "x, kernel_size, stride=stride, padding=padding, ceil_mode=ceil_mode"
    layout = ", data_format=data_format" * (rank > 1)
    divisor = ", divisor_override=divisor_override" * (rank > 1)
    return [
        _averaging(
            f"avg_pool{rank}d",
            references.average,
            partial(Pools.sliding, averages),
            paddle=f"F.avg_pool{rank}d({window}, exclusive=exclusive{divisor}{layout})",
            conventions=[_PADDING_COUNTS, SAME_LOWER_IS_ONNX_ONLY],
            torch=_torch_average,
            onnx=_onnx_average,
            kernels=(kernel,),
            aliases=(kernel,) * (rank > 1),
        ),
        _maximizing(
            f"max_pool{rank}d",
            references.maximum,
            partial(Pools.sliding, maxima),
            paddle=f"F.max_pool{rank}d({window}, return_mask=return_mask{layout})",
            conventions=[SAME_LOWER_IS_ONNX_ONLY],
            torch=_torch_maximum,
            onnx=_onnx_maximum,
            kernels=max_kernels,
            aliases=max_kernels[1:] * (rank > 1),
        ),
        _averaging(
            f"adaptive_avg_pool{rank}d",
            references.adaptive_average,
            partial(Pools.adaptive, averages),
            paddle=f"F.adaptive_avg_pool{rank}d(x, output_size{layout})",
            torch=partial(torch_format, f"F.adaptive_avg_pool{rank}d({{x}}, output_size)"),
            onnx=partial(_onnx_global, "GlobalAveragePool"),
            kernels=(kernel,),
        ),
        _maximizing(
            f"adaptive_max_pool{rank}d",
            references.adaptive_maximum,
            partial(Pools.adaptive, maxima),
            onnx=partial(_onnx_global, "GlobalMaxPool", data_format=None),
            kernels=max_kernels[1:],
        ),
    ]


OPS = layer_ops(*_pools(1), *_pools(2), *_pools(3))
