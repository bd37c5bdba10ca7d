"""Runs `eu-stack`, of elfutils, which unwinds a process's threads and names their frames."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from opfarm_workers.runners.fork_client import identity_of
from opfarm_workers.runners.output import describe_exit

NOT_INSTALLED = "eu-stack is not installed"
_SECONDS = 10
_MOST_FRAMES = 512  # Endless recursion has a few hundred thousand.
_MODULE = re.compile(r"^0x(\w+)-0x(\w+) ", re.MULTILINE)
_THREAD = re.compile(r"^TID (\d+):\n((?:#.*\n)+)", re.MULTILINE)
_FRAME = re.compile(r"^#\d+ +(?:0x)?(\w+) ?(.*?)(?: ?- ([/\[].*))?$", re.MULTILINE)


class NoStackError(Exception):
    """Its text is the reason."""


@dataclass(frozen=True)
class Frame:
    path: str  # of its library. Empty for the kernel's code, and for code made at run time
    symbol: str  # Empty if it was stripped.
    offset: int


@dataclass(frozen=True)
class Thread:
    id: int
    is_running: bool
    frames: list[Frame]


def read_threads(pid: int, user: str | None) -> list[Thread]:
    """As the process's own `user`, who needs no capability to trace it."""
    running = set(_running(pid))
    try:
        done = subprocess.run(
            ["eu-stack", "--list-modules", "--module", f"-n{_MOST_FRAMES}", f"--pid={pid}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            # No secret, and no DEBUGINFOD_URLS, with which it would download symbols.
            env={"PATH": os.environ.get("PATH", os.defpath)},
            timeout=_SECONDS,
            **identity_of(user),
        )
    except subprocess.TimeoutExpired:
        raise NoStackError(f"eu-stack gave no answer in {_SECONDS:g} s") from None
    except FileNotFoundError:
        raise NoStackError(NOT_INSTALLED) from None
    except OSError as error:
        raise NoStackError(f"can't start eu-stack: {error.strerror}") from None
    modules = [range(int(start, 16), int(end, 16)) for start, end in _MODULE.findall(done.stdout)]
    # Its status is not 0 if any thread's stack is cut short, which does no harm.
    if threads := [
        Thread(int(thread), int(thread) in running, list(_frames(lines, modules)))
        for thread, lines in _THREAD.findall(done.stdout)
    ]:
        return threads
    said = done.stderr.partition("\n")[0][:300]
    raise NoStackError(said or f"eu-stack showed no frames: {describe_exit(done.returncode)}")


def _frames(lines: str, modules: list[range]) -> Iterator[Frame]:
    for digits, symbol, module in _FRAME.findall(lines):
        address = int(digits, 16)
        start = next((each.start for each in modules if address in each), address)
        yield Frame(module if module.startswith("/") else "", symbol, address - start)


def _running(pid: int) -> Iterator[int]:
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):  # The thread has ended.
            if b") R " in stat.read_bytes():
                yield int(stat.parent.name)
