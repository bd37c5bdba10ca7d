"""Results as the API shows them."""

from collections.abc import Callable, Iterator
from datetime import datetime
from enum import StrEnum

from pydantic import Field

from opfarm_models.messages.base import Message
from opfarm_models.messages.bisections import BisectionView
from opfarm_models.messages.formatting import counted, in_environment
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import Blame, NativeFrame, Severity, site_of
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import QUIET, UNKNOWN, Failure, FailureSummary
from opfarm_ops.vocabulary import CaseClass, Check, Verdict

UNTESTED = "untested"
_FRAMES_SHOWN = 5


class Novelty(StrEnum):
    """A failure that is neither was there before, or had no baseline to tell."""

    NEW = "new"
    KNOWN = "known"

    @classmethod
    def of(cls, change: Change | None, *, is_known: bool) -> "Novelty | None":
        return cls.KNOWN if is_known else cls.NEW if change is Change.NEW else None


class DeviceRef(Message):
    id: str
    kind: str
    model: str


class CellView(Message):
    cell: int = Field(description="The cell's id")
    project: str
    source: Source
    op: str
    variant: str
    dtype: str
    runtime: str
    mode: str
    check: Check
    device: DeviceRef
    environment: str

    @property
    def within_op(self) -> str:
        """`float16 eager forward`"""
        return _named(self.dtype, self.variant, self.mode, self.check)

    @property
    def label(self) -> str:
        """`rsqrt float16 (paddle eager forward) on Ascend910B3`"""
        return self._described(_named)

    @property
    def full_label(self) -> str:
        """It keeps the parts that are unknown, since other programs follow a test by this name."""
        return self._described(lambda *parts: " ".join(filter(None, parts)))

    def _described(self, join: Callable[..., str]) -> str:
        arrow = "->" if self.variant and self.source is Source.FARM else ""
        what = join(self.op, self.dtype, arrow, self.variant)
        how = join(self.runtime, self.mode, self.check)
        where = in_environment(self.environment)
        return f"{what} ({how}) on {self.device.model}{where}"


def _named(*parts: str) -> str:
    """A test's name need not tell its op, its dtype or its mode."""
    return " ".join(part for part in parts if part and part != UNKNOWN)


class MatrixEntry(CellView):
    id: int = Field(description="The result's id")
    job: int
    verdict: Verdict
    failing_classes: list[CaseClass]
    ran_at: datetime


