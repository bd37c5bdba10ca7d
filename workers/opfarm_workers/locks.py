"""File locks. The kernel frees one when its holders die, so none is ever left behind."""

import fcntl
from pathlib import Path
from typing import BinaryIO


def hold(path: Path, *, shared: bool = False) -> BinaryIO:
    """Wait for the lock. Closing the file that is returned frees it."""
    return _locked(path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)


def try_hold(path: Path, *, shared: bool = False) -> BinaryIO | None:
    """Take the lock if that needs no waiting."""
    try:
        return _locked(path, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return None


def _locked(path: Path, how: int) -> BinaryIO:
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    try:
        fcntl.flock(file, how)
    except OSError:
        file.close()
        raise
    return file
