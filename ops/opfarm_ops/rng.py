"""Random numbers that are the same on every host and in every release of numpy.

numpy promises that only for a bit generator's raw output, so everything here is built from that
with exact or correctly rounded arithmetic: no distribution, and no function such as `log`.
"""

import hashlib
import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from opfarm_ops.dtypes import LIMITS, Array
from opfarm_ops.vocabulary import DType


class _Bits(threading.local):
    """Setting a generator's state is ten times quicker than seeding a new one."""

    def __init__(self) -> None:
        self.generator = np.random.PCG64(0)


_BITS = _Bits()
_BLOCK = 2**16


class Draw:
    """The source of one tensor's values. Each method gives a flat array, by default `size` long."""

    def __init__(self, shape: tuple[int, ...], dtype: DType, key: str) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype = dtype
        self._key = key
        self._draws = 0

    @property
    def is_integer(self) -> bool:
        """Whether the tensor holds integers or bools."""
        return self.dtype in LIMITS

    def bits(self, count: int | None = None) -> Array:
        """Random uint64."""
        return self._next_stream().random_raw(self.size if count is None else count)

    def _next_stream(self) -> np.random.PCG64:
        self._draws += 1
        digest = hashlib.sha256(f"{self._key}#{self._draws}".encode()).digest()
        _BITS.generator.state = {
            "bit_generator": "PCG64",
            "state": {"state": int.from_bytes(digest[:16]), "inc": int.from_bytes(digest[16:]) | 1},
            "has_uint32": 0,
            "uinteger": 0,
        }
        return _BITS.generator

    def unit(self, count: int | None = None) -> Array:
        """float64 in [0, 1)."""
        return (self.bits(count) >> np.uint64(11)) * 2.0**-53

    def bell(self, count: int | None = None) -> Array:
        """Close to a standard normal, within 3.5 of zero: the sum of four uniform numbers."""
        count, stream = self.size if count is None else count, self._next_stream()
        if count <= _BLOCK:
            bits = stream.random_raw(4 * count).reshape(4, -1)
            total = (bits >> np.uint64(4)).view(np.int64).sum(axis=0) - 2**61
        else:  # The same numbers, without holding all four of each.
            total = np.full(count, -(2**61), np.int64)
            for start in [*range(0, count, _BLOCK)] * 4:
                part = total[start : start + _BLOCK]
                part += (stream.random_raw(part.size) >> np.uint64(4)).view(np.int64)
        return np.asarray(total * (math.sqrt(3) * 2.0**-60))

    def integers(self, low: int, high: int, count: int | None = None) -> Array:
        """int64 from `low` to `high`, both included."""
        bits = self.bits(count)
        if high - low + 1 < 2**64:
            bits %= np.uint64(high - low + 1)
        return bits.view(np.int64) + np.int64(low)

    def between(self, low: float, high: float) -> Array:
        """Uniform over what the tensor's dtype holds from `low` to `high`."""
        if not self.is_integer:
            return low + (high - low) * self.unit()
        least, most = LIMITS[self.dtype]
        first, last = (min(max(end, least), most) for end in (math.ceil(low), math.floor(high)))
        return self.integers(first, max(first, last))

    def order(self, count: int | None = None) -> Array:
        """A permutation of `range(count)`."""
        bits = self.bits(count)
        # With no two alike, every sort gives the same order, and the default one is far quicker.
        is_distinct = bits.size > _BLOCK and np.diff(np.sort(bits)).all()
        return np.argsort(bits, kind=None if is_distinct else "stable")

    def signs(self) -> Array:
        """1 or -1; only 1 where the dtype has no sign."""
        return self.choice((1,) if self.dtype in (DType.BOOL, DType.UINT8) else (1, -1))

    def choice(self, options: Sequence[Any] | Array) -> Array:
        return np.asarray(np.asarray(options)[self.integers(0, len(options) - 1)])

    def each_of(self, options: Sequence[Any] | Array) -> Array:
        """Like `choice`, but every option appears if there is room."""
        shuffled = np.asarray(options)[self.order(len(options))]
        return np.asarray(shuffled[self.order() % len(options)])
