"""Standard output and error that no text and no reader can break."""

import io
import sys
from typing import Any, TextIO


def harden() -> None:
    sys.stdout, sys.stderr = _hardened(sys.stdout), _hardened(sys.stderr)


class _Outlet(io.FileIO):
    """Once the reader has left, as `head` does, the command still ends with its own status."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def _hardened(stream: TextIO) -> TextIO:
    if not isinstance(stream, io.TextIOWrapper):  # It is None if it was closed at the start.
        return stream
    return io.TextIOWrapper(
        io.BufferedWriter(_Outlet(stream.fileno(), "w", closefd=False)),
        stream.encoding,
        errors="backslashreplace",
        line_buffering=stream.line_buffering or stream.write_through,
    )
