"""The cases that a project adds to its regular runs."""

from datetime import datetime

from pydantic import Field

from opfarm_models.messages.base import CaseId, Line, Message, Request
from opfarm_models.messages.jobs import MAX_CASES


class CasesToKeep(Request):
    cases: list[CaseId] = Field(max_length=MAX_CASES)
    reason: Line = ""


class KeptCaseView(Message):
    id: int
    case: str
    reason: str
    author: str
    created_at: datetime
