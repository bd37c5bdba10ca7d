"""Finds a device kernel that copies its input to the host, computes there, and copies back.

No dispatch check sees that. Ascend's plug-in logs each copy when `FLAGS_npu_runtime_debug` is on.
"""

from __future__ import annotations

import contextlib
import ctypes
import re
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_runner.cann import loaded_libraries
from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Array, Call
from opfarm_runner.runtimes.paddle.standalone import to_device

# gflags' variable. `paddle.set_flags` does not know it, and the environment would log at all times.
_SWITCH = "_ZN3fLB23FLAGS_npu_runtime_debugE"
_LOG_LINE = re.compile(r"^.*\[RUNTIME\] .*\n?", re.MULTILINE)
_COPY = re.compile(r"\[RUNTIME\] (?:Async)?MemCpy(D2H|H2D):.* size=(\d+)")
_SCALAR_BYTES = 8
_MAX_RANK = 9


@dataclass(frozen=True)
class Copy:
    to_host: bool
    nbytes: int


class CopyLog:
    def __init__(self, switch: ctypes.c_bool, place: Any) -> None:
        self._switch = switch
        with self.recording() as copies:
            to_device(np.zeros(1, np.float32), place).numpy()
        self.block_bytes = max((copy.nbytes for copy in copies if copy.to_host), default=0)
        if not self.block_bytes:
            raise RuntimeError(
                "the plug-in's log of copies is silent, so work on the host would pass;"
                " unset GLOG_minloglevel"
            )

    @classmethod
    def find(cls, place: Any) -> CopyLog | None:
        for library in loaded_libraries():
            if hasattr(library, _SWITCH):
                return cls(ctypes.c_bool.in_dll(library, _SWITCH), place)
        return None

    @contextlib.contextmanager
    def recording(self) -> Iterator[list[Copy]]:
        """The list is filled when the block ends."""
        copies: list[Copy] = []
        printed, was_on = Capture(2), self._switch.value
        self._switch.value = True
        try:
            with printed:
                yield copies
        finally:
            self._switch.value = was_on
            sys.stderr.write(printed.text if was_on else _LOG_LINE.sub("", printed.text))
        copies += [Copy(way == "D2H", int(size)) for way, size in _COPY.findall(printed.text)]


def computes_on_host(
    copies: Sequence[Copy], call: Call, outputs: Sequence[Array], block_bytes: int
) -> bool:
    """Whether more than a scalar went to the host, and something came back afterwards.

    Shapes are read there by design, and `item()` reads a scalar by copying its whole block of
    `block_bytes`. A copy of such a size counts only if a whole output comes back.
    """
    output_sizes = [output.nbytes for output in outputs]
    doubtful = {block_bytes, *(x.nbytes for x in call.inputs.values() if _may_be_a_shape(x))}
    upstream = Counter(dy.nbytes for dy in call.upstream if dy is not None)  # the runner sends them
    # A program may fetch one output before it computes the next.
    unfetched = [] if call.mode == "eager" else list(output_sizes)
    sent_later: Counter[int] = Counter()
    for copy in reversed(copies):
        if not copy.to_host:
            sent_later[copy.nbytes] += 1
        elif copy.nbytes in unfetched:
            unfetched.remove(copy.nbytes)
        elif copy.nbytes in doubtful:
            if copy.nbytes > _SCALAR_BYTES and (sent_later - upstream).keys() & output_sizes:
                return True
        elif copy.nbytes > _SCALAR_BYTES and sent_later:
            return True
    return False


def _may_be_a_shape(array: Array) -> bool:
    return array.dtype.kind == "i" and array.ndim == 1 and array.size <= _MAX_RANK
