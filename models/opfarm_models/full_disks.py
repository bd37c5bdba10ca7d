"""Telling a full disk from other faults."""

import errno
import os
import sqlite3
from pathlib import Path

from sqlalchemy.exc import DBAPIError

# With less room than this, a disk counts as full.
MIN_FREE_BYTES = 2**20
_POSTGRESQL_DISK_FULL = "53100"


def is_full(folder: Path) -> bool:
    disk = os.statvfs(folder)
    # A file system that does not count its blocks or its inodes says that it has none.
    lacks_bytes = disk.f_blocks > 0 and disk.f_bavail * disk.f_frsize < MIN_FREE_BYTES
    return lacks_bytes or (disk.f_files > 0 and disk.f_favail == 0)


def caused(error: BaseException) -> bool:
    cause = error.orig if isinstance(error, DBAPIError) else error
    return (
        getattr(cause, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or getattr(cause, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        or getattr(cause, "sqlstate", None) == _POSTGRESQL_DISK_FULL
    )
