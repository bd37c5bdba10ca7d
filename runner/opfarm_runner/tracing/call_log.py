"""One process's distinct calls and their counts, in two files that outlive any crash.

A call is appended to one when it is first seen. The other is mapped into memory, and has a forward
and a backward count for each call.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import pickle
import threading
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path

from opfarm_runner.tracing.records import Call, CountedCall, Function

MAX_DISTINCT_CALLS = 20_000
# How many calls of one series are kept apart.
MAX_IN_SERIES = 4
_PROTOCOL = 4
_OVERFLOW = (
    Function(("further calls",)),
    Call([], {}, trouble=f"a process made more than {MAX_DISTINCT_CALLS:,} distinct calls"),
)


class CallLog:
    def __init__(self, folder: str, runtime: str, version: str) -> None:
        self._folder, self._header = Path(folder), (runtime, version)
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._lock = threading.RLock()
        self._path = self._folder / f"{os.getpid()}-{os.urandom(4).hex()}"
        self._slots: dict[Hashable, int] = {}
        self._series: dict[Hashable, list[int]] = {}
        self._counts: memoryview | None = None

    def count(
        self, function: Function, call: Call, parent: int | None, series: Callable[[], Hashable]
    ) -> int | None:
        """The call's slot, if it has one. The calls of a `series` differ only in their numbers."""
        key = function.names[0], parent, repr(call)
        with self._lock:
            slot = self._slots.get(key)
            if slot is None:
                kept = self._series.get(name := (key[:2], series()), [])
                if len(kept) == MAX_IN_SERIES:
                    slot = kept[-1]
                elif len(self._slots) < MAX_DISTINCT_CALLS:
                    slot = self._append(key, function, call, parent)
                    self._series[name] = [*kept, slot]
                else:
                    self._count_overflow(parent)
                    return None
            self._add(2 * slot)
            return slot

    def count_backward(self, slot: int | None) -> None:
        with self._lock:
            if slot is None:
                self._count_overflow(None)
            else:
                self._add(2 * slot + 1)

    def _count_overflow(self, parent: int | None) -> None:
        if parent is None:
            self._add(2 * (self._slots.get(None) or self._append(None, *_OVERFLOW, None)))

    def _add(self, at: int) -> None:
        if self._counts is not None:
            self._counts[at] += 1

    def _append(self, key: Hashable, function: Function, call: Call, parent: int | None) -> int:
        if self._counts is None:
            with self._path.with_suffix(".counts").open("w+b") as file:
                file.write(bytes(16 * (MAX_DISTINCT_CALLS + 1)))  # A hole could raise SIGBUS.
                file.flush()
                self._counts = memoryview(mmap.mmap(file.fileno(), 0)).cast("Q")
            self._write(self._header)
        self._write((function, call, parent))
        return self._slots.setdefault(key, len(self._slots))

    def _write(self, entry: object) -> None:
        # It is opened each time, since a program may close descriptors that are not its own.
        with self._path.with_suffix(".calls").open("ab") as file:
            file.write(pickle.dumps(entry, _PROTOCOL))

    def mark_incomplete(self, error: Exception) -> None:
        """The cause is in the file's name, which a full disk may still have room for."""
        with contextlib.suppress(OSError):
            (self._folder / f"{type(error).__name__}.incomplete").touch()


@dataclass
class Recording:
    runtime: str
    version: str
    calls: list[CountedCall]


def recordings_in(folder: Path) -> Iterator[Recording]:
    for path in sorted(folder.glob("*.calls")):
        # A process may have been killed in the middle of an entry.
        entries = []
        with path.open("rb") as file, contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                entries.append(pickle.load(file))
        if not entries:
            continue
        counts = memoryview(path.with_suffix(".counts").read_bytes()).cast("Q")
        (runtime, version), slots = entries[0], list[CountedCall]()
        recording = Recording(runtime, version, [])
        for at, (function, call, parent) in enumerate(entries[1:]):
            slots.append(CountedCall(function, call, counts[2 * at], counts[2 * at + 1]))
            (recording.calls if parent is None else slots[parent].inner).append(slots[-1])
        yield recording


def errors_in(folder: Path) -> list[str]:
    """The errors that kept a process from recording some of its calls."""
    return sorted(path.stem for path in folder.glob("*.incomplete"))
