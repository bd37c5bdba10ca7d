"""Running a project's code: with no farm secrets, under a time limit, as the configured user."""

import os
import pwd
import select
import shlex
import stat
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from opfarm_models.messages.base import MAX_LOG_CHARS
from opfarm_workers.execution import StoppedError
from opfarm_workers.logs import without_credentials, without_secrets
from opfarm_workers.runners import runner_environment

# Leads the command's process group, and kills the group when its input closes. That happens when
# the command ends, and also when the worker is killed and can clean up nothing.
_WATCHDOG = ["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -s KILL 0"]
# Gives TMPDIR a short name, as a runner does: a socket's path there may have only 107 bytes.
_SHORTEN_TMPDIR = (
    'exec 7<"${TMPDIR%/*}"; short=/proc/$$/fd/7/${TMPDIR##*/};'
    ' [ "$short" -ef "$TMPDIR" ] && TMPDIR=$short; exec "$@"'
)
_POLL_SECONDS = 0.05

Argv = Sequence[str | Path]


class TimeLimitError(Exception):
    """The command that was running has been killed."""


class Commands:
    """A series of commands that share one time limit and one log. No process outlives its own."""

    def __init__(self, time_limit: float, user: str | None, stop: threading.Event) -> None:
        self.user = user
        self._time_limit = time_limit
        self._deadline = time.monotonic() + time_limit
        self._stop = stop
        self._printed = bytearray()
        self._hidden: set[str] = set()

    @property
    def log(self) -> str:
        """The end of what the commands printed."""
        text = without_secrets(self._printed.decode(errors="replace"), self._hidden)
        return without_credentials(text)[-MAX_LOG_CHARS:]

    def hide(self, secret: str) -> None:
        """Anyone may read the log, but only an admin may read a project's settings."""
        self._hidden.add(secret)

    def restart_clock(self) -> None:
        self._deadline = time.monotonic() + self._time_limit

    def note(self, line: str) -> None:
        self._keep(f"{line}\n".encode(errors="replace"))

    def run(
        self,
        argv: Argv,
        cwd: Path,
        env: Mapping[str, str | None] | None = None,
        *,
        trusted: bool = False,
        shown_as: str | None = None,
    ) -> int:
        """The exit status, or minus the signal. A `trusted` command runs as the worker's user.

        None in `env` unsets a variable.
        """
        self.note(f"$ {shown_as or shlex.join(map(str, argv))}")
        user = None if trusted else self.user
        variables = {**runner_environment(), **_login_variables(user), **(env or {})}
        if env and "TMPDIR" in env:
            argv = ["/bin/sh", "-c", _SHORTEN_TMPDIR, "sh", *argv]
        with _process_group() as group:
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env={name: value for name, value in variables.items() if value is not None},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                process_group=group,
                **_identity(user),
            )
            with process:
                try:
                    return self._follow(process)
                finally:
                    process.kill()

    def lend(self, folder: Path) -> Path:
        """Make a folder, or take one, that the commands may write in."""
        folder.mkdir(parents=True, exist_ok=True)
        if self.user:
            account = pwd.getpwnam(self.user)
            _give(folder, account.pw_uid, account.pw_gid)
        return folder

    def reclaim(self, folder: Path) -> None:
        """Put a folder out of the reach of later commands and runners."""
        if self.user:
            _give(folder, os.geteuid(), os.getegid())

    def _follow(self, process: "subprocess.Popen[bytes]") -> int:
        assert process.stdout
        pipes = [process.stdout.fileno()]
        while True:
            # Asked before reading, so that the last output of an ended command is not missed.
            status = process.poll()
            if select.select(pipes, [], [], _POLL_SECONDS if status is None else 0)[0]:
                chunk = os.read(pipes[0], 1 << 20)
                self._keep(chunk)
                pipes = pipes if chunk else []
            if status is not None:
                return status
            if self._stop.is_set():
                raise StoppedError
            if time.monotonic() > self._deadline:
                raise TimeLimitError(f"stopped at the time limit of {self._time_limit:g} s")

    def _keep(self, chunk: bytes) -> None:
        self._printed += chunk
        # More than is shown: a secret that this cuts in two could no longer be recognised.
        del self._printed[: -4 * MAX_LOG_CHARS]


@contextmanager
def open_if_plain(path: Path) -> Iterator[BinaryIO | None]:
    """A file that a command has left. None for a link, which could show what it may not read."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        yield None
        return
    try:
        is_plain = stat.S_ISREG(os.fstat(descriptor).st_mode)
        yield os.fdopen(descriptor, "rb", closefd=False) if is_plain else None
    finally:
        os.close(descriptor)


@contextmanager
def _process_group() -> Iterator[int]:
    with subprocess.Popen(_WATCHDOG, env={}, stdin=subprocess.PIPE, process_group=0) as watchdog:
        yield watchdog.pid


def _identity(user: str | None) -> dict[str, Any]:
    if not user:
        return {}
    group = pwd.getpwnam(user).pw_gid
    return {"user": user, "group": group, "extra_groups": os.getgrouplist(user, group)}


def _login_variables(user: str | None) -> dict[str, str]:
    return {"HOME": pwd.getpwnam(user).pw_dir, "USER": user, "LOGNAME": user} if user else {}


def _give(folder: Path, user_id: int, group_id: int) -> None:
    os.lchown(folder, user_id, group_id)
    # By descriptor, so that a link put in place of a folder can't lead outside it.
    for _, folders, files, parent in os.fwalk(folder):
        for name in folders + files:
            os.chown(name, user_id, group_id, dir_fd=parent, follow_symlinks=False)
