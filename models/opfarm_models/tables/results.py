from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, ForeignKey, Index, UniqueConstraint, false, func, text
from sqlalchemy.ext.hybrid import hybrid_property
from sqlalchemy.orm import Mapped, mapped_column, relationship

from opfarm_models.messages.jobs import Change
from opfarm_models.messages.kernels import Blame, KernelCount, Severity
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.reports import ErrorMap, FailureSummary, Symptom
from opfarm_models.tables.base import NEVER_REUSE_IDS, Base, PydanticJson, Serial
from opfarm_models.tables.jobs import Job, Purpose
from opfarm_ops.vocabulary import CaseClass, Check, Verdict

_LETTERS = {
    Verdict.PASS: ".",
    Verdict.CRASH: "c",
    Verdict.TIMEOUT: "t",
    Verdict.FAIL: "f",
    Verdict.FLAKY: "k",
    Verdict.ERROR: "e",
    Verdict.FALLBACK: "b",
    Verdict.UNSUPPORTED: "u",
}
_VERDICTS = {letter: verdict for verdict, letter in _LETTERS.items()}
_CONVENTION = "convention: "
_IS_FLAKY = text("verdict = 'flaky'")
# Nothing is wrong, but cases are unsupported that the baseline ran, or that the job required.
MISSES_KERNEL = text("(blocking OR change = 'new') AND verdict IN ('pass', 'unsupported')")


class CellKey(NamedTuple):
    """What tells the cells of one project apart."""

    source: Source
    op: str
    variant: str
    dtype: str
    runtime: str
    mode: str
    check: Check
    device_model: str
    environment: str

    @property
    def place(self) -> "Place":
        return Place(self.device_model, self.runtime, self.environment)


class Place(NamedTuple):
    """Where a cell runs."""

    device_model: str
    runtime: str
    environment: str


class Cell(Base):
    __tablename__ = "cells"
    __table_args__ = (
        UniqueConstraint("project", *CellKey._fields),
        Index(None, "op", "dtype"),
        # A test is looked up by its id, before its op is known.
        Index(None, "project", "source", "variant"),
    )

    id: Mapped[Serial]
    project: Mapped[str]
    source: Mapped[Source]
    op: Mapped[str]
    variant: Mapped[str]
    dtype: Mapped[str]
    runtime: Mapped[str]
    mode: Mapped[str]
    check: Mapped[Check]
    device_model: Mapped[str]
    environment: Mapped[str]
    device_kind: Mapped[str]

    @property
    def key(self) -> CellKey:
        return CellKey(*(getattr(self, field) for field in CellKey._fields))


class CaseList(Base):
    """Which cases ran, kept once for all the results that ran the same."""

    __tablename__ = "case_lists"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    zipped_json: Mapped[bytes]


class KernelRegistry(Base):
    """The kernels that are registered for a device, with their dtypes. Many setups share one."""

    __tablename__ = "kernel_registries"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    kernels: Mapped[dict[str, list[str]]] = mapped_column(PydanticJson(dict[str, list[str]]))


class Setup(Base):
    """Where a result ran, and with what."""

    __tablename__ = "setups"

    id: Mapped[Serial]
    sha256: Mapped[str] = mapped_column(unique=True)
    device_id: Mapped[str] = mapped_column(index=True)
    chip: Mapped[str]
    host: Mapped[str]
    versions: Mapped[dict[str, str]]
    flags: Mapped[dict[str, str]]
    # The hash of its `KernelRegistry`, if its runtime lists any.
    kernel_registry: Mapped[str | None]


