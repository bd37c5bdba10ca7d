"""The fork server: the parent of a launcher's runners, and the only one who may kill them.

It reads one JSON request a line from a socket, and answers each. Where that is safe it imports
the framework first, so that a new runner costs a fork. Elsewhere each child does the import.
"""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import fcntl
import gc
import json
import os
import resource
import shutil
import signal
import socket
import tempfile
import time
import traceback
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, NoReturn

_EXIT_GRACE_SECONDS = 2
_PR_SET_PTRACER = 0x59616D61


def main(settings: dict[str, Any]) -> None:
    _die_with(settings["parent_pipe"])
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    control = socket.socket(fileno=settings["control"])
    control.set_inheritable(False)
    server = ForkServer(control, settings)
    while True:
        request, descriptors, _, _ = socket.recv_fds(server.control, 4096, 6)
        if not request:
            return
        fields = json.loads(request)
        reply = getattr(server, fields.pop("action"))(*descriptors, **fields)
        server.control.sendall(json.dumps(reply).encode() + b"\n")


class ForkServer:
    """Its public methods are the requests. They import late: a child may need a clean process."""

    def __init__(self, control: socket.socket, settings: dict[str, Any]) -> None:
        self.control = control
        self._runtime = settings["runtime"]
        self._device = (settings["kind"], settings["index"])
        self._flags = settings["flags"]
        self._folders: dict[int, str] = {}

    def runtimes(self) -> list[str]:
        from opfarm_runner.runtimes import installed_runtimes

        return installed_runtimes()

    def devices(self) -> list[dict[str, Any]]:
        return [asdict(device) for device in self._load().devices()]

    def preload(self) -> None:
        import opfarm_runner.loop  # noqa: F401

        self._load()
        gc.freeze()  # or a child's first collection would copy every page of the heap

    def clone_on_request(self, descriptor: int) -> None:
        """Import, then fork a fork server for each request. Only the clones return, and answer."""
        # Nobody reads it. If the import fails, each slot tries it alone and sees why.
        _print_to(os.open(os.devnull, os.O_WRONLY))
        self.preload()
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that ended clones need no reaping
        with socket.socket(fileno=descriptor) as requests:
            folder, (control, parent_pipe, output) = _fork_on_request(requests)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.setsid()
        _die_with(parent_pipe)
        _print_to(output)
        os.chdir(folder)
        self.control.close()
        self.control = socket.socket(fileno=control)

    def allow_tracing(self, tracer: int) -> int:
        """Under Yama, let `tracer` and its children read this process's stack. Gives its id."""
        if hasattr(libc := ctypes.CDLL(None), "prctl"):
            libc.prctl(_PR_SET_PTRACER, *map(ctypes.c_ulong, (tracer, 0, 0, 0)))
        return os.getpid()

    def fork(self, *descriptors: int, tracer: int) -> int:
        folder = tempfile.mkdtemp(prefix="runner-", dir=Path.cwd())
        pid = os.fork()
        if pid == 0:
            self._become_runner(folder, descriptors, tracer)
        for descriptor in descriptors:
            os.close(descriptor)
        self._folders[pid] = folder
        return pid

    def reap(self, pid: int, is_exiting: bool) -> int:
        """End a runner and whatever it started. Gives its exit status, or minus the signal."""
        deadline = time.monotonic() + _EXIT_GRACE_SECONDS * is_exiting
        while time.monotonic() < deadline and not _has_exited(pid):
            time.sleep(0.001)
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        shutil.rmtree(self._folders.pop(pid), ignore_errors=True)
        return status

    def _load(self) -> Any:
        from opfarm_runner.runtimes import load_runtime

        return load_runtime(self._runtime)

    def _become_runner(self, folder: str, descriptors: Sequence[int], tracer: int) -> NoReturn:
        try:
            requests, replies, output, parent_pipe, spool, crashes = descriptors
            os.setpgid(0, 0)
            _die_with(parent_pipe)
            self.control.close()
            _print_to(output)
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            os.chdir(folder)
            os.environ["TMPDIR"] = tempfile.tempdir = _make_tmpdir()
            _volunteer_for_the_oom_killer()
            runtime = self._load()(*self._device)
            runtime.set_flags(self._flags)
            self.allow_tracing(tracer)
            _report_crashes_to(crashes)  # only now: a runtime may reset the signals' handlers

            from opfarm_runner.capture import spool_stderr_in
            from opfarm_runner.loop import serve

            spool_stderr_in(spool)
            serve(runtime, requests, os.fdopen(replies, "wb"))
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)


def _fork_on_request(requests: socket.socket) -> tuple[bytes, list[int]]:
    """Returns in each child, with the folder and the descriptors that its request brought."""
    while True:
        folder, descriptors, _, _ = socket.recv_fds(requests, 4096, 3)
        if not folder:
            os._exit(0)
        if os.fork() == 0:
            return folder, descriptors
        for descriptor in descriptors:
            os.close(descriptor)


def _report_crashes_to(descriptor: int) -> None:
    """The report blocks until the worker has read the native stack. A child's death is its own."""
    faulthandler.enable(descriptor, all_threads=False)
    os.register_at_fork(after_in_child=faulthandler.disable)


def _make_tmpdir() -> str:
    """A folder in the working one, under a short name.

    CANN's compiler puts a socket in TMPDIR, and a socket's path may have only 107 bytes. A name in
    /proc is short wherever the folder lies, and leaves nothing elsewhere to clean up.
    """
    folder = Path("tmp").absolute()
    folder.mkdir(mode=0o700)
    with contextlib.suppress(OSError):
        # Not /proc/self: the processes that this one starts use the name too.
        process = Path("/proc/self").resolve()
        short = process / "fd" / str(os.open(folder.parent, os.O_RDONLY)) / folder.name
        if short.samefile(folder):
            return str(short)
    return str(folder)


def _print_to(descriptor: int) -> None:
    for standard in (1, 2):
        os.dup2(descriptor, standard)


def _has_exited(pid: int) -> bool:
    return os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is not None


def _die_with(parent_pipe: int) -> None:
    """Have Linux kill this process group when the worker's end of the pipe closes.

    That needs no help from a process stuck in a kernel. PR_SET_PDEATHSIG would fire when the
    worker's starting *thread* ends, and would spare grandchildren such as an NPU's compilers.
    """
    if not hasattr(fcntl, "F_SETSIG"):
        return
    fcntl.fcntl(parent_pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(parent_pipe, fcntl.F_SETOWN, -os.getpgrp())
    fcntl.fcntl(parent_pipe, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    with contextlib.suppress(BlockingIOError):
        os.read(parent_pipe, 1)
        os._exit(1)  # it had closed already


def _volunteer_for_the_oom_killer() -> None:
    with contextlib.suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
