"""CANN's runtime library, where a framework has loaded it into this process."""

from __future__ import annotations

import contextlib
import ctypes
import os
from collections.abc import Iterator
from pathlib import Path

_NO_CONTEXT = 107002  # this thread has opened no card, so it has no stream that could stop
_OVERFLOW_MODES = {0: "saturation", 1: "inf_nan"}


class Cann:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library
        self._recent_message = library.aclGetRecentErrMsg
        self._recent_message.restype = ctypes.c_char_p
        self._synchronize = library.aclrtSynchronizeDevice

    @classmethod
    def find(cls) -> Cann | None:
        """By its functions, since the library that holds them varies."""
        for library in loaded_libraries():
            with contextlib.suppress(AttributeError):
                return cls(library)
        return None

    def take_message(self) -> str:
        """The errors of this thread since it last asked. CANN then forgets them."""
        message: bytes = self._recent_message() or b""
        return message.decode(errors="replace").strip()

    def stream_error(self) -> int:
        """Wait for the card. A code other than 0 means that it takes no more work from here."""
        code: int = self._synchronize()
        return 0 if code == _NO_CONTEXT else code

    def overflow_mode(self) -> str:
        """Whether a float that overflows becomes infinite, or the largest finite value."""
        mode = ctypes.c_int(-1)
        with contextlib.suppress(AttributeError):
            self._library.aclrtGetDeviceSatMode(ctypes.byref(mode))
        return _OVERFLOW_MODES.get(mode.value, "unknown")


def loaded_libraries() -> Iterator[ctypes.CDLL]:
    mappings = os.fsdecode(Path("/proc/self/maps").read_bytes()).splitlines()
    paths = (line[line.index("/") :] for line in mappings if "/" in line and ".so" in line)
    for path in dict.fromkeys(paths):
        with contextlib.suppress(OSError):
            yield ctypes.CDLL(path, os.RTLD_NOLOAD | os.RTLD_LAZY)
