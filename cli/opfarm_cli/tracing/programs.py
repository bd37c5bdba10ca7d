"""Runs the user's program under the recorder, so that it ends as it would have ended alone."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from opfarm_cli.exits import CommandError, Exit
from opfarm_runner.tracing import records

_STARTUP = Path(records.__file__).with_name("startup")
_FROM_THE_KEYBOARD = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (*_FROM_THE_KEYBOARD, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@contextlib.contextmanager
def running(command: Sequence[str], folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """The program records into `folder`. Signals go to it, and do not stop this process."""
    paths = os.pathsep.join(filter(None, (str(_STARTUP), os.environ.get("PYTHONPATH"))))
    variables = {**os.environ, "PYTHONPATH": paths, records.FOLDER_VARIABLE: str(folder)}
    try:
        program = subprocess.Popen(command, env=variables, close_fds=False)
    except OSError as error:
        hint = "; name its interpreter first, as in `-- python train.py`" * command[0].endswith(
            ".py"
        )
        raise CommandError(f"cannot run {command[0]}: {error.strerror}{hint}", Exit.USAGE) from None

    def pass_on(number: int, _: object) -> None:
        if not (number in _FROM_THE_KEYBOARD and _is_in_the_foreground()):
            program.send_signal(number)

    before = {number: signal.signal(number, pass_on) for number in _PASSED_ON}
    try:
        with program:
            yield program
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _is_in_the_foreground() -> bool:
    """The terminal then sends a key's signal to the program too."""
    with contextlib.suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


def ending_of(status: int) -> str:
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"


def end_with(status: int) -> NoReturn:
    """A negative status is a signal. `sys.exit` would have 130 taken for our own interruption."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        stream.flush()
    if status < 0:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Ours would replace the program's.
        if -status != signal.SIGKILL:
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    os._exit(status if status >= 0 else 128 - status)
