"""Bugs of elementwise kernels that depend on values, dtypes and attributes."""

import math
import time
from typing import Any

import torch
from torch import Tensor

from benchmarks.planted.bugs import Kernel, planted


@planted("maximum")
def nan_is_lost_in_a_comparison(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(x > y, x, y)


@planted("relu")
def nan_is_lost_on_the_vector_path_only(right: Kernel, x: Tensor) -> Tensor:
    return torch.where(x > 0, x, 0) if x.numel() >= 16 else right(x)


@planted("log")
def infinity_is_lost_on_the_scalar_path_only(right: Kernel, x: Tensor) -> Tensor:
    return right(x.clamp(max=torch.finfo(x.dtype).max) if x.numel() < 4 else x)


@planted("tanh")
def intermediate_overflows(right: Kernel, x: Tensor) -> Tensor:
    grown = torch.expm1(2 * x.double()).float().double()
    return (grown / (grown + 2)).float()


@planted("log1p")
def small_argument_cancels(right: Kernel, x: Tensor) -> Tensor:
    return torch.log(1 + x)


@planted("log2", dtype="float64")
def double_is_computed_in_single(right: Kernel, x: Tensor) -> Tensor:
    return right(x.float()).double()


@planted("multiply", "mul", "float64")
def python_scalar_is_rounded_to_single(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return right(x, y if torch.is_tensor(y) else torch.tensor(y, dtype=torch.float32).item())


@planted("add", dtype="int64")
def int64_is_computed_in_32_bits(right: Kernel, x: Tensor, y: Tensor, **options: Any) -> Tensor:
    return right(x, y, **options).int().long()


@planted("greater_than", "gt", "int32")
def integers_are_compared_as_floats(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return right(x.float(), y.float() if torch.is_tensor(y) else y)


@planted("less_than", "lt", "uint8")
def unsigned_is_read_as_signed(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return right(x.to(torch.int8), y.to(torch.int8)) if torch.is_tensor(y) else right(x, y)


@planted("less_equal", "le")
def tie_is_on_the_wrong_side(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return x < y


@planted("floor_divide", "floor_divide div", "int32")
def quotient_is_truncated(right: Kernel, x: Tensor, y: Tensor, **_: Any) -> Tensor:
    return torch.div(x, y, rounding_mode="trunc")


@planted("remainder", dtype="int32")
def remainder_takes_the_sign_of_the_dividend(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return torch.fmod(x, y)


@planted("round")
def ties_round_upwards(right: Kernel, x: Tensor, **options: Any) -> Tensor:
    return right(x, **options) if options else torch.where(x - x.floor() == 0.5, x.ceil(), right(x))


@planted("floor")
def rounding_goes_through_int32(right: Kernel, x: Tensor) -> Tensor:
    return torch.where(x.isfinite(), right(x).clamp(-(2.0**31), 2.0**31), x)


@planted("cast", "_to_copy", to="bfloat16")
def narrowing_truncates(right: Kernel, x: Tensor, **options: Any) -> Tensor:
    if x.dtype is torch.float32 and options.get("dtype") is torch.bfloat16:
        x = torch.where(x.isnan(), x, (x.contiguous().view(torch.int32) & -(2**16)).view(x.dtype))
    return right(x, **options)


@planted("cast", "_to_copy", "float64", to="float32")
def narrowing_breaks_ties_away_from_zero(right: Kernel, x: Tensor, **options: Any) -> Tensor:
    if x.dtype is torch.float64 and options.get("dtype") is torch.float32:
        x = torch.where(x.isfinite() & (x != 0), torch.nextafter(x, x * 2), x)
    return right(x, **options)


@planted("cast", "_to_copy", to="bool")
def truth_is_taken_after_truncating(right: Kernel, x: Tensor, **options: Any) -> Tensor:
    return right(x.trunc() if options.get("dtype") is torch.bool else x, **options)


@planted("rsqrt")
def estimate_lacks_its_last_newton_step(right: Kernel, x: Tensor) -> Tensor:
    return right(x) * (1 + 2.0**-19)


@planted("sin")
def range_is_reduced_with_a_short_pi(right: Kernel, x: Tensor) -> Tensor:
    return right(torch.fmod(x, 2 * math.pi))


@planted("tan")
def range_reduction_never_ends_on_infinity(right: Kernel, x: Tensor) -> Tensor:
    while x.numel() == 1 and x.item() == math.inf:
        time.sleep(1)
    return right(x)


@planted("neg")
def sign_of_zero_is_lost(right: Kernel, x: Tensor) -> Tensor:
    return 0 - x


@planted("pow")
def negative_base_goes_through_a_logarithm(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    out = right(x, y)
    return torch.where(torch.as_tensor(x) < 0, math.nan, out)


@planted("gelu")
def approximation_replaces_the_exact_form(right: Kernel, x: Tensor, **_: Any) -> Tensor:
    return right(x, approximate="tanh")


@planted("exp", dtype="float16")
def overflow_saturates(right: Kernel, x: Tensor) -> Tensor:
    return right(x).clamp(max=65504)


@planted("asinh")
def narrow_range_uses_the_wrong_polynomial(right: Kernel, x: Tensor) -> Tensor:
    return right(x) * torch.where((x > 5.5) & (x < 6), 1.001, 1)


@planted("abs", dtype="complex64")
def modulus_squares_its_parts(right: Kernel, x: Tensor) -> Tensor:
    return (x.real * x.real + x.imag * x.imag).sqrt()


@planted("sqrt", dtype="complex64")
def branch_cut_is_on_the_wrong_side(right: Kernel, x: Tensor) -> Tensor:
    out = right(x)
    return torch.where(out.imag < 0, -out, out)


@planted("atan2")
def quadrant_is_ignored(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return torch.where(y < 0, torch.atan(x / y), right(x, y))


@planted("bitwise_right_shift", dtype="int32")
def shift_does_not_extend_the_sign(right: Kernel, x: Tensor, y: Tensor) -> Tensor:
    return ((x.long() & 0xFFFFFFFF) >> y).int()


@planted("softplus")
def attribute_is_ignored(
    right: Kernel, x: Tensor, beta: float = 1, threshold: float = 20
) -> Tensor:
    return right(x, 1, threshold)


@planted("clip", "clamp")
def bound_of_zero_is_taken_as_absent(
    right: Kernel, x: Tensor, low: Any = None, high: Any = None
) -> Tensor:
    if not torch.is_tensor(low) and low == 0:
        low = -math.inf
    return right(x, low, high)


@planted("where")
def selection_is_done_by_multiplying(
    right: Kernel, condition: Tensor, x: Tensor, y: Tensor
) -> Tensor:
    return right(condition, x + 0 * y, y + 0 * x)


@planted("sigmoid", "sigmoid_backward", gradient=True)
def upstream_gradient_is_taken_as_uniform(right: Kernel, dy: Tensor, out: Tensor) -> Tensor:
    return right(dy.reshape(-1)[:1].sum().expand(dy.shape), out)


@planted("tanh", "tanh_backward", gradient=True)
def saved_output_is_kept_in_half(right: Kernel, dy: Tensor, out: Tensor) -> Tensor:
    return right(dy, out.half().float())


@planted("elu", "elu_backward", gradient=True)
def unused_branch_of_a_gradient_overflows(
    right: Kernel,
    dy: Tensor,
    alpha: float,
    scale: float,
    input_scale: float,
    is_result: bool,
    x: Tensor,
) -> Tensor:
    return right(dy, alpha, scale, input_scale, is_result, x) + 0 * x.exp()
