"""The ops that make tensors, convert them and reshape them without computing anything."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Shape, Tensor, Values, tensors_in
from opfarm_ops.budgets import EXACT
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import (
    SPECIAL_NUMBERS,
    const,
    edges,
    literal,
    normal,
    scalar,
    specials,
    wide,
)
from opfarm_ops.dtypes import ALL, COMPLEX, FORMATS, INDICES, INEXACT, LIMITS, NUMPY, Array
from opfarm_ops.samples import Sample, broad, core, invalid, smoke
from opfarm_ops.shapes import EMPTY, HIGH_RANK, LENGTHS, LONG
from opfarm_ops.vocabulary import DType

_CORE_SHAPES: tuple[Shape, ...] = ((), (1,), (0, 3), (2, 3, 4, 5), HIGH_RANK[1], (123, 92))
_BROAD_SHAPES = (*((length,) for length in (*LENGTHS, LONG)), *EMPTY, *HIGH_RANK, (219, 232))


def whole_range(dtype: DType) -> tuple[Values, ...]:
    return (wide, edges, specials) if dtype in INEXACT else (wide, edges)


def _host_data(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[2, 5].host)
    yield from (core(x=normal[shape].host) for shape in _CORE_SHAPES)
    yield from (broad(x=normal[shape].host) for shape in _BROAD_SHAPES)
    yield from (core(x=values[67].host) for values in whole_range(dtype))
    yield from (core(x=const(number)[1].host) for number in fill_values(dtype))


def any_tensors(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[shape]) for shape in _CORE_SHAPES)
    yield from (broad(x=normal[shape]) for shape in _BROAD_SHAPES)
    yield core(x=normal[5, 7].strided)
    yield from (core(x=values[67]) for values in whole_range(dtype))


def likes(dtype: DType) -> Iterator[Sample]:
    yield from any_tensors(dtype)
    yield from (
        core(x=normal[3, 5], to=other) for other in (DType.INT32, DType.FLOAT32, DType.BOOL)
    )


def fill_values(dtype: DType) -> list[Any]:
    if dtype is DType.BOOL:
        return [True, False]
    if dtype in LIMITS:
        least, most = LIMITS[dtype]
        return [
            n for n in (3, 0, -7, 2**24 + 1, 10**10, 2**53 + 1, least, most) if least <= n <= most
        ]
    form = FORMATS[dtype]
    limits = [n for n in (1e10, form.max, -form.max, form.tiny, form.smallest) if n <= form.max]
    numbers = [scalar(3.8, dtype), 0.0, 3, -0.1, *limits, *SPECIAL_NUMBERS]
    return [complex(1.5, -0.1), *numbers] if dtype in COMPLEX else numbers


def _extent_forms(shape: Shape) -> Iterator[Any]:
    """A shape as Paddle also takes it: a tuple, a tensor, and a list that holds tensors."""
    yield shape
    if shape:
        yield from (literal(shape, dtype) for dtype in INDICES)
        yield [literal(extent, DType.INT64) for extent in shape]
        yield [literal(shape[:1], DType.INT32), *shape[1:]]


def ints(attribute: Any) -> list[int]:
    """The integers of an attribute, given as one, a list, a tensor or a list that holds tensors."""
    items = attribute if isinstance(attribute, list | tuple) else np.ravel(attribute)
    return [int(np.asarray(item).item()) for item in items]


def _fills(dtype: DType) -> Iterator[Sample]:
    numbers = fill_values(dtype)
    yield smoke(shape=[3, 37], fill_value=numbers[0])
    yield from (core(shape=[*shape], fill_value=numbers[0]) for shape in _CORE_SHAPES)
    yield from (broad(shape=[*shape], fill_value=numbers[0]) for shape in _BROAD_SHAPES)
    yield from (core(shape=form, fill_value=numbers[0]) for form in _extent_forms((2, 3)))
    yield core(shape=literal([2, 3], DType.INT64), fill_value=const(numbers[0])[1])
    for number in numbers:
        yield core(shape=[1], fill_value=number)
        yield core(shape=[35], fill_value=const(number)[()])
        yield broad(shape=[35], fill_value=number)
    yield invalid(shape=[2, -3], fill_value=numbers[0])


def _full(shape: Any, fill_value: Any, dtype: DType) -> Array:
    wide_dtype = np.complex128 if dtype in COMPLEX else float if dtype in INEXACT else NUMPY[dtype]
    return np.full(ints(shape), np.asarray(fill_value).item(), wide_dtype)


def _is_plain(shape: Any) -> bool:
    return not isinstance(shape, Tensor) and all(isinstance(extent, int) for extent in shape)


def _onnx_extents(shape: Any) -> str | None:
    if isinstance(shape, Tensor):
        return "shape" if shape.dtype is DType.INT64 else None
    return "np.array(shape, 'int64')" if _is_plain(shape) else None


def _onnx_full(shape: Any, fill_value: Any, dtype: DType) -> str | None:
    if not (extents := _onnx_extents(shape)):
        return None
    if isinstance(fill_value, Tensor):
        return f"op.Expand(fill_value, {extents})"
    if dtype is DType.BFLOAT16:  # numpy cannot spell the attribute
        return None
    return f"op.ConstantOfShape({extents}, value=np.array([fill_value], '{dtype}'))"


def _torch_full(shape: Any, fill_value: Any) -> str | None:
    if not _is_plain(shape) or (isinstance(fill_value, Tensor) and fill_value.ndim):
        return None
    return "torch.full(shape, fill_value, dtype=dtype, device=device)"


def _zeros_like(x: Array, to: DType | None = None) -> Array:
    return np.zeros_like(x, NUMPY[to] if to in LIMITS else float if to else None)


def _onnx_zeros_like(dtype: DType, to: DType | None) -> str | None:
    if (to or dtype) is DType.BFLOAT16:
        return "op.CastLike(op.ConstantOfShape(op.Shape(x)), x)"
    return f"op.ConstantOfShape(op.Shape(x), value=np.zeros(1, '{to or dtype}'))"


_RESHAPES: tuple[tuple[Shape, Shape], ...] = (
    ((2, 60), (12, 10)),
    ((5, 25), (5, -1, 5)),
    ((10, 2, 6), (10, 0, 3, -1)),
    ((2, 3, 20), (0, 0, 20)),
    ((2, 3, 4, 5), (0, 0, -1)),
    ((6, 20), (0, -1)),
    ((2, 3, 4, 5), (-1,)),
    ((), (1,)),
    ((), (-1,)),
    ((), (1, 1)),
    ((1, 1), ()),
    ((0, 2), (2, 0)),
    ((0, 2, 3), (0, 6)),
    ((96,), (2, 1, 2, 2, 3, 2, 1, 2)),
    ((LONG, 2), (2, -1)),
)
_BAD_TARGETS = ([-1, -1, 6], [-2, 12], [2, 3, 4, 0], [5, 5], [-1, 5])


def _reshapes(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[3, 37], shape=[37, -1])
    yield from (core(x=normal[source], shape=[*target]) for source, target in _RESHAPES)
    for at, (source, target) in enumerate(_RESHAPES):
        tier = core if at == 2 else broad
        yield from (tier(x=normal[source], shape=form) for form in _extent_forms(target))
        yield broad(x=normal[source].strided, shape=[*target])
    yield from (core(x=values[6, 11], shape=[11, 6]) for values in whole_range(dtype))
    yield from (invalid(x=normal[2, 3, 4], shape=target) for target in _BAD_TARGETS)


def _reshape(x: Array, shape: Any) -> Array:
    """A 0 copies the input's extent, unless the input is empty: then it means zero."""
    extents = [x.shape[axis] if n == 0 and x.size else n for axis, n in enumerate(ints(shape))]
    return x.reshape(extents)


