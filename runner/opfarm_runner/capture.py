"""Reading what C++ code prints, which bypasses `sys.stdout` and `warnings`."""

from __future__ import annotations

import os
import tempfile
from typing import IO

# An empty file would give its page back after each capture, which doubles the cost of one.
_FIRST = b"\0"

_spools: dict[int, IO[bytes]] = {}


class Capture:
    """Diverts a file descriptor for the length of a `with` block, then holds its `text`.

    One may be entered within another.
    """

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.text = ""

    def __enter__(self) -> Capture:
        self._spool = _spool_of(self._descriptor)
        self._start = os.lseek(self._spool, 0, os.SEEK_CUR)
        self._original = os.dup(self._descriptor)
        os.dup2(self._spool, self._descriptor)
        return self

    def __exit__(self, *_: object) -> None:
        os.dup2(self._original, self._descriptor)
        os.close(self._original)
        self.text = ""
        if length := os.lseek(self._spool, 0, os.SEEK_CUR) - self._start:
            self.text = os.pread(self._spool, length, self._start).decode(errors="replace")
            os.ftruncate(self._spool, os.lseek(self._spool, self._start, os.SEEK_SET))


def _spool_of(descriptor: int) -> int:
    if descriptor not in _spools:
        _keep(descriptor, new_spool())
    return _spools[descriptor].fileno()


def leave_in_spool(text: bytes) -> None:
    """For the worker to find if the process dies. It overwrites what was left before."""
    os.pwrite(_spool_of(2), text, len(_FIRST))


def clear_spool() -> None:
    """After a call, so that what it left is not taken for the next one's."""
    if 2 in _spools:
        os.ftruncate(_spools[2].fileno(), len(_FIRST))


def new_spool() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # works on a full disk
        return os.fdopen(os.memfd_create("capture"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)


def spool_stderr_in(descriptor: int) -> None:
    """The worker holds this file too, and reads it if the process dies during a capture."""
    _keep(2, os.fdopen(descriptor, "r+b", buffering=0))


def _keep(descriptor: int, spool: IO[bytes]) -> None:
    spool.write(_FIRST)
    _spools[descriptor] = spool


def left_in(spool: IO[bytes], limit: int) -> str:
    start = max(len(_FIRST), os.fstat(spool.fileno()).st_size - limit)
    return os.pread(spool.fileno(), limit, start).decode(errors="replace")
