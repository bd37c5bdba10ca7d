"""A grammar of the keys in `x[key]`: every order of the kinds of part, each with drawn details.

The details are drawn from the order's own name, so a key is the same on every host.
"""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType

# Paddle's kernels for assignment stop at this rank, new axes included.
_MOST_AXES = 6
_FAR = 2**31 - 1


@ops.values(dtype=DType.INT64)
def signed_index(draw: ops.Draw, extent: int) -> Array:
    """Positions along an axis, about half of them from its end. None repeats if there is room."""
    return np.asarray(np.resize(draw.order(extent), draw.size) - extent * draw.integers(0, 1))


@ops.values(dtype=DType.BOOL)
def chosen(draw: ops.Draw, count: int) -> Array:
    """A mask that holds in just so many places."""
    return np.asarray(draw.order() < count)


@dataclass(frozen=True, eq=False)
class Subscript:
    shape: ops.Shape
    key: Any


class _Parts:
    """Makes the parts of one key, and the shape that they index.

    Lists, tensors and masks each pick `count` places or one, so that they broadcast together.
    """

    def __init__(self, name: str, repeats: bool) -> None:
        self._bits = iter(ops.Draw((), DType.INT64, name).bits(64).tolist())
        self.repeats = repeats
        self.shape: list[int] = []
        self.count = self.pick((2, 3, 2, 3, 2, 3, 1, 0))

    def pick(self, options: Sequence[Any]) -> Any:
        return options[next(self._bits) % len(options)]

    def axis(self) -> int:
        self.shape.append(self.pick((3, 4, 5) if len(self.shape) < 4 else (3,)))
        return self.shape[-1]

    def integer(self) -> int:
        extent = self.axis()
        return int(self.pick((0, 1, extent - 1, -1, -2, -extent)))

    def whole(self) -> slice:
        self.axis()
        return slice(None)

    def forward(self) -> slice:
        extent = self.axis()
        start = self.pick((None, None, 0, 1, 1, -2, -1, -100, -_FAR, extent))
        stop = self.pick((None, None, 2, -1, extent, extent + 1, 100, _FAR, 2**40, 0))
        return slice(start, stop, self.pick((None, None, 1, 2, 2, 3, 100)))

    def backward(self) -> slice:
        extent = self.axis()
        start = self.pick((None, None, 2, -1, -2, extent, 100, 0))
        stop = self.pick((None, None, 0, 1, -extent, -extent - 1, -100, -1))
        return slice(start, stop, self.pick((-1, -1, -2, -3, -100)))

    def new_axis(self) -> None:
        return None

    def ellipsis(self) -> Any:
        for _ in range(self.pick((0, 1, 1, 2))):
            self.axis()
        return ...

    def boolean(self) -> bool:
        return bool(self.count > 0)

    def listed(self) -> list[Any]:
        extent, first = self.axis(), self.pick(range(5))
        places = [(first - at) % extent for at in range(max(self.count, 1))]
        signed = [place - self.pick((0, extent)) for place in places]
        flags = [at in places[: self.count] for at in range(extent)]
        return list(self.pick((signed, signed, flags, [[signed[0]]])))

    def scalar(self) -> ops.Tensor:
        return self._indices(())

    def vector(self) -> ops.Tensor:
        tensor = self._indices((self.count,))
        return tensor.host if self.pick(range(8)) == 0 else tensor

    def matrix(self) -> ops.Tensor:
        # Three rows of several columns would name a place twice, so only a read takes them.
        return self._indices(
            self.pick(((3, 1), (1, self.count), (3, self.count))[: 2 + self.repeats])
        )

    def mask(self) -> ops.Tensor:
        return chosen(self.count)[self.axis()]

    def wide_mask(self) -> ops.Tensor:
        return chosen(self.count)[[self.axis() for _ in range(self.pick((2, 2, 2, 3)))]]

    def _indices(self, shape: ops.Shape) -> ops.Tensor:
        extent = self.axis()
        values = self.pick((signed_index, ops.index)) if self.repeats else signed_index
        tensor: ops.Tensor = values(extent)[shape]
        return tensor.of(self.pick(ops.INDICES))


Order = tuple[Callable[[_Parts], Any], ...]
_BASIC: Order = (
    _Parts.integer,
    _Parts.whole,
    _Parts.forward,
    _Parts.backward,
    _Parts.new_axis,
    _Parts.ellipsis,
    _Parts.scalar,
)
_ADVANCED: Order = (
    _Parts.boolean,
    _Parts.listed,
    _Parts.vector,
    _Parts.matrix,
    _Parts.mask,
    _Parts.wide_mask,
)


def picks_from_a_reversed_view(order: Order) -> bool:
    return _Parts.backward in order and any(kind in _ADVANCED for kind in order)


@cache
def orders(length: int) -> list[Order]:
    """Every order of so many parts, shuffled, so that any run of them is a fair sample."""
    every = itertools.product(_BASIC + _ADVANCED, repeat=length)
    valid = [order for order in every if order.count(_Parts.ellipsis) < 2]
    return [valid[at] for at in ops.Draw((len(valid),), DType.INT64, "orders").order()]


def long_orders(count: int) -> Iterator[Order]:
    """A sample of the orders of four and five parts, which are too many to run."""
    for at, (head, tail) in enumerate(zip(orders(3)[:count], itertools.cycle(orders(2)))):
        order = head + tail[: 1 + at % 2]
        if order.count(_Parts.ellipsis) < 2:
            yield order


@cache
def subscript(order: Order, repeats: bool) -> Subscript | None:
    """Without `repeats`, the key names no place twice. None if it would need too many axes."""
    for attempt in range(8):
        parts = _Parts(f"{'/'.join(kind.__name__ for kind in order)}#{attempt}", repeats)
        key = tuple(kind(parts) for kind in order)
        if not parts.shape or (_Parts.ellipsis not in order and parts.pick((True, False))):
            parts.axis()
        added = order.count(_Parts.new_axis) + order.count(_Parts.boolean)
        if len(parts.shape) + added <= _MOST_AXES:
            # torch still reads a nested list that stands alone as a tuple.
            is_bare = len(key) == 1 and not isinstance(key[0], list)
            return Subscript(tuple(parts.shape), key[0] if is_bare else key)
    return None


def places(shape: ops.Shape, key: Any) -> Array:
    """The flat position in `x` of each element of `x[key]`.

    Integers, slices and new axes are applied first, and lists, tensors and masks to the result.
    Paddle documents this, and torch does the same. numpy counts an integer among the lists.
    """
    parts = key if isinstance(key, tuple) else (key,)
    ops.require(sum(part is ... for part in parts) < 2, "a key has at most one ellipsis")
    spare = len(shape) - sum(map(_axes_taken, parts))
    basic: list[Any] = []
    advanced: list[Any] = []
    for part in parts:
        if part is ...:
            basic += [slice(None)] * spare
            advanced += [slice(None)] * spare
        elif part is None or isinstance(part, slice):
            basic.append(part)
            advanced.append(slice(None))
        elif np.ndim(part) or not _axes_taken(part):
            basic += [slice(None)] * _axes_taken(part)
            advanced.append(part)
        else:
            basic.append(int(part))
    everything = np.arange(math.prod(shape)).reshape(shape)
    return np.asarray(everything[(*basic, ...)][tuple(advanced)])


def _axes_taken(part: Any) -> int:
    if part is None or part is ...:
        return 0
    array = np.asarray(part)
    return array.ndim if array.dtype == bool else 1
