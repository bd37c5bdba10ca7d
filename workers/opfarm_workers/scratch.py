"""The disk that runners and builds write to. When it is full, their failures prove nothing."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_MB = 2**20


def disk_trouble(folder: Path, min_free_mb: int) -> str | None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        free = shutil.disk_usage(folder).free // _MB
        # Free space does not tell of a quota, of a lack of inodes or of a read-only mount.
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(bytes(4096))
    except OSError as error:
        return f"can't write in {folder}: {error.strerror}"
    if free < min_free_mb:
        return f"the disk of {folder} is full: less than {min_free_mb} MB is free"
    return None


def size_of(folder: Path) -> int:
    total = 0
    for at, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # A live process may have removed it.
                total += Path(at, name).lstat().st_size
    return total
