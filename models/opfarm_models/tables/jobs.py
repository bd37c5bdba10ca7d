from datetime import datetime
from enum import StrEnum

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.explorations import Explored
from opfarm_models.messages.jobs import Conclusion, JobSpec, JobState, JobSummary
from opfarm_models.messages.own_ops import OpsSource, OwnOps
from opfarm_models.messages.patterns import Source
from opfarm_models.messages.workers import Work
from opfarm_models.tables.base import NEVER_REUSE_IDS, Base, PydanticJson, Serial, now

NO_BRANCH = ""


class Phase(StrEnum):
    """Where a job is in its life. Clients see the coarser `JobState`."""

    HELD = "held"  # until an admin approves it
    UNPLANNED = "unplanned"  # until a device that can run it registers
    QUEUED = "queued"
    RUNNING = "running"
    CONFIRMING = "confirming"  # its shards have run, and some failures are being retested
    DONE = "done"
    CANCELLED = "cancelled"


STATE_OF = {
    Phase.HELD: JobState.QUEUED,
    Phase.UNPLANNED: JobState.QUEUED,
    Phase.QUEUED: JobState.QUEUED,
    Phase.RUNNING: JobState.RUNNING,
    Phase.CONFIRMING: JobState.RUNNING,
    Phase.DONE: JobState.DONE,
    Phase.CANCELLED: JobState.CANCELLED,
}


