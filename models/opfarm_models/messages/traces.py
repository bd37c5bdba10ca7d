"""A trace: the op calls of one program, each distinct call once, with its count."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from opfarm_models.messages.base import CaseId, Line, Message, Name, Request, Word, storable

MAX_TRACED_CALLS = 5000
MAX_UNEXPRESSED_CALLS = 2000
MAX_CALL_COUNT = 10**15
MAX_TRACES = 20
_MAX_CHARS = 500


def _one_short_line(text: object) -> object:
    """A program's own words are cut to fit, since refusing them would lose the whole trace."""
    if not isinstance(text, str):
        return text
    printable = "".join(each if each.isprintable() else " " for each in str(storable(text)))
    line = " ".join(printable.split())
    return line if len(line) <= _MAX_CHARS else f"{line[: _MAX_CHARS - 3]}..."


def _fit_for_a_url(name: str) -> str:
    if "/" in name or not name.strip("."):
        raise ValueError("a trace's name has no slash, and is not only dots")
    return name


Count = Annotated[int, Field(ge=1, le=MAX_CALL_COUNT)]
ShortLine = Annotated[Line, BeforeValidator(_one_short_line)]


class TracedCall(Request):
    case: CaseId
    count: Count = 1


class UnexpressedCall(Request):
    """A call that no case id stands for."""

    call: ShortLine
    count: Count = 1
    reason: ShortLine = ""


class Trace(Request):
    name: Annotated[Name, AfterValidator(_fit_for_a_url)]
    runtime: Word = Field(description="The one that it was traced from")
    version: ShortLine = Field(default="", description="Of that runtime")
    calls: list[TracedCall] = Field(default=[], max_length=MAX_TRACED_CALLS)
    unexpressed: list[UnexpressedCall] = Field(default=[], max_length=MAX_UNEXPRESSED_CALLS)

    @property
    def total(self) -> int:
        """How many calls the program made."""
        return sum(each.count for each in self.calls) + sum(each.count for each in self.unexpressed)


class TraceRef(Message):
    name: str
    runtime: str
    version: str
    total: int = Field(description="How many calls the program made")


class TraceToKeep(Request):
    trace: Trace
    reason: Line = ""


class KeptTraceView(TraceRef):
    cases: int = Field(description="Its distinct calls that have an id")
    not_expressed: int = Field(description="Those of `total` that have none")
    reason: str
    author: str
    created_at: datetime
