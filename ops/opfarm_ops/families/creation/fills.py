"""Tensors of one value in the shape of another, and ops on a tensor that hardly read it."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import tiling


def _tensors(dtype: DType) -> Samples:
    yield from ops.any_tensors(dtype)
    yield from (tiling.large(dtype)(x=normal[size]) for size in (8192, 15 * 2048, 65_536))
    yield tiling.huge(dtype)(x=normal[ops.MILLION]).forward_only


def _likes(dtype: DType) -> Samples:
    yield from _tensors(dtype)
    yield from (
        core(x=normal[3, 5], to=other) for other in (DType.INT32, DType.FLOAT32, DType.BOOL)
    )


def _zeros_like(x: Array, to: DType | None = None) -> Array:
    return np.zeros_like(x, ops.NUMPY[to] if to in ops.LIMITS else float if to else None)


def _onnx_zeros_like(dtype: DType, to: DType | None) -> str | None:
    if (to or dtype) is DType.BFLOAT16:
        return "op.CastLike(op.ConstantOfShape(op.Shape(x)), x)"
    return f"op.ConstantOfShape(op.Shape(x), value=np.zeros(1, '{to or dtype}'))"


def _full_like(x: Array, fill_value: Any, to: DType | None = None) -> Array:
    held = x.dtype if to is None else ops.NUMPY[to] if to in ops.LIMITS else float
    return np.full(x.shape, np.asarray(fill_value).item(), held)


def _fills(dtype: DType) -> Samples:
    plain = ops.float_attributes(dtype)[0]
    for sample in _tensors(dtype):
        yield replace(sample, arguments={**sample.arguments, "fill_value": plain})
    yield from (core(x=normal[35], fill_value=number) for number in ops.fill_values(dtype))


def _full_likes(dtype: DType) -> Samples:
    yield from _fills(dtype)
    yield broad(x=normal[3, 5], fill_value=ops.const(ops.fill_values(dtype)[0])[()])
    # The value must fit the result's dtype, and need not fit the input's.
    for to, number in ((DType.INT64, 10**10 + 1), (DType.FLOAT64, 0.1), (DType.BOOL, True)):
        yield core(x=normal[3, 5], fill_value=number, to=to)


def _onnx_filled(number: str, dtype: DType) -> str | None:
    if dtype is DType.BFLOAT16:  # numpy cannot spell the attribute
        return None
    return f"op.ConstantOfShape(op.Shape(x), value=np.array([{number}], '{dtype}'))"


def _increments(dtype: DType) -> Samples:
    yield smoke(x=normal[1], value=2.0)
    for shape in ((), (1,), (1, 1)):
        yield from (core(x=normal[shape], value=value) for value in (OMITTED, -3.0, 0.0))
    if dtype in ops.INEXACT:
        yield from (core(x=ops.const(number)[1], value=0.1) for number in ops.fill_values(dtype))
    else:
        largest = ops.LIMITS[dtype][1]
        yield from (core(x=ops.const(number)[1]) for number in (2**24, largest - 1, -largest))
        yield core(x=ops.const(0)[1], value=2.0**24 + 1)
    yield invalid(x=normal[2])
    yield ops.undefined(x=normal[0])


def _increment(x: Array, value: float = 1.0) -> Array:
    return np.asarray(x.item() + x.dtype.type(value), x.dtype).reshape(x.shape)


def _emptiness() -> Samples:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[shape]) for shape in ((), (1,), *ops.EMPTY, ops.HIGH_RANK[1]))


_like = partial(ops.Op, dtypes=ops.ALL, result=lambda dtype, to: to or dtype, budget=ops.EXACT)
OPS = ops.with_calls(
    _like(
        "zeros_like",
        _zeros_like,
        _likes,
        legacy="paddle.zeros_like(x, dtype=to)",
        lite="legacy('fill_zeros_like', {'X': x})",
        onnx=_onnx_zeros_like,
        aliases=("fill_zeros_like",),
        kernels=("full_like",),
    ),
    _like(
        "ones_like",
        lambda x, to=None: _full_like(x, 1, to),
        _likes,
        onnx=lambda dtype, to: _onnx_filled("1", to or dtype),
        kernels=("full_like",),
    ),
    _like(
        "full_like",
        _full_like,
        _full_likes,
        onnx=lambda fill_value, dtype, to: (
            None if isinstance(fill_value, ops.Tensor) else _onnx_filled("fill_value", to or dtype)
        ),
        aliases=("fill_any_like",),
    ),
    ops.Op(
        "fill",
        lambda x, fill_value: _full_like(x, fill_value),
        _fills,
        dtypes=ops.ALL,
        budget=ops.EXACT,
        gradient={"x": lambda x: np.zeros_like(x)},
        paddle=ops.eager_only("x.clone().fill_(fill_value)"),
        torch="x.clone().fill_(fill_value)",
        aliases=("fill_any",),
    ),
    ops.Op(
        "increment",
        _increment,
        _increments,
        dtypes=(*ops.INDICES, *ops.WIDE_FLOATS),
        budget=ops.Budget(
            ulps=1, scale=lambda value: abs(value), reason="the value is rounded to the dtype first"
        ),
        # It works in place, so it is given a copy.
        paddle="paddle.increment(paddle.assign(x), value=value)",
        torch=ops.NO_CALL,
    ),
    ops.Op(
        "is_empty",
        lambda x: np.array(x.size == 0),
        _emptiness,
        dtypes=ops.ALL,
        budget=ops.EXACT,
        torch=ops.NO_CALL,
        onnx="op.Equal(op.Size(x), np.array(0, 'int64'))",
    ),
)
