"""Where a tensor's elements lie in memory. A case names a `View`; a runner gets its `Layout`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_ops.dtypes import INEXACT, NUMPY, Array
from opfarm_ops.vocabulary import DType

# Elements on each side of a view. In any dtype, that keeps its start aligned to 256 bytes.
GUARD = 256
MAX_GAP = 2**17
_PARAMETER_TYPES: dict[str, type] = {
    "strided": type(None),
    "transposed": type(None),
    "channels_last": type(None),
    "overlapped": type(None),
    "offset": int,
    "padded": int,
    "expanded": int,
    "same_as": str,
    "strides": tuple,
}
VIEW_NAMES = frozenset(_PARAMETER_TYPES)


@dataclass(frozen=True)
class Layout:
    """Counted in elements. Tensors that name the same `buffer` share memory."""

    buffer: str
    size: int
    offset: int
    strides: tuple[int, ...]
    fill: str  # in hexadecimal, the bytes that are repeated wherever no element lies


@dataclass(frozen=True)
class View:
    """A way to lay out a tensor of any shape. docs/explanation/memory.md describes each."""

    name: str
    parameter: Any = None

    def __post_init__(self) -> None:
        kind = type(self.parameter)
        if kind is not _PARAMETER_TYPES.get(self.name):
            raise ValueError(f"{self.text} is not a layout")
        if self.name in ("offset", "padded") and not 0 <= self.parameter <= MAX_GAP:
            raise ValueError(f"the gap in {self.text} must be from 0 to {MAX_GAP:,} elements")
        if self.name == "strides" and not all(type(n) is int and n >= 0 for n in self.parameter):
            raise ValueError(f"{self.text} must hold whole numbers from 0")

    @property
    def text(self) -> str:
        if self.parameter is None:
            return self.name
        return f"{self.name}({self.parameter!r})".replace(", ", ",")

    @property
    def shares_with(self) -> str | None:
        return self.parameter if self.name == "same_as" else None

    @property
    def overlaps(self) -> bool:
        """Whether several elements lie in one place."""
        if self.name == "strides":
            return 0 in self.parameter
        return self.name in ("expanded", "overlapped")

    def strides(self, shape: Sequence[int]) -> tuple[int, ...]:
        axes = list(range(len(shape)))
        match self.name:
            case "strided":
                return tuple(2 * stride for stride in _dense(shape, axes[::-1]))
            case "transposed":
                return _dense(shape, axes[::-1])
            case "channels_last":
                return _dense(shape, [*axes[:1], *axes[2:], *axes[1:2]])
            case "overlapped":
                return (1,) * len(shape)
            case "padded" if shape:
                return _dense((*shape[:-1], shape[-1] + self.parameter), axes)
            case "expanded" if shape:
                at = self.parameter % len(shape)
                return _dense(shape, [axis for axis in axes if axis != at])
            case "strides" if len(self.parameter) == len(shape):
                return _apart(shape, self.parameter)
        return _dense(shape, axes)

    def span(self, shape: Sequence[int]) -> int:
        """From the first element to the last, with the gaps."""
        return 1 + sum((n - 1) * step for n, step in zip(shape, self.strides(shape), strict=True))

    def is_contiguous(self, shape: Sequence[int]) -> bool:
        pairs = zip(self.strides(shape), ALIGNED.strides(shape), shape, strict=True)
        return all(ours == dense or extent == 1 for ours, dense, extent in pairs)

    def arranged(self, array: Array) -> Array:
        """The array, changed so that elements that lie in one place are equal."""
        if not (self.overlaps and array.size):
            return array
        if self.name == "strides":
            kept = tuple(slice(None if step else 1) for step in self.strides(array.shape))
            return np.broadcast_to(array[kept], array.shape).copy()
        strides = [stride * array.itemsize for stride in self.strides(array.shape)]
        return np.lib.stride_tricks.as_strided(array.ravel(), array.shape, strides).copy()

    def layout(self, buffer: str, shape: Sequence[int], dtype: DType, is_written: bool) -> Layout:
        strides, span = self.strides(shape), self.span(shape)
        if self == STRIDED and not is_written:  # These ids are older than guard bands.
            return Layout(buffer, span + 1, 0, strides, np.ones(1, NUMPY[dtype]).tobytes().hex())
        offset = GUARD + (self.parameter if self.name == "offset" else 0)
        fill = _pattern(dtype) if is_written else poison(dtype)
        return Layout(buffer, offset + span + GUARD, offset, strides, fill.tobytes().hex())


STRIDED = View("strided")
ALIGNED = View("offset", 0)


def _dense(shape: Sequence[int], order: Sequence[int]) -> tuple[int, ...]:
    """Strides with no gaps, the outermost axis first in `order`. An axis left out gets 0."""
    strides = [0] * len(shape)
    for at, axis in enumerate(order):
        strides[axis] = math.prod(shape[inner] for inner in order[at + 1 :])
    return tuple(strides)


def _apart(shape: Sequence[int], wanted: Sequence[int]) -> tuple[int, ...]:
    """The wanted strides, widened where elements would otherwise meet. A stride of 0 stays."""
    strides, span = list(wanted), 1
    for axis in sorted(range(len(shape)), key=wanted.__getitem__):
        if strides[axis] and shape[axis] > 1:
            strides[axis] = max(strides[axis], span)
            span += (shape[axis] - 1) * strides[axis]
    return tuple(strides)


def poison(dtype: DType) -> Array:
    """Numbers that spoil any result that is computed from them."""
    if dtype in INEXACT:  # A maximum or a minimum may skip NaN.
        numbers = [np.nan, np.inf, -np.inf]
        is_complex = np.dtype(NUMPY[dtype]).kind == "c"
        return np.array([complex(x, x) if is_complex else x for x in numbers]).astype(NUMPY[dtype])
    if dtype is DType.BOOL:
        return np.array([True, False])
    width = np.dtype(NUMPY[dtype]).itemsize
    return np.frombuffer(b"\x5b" * width + b"\xa5" * width, NUMPY[dtype])


def _pattern(dtype: DType) -> Array:
    """A kernel that runs past its end in place would turn NaN into the same NaN."""
    return (
        np.array([-3.25, 0.4375, 7.5]).astype(NUMPY[dtype]) if dtype in INEXACT else poison(dtype)
    )
