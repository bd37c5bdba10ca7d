"""Exit statuses, and ending a command with one."""

from enum import IntEnum


class Exit(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    USAGE = 2
    ERROR = 3


class CommandError(Exception):
    """Ends the command with this message, and no traceback."""

    def __init__(self, message: str, status: int = Exit.ERROR) -> None:
        super().__init__(message)
        self.status = status


class FolderInUseError(CommandError):
    """Another farm on this machine has the data folder."""
