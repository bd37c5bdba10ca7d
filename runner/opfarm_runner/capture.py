"""Reading what C++ code prints, which bypasses `sys.stdout` and `warnings`."""

from __future__ import annotations

import os
import tempfile
from functools import cache
from typing import IO


class Capture:
    """Diverts a file descriptor for the length of a `with` block, then holds its `text`."""

    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self.text = ""

    def __enter__(self) -> Capture:
        self._original = os.dup(self._descriptor)
        os.dup2(_spool().fileno(), self._descriptor)
        return self

    def __exit__(self, *_: object) -> None:
        os.dup2(self._original, self._descriptor)
        os.close(self._original)
        spool = _spool()
        spool.seek(0)
        self.text = spool.read().decode(errors="replace")
        spool.seek(0)
        spool.truncate()


@cache
def _spool() -> IO[bytes]:
    if hasattr(os, "memfd_create"):  # works on a full disk
        return os.fdopen(os.memfd_create("capture"), "r+b", buffering=0)
    return tempfile.TemporaryFile(buffering=0)
