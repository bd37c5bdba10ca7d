"""What a worker found: the outcome of each cell, and its failures."""

from collections import Counter
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from opfarm_models.messages.base import Line, Log, Message, Name, Text
from opfarm_models.messages.kernels import (
    Blame,
    Kernel,
    KernelCount,
    NativeFrame,
    Severity,
    site_of,
)
from opfarm_ops.vocabulary import CaseClass, Check, Verdict

UNKNOWN = "unknown"


class Preview(Message):
    """A tensor, cut to what a person can read."""

    name: Text
    dtype: Text
    shape: list[int]
    values: Text


class ErrorTiles(Message):
    """Where an output is wrong: a grid of at most 32 x 64 tiles over (leading axes, last axis)."""

    shape: list[int]
    wrong: int
    tiles: list[list[float]] = Field(description="The share of wrong elements in each tile")


class OriginalErrors(ErrorTiles):
    case_id: Text
    region: Text = Field(description="In words, such as `the last 3 of 67 elements`")


class ErrorMap(ErrorTiles):
    original: OriginalErrors | None = Field(
        default=None,
        description="Of the case before it was shrunk, or else of a larger one that fails alike",
    )


class Attempt(Message):
    """One run of a failing case: the evidence for `confirmed` and for `flaky`."""

    device: Text
    how: Text = Field(description="`in the shard`, `alone`, `after its predecessors`, ...")
    verdict: Verdict
    times: int = Field(default=1, description="How many runs this stands for")


class Symptom(Message):
    """How one run of a case ended, in enough detail to tell whether another was worse."""

    model_config = ConfigDict(frozen=True)

    verdict: Verdict
    cause: Text = ""
    error: float | None = Field(
        default=None, description="The worst: as a share of its budget, or absolute if it has none"
    )
    wrong: int | None = Field(default=None, description="The number of wrong elements")
    former_cause: Text = Field(
        default="", description="As release 0.1.0 worded it. Empty if `cause` is in those words"
    )
    digest: Text = Field(default="", description="Of outputs that miss a budget that is not zero")
    reason: Text = Field(default="", description="Why a named case could not be judged")


PASSED = Symptom(verdict=Verdict.PASS)
# The cause of an `error` for a case that was left out, since too many others hung or crashed.
NOT_RUN = "not run"
# The cause of an `unsupported` case that is wrong only for inputs that its accuracy leaves out.
NOT_JUDGED = "not_judged"
# The reason of a cell that the baseline has, and that a job no longer finds.
REMOVED = "removed: the baseline has it, and this job does not"
# No case of such a cell has gone wrong, fallen back or ended in an error.
QUIET = frozenset({Verdict.PASS, Verdict.UNSUPPORTED})
# The reason of a cell that is a suite, a class or a module, and no test.
OUTSIDE_TESTS = "it failed outside any test"


class FailureSummary(Message):
    """A cell's cases that went wrong for one apparent cause, shown by the smallest of them."""

    verdict: Verdict
    cause: Text = Field(description="A short phrase, the same in every cell that fails alike")
    summary: Text = Field(description="One line: what is wrong, where, and by how much")
    case_id: Text
    case_class: CaseClass = CaseClass.ORDINARY
    case_ids: list[Text] = Field(description="The group's cases. A shrunk `case_id` is not one")
    has_non_finite: bool = Field(
        default=False, description="A wrong element is, or should be, a NaN or an infinity"
    )
    confirmed: bool = Field(default=False, description="Whether it repeated in a fresh runner")
    attempts: list[Attempt] = []
    depends_on: list[Text] = Field(default=[], description="Earlier cases that it needs to fail")
    call: Text = ""
    inputs: list[Preview] = []
    expected: list[Preview] = []
    got: list[Preview] = []
    kernels: list[Kernel] = Field(default=[], description="Those that all of its cases ran")
    kernel: Text | None = Field(default=None, description="The one that explains it")
    blame: Blame | None = Field(default=None, description="Null if the CPU could not tell")
    severity: Severity = Field(
        default_factory=lambda given: Severity.of(given["verdict"], given["case_class"])
    )
    stack: list[NativeFrame] = Field(default=[], description="Of a crash or hang, innermost first")
    shared_damage: bool = Field(
        default=False, description="Whether it is put down to memory damage that many ops share"
    )

    @property
    def was_shrunk(self) -> bool:
        return self.case_id not in self.case_ids

    @property
    def crash_site(self) -> str | None:
        """The innermost function of the plug-in, unless that only met another's damage."""
        site = site_of(self.stack)
        return site.function if site and not self.shared_damage else None


class Failure(FailureSummary):
    """With the bulky parts, which lists leave out."""

    error_map: ErrorMap | None = None
    output: Log = Field(default="", description="What the runner printed")
    script: Text = Field(default="", description="Exits non-zero while the bug is there")


class CellReport(Message):
    """One cell's outcome. `op` and `dtype` are `unknown` for a test that does not tell them."""

    op: Name
    variant: Line = ""
    dtype: Name
    mode: Name
    check: Check
    case_ids: list[Text] = Field(min_length=1, description="Every case that ran, in order")
    not_passed: dict[Text, Verdict] = {}
    failing_classes: list[CaseClass] = []
    reason: Log = Field(default="", description="Starts with `no_kernel` or `refused_by_api`, ...")
    worst_error: float | None = Field(default=None, description="As a share of its budget")
    kernels: list[Text] = []
    kernel_counts: list[KernelCount] = []
    allowances: list[Text] = []
    conventions: list[Text] = Field(
        default=[], description="The reasons of those that passes needed"
    )
    failures: list[Failure] = []
    repeats: dict[Text, list[Verdict]] = Field(default={}, description="For `CaseWork.repeat`")
    symptoms: dict[Text, list[Symptom]] = Field(
        default={},
        description="For each case, one for each run that was no plain pass",
    )
    seconds: float = 0

    @model_validator(mode="after")
    def _names_only_cases_that_ran(self) -> Self:
        if strangers := self.not_passed.keys() - self.case_ids:
            raise ValueError(f"not_passed names a case that did not run: {min(strangers)}")
        return self

    @property
    def counts(self) -> Counter[Verdict]:
        return Counter(self.not_passed.get(case_id, Verdict.PASS) for case_id in self.case_ids)

    @property
    def verdict(self) -> Verdict:
        return Verdict.of_cell(self.counts)
