"""Exit statuses, and ending a command with one."""

from collections.abc import Sequence
from enum import IntEnum

from pydantic import ValidationError

from opfarm_models.messages.formatting import field_error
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


def problems_of(error: ValidationError | RefusedError) -> Sequence[FieldError]:
    if isinstance(error, RefusedError):
        return error.problems
    return [field_error(problem) for problem in error.errors()]


class FolderInUseError(CommandError):
    """Another farm on this machine has the data folder."""
