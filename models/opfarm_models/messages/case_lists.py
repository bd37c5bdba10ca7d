"""Asking for the regular cases of ops, and what is said of each."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from opfarm_models.messages.base import AnyCase, Message, Name, Word
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.jobs import MAX_LIST, MAX_OPS
from opfarm_ops.vocabulary import CaseClass, Check, DType, Level


class CaseFilter(Paging):
    """As a job's filters. Each list is given by repeating its name."""

    op: list[Name] = Field(min_length=1, max_length=MAX_OPS, description="Names, aliases or globs")
    dtype: list[Annotated[DType, BeforeValidator(DType.parse)]] = Field([], max_length=MAX_LIST)
    runtime: list[Word] = Field(default=[], max_length=MAX_LIST)
    mode: list[Word] = Field(default=[], max_length=MAX_LIST)
    check: list[Annotated[Check, AnyCase]] = Field(default=[], max_length=MAX_LIST)
    case_class: list[Annotated[CaseClass, AnyCase]] = Field(default=[], max_length=MAX_LIST)
    level: Annotated[Level, AnyCase] = Level.STANDARD
    seed: int = Field(default=0, ge=0, lt=2**32)


class CaseView(Message):
    id: str
    op: str
    dtype: DType
    check: Check
    case_class: CaseClass
    modes: dict[str, list[str]] = Field(description="By runtime, those whose cell has the case")
