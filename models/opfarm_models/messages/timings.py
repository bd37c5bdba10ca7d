"""Kernel times: what is asked for, what a worker measures, and what the farm keeps."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from opfarm_models.messages.base import Message, Request, Text
from opfarm_models.messages.formatting import counted, in_environment
from opfarm_models.messages.reports import QUIET
from opfarm_ops.vocabulary import CellSpec, Check, Verdict

DEFAULT_THRESHOLD = 1.2

Positive = Annotated[float, Field(gt=0)]
Amount = Annotated[int, Field(ge=0, lt=2**63)]


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = next(
        (u for u in (("s", 1), ("ms", 1e3)) if seconds * u[1] >= 0.9995), ("us", 1e6)
    )
    return f"{_three_digits(seconds * scale)} {unit}"


def _three_digits(number: float) -> str:
    return f"{number:.3g}" if number < 999 else f"{number:,.0f}"


class TimingSpec(Request):
    threshold: float = Field(
        default=DEFAULT_THRESHOLD,
        ge=1.02,
        le=100,
        description="A slowdown takes more than this many times the baseline's time",
    )


class Speed(StrEnum):
    """A case's time beside the baseline's. `unchanged` is shown not to be a slowdown."""

    SLOWER = "slower"
    UNKNOWN = "unknown"
    UNCHANGED = "unchanged"
    FASTER = "faster"


class SpeedComparison(Message):
    speed: Speed
    reason: Text = Field(default="", description="Why it is unknown")
    ratio: Positive | None = Field(default=None, description="Of its time to the baseline's")
    low: Positive | None = Field(default=None, description="The bounds of `ratio`")
    high: Positive | None = None
    rounds: Amount = 0
    baseline_seconds: Positive | None = None

    @property
    def details(self) -> str:
        bounds = f" ({self.low:.2f} to {self.high:.2f})" if self.low and self.high else ""
        ratio = self.ratio and f"{self.ratio:.2f}x the baseline's time{bounds}"
        return "; ".join(filter(None, (ratio or "", self.reason)))

    def __str__(self) -> str:
        return f"{self.speed}: {self.details}"


class Measurement(Message):
    case: Text = Field(description="Empty if the cell has none to time")
    verdict: Verdict
    reason: Text = Field(default="", description="Why it was not timed")
    seconds: Positive | None = Field(default=None, description="Of one call, at its fastest")
    median_seconds: Positive | None = None
    bytes: Amount | None = Field(default=None, description="Of its inputs and outputs")
    operations: Amount | None = Field(default=None, description="Multiplications and additions")
    baseline_verdict: Verdict | None = None
    comparison: SpeedComparison | None = None

    @property
    def speed(self) -> Speed | None:
        return self.comparison.speed if self.comparison else None


class TimingReport(Measurement):
    cell: CellSpec


class TimingView(Measurement):
    id: int
    job: int
    project: str
    branch: str | None
    commit: str | None
    pull_request: int | None
    op: str
    variant: str
    dtype: str
    runtime: str
    mode: str
    check: Check
    environment: str
    device_kind: str
    device_model: str
    device_id: str
    versions: dict[str, str]
    baseline_job: int | None = Field(description="The one whose build it was compared with")
    bytes_per_second: float | None
    operations_per_second: float | None
    cpu_ratio: float | None = Field(description="How many times as fast as the CPU it is")
    ran_at: datetime

    @property
    def subject(self) -> str:
        return self.case or f"{self.op}:{self.dtype} {self.check}"

    @property
    def place(self) -> str:
        environment = in_environment(self.environment)
        return f"{self.runtime} {self.mode} on {self.device_model}{environment}"

    @property
    def rate(self) -> str:
        if self.operations_per_second:
            return f"{_three_digits(self.operations_per_second / 1e9)} Gop/s"
        return f"{_three_digits(self.bytes_per_second / 1e9)} GB/s" if self.bytes_per_second else ""

    @property
    def versus_cpu(self) -> str:
        return f"{_three_digits(self.cpu_ratio)}x as fast" if self.cpu_ratio else ""

    @property
    def remark(self) -> str:
        """Why it has no time, or else how that compares with the baseline's."""
        if self.seconds:
            return str(self.comparison or "")
        if self.verdict in QUIET:
            return f"not timed: {self.reason}"
        return f"{self.verdict}: {self.reason.removeprefix(f'{self.verdict}: ')}"


class TraceTime(Message):
    """The times of a trace's cases in one place, each multiplied by its count."""

    trace: str
    place: str
    seconds: float
    calls: int = Field(description="That the program made")
    timed_calls: int = Field(description="Those of `calls` that `seconds` covers")
    baseline_seconds: float | None = Field(description="Null unless it covers the same calls")

    def __str__(self) -> str:
        baseline = self.baseline_seconds and f", against {duration(self.baseline_seconds)}"
        calls = f"{self.timed_calls:,} of its {counted(self.calls, 'call')}"
        return f"{self.trace}, {self.place}: {duration(self.seconds)} for {calls}{baseline or ''}."


class TimingTotals(Message):
    timed: int = 0
    wrong: int = 0
    not_timed: int = Field(default=0, description="For any other reason than a wrong answer")
    speeds: dict[Speed, int] = {}
    traces: list[TraceTime] = []

    def __str__(self) -> str:
        others = {"wrong": self.wrong, "not timed": self.not_timed}
        counts = "".join(f", {count:,} {name}" for name, count in others.items() if count)
        speeds = ", ".join(f"{count:,} {speed}" for speed, count in self.speeds.items())
        cases = f"{counted(self.timed, 'case')} timed{counts}."
        return " ".join(
            [f"{cases}{speeds and f' Against the baseline: {speeds}.'}", *map(str, self.traces)]
        )
