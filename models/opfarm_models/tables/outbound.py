from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.tables.base import Base, now


class Retried:
    """Work that depends on another server."""

    not_before: Mapped[datetime] = mapped_column(default=now)
    # Until then its server is left alone, by this work and by all other.
    paused_until: Mapped[datetime | None]
    tries: Mapped[int] = mapped_column(default=0)
    problem: Mapped[str] = mapped_column(default="")


class Callback(Retried, Base):
    """One that has yet to be delivered."""

    __tablename__ = "callbacks"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
