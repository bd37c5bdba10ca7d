from datetime import datetime

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.timings import SpeedComparison
from opfarm_models.tables.base import NEVER_REUSE_IDS, Base, PydanticJson, Serial, now
from opfarm_ops.vocabulary import Check, Verdict


class Timing(Base):
    """One case of a timing job. It is no `Result`, so no verdict history or gate reads it."""

    __tablename__ = "timings"
    __table_args__ = (
        Index(None, "op", "commit_at"),
        Index(None, "project", "branch", "commit_at"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), index=True)
    # Copied from the job. The branch is null if the timing joins no history.
    project: Mapped[str]
    branch: Mapped[str | None]
    commit_at: Mapped[datetime]

    op: Mapped[str]
    variant: Mapped[str]
    dtype: Mapped[str]
    runtime: Mapped[str]
    mode: Mapped[str]
    check: Mapped[Check]
    environment: Mapped[str]
    device_kind: Mapped[str]
    device_model: Mapped[str]
    device_id: Mapped[str]
    versions: Mapped[dict[str, str]]

    case: Mapped[str]
    verdict: Mapped[Verdict]
    reason: Mapped[str]
    seconds: Mapped[float | None]
    median_seconds: Mapped[float | None]
    bytes: Mapped[int | None]
    operations: Mapped[int | None]
    # The newest time of the same case on a CPU, when the job ended.
    cpu_seconds: Mapped[float | None]
    baseline_job: Mapped[int | None]
    baseline_verdict: Mapped[Verdict | None]
    comparison: Mapped[SpeedComparison | None] = mapped_column(PydanticJson(SpeedComparison))
    ran_at: Mapped[datetime] = mapped_column(default=now)
