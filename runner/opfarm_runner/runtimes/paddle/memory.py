"""Paddle's memory. A script prints this, as it does `standalone`."""

from __future__ import annotations

import ctypes
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.capture import Capture
from opfarm_runner.memory.pools import Block, Pool
from opfarm_runner.runtimes.paddle.standalone import to_device
from opfarm_runner.standalone import Array
from opfarm_runner.trail import POOL_LINE, POOL_MODULE

_CPU_ALIGNMENT = 4096
_LENT_BYTES = 2**23
_ASKED = re.compile(r"Allocate (\d+) bytes, aligned to \d+(?:, extra size (\d+))?")
_MOVED = re.compile(r"(Alloc|Free) (\d+) bytes, ptr = (\w+)")
# Python has no other way to an address, or to what the plug-in says is free.
_DEVICE = "_ZN3phi13DeviceManager18GetDeviceWithPlaceERKNS_5PlaceE"
_STATS = "_ZN3phi13DeviceManager11MemoryStatsERKNS_5PlaceEPmS4_"
_COPY = "_ZN3phi6Device13MemoryCopy{}EPvPKvmPKNS_6stream6StreamE"
_SET_LEVEL = "_ZN6google12SetVLOGLevelEPKci"
_CUSTOM = 9  # phi::AllocationType


def heap_block(tensor: Any) -> tuple[int, int] | None:
    has_elements = math.prod(tensor.shape) > 0  # 3.3's `size` is slow
    nbytes = tensor._holder_size() if hasattr(tensor, "_holder_size") and has_elements else 0
    address = tensor.data_ptr() - tensor._offset() if nbytes else 0
    return (address, nbytes) if address and address % _CPU_ALIGNMENT == 0 else None


def on_heap(nbytes: int) -> Any:
    return to_device(np.zeros(nbytes, np.uint8), paddle.CPUPlace())


class PaddlePool(Pool):
    """A plug-in device's pool, known from its log. Raises LookupError if it has none."""

    def __init__(self, place: Any) -> None:
        root = Path(paddle.__file__).parent
        paths = (*root.glob("base/libpaddle.so"), *root.glob("libs/libphi*.so"))
        self.libraries = [ctypes.CDLL(str(path)) for path in paths]
        self.place, self.index = place, place.get_device_id()
        # pybind11 keeps the C++ object's address right after Python's header.
        self.native_place = ctypes.c_void_p.from_address(id(place) + object.__basicsize__)
        if list(ctypes.string_at(self.native_place, 2)) != [self.index, _CUSTOM]:
            raise LookupError("this Paddle lays a place out in another way")
        self.set_levels = [each[_SET_LEVEL] for each in self.libraries if hasattr(each, _SET_LEVEL)]
        self.stats = self.function(_STATS, 3)
        self.download, self.upload = (self.function(_COPY.format(way), 5) for way in ("D2H", "H2D"))
        self.device = self.function(_DEVICE, 1)(self.native_place)
        with self.poisoning() as blocks:  # Memory that comes new from the driver may hold anything.
            to_device(np.zeros(_LENT_BYTES, np.uint8), place)
        if [(each.used, each.is_freed) for each in blocks] != [(_LENT_BYTES, True)]:
            raise LookupError("Paddle's pool does not log its blocks")

    def function(self, name: str, arguments: int) -> Any:
        for library in self.libraries:
            if hasattr(library, name):
                return ctypes.CFUNCTYPE(*[ctypes.c_void_p] * (1 + arguments))((name, library))
        raise LookupError(f"this Paddle has no {name}")

    @contextmanager
    def recording(self) -> Iterator[list[Block]]:
        blocks: list[Block] = []
        printed = Capture(2)
        try:
            with printed:
                self.log_at(10)
                yield blocks
        finally:
            self.log_at(0)
            if rest := POOL_LINE.sub("", printed.text):
                os.write(2, rest.encode())
        if "Free chunk" in printed.text:
            self.poisoned = ()
        else:
            blocks += self.blocks_in(printed.text)

    def log_at(self, level: int) -> None:
        for set_level in self.set_levels:
            set_level(POOL_MODULE.encode(), level)

    def blocks_in(self, log: str) -> list[Block]:
        blocks, live, asked = [], {}, {}
        for thread, line in POOL_LINE.findall(log):
            if request := _ASKED.match(line):
                asked[thread], self.padding = int(request[1]), int(request[2] or 0)
            elif moved := _MOVED.match(line):
                size, address = int(moved[2]), int(moved[3], 16)
                if moved[1] == "Alloc" or address not in live:
                    used = asked.pop(thread, size) if moved[1] == "Alloc" else size
                    live[address] = Block(address, used, size)
                    blocks.append(live[address])
                if moved[1] == "Free":
                    live.pop(address).is_freed = True
        return blocks

    def read(self, address: int, nbytes: int) -> Array:
        data = np.empty(nbytes, np.uint8)
        self.download(self.device, data.ctypes.data, address, nbytes, None)
        return data

    def write(self, address: int, data: Array) -> None:
        self.upload(self.device, address, data.ctypes.data, data.nbytes, None)

    def allocated(self) -> int:
        return int(core.device_memory_stat_current_value("Allocated", self.index))

    def taken_from_driver(self) -> int:
        total, free = ctypes.c_size_t(), ctypes.c_size_t()
        self.stats(self.native_place, ctypes.addressof(total), ctypes.addressof(free))
        return total.value - free.value
