from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.bisections import (
    CommitRange,
    CommitRef,
    Mark,
    Outcome,
    Step,
    Target,
)
from opfarm_models.tables.base import Base, PydanticJson


class Bisection(Base):
    """What a job that `bisects` a failure has found so far. The job's lock covers it."""

    __tablename__ = "bisections"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    # That of its failure, which retention may take first.
    result_id: Mapped[int]
    cell_id: Mapped[int] = mapped_column(ForeignKey("cells.id"), index=True)
    target: Mapped[Target] = mapped_column(PydanticJson(Target))
    # Whether commits that are on none of the project's branches may be built with no approval.
    is_approved: Mapped[bool]
    # Whether the bad end is of the failure's own run of failing results.
    follows_history: Mapped[bool]

    # A worker lists the commits. Retention drops the list and the hints.
    listing: Mapped[CommitRange | None] = mapped_column(PydanticJson(CommitRange), deferred=True)
    good: Mapped[str | None]
    bad: Mapped[str]
    commits: Mapped[int | None]
    # What earlier jobs and bisections saw of the case, by commit.
    hints: Mapped[dict[str, Mark]] = mapped_column(PydanticJson(dict[str, Mark]), deferred=True)

    # The last is the one that is being tested.
    steps: Mapped[list[Step]] = mapped_column(PydanticJson(list[Step]), default=list)
    suspects: Mapped[int | None]
    outcome: Mapped[Outcome | None]
    # The culprit, or the commits that may be it.
    answer: Mapped[list[CommitRef]] = mapped_column(PydanticJson(list[CommitRef]), default=list)
