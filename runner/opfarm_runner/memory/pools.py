"""A framework's pool of device memory: its free blocks are poisoned, and show a stray write."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

import numpy as np

from opfarm_runner.standalone import Array, Function

POISON = 0xFF  # NaN in every float type, -1 in a signed integer, and neither true nor false
_FILL_BYTES = 2**24


@dataclass
class Block:
    address: int
    used: int  # the bytes that were asked for
    size: int
    is_freed: bool = False


class Pool:
    """Each framework says how to record its allocations, and how to reach an address."""

    padding = 0  # what the allocator adds to each block, for kernels that write whole units
    poisoned: Sequence[tuple[int, int]] = ()  # the ranges that no tensor has had since their fill

    def recording(self) -> AbstractContextManager[list[Block]]:
        """At its end the list has the blocks handed out.

        If memory went back to the driver it has none, and `poisoned` is emptied.
        """
        raise NotImplementedError

    def read(self, address: int, nbytes: int) -> Array:
        raise NotImplementedError

    def write(self, address: int, data: Array) -> None:
        raise NotImplementedError

    def allocated(self) -> int:
        raise NotImplementedError

    def taken_from_driver(self) -> int:
        """By all processes, and not only through the pool."""
        raise NotImplementedError

    def poison(self, blocks: Sequence[Block]) -> None:
        """Fill those that are free again."""
        freed = [(each.address, each.address + each.size) for each in blocks if each.is_freed]
        kept = [(each.address, each.address + each.size) for each in blocks if not each.is_freed]
        for start, end in without(merged(freed), kept):
            for at in range(start, end, _FILL_BYTES):
                self.write(at, np.full(min(end - at, _FILL_BYTES), POISON, np.uint8))
        self.poisoned = without(merged([*self.poisoned, *freed]), kept)

    @contextmanager
    def poisoning(self) -> Iterator[list[Block]]:
        with self.recording() as blocks:
            yield blocks
        self.poison(blocks)

    def overrun(self, blocks: Sequence[Block], outputs: Sequence[Array]) -> tuple[int, int] | None:
        """The end of an output, and the last byte past it that no other tensor of the call had."""
        sizes = {output.nbytes for output in outputs}
        for block in (each for each in blocks if each.used and each.used in sizes):
            slack = block.address + self.writable(block.used), block.address + block.size
            others = [(b.address, b.address + b.size) for b in blocks if b.used and b is not block]
            for start, end in without([slack], others) if slack[0] < slack[1] else ():
                written = np.flatnonzero(self.read(start, end - start) != POISON)
                if written.size and self.holds_one_of(block, outputs):
                    return block.address + block.used, start + int(written[-1])
        return None

    def writable(self, used: int) -> int:
        return used + (-used % self.padding + self.padding if self.padding else 0)

    def holds_one_of(self, block: Block, outputs: Sequence[Array]) -> bool:
        """In any order. Only outputs count, since Paddle lets a temporary grow within its block."""
        held = np.sort(self.read(block.address, block.used), kind="stable").tobytes()
        alike = (np.frombuffer(y.tobytes(), np.uint8) for y in outputs if y.nbytes == block.used)
        return any(np.sort(output, kind="stable").tobytes() == held for output in alike)

    def overrun_of(self, make: Function) -> int:
        """How many bytes past an output's end a call writes, in memory that held poison."""
        for _ in range(3):  # Memory that is new to the pool holds none until it has been used.
            with self.recording() as blocks:
                outputs = make()
            found = self.overrun(blocks, outputs)
            is_proven = found and any(start <= found[1] < end for start, end in self.poisoned)
            self.poison(blocks)
            if not found or is_proven:
                return found[1] + 1 - found[0] if found else 0
        return 0


def merged(ranges: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    joined: list[tuple[int, int]] = []
    for start, end in sorted(ranges):
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def without(
    ranges: list[tuple[int, int]], holes: Iterable[tuple[int, int]]
) -> list[tuple[int, int]]:
    for low, high in merged(holes):
        sides = [((start, min(end, low)), (max(start, high), end)) for start, end in ranges]
        ranges = [(start, end) for both in sides for start, end in both if start < end]
    return ranges
