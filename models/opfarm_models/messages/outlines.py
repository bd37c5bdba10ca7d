"""A job's causes without the bulk of their results, as its overview keeps them."""

from typing import NamedTuple

from pydantic import Field

from opfarm_models.messages.base import Message
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import Blame, Severity
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.results import CauseView
from opfarm_ops.vocabulary import Verdict


class FindingRef(NamedTuple):
    cell: int
    failure: int | None
    op: str
    within_op: str


class Example(Message):
    """More about the finding that shows a cause best."""

    verdict: Verdict
    change: Change | None
    summary: str
    crash_site: str | None
    source: Source
    runtime: str
    device_model: str
    fixes: str
    known_failure: int | None


class CauseOutline(Message):
    findings: list[FindingRef] = Field(description="The first is the example")
    example: Example
    kernel: str | None
    shared_damage: bool
    blame: Blame | None
    severity: Severity | None
    reach: str
    urgency: tuple[bool, bool, int] = Field(description="A summary puts the least first")
    view: CauseView | None = Field(description="Null for fallbacks, errors and fixes")
