from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.tables.base import Base, now


class PendingImport(Base):
    """A file that has been accepted, and whose job has not ended."""

    __tablename__ = "pending_imports"

    job_id: Mapped[int] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    runtime: Mapped[str]
    environment: Mapped[str]
    device_kind: Mapped[str]
    device_model: Mapped[str]
    ran_at: Mapped[datetime]
    # Why its job can't be a success, whatever its tests found.
    gap: Mapped[str]
    served_at: Mapped[datetime] = mapped_column(default=now)


class ImportBatch(Base):
    """Some of its tests, until they have become results."""

    __tablename__ = "import_batches"

    job_id: Mapped[int] = mapped_column(
        ForeignKey("pending_imports.job_id", ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    zipped_json: Mapped[bytes]