class FailureItem(FailureSummary):
    id: int
    change: Change | None

    def lines(self) -> Iterator[str]:
        """The failure as plain text."""
        yield self.summary
        if self.call:
            yield f"call: {self.call}"
        for role, tensors in (("input", self.inputs), ("right", self.expected), ("got", self.got)):
            for t in tensors:
                yield f"{role}: {t.name} = {t.values} ({t.dtype}{t.shape})"
        if self.depends_on:
            yield f"only after: {', '.join(self.depends_on)}"
        if self.kernel:
            yield f"kernel: {self.kernel}"
        if self.shared_damage:
            yield "kernel: not known; many ops corrupt memory, so look at the code that they share"
        for frame in self._telling_frames():
            yield f"stack: {frame.function} ({frame.library})"
        yield f"case: {self.case_id}"

    def _telling_frames(self) -> list[NativeFrame]:
        """A few: around the plug-in's innermost function, or else the innermost of all."""
        site = site_of(self.stack)
        first = max(0, self.stack.index(site) - _FRAMES_SHOWN // 2) if site else 0
        return self.stack[first : first + _FRAMES_SHOWN]


class ResultView(MatrixEntry):
    cases: int
    counts: dict[Verdict, int]
    reason: str
    worst_error: float | None = Field(description="As a share of its budget")
    off_scale: bool = Field(
        default=False, description="It has a failure, such as a NaN, that `worst_error` leaves out"
    )
    kernels: list[str]
    allowances: list[str]
    conventions: list[str] = Field(
        default=[], description="The reasons of those that passes needed"
    )
    host: str
    versions: dict[str, str]
    flags: dict[str, str]
    build: int | None
    branch: str | None
    commit: str | None
    pull_request: int | None
    change: Change | None
    case_changes: dict[Change, int] = Field(default={}, description="Its cases by change")
    blocking: bool = Field(description="Whether it makes its job's conclusion `failure`")
    known_failure: int | None = Field(description="The known failure that covers it")
    seconds: float
    failures: list[FailureItem]

    @property
    def needed(self) -> str:
        """What its passes rest on besides the op's own reference and budget."""
        conventions = (f'the convention "{reason}"' for reason in self.conventions)
        return ", ".join([*self.allowances, *conventions])

    @property
    def detail(self) -> str:
        return self.failures[0].summary if self.failures else self.reason

    @property
    def fixes(self) -> str:
        """`fixed: 30 of 40 failing cases`, or nothing if none is."""
        fixed, still = (self.case_changes.get(each, 0) for each in (Change.FIXED, Change.STILL))
        return f"fixed: {fixed:,} of {counted(fixed + still, 'failing case')}" if fixed else ""

    @property
    def is_known(self) -> bool:
        """One that blocks has other failures than those that its known failure covers."""
        return bool(self.known_failure) and not self.blocking

    @property
    def novelty(self) -> Novelty | None:
        return Novelty.of(self.change, is_known=self.is_known)

    @property
    def has_scripts(self) -> bool:
        """An imported file does not say how its tests were run."""
        return self.source is not Source.IMPORT

    def lines_of(self, failure: FailureItem) -> Iterator[str]:
        """One of its failures as plain text, with the way to reproduce it."""
        yield from failure.lines()
        if self.has_scripts:
            yield f"script: opfarm repro {failure.id}"

    @property
    def is_notable(self) -> bool:
        return self.blocking or self.change is not None or self.verdict not in QUIET


class FailureView(Failure):
    id: int
    change: Change | None
    result: ResultView
    bisection: BisectionView | None = Field(
        default=None, description="Its own, or that of an earlier failure which it continues"
    )


class CauseView(Message):
    """Failures that one fix should mend, across ops, dtypes and modes."""

    kernel: str | None
    cause: str
    blame: Blame | None
    severity: Severity = Field(description="The worst among its failures")
    cells: int
    cases: int
    failure: int = Field(description="The id of the failure that shows it best")
    summary: str
    crash_site: str | None = Field(description="The plug-in's innermost function in a crash")
    causes: list[str] = Field(description="Those of all its failures")
    ops: list[str]
    dtypes: list[str]
    runtime: str
    environment: str
    device: DeviceRef
    change: Change | None
    blocking: bool


class KernelVerdict(Message):
    kernel: str
    dtype: str
    device: DeviceRef
    verdict: Verdict | None = Field(description="Null if the job can't tell; see `reason`")
    cases: int = Field(description="Those that are evidence for it")
    counts: dict[Verdict, int]
    blame: Blame | None
    reason: str = Field(description=f"`{UNTESTED}` if no case reached it")
    registered: bool = Field(description="Whether the runtime lists it for this device")
    runtime: str
    environment: str

    @property
    def is_untested(self) -> bool:
        return self.reason == UNTESTED


class CaseView(Message):
    id: str
    verdict: Verdict


class Difference(Message):
    change: Change
    cases: dict[Change, int]
    result: ResultView
    baseline: ResultView | None


class RegressionRange(Message):
    """A cell on one branch: where it stands, and when that began."""

    latest: ResultView | None
    last_good: ResultView | None = Field(description="Null unless the cell is failing")
    first_bad: ResultView | None
    changed: dict[str, tuple[str | None, str | None]] = Field(
        description="What differs between those two: versions, flags, commit, build, chip, level"
    )


class FlakyCell(Message):
    latest: ResultView = Field(description="Its newest flaky result, with the evidence")
    flaky: int
    runs: int
    rate: float


class ModeGap(Message):
    """A dtype that one mode runs and another refuses."""

    op: str
    variant: str
    dtype: str
    runtime: str
    check: Check
    device_model: str
    environment: str
    runs_in: list[str]
    refused_in: list[str]
