"""Bugs of reductions, scans, sorts and the layers that are built on them."""

import math
from typing import Any

import torch
from torch import Tensor

from benchmarks.planted.bugs import Kernel, planted


def _in_half(terms: Tensor, axis: int) -> Tensor:
    total = terms.select(axis, 0).clone()
    for term in terms.unbind(axis)[1:]:
        total += term
    return total


@planted("sum", dtype="float16")
def accumulator_is_half(right: Kernel, x: Tensor, *rest: Any, **options: Any) -> Tensor:
    out, axes = right(x, *rest, **options), rest and rest[0]
    if axes and len(axes) == 1 and x.numel() and x.dim() and out.dtype is x.dtype:
        return _in_half(x, axes[0]).reshape(out.shape)
    return out


@planted("sum", dtype="int32")
def accumulator_is_as_narrow_as_the_input(
    right: Kernel, x: Tensor, *rest: Any, **options: Any
) -> Tensor:
    out = right(x, *rest, **options)
    return out.int().to(out.dtype) if out.dtype is torch.int64 else out


@planted("sum")
def axes_that_are_not_adjacent_are_merged(
    right: Kernel, x: Tensor, *rest: Any, **options: Any
) -> Tensor:
    out, axes = right(x, *rest, **options), rest and rest[0]
    chosen = sorted(axis % max(x.dim(), 1) for axis in axes or ())
    if x.numel() and chosen and chosen[-1] - chosen[0] >= len(chosen):
        return x.reshape(out.numel(), -1).sum(1).reshape(out.shape).to(out.dtype)
    return out


@planted("prod")
def empty_reduction_gives_zero(right: Kernel, x: Tensor, *rest: Any, **options: Any) -> Tensor:
    return right(x, *rest, **options) * bool(x.numel())


@planted("max", "amax max")
def running_maximum_starts_at_zero(right: Kernel, x: Tensor, *rest: Any) -> Tensor:
    return right(x.clamp(min=0), *rest)


@planted("min", "amin min")
def running_minimum_starts_at_the_largest_finite(right: Kernel, x: Tensor, *rest: Any) -> Tensor:
    return right(x.clamp(max=torch.finfo(x.dtype).max), *rest)


