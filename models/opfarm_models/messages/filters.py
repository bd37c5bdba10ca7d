"""The query parameters of lists."""

from enum import StrEnum
from typing import Annotated, Any

from pydantic import AfterValidator, Field, StringConstraints, model_validator

from opfarm_models.messages.base import AnyCase, CaseId, Id, Line, Message, Name, Word
from opfarm_models.messages.jobs import Change, Conclusion, JobState
from opfarm_models.messages.kernels import Blame, Severity
from opfarm_models.messages.patterns import Source, dtype_name
from opfarm_ops.vocabulary import KERNEL_FAULTS, CaseClass, Check, Verdict

MAX_PAGE = 1000


class Filter(Message):
    @model_validator(mode="before")
    @classmethod
    def _blank_means_left_out(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        return {name: value for name, value in values.items() if value != ""}


class Paging(Filter):
    limit: int = Field(default=MAX_PAGE, ge=1, le=MAX_PAGE)
    cursor: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,17}(-[0-9]{1,18})?$")] | None = (
        Field(default=None, description="From the `next` of the page before")
    )


class OpFilter(Paging):
    project: Name | None = None
    op: Name | None = None
    dtype: Annotated[Name, AfterValidator(dtype_name)] | None = None
    runtime: Word | None = None
    mode: Word | None = None
    check: Annotated[Check, AnyCase] | None = None
    device: Name | None = Field(default=None, description="A kind, a model or one device's id")
    environment: Name | None = None


class CellFilter(OpFilter):
    source: Annotated[Source, AnyCase] | None = None
    variant: Line | None = None
    cell: Id | None = None
    verdict: Annotated[Verdict, AnyCase] | None = None

    @property
    def devices(self) -> list[str]:
        return [self.device] if self.device else []


class ResultFilter(CellFilter):
    change: Annotated[Change, AnyCase] | None = None
    blocking: bool | None = None


class HistoryFilter(CellFilter):
    branch: Name | None = None


class MatrixFilter(CellFilter):
    branch: Name | None = Field(
        default=None, description="Default: the project's default branch, and jobs with no branch"
    )
    case_class: Annotated[CaseClass, AnyCase] | None = Field(
        default=None, description="Only cells that fail on this class of input"
    )


class ViewFilter(MatrixFilter):
    """What the dashboard narrows a branch or a job by."""

    versus: Name | None = Field(default=None, description="A second device")
    severity: Annotated[Severity, AnyCase] | None = None
    blame: Annotated[Blame, AnyCase] | None = None

    @property
    def devices(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [self.device, self.versus]))) if self.device else []

    @property
    def verdicts(self) -> frozenset[Verdict]:
        """To a reader, a crash or a hang is a failure too. The API's `fail` is only `fail`."""
        if self.verdict is Verdict.FAIL:
            return KERNEL_FAULTS
        return frozenset([self.verdict] if self.verdict else Verdict)


class TimingFilter(OpFilter):
    branch: Name | None = Field(
        default=None, description="Default: the project's default branch, and jobs with no branch"
    )
    commit: Word | None = Field(default=None, description="Or its first characters")
    case: CaseId | None = None


class JobKind(StrEnum):
    TRACE = "trace"  # It tells whether a model runs rightly: one sent with it, or one that is kept.
    TIMING = "timing"
    BISECTION = "bisection"
    EXPLORATION = "exploration"
    SUITE = "suite"
    IMPORT = "import"


class JobFilter(Paging):
    project: Name | None = None
    kind: Annotated[JobKind, AnyCase] | None = None
    state: Annotated[JobState, AnyCase] | None = None
    conclusion: Annotated[Conclusion, AnyCase] | None = None
    branch: Name | None = None
    commit: Word | None = Field(default=None, description="Or its first characters")
    pull_request: Id | None = None


class ProjectFilter(Paging):
    project: Name | None = None
