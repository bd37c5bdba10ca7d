"""Shapes and other integer attributes, which Paddle also takes as tensors."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import DType


def extent_forms(shape: ops.Shape) -> Iterator[Any]:
    """A shape as Paddle also takes it: a tuple, a tensor, and a list that holds tensors."""
    yield shape
    if shape:
        yield from (ops.literal(shape, dtype) for dtype in ops.INDICES)
        yield [ops.literal(extent, DType.INT64) for extent in shape]
        yield [ops.literal(shape[:1], DType.INT32), *shape[1:]]


def ints(attribute: Any) -> list[int]:
    """The integers of an attribute, given as one, a list, a tensor or a list that holds tensors."""
    items = attribute if isinstance(attribute, list | tuple) else np.ravel(attribute)
    return [int(np.asarray(item).item()) for item in items]


def is_plain(shape: Any) -> bool:
    return not isinstance(shape, ops.Tensor) and all(isinstance(extent, int) for extent in shape)


def onnx_extents(shape: Any) -> str | None:
    if isinstance(shape, ops.Tensor):
        return "shape" if shape.dtype is DType.INT64 else None
    return "np.array(shape, 'int64')" if is_plain(shape) else None


def onnx_ints(numbers: Sequence[int]) -> str:
    """Source for an ONNX input that holds these integers."""
    return f"np.array({list(numbers)}, 'int64')"
