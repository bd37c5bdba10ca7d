"""Bugs that only a layout shows, or a call that writes into a tensor that it is given."""

from typing import Any

import torch
from torch import Tensor

from benchmarks.planted.bugs import Kernel, planted


def _one_more(x: Tensor) -> Tensor | None:
    """A contiguous tensor's elements and the next in memory, where torch lets that be seen."""
    room = x.untyped_storage().nbytes() // x.element_size() - int(x.storage_offset())
    return x.as_strided([x.numel() + 1], [1]) if x.is_contiguous() and room > x.numel() else None


@planted("exp")
def start_is_rounded_down_to_a_block(right: Kernel, x: Tensor) -> Any:
    return right(x.as_strided(x.shape, x.stride(), int(x.storage_offset()) // 8 * 8))


@planted("sum")
def reads_one_element_too_many(right: Kernel, x: Tensor, *rest: Any, **more: Any) -> Any:
    longer = _one_more(x)
    return right(x, *rest, **more) + (0 if longer is None else 0 * longer[-1])


@planted("tanh", "tanh_")
def writes_one_element_too_many(right: Kernel, x: Tensor) -> Any:
    longer = _one_more(x)
    right(x if longer is None else longer)
    return x


@planted("multiply", "mul")
def zero_stride_is_taken_for_one(right: Kernel, x: Tensor, y: Any) -> Any:
    return right(x.as_strided(x.shape, [stride or 1 for stride in x.stride()]), y)


@planted("subtract", "sub_")
def in_place_negates_an_operand_first(right: Kernel, x: Tensor, y: Any, **more: Any) -> Any:
    if not isinstance(y, Tensor) or more.get("alpha", 1) != 1:
        return right(x, y, **more)
    x.add_(y.neg_())
    y.neg_()
    return x


@planted("sqrt", "sqrt_")
def in_place_works_on_a_copy_of_a_view(right: Kernel, x: Tensor) -> Any:
    right(x.contiguous())
    return x


@planted("matmul", "mm")
def adds_to_what_out_held(right: Kernel, x: Tensor, y: Tensor, out: Any = None) -> Any:
    return right(x, y) if out is None else out.add_(x @ y)


@planted("tanh", "tanh_backward", gradient=True)
def upstream_is_taken_as_contiguous(right: Kernel, dy: Tensor, out: Tensor) -> Any:
    is_dense = dy.untyped_storage().nbytes() >= (dy.numel() + dy.storage_offset()) * dy.itemsize
    return right(dy.as_strided(dy.shape, torch.empty(dy.shape).stride()) if is_dense else dy, out)
