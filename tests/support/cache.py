"""Things that tests build once, and keep in the checkout's .cache folder."""

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path

CACHE = Path(__file__).parents[2] / ".cache"


def cached(name: str, build: Callable[[Path], None]) -> Path:
    """The folder `name`, filled by `build` unless an earlier run finished doing so.

    It is built in place, since a Python environment can't be moved.
    """
    CACHE.mkdir(exist_ok=True)
    folder = CACHE.resolve() / name
    finished = folder.with_name(f"{name}.finished")
    with folder.with_name(f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (finished.exists() and folder.exists()):
            finished.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            finished.touch()
    return folder
