"""A job: what is asked for, and how it is going."""

import operator
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

from pydantic import (
    AwareDatetime,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    StringConstraints,
    WrapSerializer,
    field_validator,
)

from opfarm_models.messages.accuracy import AccuracyPolicy
from opfarm_models.messages.base import AnyCase, CaseId, Id, Line, Message, Name, Request, Word
from opfarm_models.messages.builds import BuildSpec, Commit
from opfarm_models.messages.explorations import Explored, ExploreSpec
from opfarm_models.messages.flags import Flags, meaning
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.own_ops import MAX_OPS_FILES, OpsFile
from opfarm_models.messages.patterns import CellPattern, Source
from opfarm_models.messages.reruns import Fixes, RerunTraits
from opfarm_models.messages.timings import TimingSpec, TimingTotals
from opfarm_models.messages.traces import MAX_TRACES, Trace, TraceRef
from opfarm_models.messages.urls import WebUrl
from opfarm_ops.vocabulary import KERNEL_FAULTS, CaseClass, Check, DType, Level, Verdict

DEFAULT_PROJECT = "default"
MAX_OPS = 1000
MAX_LIST = 100
MAX_CASES = 5000
# Release 0.1.0's client refuses a `spec` with a newer field, so a job shows these beside it,
# under these names.
BESIDE_SPEC = {
    "accuracy": "accuracy",
    "block_on": "block_on",
    "committed_at": "committed_at",
    "large": "large",
    "explore": "explore",
    "timing": "timing",
    "rerun": "rerun",
    "cases": "named_cases",
    "flags": "flags",
    "ops_files": "ops_files",
    "traces": "traces",
}


def _dtype(text: object) -> object:
    return DType.parse(text) if isinstance(text, str) else text


def _is_none(value: object) -> bool:
    return value is None


def _job_id_if_digits(text: object) -> object:
    digits = text.strip() if isinstance(text, str) else ""
    return int(digits) if digits.isdecimal() and len(digits) < 19 else text


ProjectName = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^\s*\w[\w.-]*\s*$")
]
Baseline = Annotated[Id | Name, BeforeValidator(_job_id_if_digits)]


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"

    @property
    def ended(self) -> bool:
        return self in (JobState.DONE, JobState.CANCELLED)


class Conclusion(StrEnum):
    SUCCESS = "success"
    FAILURE = "failure"
    ERROR = "error"


class Change(StrEnum):
    """A result beside its baseline. A cell takes the first that any of its cases has."""

    NEW = "new"
    UNKNOWN = "unknown"
    STILL = "still"
    FIXED = "fixed"


class BlockOn(StrEnum):
    """With `device`, a failure that the framework's CPU kernels share does not block a job."""

    ANY = "any"
    DEVICE = "device"


class JobTemplate(Request):
    """The fields of a job that don't depend on the commit."""

    ops: list[Name] = Field(
        default=["*"], min_length=1, max_length=MAX_OPS, description="Names, aliases or globs"
    )
    runtimes: list[Word] = Field(default=[], max_length=MAX_LIST, description="Default: all")
    environments: list[Name] = Field(default=[], max_length=MAX_LIST, description="Default: all")
    devices: list[Name] = Field(
        default=[],
        max_length=MAX_LIST,
        description="Each a kind, a model or one device's id. Default: all",
    )
    dtypes: list[Annotated[DType, BeforeValidator(_dtype)]] = Field(
        default=[], max_length=MAX_LIST, description="Default: all"
    )
    modes: list[Word] = Field(
        default=[],
        max_length=MAX_LIST,
        description="Default: all but those that compile for seconds",
    )
    checks: list[Annotated[Check, AnyCase]] = Field(
        default=[], max_length=MAX_LIST, description="`forward`, `gradient`. Default: both"
    )
    classes: list[Annotated[CaseClass, AnyCase]] = Field(
        default=[], max_length=MAX_LIST, description="`ordinary`, `edge`, `special`. Default: all"
    )
    level: Annotated[Level, AnyCase] = Field(
        default=Level.STANDARD, description="`smoke`, `standard` or `thorough`"
    )
    seed: int = Field(default=0, ge=0, lt=2**32, description="For the random inputs")
    accuracy: AccuracyPolicy | None = Field(
        default=None, description="Default: the project's", exclude_if=_is_none
    )
    large: bool = Field(
        default=False,
        description="Also run cases past 2^31 elements, where memory allows",
        exclude_if=operator.not_,
    )
    flags: Flags = Field(
        default={}, description="Switches of the framework, by name", exclude_if=operator.not_
    )
    priority: int = Field(default=0, ge=-100, le=100, description="Higher runs first")
    wait: bool = Field(default=False, description="Queue even if no device could run it yet")
    fail_on: list[Annotated[Verdict, AnyCase]] = Field(
        default=[*sorted(KERNEL_FAULTS), Verdict.FALLBACK],
        max_length=MAX_LIST,
        description="The verdicts that fail the job",
    )
    block_on: Annotated[BlockOn, AnyCase] | None = Field(
        default=None, description="Default: the project's", exclude_if=_is_none
    )
    build: BuildSpec | None = Field(default=None, description="The code to install first")
    callback: WebUrl | None = Field(default=None, description="Is sent the job when it ends")

    @field_validator(
        "runtimes", "environments", "devices", "dtypes", "modes", "checks", "classes", mode="before"
    )
    @classmethod
    def _null_means_all(cls, value: Any) -> Any:
        return [] if value is None else value

    @field_validator("fail_on")
    @classmethod
    def _a_pass_never_fails(cls, verdicts: list[Verdict]) -> list[Verdict]:
        if Verdict.PASS in verdicts or Verdict.ERROR in verdicts:
            raise ValueError("`pass` and `error` are never counted against a kernel")
        return verdicts