class Job(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("token_id", "idempotency_key"),
        Index(None, "token_id", "created_at"),
        Index(None, "phase", "priority"),
        Index(None, "project", "id"),
        Index(None, "project", "branch", "commit"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    project: Mapped[str]
    source: Mapped[Source] = mapped_column(default=Source.FARM)
    spec: Mapped[JobSpec] = mapped_column(PydanticJson(JobSpec))
    # Copied from `spec`, to be searched and sorted by.
    branch: Mapped[str | None]
    commit: Mapped[str | None] = mapped_column(index=True)
    pull_request: Mapped[int | None]
    priority: Mapped[int] = mapped_column(default=0)

    build_id: Mapped[int | None] = mapped_column(ForeignKey("builds.id"))
    # Where its own ops are declared, and what they are, once a worker has listed them.
    ops_source: Mapped[OpsSource | None] = mapped_column(PydanticJson(OpsSource))
    own_ops: Mapped[OwnOps | None] = mapped_column(PydanticJson(OwnOps), deferred=True)
    # The ids of the traces that its project kept when it was planned.
    kept_traces: Mapped[list[int] | None] = mapped_column(PydanticJson(list[int]))
    # The newest result at submission. A branch baseline sees nothing after it.
    baseline_until: Mapped[int] = mapped_column(default=0)
    # Its commit's place in the branch. A late retry has the place of the first try.
    commit_at: Mapped[datetime] = mapped_column(default=now)
    # It tests an older commit, only for other jobs to be compared with.
    baseline_only: Mapped[bool] = mapped_column(default=False)
    rerun_of: Mapped[int | None]
    # The failure whose first bad commit it looks for. It then has a `Bisection`, and no results.
    bisects: Mapped[int | None]
    submitter: Mapped[str]
    token_id: Mapped[int | None] = mapped_column(ForeignKey("tokens.id"))
    idempotency_key: Mapped[str | None]
    # What an imported file said, and of which run.
    import_digest: Mapped[str | None] = mapped_column(unique=True)

    phase: Mapped[Phase] = mapped_column(default=Phase.UNPLANNED)
    # The fingerprint of the whole catalog that it was planned with.
    catalog: Mapped[str | None]
    conclusion: Mapped[Conclusion | None]
    # Why it is unplanned, or why it ended as it did.
    reason: Mapped[str] = mapped_column(default="")
    notes: Mapped[list[str]] = mapped_column(default=list)
    summary: Mapped[JobSummary] = mapped_column(PydanticJson(JobSummary), default=JobSummary)
    # Only an exploration has these two.
    deadline: Mapped[datetime | None]
    explored: Mapped[Explored | None] = mapped_column(PydanticJson(Explored))
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    served_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    # Set once retention has dropped its logs and shards.
    pruned: Mapped[bool] = mapped_column(default=False)

    @property
    def state(self) -> JobState:
        return STATE_OF[self.phase]

    @property
    def is_complete(self) -> bool:
        """Whether it ran all that it planned."""
        return self.phase is Phase.DONE and bool(self.catalog) and not self.summary.shards_dropped

    @property
    def has_traces(self) -> bool:
        """Whether it tells if their models run rightly."""
        return bool(self.spec.traces or self.kept_traces) and not self.spec.timing

    @property
    def runs_code(self) -> bool:
        """Whether it runs the project's code, which only a worker that allows builds does."""
        return bool(self.build_id or self.ops_source or self.bisects) or self.source is Source.SUITE

    @property
    def history_branch(self) -> str | None:
        """The branch whose history its results join, if they join any."""
        # What is tried from a desk may never be run again, and so would stay red in the matrix.
        is_trial = not self.branch and (self.spec.flags or self.spec.ops_files)
        joins_none = self.pull_request or self.baseline_only or self.spec.explore or is_trial
        return None if joins_none or self.spec.reruns_other_build else self.branch or NO_BRANCH

    def declares(self, op: str) -> bool:
        return bool(self.ops_source and self.own_ops and op in self.own_ops)

    def add_note(self, note: str) -> None:
        if note not in self.notes:
            self.notes = [*self.notes, note]


class ShardState(StrEnum):
    WAITING = "waiting"
    LEASED = "leased"
    DONE = "done"
    DROPPED = "dropped"


OPEN_SHARD_STATES = (ShardState.WAITING, ShardState.LEASED)


class Purpose(StrEnum):
    """Why cases are run. All but the first and last add attempts to the job's results."""

    FIRST_RUN = "first_run"
    CHIP_CHECK = "chip_check"  # on another chip, to tell a bad kernel from a bad chip
    REPLACEMENT = "replacement"  # a whole cell again, since its first chip was bad
    RETEST = "retest"  # on the same chip, to see how often it fails
    CONTROL = "control"  # on the baseline's build
    BISECTION = "bisection"  # on the build of one commit


class Shard(Base):
    __tablename__ = "shards"
    __table_args__ = (
        Index(None, "state", "device_model"),
        Index(None, "job_id", "state"),
        Index(None, "device_id", "state"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    runtime: Mapped[str]
    environment: Mapped[str]
    device_kind: Mapped[str]
    device_model: Mapped[str]
    # One of these must run it, where the job named devices by id.
    only_devices: Mapped[list[str]] = mapped_column(default=list)
    excluded_chips: Mapped[list[str]] = mapped_column(default=list)
    # Of the op family that it tests. A worker must have the same; null if any worker will do.
    fingerprint: Mapped[str | None]
    work: Mapped[Work] = mapped_column(PydanticJson(Work), deferred=True)
    # Its share of the job's progress, and its place in line: the heaviest start first.
    weight: Mapped[int]
    purpose: Mapped[Purpose] = mapped_column(default=Purpose.FIRST_RUN)
    # Its job's, except for a control or a bisection.
    build_id: Mapped[int | None]

    state: Mapped[ShardState] = mapped_column(default=ShardState.WAITING)
    # While it waits, the key of its `Queue`. A flush sets it.
    queue: Mapped[str | None]
    failed_tries: Mapped[int] = mapped_column(default=0)
    device_id: Mapped[str | None]
    lease_token: Mapped[str | None]
    lease_until: Mapped[datetime | None]
    # What its worker last said: the share of it that is done, and why it is slow.
    progress: Mapped[float] = mapped_column(default=0)
    delay: Mapped[str] = mapped_column(default="")
    created_at: Mapped[datetime] = mapped_column(default=now)
    leased_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None] = mapped_column(index=True)


Index("ix_shards_turn", Shard.queue, Shard.weight.desc(), Shard.id)
