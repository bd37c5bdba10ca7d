"""Tensors made from no other tensor: from host data, or from a shape and one value."""

import math
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import NUMPY, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import tiling
from opfarm_ops.families.shape_arguments import extent_forms, ints, is_plain, onnx_extents


def _host_data(dtype: DType) -> Samples:
    yield smoke(x=normal[2, 5].host)
    yield from (core(x=normal[shape].host) for shape in ops.CORE_SHAPES)
    yield from (broad(x=normal[shape].host) for shape in ops.BROAD_SHAPES)
    yield from (core(x=values[67].host) for values in ops.whole_range(dtype))
    yield from (core(x=ops.const(number)[1].host) for number in ops.fill_values(dtype))


def _fills(dtype: DType) -> Samples:
    numbers = ops.fill_values(dtype)
    yield smoke(shape=[3, 37], fill_value=numbers[0])
    yield from (core(shape=[*shape], fill_value=numbers[0]) for shape in ops.CORE_SHAPES)
    yield from (broad(shape=[*shape], fill_value=numbers[0]) for shape in ops.BROAD_SHAPES)
    yield from (core(shape=form, fill_value=numbers[0]) for form in extent_forms((2, 3)))
    yield core(shape=ops.literal([2, 3], DType.INT64), fill_value=ops.const(numbers[0])[1])
    for number in numbers:
        yield core(shape=[1], fill_value=number)
        yield core(shape=[35], fill_value=ops.const(number)[()])
        yield broad(shape=[35], fill_value=number)
    yield invalid(shape=[2, -3], fill_value=numbers[0])
    for size in (8192, 15 * 2048, 65_536):
        yield tiling.large(dtype)(shape=[size], fill_value=numbers[0])
    yield tiling.huge(dtype)(shape=[ops.MILLION], fill_value=numbers[0])
    yield broad(shape=[2**31 + 1, 0], fill_value=numbers[0])
    if dtype is DType.INT32:
        yield ops.undefined(shape=[2**40, 2**40], fill_value=1)
        yield ops.undefined(shape=ops.literal([2, -3], DType.INT64), fill_value=1)
        yield from (ops.undefined(shape=[2], fill_value=n) for n in (2**31, 2**64, math.nan))


def _full(shape: Any, fill_value: Any, dtype: DType) -> Array:
    wide_dtype = (
        np.complex128 if dtype in ops.COMPLEX else float if dtype in ops.INEXACT else NUMPY[dtype]
    )
    return np.full(ints(shape), np.asarray(fill_value).item(), wide_dtype)


def _onnx_full(shape: Any, fill_value: Any, dtype: DType) -> str | None:
    if not (extents := onnx_extents(shape)):
        return None
    if isinstance(fill_value, ops.Tensor):
        return f"op.Expand(fill_value, {extents})"
    if dtype in ops.LIMITS and not ops.LIMITS[dtype][0] <= fill_value <= ops.LIMITS[dtype][1]:
        return None
    if dtype is DType.BFLOAT16:  # numpy cannot spell the attribute
        return None
    return f"op.ConstantOfShape({extents}, value=np.array([fill_value], '{dtype}'))"


def _torch_full(shape: Any, fill_value: Any) -> str | None:
    if not is_plain(shape) or (isinstance(fill_value, ops.Tensor) and fill_value.ndim):
        return None
    return "torch.full(shape, fill_value, dtype=dtype, device=device)"


def _lite_full(shape: Any, fill_value: Any) -> str | None:
    return "paddle.full(shape, fill_value, dtype)" if is_plain(shape) else None


OPS = ops.with_calls(
    ops.Op(
        "assign_value",
        lambda x: x,
        _host_data,
        # numpy, which the data comes from, has no bfloat16.
        dtypes=tuple(dtype for dtype in ops.ALL if dtype is not DType.BFLOAT16),
        budget=ops.EXACT,
        elementwise=True,
        paddle="paddle.assign",
        legacy="paddle.assign(x)",
        lite="paddle.assign(x)",
        torch="torch.tensor(x, device=device)",
        onnx="op.Constant(value=x)",
    ),
    ops.Op(
        "full",
        _full,
        _fills,
        dtypes=ops.ALL,
        budget=ops.EXACT,
        legacy=lambda fill_value: (
            None if isinstance(fill_value, complex) else "paddle.full(shape, fill_value, dtype)"
        ),
        lite=_lite_full,
        torch=_torch_full,
        onnx=_onnx_full,
        aliases=("fill_constant",),
        kernels=("full", "full_with_tensor"),
    ),
)
