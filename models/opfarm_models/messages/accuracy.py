"""The accuracy that a job or a project asks for: a standard, or a table by op and dtype."""

from enum import StrEnum
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, TypeAdapter, field_validator, model_validator

from opfarm_models.messages.base import AnyCase, Request
from opfarm_models.messages.patterns import ANY, Glob, glob_matches, is_glob
from opfarm_ops.vocabulary import DType

MAX_ROWS = 500
# Past these, a result is not the op's at all. A known failure is the way to accept that.
MAX_RTOL = 0.25
MAX_ATOL = 1


class Standard(StrEnum):
    STRICT = "strict"
    CANN = "cann"


class AccuracyRow(Request):
    """It has a `standard`, or lets each element be off by `atol + rtol x abs(right)`."""

    op: Glob = Field(default=ANY, description="A name, an alias or a glob")
    dtype: Glob = Field(default=ANY, description="The cell's: a name, an alias or a glob")
    rtol: float | None = Field(default=None, ge=0, le=MAX_RTOL, strict=True)
    atol: float | None = Field(default=None, ge=0, le=MAX_ATOL, strict=True)
    standard: Annotated[Standard, AnyCase] | None = None

    @field_validator("dtype")
    @classmethod
    def _names_a_dtype(cls, text: str) -> str:
        if not is_glob(text):
            return DType.parse(text).value
        if not any(glob_matches(text, dtype) for dtype in DType):
            raise ValueError(f"no dtype matches {text!r}; they are {', '.join(DType)}")
        return text

    @model_validator(mode="after")
    def _has_one_rule(self) -> Self:
        if (self.rtol is None and self.atol is None) == (self.standard is None):
            raise ValueError("a row has either `standard`, or one or both of `rtol` and `atol`")
        return self


_Table = Annotated[list[AccuracyRow], Field(min_length=1, max_length=MAX_ROWS)]
_TABLE = TypeAdapter[list[AccuracyRow]](_Table)


def _standard_or_table(value: object) -> object:
    """Left to the union, one mistake would be reported once for each of its members."""
    if isinstance(value, list):
        return _TABLE.validate_python(value)
    if isinstance(value, str) and (name := value.strip().lower()) in list(Standard):
        return name
    raise ValueError("must be strict, cann, or a list of rows; in TOML each is [[accuracy]]")


AccuracyPolicy = Annotated[Standard | _Table, BeforeValidator(_standard_or_table)]
# What decides in one cell: a standard, or a relative and an absolute tolerance.
Rule = Standard | tuple[float, float]


def rule_for(policy: AccuracyPolicy | None, op: str, dtype: str) -> Rule:
    """That of the first row that matches. What no row names is strict."""
    if not isinstance(policy, list):
        return policy or Standard.STRICT
    for row in policy:
        if glob_matches(row.op, op) and glob_matches(row.dtype, dtype):
            return row.standard or (row.rtol or 0, row.atol or 0)
    return Standard.STRICT


def for_ops(policy: AccuracyPolicy | None, ops: set[str]) -> AccuracyPolicy:
    """Without the rows of other ops."""
    if isinstance(policy, list):
        policy = [row for row in policy if any(glob_matches(row.op, op) for op in ops)]
    return policy or Standard.STRICT
