"""Failures that a project knows of. Their cases still run, but they don't fail a job."""

from datetime import date, datetime
from typing import Annotated

from pydantic import Field, StringConstraints

from opfarm_models.messages.base import Id, Line, Message, Request
from opfarm_models.messages.jobs import DEFAULT_PROJECT, ProjectName
from opfarm_models.messages.patterns import ANY, CellPattern, Glob

Link = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=1000, pattern=r"^\s*https?://[^\s\x00-\x1f\x7f]+\s*$"
    ),
]


class KnownFailureSpec(Request):
    project: ProjectName = DEFAULT_PROJECT
    pattern: CellPattern
    cause: Line = Field(default=ANY, description="A glob; other causes in the cell still count")
    reason: Line = Field(min_length=1)
    link: Link | None = None
    expires: date | None = Field(default=None, description="Its last day (UTC); default: in 90")
    job: Id | None = Field(
        default=None, description="The job whose failures it is for. Default: the main line's"
    )


class DisabledTest(Request):
    name: Glob = Field(description="A file, class or test, as in a pattern's `test`")
    reason: Line = ""


class DisableList(Request):
    project: ProjectName = DEFAULT_PROJECT
    tests: list[DisabledTest] = Field(min_length=1)
    device: Glob = Field(default=ANY, description="A kind or a model")
    reason: Line = Field(min_length=1, description="For the tests that give none")
    link: Link | None = None
    expires: date | None = None


class KnownFailureView(Message):
    id: int
    project: str
    pattern: CellPattern
    cause: str
    causes: list[str] | None = Field(
        default=None,
        description="Those that it was made for. Null: it covers all that `cause` does",
    )
    reason: str
    link: str | None
    expires: date
    expired: bool
    author: str
    created_at: datetime
    passed_in: int | None = Field(description="The job in which all its cells last passed")