class JobSpec(JobTemplate):
    """A filter left out, null or empty means all that the farm has."""

    ops: list[Name] = Field(
        default=[],
        max_length=MAX_OPS,
        description="Names, aliases or globs; `*` is every op. Not needed with `suite` or `cases`",
    )
    cases: list[CaseId] = Field(
        default=[], max_length=MAX_CASES, description="Run only the cases with these ids"
    )
    traces: list[Trace] = Field(
        default=[],
        max_length=MAX_TRACES,
        description="Run their calls as `cases`, each trace in its own runtime and in eager mode "
        "unless `runtimes` or `modes` name others",
        exclude_if=operator.not_,
    )
    ops_files: list[OpsFile] = Field(
        default=[],
        max_length=MAX_OPS_FILES,
        description="Uploaded declarations of its own ops, in place of the project's",
    )
    explore: ExploreSpec | None = Field(
        default=None, description="Search for failing cases. The default `priority` is then -50"
    )
    timing: TimingSpec | None = Field(
        default=None, description="Time the cases, or the ops' everyday ones", exclude_if=_is_none
    )
    rerun: RerunTraits | None = Field(
        default=None, description="Only the rerun route sets it", exclude_if=_is_none
    )
    suite: Word | None = Field(default=None, description="Run the project's own tests, at `commit`")
    files: list[Line] = Field(
        default=[],
        max_length=MAX_OPS,
        description="Globs. With these or `ops`, a suite runs the files that match either",
    )
    require: list[CellPattern] = Field(
        default=[], max_length=MAX_LIST, description="Cells that must pass, whatever the baseline"
    )
    project: ProjectName = DEFAULT_PROJECT
    branch: Name | None = None
    commit: Commit | None = None
    committed_at: AwareDatetime | None = Field(
        default=None, description="Orders a branch's commits. Default: when it is first submitted"
    )
    pull_request: Id | None = None
    baseline: Baseline | None = Field(default=None, description="A job's id, or a branch")

    def includes_cases_of(self, other: "JobSpec") -> bool:
        """Whether its level and classes hold the other's, in a cell that both run."""
        if self.names_cases or other.names_cases:
            return False
        levels = list(Level)
        has_classes = set(other.classes or CaseClass) <= set(self.classes or CaseClass)
        has_sizes = self.large or not other.large
        return has_classes and has_sizes and levels.index(other.level) <= levels.index(self.level)

    def has_flags_of(self, other: "JobSpec", runtime: str) -> bool:
        return meaning(self.flags, runtime) == meaning(other.flags, runtime)

    @property
    def only_failed_cases(self) -> bool:
        return bool(self.rerun and self.rerun.failed_cases)

    @property
    def names_cases(self) -> bool:
        """Whether it runs some cases by their ids, and not those of its level."""
        return bool(self.cases) or self.only_failed_cases

    @property
    def reruns_other_build(self) -> bool:
        return bool(self.rerun and self.rerun.other_build)

    @property
    def tested_commit(self) -> str | None:
        built = self.build.commit if self.build else None
        return built if self.reruns_other_build else self.commit or built


class CaseTotals(Message):
    """A job's cases beside its baseline. Each case is in one of these."""

    new: int = 0
    fixed: int = 0
    unchanged: int = 0
    unknown: int = Field(default=0, description="They go wrong, and may or may not be new")
    not_run: int = Field(default=0, description="With those that only the baseline could run")

    def __str__(self) -> str:
        counts = dict(self)
        named = (
            f"{n:,} {name.replace('_', ' ')}"
            for name, n in counts.items()
            if n or name != "unknown"
        )
        cases = counted(sum(counts.values()), "case")
        return f"Against the baseline, of {cases}: {', '.join(named)}."


class ErrorGrowth(Message):
    """A cell's case that passes by the job's accuracy, and is further off than in the baseline."""

    result: int
    label: str
    case: str
    before: float | None = Field(description="As a share of its budget. Null: it was within it")
    after: float

    def __str__(self) -> str:
        before = "within the budget" if self.before is None else f"{self.before:.3g}"
        return f"{self.label}, from {before} to {self.after:.3g} times the budget"


