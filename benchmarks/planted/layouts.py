"""Bugs that depend on sizes, shapes and memory, whatever the values."""

import ctypes
import random
from typing import Any

import torch
from torch import Tensor

from benchmarks.planted.bugs import Kernel, PlantedError, planted


@planted("exp")
def tail_after_the_last_vector_is_skipped(right: Kernel, x: Tensor) -> Tensor:
    out = right(x).contiguous()
    if x.numel() > 8:
        out.view(-1)[x.numel() // 8 * 8 :] = 0
    return out


@planted("sqrt")
def last_block_is_skipped_at_an_exact_multiple(right: Kernel, x: Tensor) -> Tensor:
    out = right(x).contiguous()
    if x.numel() > 128 and x.numel() % 128 == 0:
        out.view(-1)[-128:] = 0
    return out


@planted("abs")
def offset_wraps_at_16_bits(right: Kernel, x: Tensor) -> Tensor:
    return right(x.reshape(-1)[torch.arange(x.numel()) % 2**16]).reshape(x.shape)


@planted("tanh")
def first_element_of_each_later_tile_is_stale(right: Kernel, x: Tensor) -> Tensor:
    out = right(x).contiguous()
    starts = torch.arange(x.numel())[4096::4096]
    out.view(-1)[starts] = out.view(-1)[starts - 4096]
    return out


@planted("atan")
def strides_are_ignored(right: Kernel, x: Tensor) -> Tensor:
    return right(x.as_strided(x.shape, torch.empty(x.shape).stride()))


@planted("sin")
def scalar_comes_back_as_a_vector(right: Kernel, x: Tensor) -> Tensor:
    return torch.atleast_1d(right(x))


@planted("cos")
def empty_tensor_is_refused(right: Kernel, x: Tensor) -> Tensor:
    if not x.numel():
        raise PlantedError("a launch with no blocks")
    return right(x)


@planted("multiply", "mul")
def rank_above_five_is_refused(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    if x.dim() > 5:
        raise PlantedError("too many dimensions")
    return right(x, y)


@planted("add")
def broadcast_is_taken_modulo_the_size(
    right: Kernel, x: Tensor, y: Tensor, **options: Any
) -> Tensor:
    if torch.is_tensor(y) and x.shape == right(x, y).shape and y.numel():
        y = y.reshape(-1)[torch.arange(x.numel()) % y.numel()].reshape(x.shape)
    return right(x, y, **options)


@planted("subtract", "sub")
def operands_swap_when_the_second_is_larger(
    right: Kernel, x: Tensor, y: Tensor, **options: Any
) -> Tensor:
    if torch.is_tensor(y) and y.dim() > x.dim():
        x, y = y, x
    return right(x, y, **options)


@planted("divide", "div", validates=False)
def shapes_that_do_not_broadcast_are_accepted(
    right: Kernel, x: Tensor, y: Tensor, **options: Any
) -> Tensor:
    try:
        return right(x, y, **options)
    except RuntimeError:
        return x.clone()


@planted("sigmoid")
def input_is_used_as_scratch(right: Kernel, x: Tensor) -> Tensor:
    out = right(x)
    x.neg_()
    return out


@planted("log", dtype="float16")
def result_stays_in_the_compute_type(right: Kernel, x: Tensor) -> Tensor:
    return right(x.float())


@planted("erf")
def single_element_reads_a_null_pointer(right: Kernel, x: Tensor) -> Tensor:
    if x.numel() == 1:
        ctypes.string_at(0)
    return right(x)


@planted("expm1")
def race_spoils_one_call_in_ten(right: Kernel, x: Tensor) -> Tensor:
    out = right(x).contiguous()
    if out.numel() > 1 and random.SystemRandom().random() < 0.1:
        out.view(-1)[0] = 0
    return out


_slope_by_shape: dict[tuple[int, ...], float] = {}


@planted("leaky_relu")
def compiled_kernel_is_cached_by_shape_alone(
    right: Kernel, x: Tensor, slope: float = 0.01
) -> Tensor:
    return right(x, _slope_by_shape.setdefault(x.shape, slope))


@planted("concat", "cat")
def inputs_past_the_eighth_are_not_copied(right: Kernel, xs: list[Tensor], axis: int = 0) -> Tensor:
    out = right(xs, axis)
    if len(xs) > 8:
        start = sum(x.shape[axis] for x in xs[:8])
        out.narrow(axis, start, out.shape[axis] - start).zero_()
    return out


@planted("roll")
def shift_is_not_reduced_modulo_the_length(
    right: Kernel, x: Tensor, shifts: Any, axes: Any = ()
) -> Tensor:
    lengths = [x.shape[axis] for axis in axes] if axes and x.dim() else [x.numel()]
    return right(x, [min(shift, n) for shift, n in zip(shifts, lengths, strict=False)], axes)


@planted("tril")
def negative_diagonal_is_taken_as_zero(right: Kernel, x: Tensor, diagonal: int = 0) -> Tensor:
    return right(x, max(diagonal, 0))


@planted("flip")
def only_the_first_of_several_axes_is_used(right: Kernel, x: Tensor, axes: Any) -> Tensor:
    return right(x, axes[:1])


@planted("index_select")
def index_is_narrowed_to_8_bits(right: Kernel, x: Tensor, axis: int, index: Tensor) -> Tensor:
    return right(x, axis, index % 256)


@planted("index_add")
def repeated_index_loses_an_update(
    right: Kernel, x: Tensor, axis: int, index: Tensor, source: Tensor, alpha: float = 1
) -> Tensor:
    return x + torch.zeros_like(x).index_copy(axis, index.long(), alpha * source)


@planted("zeros_like")
def zeros_are_made_by_multiplying(right: Kernel, x: Tensor, **options: Any) -> Tensor:
    return (x * 0).abs().to(right(x, **options).dtype)
