"""Tensors of one value in the shape of another, and ops on a tensor that hardly read it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor
from opfarm_ops.budgets import EXACT, Budget
from opfarm_ops.declaration import Op, refused
from opfarm_ops.domains import const, normal
from opfarm_ops.dtypes import ALL, INDICES, INEXACT, LIMITS, NUMPY, WIDE_FLOATS, Array
from opfarm_ops.families.copy_samples import any_tensors, fill_values
from opfarm_ops.families.layout.family import eager_only, float_attributes
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, smoke
from opfarm_ops.shapes import EMPTY, HIGH_RANK
from opfarm_ops.vocabulary import DType


def _likes(dtype: DType) -> Iterator[Sample]:
    yield from any_tensors(dtype)
    yield from (
        core(x=normal[3, 5], to=other) for other in (DType.INT32, DType.FLOAT32, DType.BOOL)
    )


def _zeros_like(x: Array, to: DType | None = None) -> Array:
    return np.zeros_like(x, NUMPY[to] if to in LIMITS else float if to else None)


def _onnx_zeros_like(dtype: DType, to: DType | None) -> str | None:
    if (to or dtype) is DType.BFLOAT16:
        return "op.CastLike(op.ConstantOfShape(op.Shape(x)), x)"
    return f"op.ConstantOfShape(op.Shape(x), value=np.zeros(1, '{to or dtype}'))"


def _full_like(x: Array, fill_value: Any, to: DType | None = None) -> Array:
    held = x.dtype if to is None else NUMPY[to] if to in LIMITS else float
    return np.full(x.shape, np.asarray(fill_value).item(), held)


def _fills(dtype: DType) -> Iterator[Sample]:
    plain = float_attributes(dtype)[0]
    for sample in any_tensors(dtype):
        yield replace(sample, arguments={**sample.arguments, "fill_value": plain})
    yield from (core(x=normal[35], fill_value=number) for number in fill_values(dtype))


def _full_likes(dtype: DType) -> Iterator[Sample]:
    yield from _fills(dtype)
    yield broad(x=normal[3, 5], fill_value=const(fill_values(dtype)[0])[()])
    # The value must fit the result's dtype, and need not fit the input's.
    for to, number in ((DType.INT64, 10**10 + 1), (DType.FLOAT64, 0.1), (DType.BOOL, True)):
        yield core(x=normal[3, 5], fill_value=number, to=to)


def _is_complex(fill_value: Any) -> bool:
    return isinstance(fill_value, complex)


def _onnx_filled(number: str, dtype: DType) -> str | None:
    if dtype is DType.BFLOAT16:  # numpy cannot spell the attribute
        return None
    return f"op.ConstantOfShape(op.Shape(x), value=np.array([{number}], '{dtype}'))"


def _increments(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[1], value=2.0)
    for shape in ((), (1,), (1, 1)):
        yield from (core(x=normal[shape], value=value) for value in (OMITTED, -3.0, 0.0))
    if dtype in INEXACT:
        yield from (core(x=const(number)[1], value=0.1) for number in fill_values(dtype))
    else:
        largest = LIMITS[dtype][1]
        yield from (core(x=const(number)[1]) for number in (2**24, largest - 1, -largest))
        yield core(x=const(0)[1], value=2.0**24 + 1)
    yield invalid(x=normal[2])


def _increment(x: Array, value: float = 1.0) -> Array:
    return np.asarray(x.item() + x.dtype.type(value), x.dtype).reshape(x.shape)


def _emptiness() -> Iterator[Sample]:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[shape]) for shape in ((), (1,), *EMPTY, HIGH_RANK[1]))


OPS = [
    Op(
        "zeros_like",
        _zeros_like,
        _likes,
        dtypes=ALL,
        result=lambda dtype, to: to or dtype,
        budget=EXACT,
        paddle="paddle.zeros_like(x, dtype=to)",
        legacy="paddle.zeros_like(x, dtype=to)",
        lite="legacy('fill_zeros_like', {'X': x})",
        torch="torch.zeros_like(x, dtype=to)",
        onnx=_onnx_zeros_like,
        aliases=("fill_zeros_like",),
        kernels=("full_like",),
    ),
    Op(
        "ones_like",
        lambda x, to=None: _full_like(x, 1, to),
        _likes,
        dtypes=ALL,
        result=lambda dtype, to: to or dtype,
        budget=EXACT,
        paddle="paddle.ones_like(x, dtype=to)",
        torch="torch.ones_like(x, dtype=to)",
        onnx=lambda dtype, to: _onnx_filled("1", to or dtype),
        kernels=("full_like",),
    ),
    Op(
        "full_like",
        _full_like,
        _full_likes,
        dtypes=ALL,
        result=lambda dtype, to: to or dtype,
        budget=EXACT,
        conventions=[refused("the value is real", "paddle:static paddle:prim", _is_complex)],
        paddle="paddle.full_like(x, fill_value, dtype=to)",
        torch="torch.full_like(x, fill_value, dtype=to)",
        onnx=lambda fill_value, dtype, to: (
            None if isinstance(fill_value, Tensor) else _onnx_filled("fill_value", to or dtype)
        ),
        aliases=("fill_any_like",),
    ),
    Op(
        "fill",
        lambda x, fill_value: _full_like(x, fill_value),
        _fills,
        dtypes=ALL,
        budget=EXACT,
        gradient={"x": lambda x: np.zeros_like(x)},
        conventions=[
            refused("the value may not be NaN", "paddle", lambda fill_value: np.isnan(fill_value)),
            refused("the value is real", "paddle", _is_complex),
        ],
        paddle=eager_only("x.clone().fill_(fill_value)"),
        torch="x.clone().fill_(fill_value)",
        aliases=("fill_any",),
    ),
    Op(
        "increment",
        _increment,
        _increments,
        dtypes=(*INDICES, *WIDE_FLOATS),
        budget=Budget(
            ulps=1, scale=lambda value: abs(value), reason="the value is rounded to the dtype first"
        ),
        # It works in place, so it is given a copy.
        paddle="paddle.increment(paddle.assign(x), value=value)",
    ),
    Op(
        "is_empty",
        lambda x: np.array(x.size == 0),
        _emptiness,
        dtypes=ALL,
        budget=EXACT,
        paddle="paddle.is_empty(x)",
        onnx="op.Equal(op.Size(x), np.array(0, 'int64'))",
    ),
]
