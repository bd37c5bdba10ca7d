"""What has been added up from the results of large jobs that have ended."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.patterns import Source
from opfarm_models.tables.base import Base, Serial


class OverviewPart(Base):
    __tablename__ = "overview_parts"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    name: Mapped[str] = mapped_column(primary_key=True)
    # The hash of the source that made it. No other source may trust it.
    code: Mapped[str]
    # How many `Relabeling`s its project and source had. After another it is out of date.
    relabelings: Mapped[int]
    json: Mapped[str]


class OverviewRequest(Base):
    """A job whose overview is still to be made."""

    __tablename__ = "overview_requests"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)


class Relabeling(Base):
    """Some tests got another op, dtype or check, which also shows in the jobs that have ended.

    These are counted, since one counter would be a lock that all reports of a project share.
    """

    __tablename__ = "relabelings"
    __table_args__ = (Index(None, "project", "source"),)

    id: Mapped[Serial]
    project: Mapped[str]
    source: Mapped[Source]