class NotRun(Message):
    """What a job had planned, and had no result of when it was cancelled."""

    cells: int = 0
    files: int = Field(default=0, description="Of a suite")
    names: list[str] = Field(default=[], description="The first 20 of their ops, or of the files")
    more_names: int = 0

    def __str__(self) -> str:
        size = counted(self.files, "file") if self.files else counted(self.cells, "cell")
        more = f" and {self.more_names:,} more" if self.more_names else ""
        return f"Not run: {size} ({', '.join(self.names)}{more})."


class JobCounts(Message):
    counts: dict[Verdict, int] = Field(default={}, description="Cells by verdict")
    changes: dict[Change, int] = Field(default={}, description="Cells by change, once it is done")
    cases: int = 0
    blocking: int = Field(default=0, description="Cells that make the conclusion `failure`")
    shards: int = 0
    shards_done: int = 0
    shards_dropped: int = Field(default=0, description="Those of `shards_done` that did not run")
    progress: float = Field(default=0, description="The share of the work that is done")
    comparison: CaseTotals | None = Field(default=None, description="Once it is done")
    error_growth: list[ErrorGrowth] = Field(default=[], description="The 20 cells with the most")
    fixes: Fixes | None = Field(default=None, description="Of a rerun, once it is done")
    timed: TimingTotals | None = Field(default=None, description="Of a timing, once it is done")
    not_run: NotRun | None = Field(default=None, description="Of a job that was cancelled")

    @property
    def totals(self) -> str:
        """`1,204 cases in 30 cells: 2 fail, 28 pass. Changes: 1 new, 1 still.`"""
        if self.timed:
            return str(self.timed)
        size = f"{counted(self.cases, 'case')} in {counted(sum(self.counts.values()), 'cell')}"
        verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items())
        changes = ", ".join(f"{count:,} {change}" for change, count in self.changes.items())
        cells = f"{size}{verdicts and f': {verdicts}'}.{changes and f' Changes: {changes}.'}"
        return " ".join(map(str, filter(None, (cells, self.comparison, self.fixes, self.not_run))))


class JobSummary(JobCounts):
    """As it is stored, with what `progress` is the ratio of. Release 0.1.0 kept no weights."""

    weight: int | None = None
    weight_done: int = 0


def _as_released(spec: JobSpec, dump: SerializerFunctionWrapHandler):  # type: ignore[no-untyped-def]
    """A return annotation would take the place of the spec's own schema in OpenAPI."""
    return {name: value for name, value in dump(spec).items() if name not in BESIDE_SPEC}


class JobView(JobCounts):
    id: int
    state: JobState
    conclusion: Conclusion | None
    reason: str = Field(description="Why it is waiting, or why it ended as it did")
    notes: list[str]
    project: str
    source: Source
    branch: str | None
    commit: str | None
    pull_request: int | None
    build: int | None = Field(description="The id of its build")
    rerun_of: int | None
    bisects: int | None = Field(default=None, description="The failure, if it is a bisection")
    needs_approval: bool
    can_rerun: bool = Field(default=False, description="It has ended, and left something to rerun")
    spec: Annotated[JobSpec, WrapSerializer(_as_released)] = Field(
        description=f"What was asked for, less {', '.join(BESIDE_SPEC)}"
    )
    accuracy: AccuracyPolicy | None = Field(default=None, description="The one that it runs with")
    block_on: BlockOn | None = None
    committed_at: datetime | None = None
    large: bool = False
    flags: dict[str, str] = {}
    ops_files: list[OpsFile] = []
    named_cases: list[str] = Field(default=[], description="The `cases` that were asked for")
    traces: list[TraceRef] = Field(default=[], description="Those that were sent with it")
    has_traces: bool = Field(default=False, description="Of its own, or kept by its project")
    explore: ExploreSpec | None = None
    explored: Explored | None = Field(default=None, description="How far an exploration has come")
    timing: TimingSpec | None = None
    rerun: RerunTraits | None = None
    submitter: str
    created_at: datetime
    started_at: datetime | None
    ended_at: datetime | None
    seconds_left: float | None

    @property
    def subject(self) -> str:
        """What it tests, in a few words."""
        return f"timing {self._tested}" if self.timing else self._tested

    @property
    def _tested(self) -> str:
        if self.source is Source.IMPORT:
            return "imported tests"
        if self.bisects:
            return f"bisecting failure {self.bisects}"
        if self.spec.suite:
            part = ", ".join([*self.spec.ops, *self.spec.files])
            return f"suite {self.spec.suite}{part and f': {part}'}"
        if self.traces:
            return f"the calls of {', '.join(trace.name for trace in self.traces)}"
        ops = "every op" if self.spec.ops == ["*"] else ", ".join(self.spec.ops)
        if self.named_cases:
            return f"{counted(len(self.named_cases), 'case')} of {ops}"
        return f"exploring {ops}" if self.explore else ops