def _has_int64_extents(shape: Any) -> bool:
    return any(tensor.dtype is DType.INT64 for _, tensor in tensors_in({"shape": shape}))


def _torch_reshape(x: Tensor, shape: Any) -> str | None:
    copies_an_extent = _is_plain(shape) and 0 in shape and x.size
    return "torch.reshape(x, shape)" if _is_plain(shape) and not copies_an_extent else None


def _onnx_reshape(x: Tensor, shape: Any) -> str | None:
    extents = _onnx_extents(shape)
    return extents and f"op.Reshape(x, {extents}, allowzero={int(not x.size)})"


def _lite_full(shape: Any, fill_value: Any) -> str | None:
    return "paddle.full(shape, fill_value, dtype)" if _is_plain(shape) else None


OPS = [
    Op(
        "assign_value",
        lambda x: x,
        _host_data,
        # numpy, which the data comes from, has no bfloat16.
        dtypes=tuple(dtype for dtype in ALL if dtype is not DType.BFLOAT16),
        budget=EXACT,
        elementwise=True,
        paddle="paddle.assign(x)",
        legacy="paddle.assign(x)",
        lite="paddle.assign(x)",
        torch="torch.tensor(x, device=device)",
        onnx="op.Constant(value=x)",
    ),
    Op(
        "zeros_like",
        _zeros_like,
        likes,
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
        "full",
        _full,
        _fills,
        dtypes=ALL,
        budget=EXACT,
        paddle="paddle.full(shape, fill_value, dtype)",
        legacy=lambda fill_value: (
            None if isinstance(fill_value, complex) else "paddle.full(shape, fill_value, dtype)"
        ),
        lite=_lite_full,
        torch=_torch_full,
        onnx=_onnx_full,
        aliases=("fill_constant",),
        kernels=("full", "full_with_tensor"),
    ),
    Op(
        "reshape",
        _reshape,
        _reshapes,
        dtypes=ALL,
        budget=EXACT,
        gradient={"x": lambda dy, x: dy.reshape(x.shape)},
        gradient_budget=EXACT,
        gradient_dtypes=INEXACT,
        paddle="paddle.reshape(x, shape)",
        legacy="paddle.reshape(x, shape)",
        lite="paddle.reshape(x, shape)",
        torch=_torch_reshape,
        onnx=_onnx_reshape,
        aliases=("reshape2",),
        conventions=[
            Convention(
                "before Paddle 3, which Paddle-Lite follows, a 0 always copied the extent",
                "paddle<3 paddle-lite",
                lambda x: not x.size,
                may_raise=True,
            ),
            Convention(
                "Paddle-Lite reads a shape tensor as int32",
                "paddle-lite",
                _has_int64_extents,
                absent=True,
            ),
        ],
    ),
]