class Result(Base):
    __tablename__ = "results"
    __table_args__ = (
        UniqueConstraint("job_id", "cell_id"),
        # Without it, PostgreSQL finds a page of a large job by walking through all older results.
        Index(None, "job_id", "id"),
        # With the verdict, the search for a cell's last pass skips its failures unread.
        Index(None, "cell_id", "ran_at", "id", "verdict"),
        Index(None, "ran_at", "id"),
        Index("ix_results_on_branch", "cell_id", "branch", "commit_at", "ran_at", "id"),
        Index("ix_results_flaky", "ran_at", sqlite_where=_IS_FLAKY, postgresql_where=_IS_FLAKY),
        Index(
            "ix_results_missing", "id", sqlite_where=MISSES_KERNEL, postgresql_where=MISSES_KERNEL
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    cell_id: Mapped[int] = mapped_column(ForeignKey("cells.id"))
    setup_id: Mapped[int] = mapped_column(ForeignKey("setups.id"))
    # Its job's `history_branch` and `commit_at`.
    branch: Mapped[str | None]
    commit_at: Mapped[datetime]
    ran_at: Mapped[datetime]

    verdict: Mapped[Verdict]
    cases: Mapped[int]
    case_list: Mapped[str] = mapped_column(ForeignKey("case_lists.sha256"))
    # The first attempts: a letter for each case of the list, with the trailing passes left off.
    outcomes: Mapped[str]
    symptoms: Mapped[dict[str, Symptom] | None] = mapped_column(
        PydanticJson(dict[str, Symptom]), deferred=True
    )
    # The cases' verdicts, spelt in the same way, where later attempts have changed them.
    revised_outcomes: Mapped[str | None]
    failing_classes: Mapped[list[CaseClass]] = mapped_column(PydanticJson(list[CaseClass]))
    reason: Mapped[str]
    worst_error: Mapped[float | None]
    kernels: Mapped[list[str]]
    kernel_counts: Mapped[list[KernelCount] | None] = mapped_column(
        PydanticJson(list[KernelCount]), deferred=True
    )
    # What its passes needed: the names of allowances, and the marked reasons of conventions.
    needed: Mapped[list[str]] = mapped_column("allowances")
    seconds: Mapped[float]

    # Settled when the job ends.
    change: Mapped[Change | None]
    case_changes: Mapped[dict[Change, int] | None] = mapped_column(PydanticJson(dict[Change, int]))
    blocking: Mapped[bool] = mapped_column(default=False)
    known_failure_id: Mapped[int | None]
    # Other entries than that one excused some of its cases.
    has_several_known: Mapped[bool] = mapped_column(server_default=false())

    job: Mapped[Job] = relationship(lazy="raise")
    cell: Mapped[Cell] = relationship(lazy="raise")
    setup: Mapped[Setup] = relationship(lazy="raise")
    failures: Mapped[list["FailureGroup"]] = relationship(
        lazy="raise", cascade="all, delete-orphan", passive_deletes=True, order_by="FailureGroup.id"
    )

    def revise(self, verdicts: Sequence[Verdict]) -> None:
        self.verdict, self.revised_outcomes = Verdict.of_cell(verdicts), spell(verdicts)

    @property
    def allowances(self) -> list[str]:
        return [each for each in self.needed if not each.startswith(_CONVENTION)]

    @property
    def conventions(self) -> list[str]:
        marked = (each for each in self.needed if each.startswith(_CONVENTION))
        return [each.removeprefix(_CONVENTION) for each in marked]

    @property
    def letters(self) -> str:
        spelt = self.outcomes if self.revised_outcomes is None else self.revised_outcomes
        return spelt.ljust(self.cases, ".")

    @property
    def first_verdicts(self) -> list[Verdict]:
        return [_VERDICTS[letter] for letter in self.outcomes.ljust(self.cases, ".")]

    @property
    def verdicts(self) -> list[Verdict]:
        return [_VERDICTS[letter] for letter in self.letters]

    @property
    def counts(self) -> dict[Verdict, int]:
        return {_VERDICTS[letter]: count for letter, count in Counter(self.letters).items()}

    @hybrid_property
    def passed(self) -> int:
        """How many of its cases."""
        return self.letters.count(".")

    @passed.inplace.expression
    @classmethod
    def _passed_in_sql(cls) -> ColumnElement[int]:
        spelt = func.coalesce(cls.revised_outcomes, cls.outcomes)
        return cls.cases - func.length(func.replace(spelt, ".", ""))

    @property
    def is_all_passes(self) -> bool:
        """Whether every case passed at its first attempt, and that still stands."""
        return self.verdict is Verdict.PASS and not self.outcomes

    @property
    def has_lost_cases(self) -> bool:
        """Whether more of its cases are new than its new failures and its fallbacks explain."""
        if self.change is not Change.NEW:
            return False
        failing = (len(g.summary.case_ids) for g in self.failures if g.change is Change.NEW)
        explained = sum(failing) + self.counts.get(Verdict.FALLBACK, 0)
        return (self.case_changes or {}).get(Change.NEW, 0) > explained

    @property
    def has_errors(self) -> bool:
        return not self.cases or _LETTERS[Verdict.ERROR] in self.letters

    @property
    def order(self) -> tuple[datetime, datetime, int]:
        """Its place in its branch's history."""
        return self.commit_at, self.ran_at, self.id


def spell(verdicts: Sequence[Verdict]) -> str:
    """For `Result.outcomes`."""
    return "".join(_LETTERS[verdict] for verdict in verdicts).rstrip(".")


def needed(allowances: Sequence[str], conventions: Sequence[str]) -> list[str]:
    """For `Result.needed`."""
    return [*allowances, *(_CONVENTION + reason for reason in conventions)]


class Attempts(Base):
    """One shard's further runs of some of a result's cases. A row is never changed."""

    __tablename__ = "attempts"

    id: Mapped[Serial]
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id", ondelete="CASCADE"), index=True)
    purpose: Mapped[Purpose]
    setup_id: Mapped[int] = mapped_column(ForeignKey("setups.id"))
    build_id: Mapped[int | None]
    # For each case, each way in which it ended and how often.
    runs: Mapped[dict[str, list[tuple[Symptom, int]]]] = mapped_column(
        PydanticJson(dict[str, list[tuple[Symptom, int]]])
    )

    def of(self, case_id: str) -> list[Symptom]:
        return [symptom for symptom, times in self.runs.get(case_id, []) for _ in range(times)]


class FailureGroup(Base):
    __tablename__ = "failures"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id", ondelete="CASCADE"), index=True)
    summary: Mapped[FailureSummary] = mapped_column(PydanticJson(FailureSummary))
    # As in `summary`, for queries. Neither is ever revised.
    severity: Mapped[Severity] = mapped_column(server_default=Severity.MAJOR.value)
    blame: Mapped[Blame | None]
    change: Mapped[Change | None]
    error_map: Mapped[ErrorMap | None] = mapped_column(
        PydanticJson(ErrorMap), deferred_group="bulk"
    )
    output: Mapped[str] = mapped_column(deferred_group="bulk")
    script: Mapped[str] = mapped_column(deferred_group="bulk")


class Latest(Base):
    """How each cell stands on each branch, so that the matrix never reads the history."""

    __tablename__ = "latest_results"

    branch: Mapped[str] = mapped_column(primary_key=True)
    cell_id: Mapped[int] = mapped_column(ForeignKey("cells.id"), primary_key=True)
    verdict: Mapped[Verdict]
    # The newest result that gives it this verdict.
    result_id: Mapped[int] = mapped_column(ForeignKey("results.id", ondelete="CASCADE"), index=True)
    # The cases that passed in that result.
    passed: Mapped[int] = mapped_column(server_default="0")
    # All the results that it rests on, newest first. Null if that one is all.
    sources: Mapped[list[int] | None] = mapped_column(PydanticJson(list[int]))
    ran_at: Mapped[datetime]
