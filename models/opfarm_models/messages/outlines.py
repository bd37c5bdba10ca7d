"""Causes without the bulk of their results, as an overview keeps them."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from pydantic import Field

from opfarm_models.messages.base import Message
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import Blame, Severity
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.results import CauseView, DeviceRef, Novelty
from opfarm_ops.vocabulary import CaseClass, Check, Verdict, in_dtype_order


class FindingRef(NamedTuple):
    """A fallback, an error or a fix has nothing from `failure` on."""

    cell: int
    result: int
    device_id: str
    op: str
    within_op: str
    dtype: str
    mode: str
    check: Check
    verdict: Verdict
    change: Change | None
    # The entry that covers all of its cell's failures.
    known_failure: int | None
    summary: str
    failure: int | None = None
    severity: Severity | None = None
    blame: Blame | None = None
    case_class: CaseClass | None = None
    cases: int = 0

    @property
    def novelty(self) -> Novelty | None:
        return Novelty.of(self.change, is_known=bool(self.known_failure))


class Extent(NamedTuple):
    """How bad some findings are, and how far they reach."""

    severity: Severity | None
    cells: int
    cases: int
    ops: list[str]
    dtypes: list[str]

    @classmethod
    def of(cls, findings: Sequence[FindingRef]) -> "Extent":
        severities = {each.severity for each in findings if each.severity}
        return cls(
            severity=min(severities, key=lambda severity: severity.rank, default=None),
            cells=len({each.cell for each in findings}),
            cases=sum(each.cases for each in findings),
            ops=list(dict.fromkeys(each.op for each in findings)),
            dtypes=in_dtype_order(each.dtype for each in findings),
        )

    @property
    def reach(self) -> str:
        """`12 cells of 3 ops`"""
        ops = f" of {len(self.ops)} ops" if len(self.ops) > 1 else ""
        return counted(self.cells, "cell") + ops


class CauseOutline(Message):
    findings: list[FindingRef] = Field(description="The first shows it best")
    extent: Extent
    name: str
    subject: str
    kernels: list[str] = Field(description="Those that explain its failures, or that are missing")
    kernel: str | None
    crash_site: str | None
    shared_damage: bool
    blame: Blame | None
    source: Source
    runtime: str
    device: DeviceRef
    environment: str
    fixes: str
    urgency: tuple[bool, bool, int] = Field(description="A summary puts the least first")
    view: CauseView | None = Field(description="Null for fallbacks, errors and fixes")

    @property
    def first(self) -> FindingRef:
        return self.findings[0]

    @property
    def novelty(self) -> Counter[Novelty]:
        """How many of its cells are new, and how many are known."""
        marked = (each for each in self.findings if each.change or each.known_failure)
        return Counter(kind for _, kind in {(each.cell, each.novelty) for each in marked} if kind)


class Seen(NamedTuple):
    job: int
    commit: str | None


class Origin(NamedTuple):
    """Since when a failure's case has gone wrong."""

    first_bad: Seen
    # Without it, the case may have been wrong long before `first_bad`.
    last_good: Seen | None
