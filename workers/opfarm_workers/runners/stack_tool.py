"""Prints a process's native stacks as JSON, by PyStack: `python stack_tool.py PID SAMPLES`.

It is a process of its own so that it can have a time limit, and the runner's user.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import psutil
from pystack.engine import NativeReportingMode, get_process_threads


def _threads(pid: int) -> Iterator[dict[str, object]]:
    running = _running(pid)
    interpreter = str(Path(f"/proc/{pid}/exe").readlink())
    starts = _load_addresses(pid)
    for thread in get_process_threads(pid, native_mode=NativeReportingMode.ALL):
        frames = [
            {
                "path": frame.library,
                "symbol": "" if frame.symbol == "???" else frame.symbol,
                "offset": frame.address - starts[frame.library] if frame.library in starts else 0,
                "in_interpreter": frame.library == interpreter or _is_pythons(frame.library),
            }
            for frame in reversed(thread.native_frames)
            # Without these, a build with debug information gives the same stack as one without.
            if not frame.symbol.endswith(" (inlined)")
        ]
        yield {"id": thread.tid, "is_running": thread.tid in running, "frames": frames}


def _is_pythons(library: str) -> bool:
    return "/libpython" in library or "/lib-dynload/" in library


def _running(pid: int) -> set[int]:
    return {
        thread.id
        for thread in psutil.Process(pid).threads()
        if ") R " in Path(f"/proc/{pid}/task/{thread.id}/stat").read_text()
    }


def _load_addresses(pid: int) -> dict[str, int]:
    lowest_last = reversed(Path(f"/proc/{pid}/maps").read_text().splitlines())
    return {line.split(maxsplit=5)[-1]: int(line.partition("-")[0], 16) for line in lowest_last}


if __name__ == "__main__":
    process, samples = map(int, sys.argv[1:])
    json.dump([list(_threads(process)) for _ in range(samples)], sys.stdout)
