"""Exit statuses, and ending a command with one."""

from collections.abc import Sequence
from enum import IntEnum

from opfarm_models.messages.pages import FieldError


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


class RefusedError(CommandError):
    """The farm found fault with a request."""

    def __init__(self, message: str, problems: Sequence[FieldError]) -> None:
        super().__init__(message, Exit.USAGE)
        self.problems = problems


class FolderInUseError(CommandError):
    """Another farm on this machine has the data folder."""