@planted("mean")
def divisor_of_a_long_row_counts_its_padding(
    right: Kernel, x: Tensor, *rest: Any, **options: Any
) -> Tensor:
    out = right(x, *rest, **options)
    length = x.numel() // max(out.numel(), 1)
    return out * length / (-(-length // 8) * 8) if length > 2048 else out


@planted("mean")
def keepdim_is_ignored_when_all_axes_go(
    right: Kernel, x: Tensor, *rest: Any, **options: Any
) -> Tensor:
    out = right(x, *rest, **options)
    return out.reshape(()) if out.numel() == 1 and x.numel() > 1 else out


@planted("var")
def variance_subtracts_two_large_numbers(
    right: Kernel, x: Tensor, axes: Any = None, *, correction: float = 1, keepdim: bool = False
) -> Tensor:
    out = right(x, axes, correction=correction, keepdim=keepdim)
    length = x.numel() // max(out.numel(), 1)
    if length <= 1:
        return out
    spread = (x * x).mean(axes, keepdim) - x.mean(axes, keepdim) ** 2
    return spread * length / (length - correction)


@planted("argmax")
def last_of_equal_maxima_wins(
    right: Kernel, x: Tensor, axis: int | None = None, keepdim: bool = False
) -> Tensor:
    out = right(x, axis, keepdim)
    if axis is None or not x.dim():
        return out
    return x.shape[axis] - 1 - right(x.flip(axis), axis, keepdim)


@planted("any", dtype="bool")
def last_element_of_a_long_row_is_not_read(right: Kernel, x: Tensor, *rest: Any) -> Tensor:
    if x.dim() and x.shape[-1] > 64:
        x = x.clone()
        x[..., -1] = False
    return right(x, *rest)


@planted("cumsum")
def carry_between_blocks_is_lost(right: Kernel, x: Tensor, axis: int, **options: Any) -> Tensor:
    if not x.dim() or x.shape[axis] <= 1024:
        return right(x, axis, **options)
    return torch.cat([right(block, axis, **options) for block in x.split(1024, axis)], axis)


@planted("logsumexp")
def maximum_is_not_subtracted(right: Kernel, x: Tensor, axes: Any, keepdim: bool = False) -> Tensor:
    return x.exp().sum(axes, keepdim).log()


@planted("softmax", "_softmax")
def maximum_is_taken_over_all_rows(right: Kernel, x: Tensor, axis: int, widen: bool) -> Tensor:
    if not x.numel() or not x.isfinite().all():
        return right(x, axis, widen)
    lost = x.amax(axis, keepdim=True) - x.max() < -104
    return torch.where(lost, math.nan, right(x, axis, widen))


@planted("softmax", "_softmax_backward_data", gradient=True)
def gradient_always_uses_the_last_axis(
    right: Kernel, dy: Tensor, out: Tensor, axis: int, dtype: Any
) -> Tensor:
    return right(dy, out, -1, dtype)


@planted("sort")
def nan_sorts_first(right: Kernel, x: Tensor, *rest: Any, **options: Any) -> Any:
    _, order = right(torch.where(x.isnan(), -math.inf, x), *rest, **options)
    axis = options.get("dim", rest[0] if rest else -1)
    return x.gather(axis, order), order


@planted("topk")
def equal_values_share_one_index(
    right: Kernel, x: Tensor, k: int, axis: int = -1, *rest: Any
) -> Any:
    values, indices = right(x, k, axis, *rest)
    if not x.dim() or k < 2:
        return values, indices
    tied = values.narrow(axis, 1, k - 1) == values.narrow(axis, 0, k - 1)
    later = indices.narrow(axis, 1, k - 1)
    later.copy_(torch.where(tied, indices.narrow(axis, 0, k - 1), later))
    return values, indices


def _ten_bits(x: Tensor) -> Tensor:
    rounded = ((x.contiguous().view(torch.int32) + 2**12) & -(2**13)).view(torch.float32)
    return torch.where(x.isfinite() & rounded.isfinite(), rounded, x)


@planted("matmul", "mm bmm")
def inputs_are_rounded_to_tf32(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return right(_ten_bits(x), _ten_bits(y))


@planted("matmul", "mm bmm")
def remainder_of_a_split_inner_axis_is_dropped(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    inner = x.shape[-1] if x.shape[-1] < 256 else x.shape[-1] // 128 * 128
    return right(x[..., :inner], y[..., :inner, :])


@planted("matmul", "mm bmm", "bfloat16")
def partial_sums_are_rounded_between_tiles(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    out = right(x, y)
    if x.shape[-1] <= 16:
        return out
    return _in_half(torch.stack(list(map(right, x.split(16, -1), y.split(16, -2)))), 0)


@planted("conv2d", "convolution")
def dilation_of_the_height_is_used_for_the_width(
    right: Kernel, x: Tensor, w: Tensor, b: Tensor, stride: Any, pad: Any, dilation: Any, *rest: Any
) -> Tensor:
    out = right(x, w, b, stride, pad, dilation, *rest)
    if dilation[0] >= dilation[-1]:
        return out
    return right(x, w, b, stride, pad, dilation[:1] * 2, *rest)[..., : out.shape[-1]].contiguous()


@planted("conv2d", "convolution")
def every_group_gets_the_bias_of_the_first(
    right: Kernel, x: Tensor, w: Tensor, b: Tensor, *rest: Any
) -> Tensor:
    groups = rest[-1]
    return right(x, w, b if b is None else b[: len(b) // groups].repeat(groups), *rest)


@planted("max_pool2d", "max_pool2d_with_indices")
def padding_takes_part_in_the_maximum(
    right: Kernel, x: Tensor, size: Any, stride: Any = (), pad: Any = (0, 0), *rest: Any
) -> Any:
    out, indices = right(x, size, stride, pad, *rest)
    if pad[0]:
        out[..., 0, :].clamp_(min=0)
    return out, indices


@planted("max_pool2d", "max_pool2d_with_indices_backward", gradient=True)
def overlapping_windows_overwrite_a_gradient(
    right: Kernel, dy: Tensor, x: Tensor, *rest: Any
) -> Tensor:
    spread = torch.zeros(x.shape).flatten(-2).scatter(-1, rest[-1].flatten(-2), dy.flatten(-2))
    return spread.reshape(x.shape)


@planted("avg_pool2d")
def padding_is_always_counted(
    right: Kernel,
    x: Tensor,
    size: Any,
    stride: Any = (),
    pad: Any = (0, 0),
    ceil: bool = False,
    _: Any = True,
    *rest: Any,
) -> Tensor:
    return right(x, size, stride, pad, ceil, True, *rest)


@planted("layer_norm", "native_layer_norm")
def epsilon_is_a_constant(
    right: Kernel, x: Tensor, shape: Any, weight: Tensor, bias: Tensor, epsilon: float
) -> Any:
    return right(x, shape, weight, bias, 1e-5)


@planted("interpolate", "upsample_bilinear2d")
def corners_are_never_aligned(right: Kernel, x: Tensor, size: Any, _: Any, *scales: Any) -> Tensor:
    return right(x, size, False, *scales)


@planted("nll_loss", "nll_loss_forward")
def ignored_labels_count_in_the_mean(
    right: Kernel, x: Tensor, label: Tensor, weight: Tensor, reduction: int, ignored: int
) -> Any:
    loss, total = right(x, label, weight, reduction, ignored)
    is_plain_mean = reduction == 1 and weight is None and label.numel()
    return loss * (label != ignored).float().mean() if is_plain_mean else loss, total


@planted("embedding", "embedding_dense_backward", gradient=True)
def padding_row_gets_a_gradient(
    right: Kernel, dy: Tensor, index: Tensor, rows: int, _: int, scale: bool
) -> Tensor:
    return right(dy, index, rows, -1, scale)
