"""The CPU's memory, where glibc's malloc stands in for a pool."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from opfarm_runner.memory.pools import POISON
from opfarm_runner.standalone import Function

# Gives the address and the bytes of a tensor's allocation, or None if malloc may not have made it.
Locate = Callable[..., Any]

_LIBC = ctypes.CDLL(None)
_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_PERTURB = -1, -4, -6
_PERTURB = 0x100  # glibc fills with the complement of the low byte, and takes 0 to mean "off"
POISON_SOURCE = f"""

__import__("ctypes").CDLL(None).mallopt({_M_PERTURB}, {_PERTURB:#x})  # unwritten memory is NaN
"""


def poison_new_memory() -> bool:
    """A kernel that leaves part of its output unwritten would pass on a fresh zero page."""
    return hasattr(_LIBC, "mallopt") and bool(_LIBC.mallopt(_M_PERTURB, _PERTURB))


def prepare_for_timing() -> None:
    """Fill nothing, and keep freed pages: whether glibc does that depends on a process's past."""
    if hasattr(_LIBC, "mallopt"):
        for option, value in ((_M_PERTURB, 0), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, 2**31 - 1)):
            _LIBC.mallopt(option, value)


def slack_after(address: int, nbytes: int) -> bytes:
    """malloc rounds each block up, to 24 bytes or to 8 more than a multiple of 16."""
    return ctypes.string_at(address + nbytes, max(24 - nbytes, (8 - nbytes) % 16))


def overrun(tensors: Iterable[Any], locate: Locate) -> int:
    """How many bytes past its end one of them was written, as far as its slack shows."""
    blocks = filter(None, (locate(tensor) for tensor in tensors if tensor is not None))
    return max((len(slack_after(*block).rstrip(bytes([POISON]))) for block in blocks), default=0)


@cache
def has_poisoned_slack(allocate: Function, locate: Locate) -> bool:
    """Not with another allocator, nor with a glibc that hands out cached blocks as they are."""
    for nbytes in (1, 12, 28, 100, 252, 1028, 4100) * 2:
        tensors = [allocate(nbytes) for _ in range(8)]
        blocks = list(filter(None, map(locate, tensors)))
        if any(size != nbytes for _, size in blocks) or overrun(tensors, locate):
            return False
        for address, _ in blocks:
            ctypes.memset(address + nbytes, 0, 1)
        del tensors
    return bool(blocks)


class MallocInfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def heap_in_use() -> int:
    _LIBC.mallinfo2.restype = MallocInfo
    counts = _LIBC.mallinfo2().counts
    return int(counts[4] + counts[7])  # hblkhd and uordblks


def can_count() -> bool:
    return hasattr(_LIBC, "mallinfo2")  # since glibc 2.33
