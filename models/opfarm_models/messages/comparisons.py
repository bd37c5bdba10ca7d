"""Any two jobs, cell by cell."""

from enum import StrEnum
from typing import Annotated

from pydantic import Field

from opfarm_models.messages.base import AnyCase, Message
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.pages import Page
from opfarm_models.messages.results import Difference, ResultView


class CellOutcome(StrEnum):
    """A job's cell beside the baseline's. It takes the first that fits."""

    NEW = "new"
    UNKNOWN = "unknown"  # It goes wrong in a case that the baseline did not run.
    NOT_RUN = "not_run"
    PARTLY_RUN = "partly_run"
    STILL = "still"
    FIXED = "fixed"
    ADDED = "added"  # Only the job has it, and nothing in it goes wrong.
    UNCHANGED = "unchanged"

    @property
    def is_clear(self) -> bool:
        return self in (CellOutcome.FIXED, CellOutcome.ADDED, CellOutcome.UNCHANGED)


class ComparisonFilter(Paging):
    outcome: Annotated[CellOutcome, AnyCase] | None = None


class ComparedCell(Message):
    outcome: CellOutcome
    cases: dict[Change, int] = Field(description="Those that changed, or still go wrong")
    not_run: int = Field(description="Cases of either job of which this one has no verdict")
    failed_and_not_run: int = Field(description="Those of `not_run` that failed in the baseline")
    result: ResultView | None
    baseline: ResultView | None


class CellCount(Message):
    job: int = 0
    baseline: int = 0


class ComparisonSummary(Message):
    all_clear: bool = Field(
        description="Both jobs ran to their end, and this one ran all that the baseline did, "
        "with no case that goes wrong"
    )
    cells: dict[CellOutcome, CellCount] = Field(description="They add up to each job's cells")
    cases_not_run: int
    failed_and_not_run: int = Field(description="Those of them that failed in the baseline")
    doubts: list[str] = Field(description="Why either job may not have all its results")


class Comparison(Page[Difference]):
    """No items is no all-clear: they leave out what the job did not run."""

    summary: ComparisonSummary
