"""torch's memory. A script prints this, as it does `standalone`."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from opfarm_runner.memory.pools import Block, Pool
from opfarm_runner.standalone import Array

_BLOCK_BYTES = 512
_LENT_BYTES = (1, 2**21)  # one for each of the allocator's two pools
_TO_DEVICE = 1  # aclrtMemcpyKind
_TO_HOST = 2
_CACHED_BYTES = 1024  # glibc may take a smaller block from a cache, and then does not fill it


def heap_block(tensor: Any) -> tuple[int, int] | None:
    """Memory that numpy made can't be resized."""
    if tensor.layout != torch.strided or tensor._is_zerotensor():
        return None
    storage = tensor.untyped_storage()
    is_own = storage.resizable() and storage.nbytes() > _CACHED_BYTES and storage.data_ptr()
    return (storage.data_ptr(), storage.nbytes()) if is_own else None


def on_heap(nbytes: int) -> Any:
    return torch.empty(nbytes, dtype=torch.uint8)


class TorchPool(Pool):
    """A caching allocator, known from its history. Raises LookupError if it keeps none."""

    def __init__(self, device: Any) -> None:
        self.device, self.module = device, getattr(torch, device.type)
        try:
            with self.recording():
                pass
        except (AttributeError, KeyError, RuntimeError, TypeError) as error:
            raise LookupError("torch's allocator keeps no history of its blocks") from error
        with self.poisoning():  # Memory that comes new from the driver may hold anything.
            for nbytes in _LENT_BYTES:
                torch.empty(nbytes, dtype=torch.uint8, device=device)

    @contextmanager
    def recording(self) -> Iterator[list[Block]]:
        blocks: list[Block] = []
        self.module.memory._record_memory_history("all", context=None, stacks="python")
        try:
            yield blocks
            events = self.module.memory._snapshot()["device_traces"][self.device.index]
        finally:
            self.module.memory._record_memory_history(None, context=None, stacks="python")
        if any(event["action"] in ("segment_free", "segment_unmap") for event in events):
            self.poisoned = ()
        else:
            blocks += self.blocks_in(events)

    def blocks_in(self, events: list[dict[str, Any]]) -> list[Block]:
        blocks, live = [], {}
        for event in events:
            action, address, used = event["action"], event.get("addr", 0), event["size"]
            if action == "segment_alloc":
                blocks.append(Block(address, 0, used, is_freed=True))
            elif action == "alloc" or (action == "free_completed" and address not in live):
                padded = used + self.padding
                live[address] = Block(address, used, padded + -padded % _BLOCK_BYTES)
                blocks.append(live[address])
            if action == "free_completed":
                live.pop(address).is_freed = True
        return blocks

    def at(self, address: int, nbytes: int) -> Any:
        storage = torch._C._construct_storage_from_data_pointer(address, self.device, nbytes)
        return torch.empty(0, dtype=torch.uint8, device=self.device).set_(storage)

    def read(self, address: int, nbytes: int) -> Array:
        return np.asarray(self.at(address, nbytes).cpu())

    def write(self, address: int, data: Array) -> None:
        self.at(address, data.nbytes).copy_(torch.from_numpy(data))

    def allocated(self) -> int:
        return int(self.module.memory_allocated(self.device))

    def taken_from_driver(self) -> int:
        free, total = self.module.mem_get_info(self.device)
        return int(total - free)


class NpuPool(TorchPool):
    """torch_npu's storages have fields of their own, so CANN makes the copies."""

    padding = 32

    def __init__(self, device: Any) -> None:
        self.memcpy = ctypes.CDLL("libascendcl.so").aclrtMemcpy
        self.memcpy.argtypes = [*(ctypes.c_void_p, ctypes.c_size_t) * 2, ctypes.c_int]
        super().__init__(device)

    def read(self, address: int, nbytes: int) -> Array:
        data = np.empty(nbytes, np.uint8)
        self.copy(data.ctypes.data, address, nbytes, _TO_HOST)
        return data

    def write(self, address: int, data: Array) -> None:
        self.copy(address, data.ctypes.data, data.nbytes, _TO_DEVICE)

    def copy(self, target: int, source: int, nbytes: int, kind: int) -> None:
        if code := self.memcpy(target, nbytes, source, nbytes, kind):
            raise RuntimeError(f"aclrtMemcpy failed, error code is {code}")
