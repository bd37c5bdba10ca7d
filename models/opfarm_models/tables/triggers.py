from datetime import datetime

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.forges import QUEUE_BRANCH, TriggerKind, TriggerState
from opfarm_models.tables.base import NEVER_REUSE_IDS, Base, Serial, now
from opfarm_models.tables.outbound import Retried


class Trigger(Retried, Base):
    """A reason to look at a pull request or a branch, and what came of it."""

    __tablename__ = "triggers"
    __table_args__ = (
        UniqueConstraint("project", "delivery"),
        Index(None, "project", "kind", "subject"),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    project: Mapped[str]
    kind: Mapped[TriggerKind]
    subject: Mapped[str]
    # Set if the subject is a merge queue's temporary branch.
    merges_into: Mapped[str | None]
    # The same in a redelivery. Null where the forge sends no id.
    delivery: Mapped[str | None]
    # Set when an admin or the clock asks: a commit that has been tested is tested again.
    forced: Mapped[bool] = mapped_column(default=False)
    state: Mapped[TriggerState] = mapped_column(default=TriggerState.RECEIVED, index=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    # The head that the webhook announced (null: none), then the one that the forge confirmed.
    commit: Mapped[str | None]
    branch: Mapped[str | None]
    # A hash of the devices' models and package versions when it started.
    fleet: Mapped[str | None]
    note: Mapped[str] = mapped_column(default="")
    # It will have no verdict, and `note` says why.
    stopped: Mapped[bool] = mapped_column(default=False)
    # The latest of its subject to start. Only that one writes the pull request's comment.
    is_current: Mapped[bool] = mapped_column(default=False)
    # Whether the forge was last told that it waits for approval. Null until it is told anything.
    approval_notified: Mapped[bool | None]
    # When to send the same status again, in case the forge does not show it.
    resend_at: Mapped[datetime | None]

    @property
    def pull_request(self) -> int | None:
        return int(self.subject) if self.kind is TriggerKind.PULL_REQUEST else None

    @property
    def queued_pull_request(self) -> int | None:
        found = QUEUE_BRANCH.search(self.subject) if self.merges_into else None
        return int(found[1]) if found else None


class TriggerJob(Base):
    __tablename__ = "trigger_jobs"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    trigger_id: Mapped[int] = mapped_column(ForeignKey("triggers.id"), index=True)
