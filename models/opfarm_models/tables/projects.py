from datetime import date, datetime

from sqlalchemy import Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.forges import SecretName
from opfarm_models.messages.patterns import CellPattern
from opfarm_models.messages.projects import ProjectSettings
from opfarm_models.messages.reports import Symptom
from opfarm_models.messages.traces import Trace
from opfarm_models.tables.base import NEVER_REUSE_IDS, Base, PydanticJson, Serial, now

_IN_FORCE = text("removed_at IS NULL")


class Project(Base):
    """A project needs no row until it has settings."""

    __tablename__ = "projects"

    name: Mapped[str] = mapped_column(primary_key=True)
    settings: Mapped[ProjectSettings] = mapped_column(PydanticJson(ProjectSettings))
    next_nightly_at: Mapped[datetime | None]


class Secret(Base):
    """Kept apart from the settings, which are shown. It is needed whole, so it is encrypted."""

    __tablename__ = "secrets"

    project: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[SecretName] = mapped_column(primary_key=True)
    value: Mapped[str]
    set_at: Mapped[datetime]


class KeptCase(Base):
    __tablename__ = "kept_cases"
    __table_args__ = (UniqueConstraint("project", "sha256"), NEVER_REUSE_IDS)

    id: Mapped[Serial]
    project: Mapped[str]
    case: Mapped[str]
    # Of `case`, which may be too long for an index.
    sha256: Mapped[str]
    reason: Mapped[str]
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class KeptTrace(Base):
    """One that is replaced or removed stays for the reports of the jobs that ran it."""

    __tablename__ = "kept_traces"
    __table_args__ = (
        Index(
            "ix_kept_traces_in_force",
            "project",
            "name",
            unique=True,
            sqlite_where=_IN_FORCE,
            postgresql_where=_IN_FORCE,
        ),
        NEVER_REUSE_IDS,
    )

    id: Mapped[Serial]
    project: Mapped[str]
    name: Mapped[str]
    trace: Mapped[Trace] = mapped_column(PydanticJson(Trace))
    reason: Mapped[str]
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    removed_at: Mapped[datetime | None]


class KnownFailure(Base):
    __tablename__ = "known_failures"
    __table_args__ = NEVER_REUSE_IDS

    id: Mapped[Serial]
    project: Mapped[str] = mapped_column(index=True)
    pattern: Mapped[CellPattern] = mapped_column(PydanticJson(CellPattern))
    cause: Mapped[str]
    # What it was made for. Both are null in an entry that covers all that `cause` matches.
    causes: Mapped[list[str] | None] = mapped_column(PydanticJson(list[str]))
    cases: Mapped[dict[int, dict[str, Symptom]] | None] = mapped_column(
        PydanticJson(dict[int, dict[str, Symptom]]), deferred=True
    )
    # When those were last set. A result that is older may have been judged by other ones.
    limited_at: Mapped[datetime | None]
    reason: Mapped[str]
    link: Mapped[str | None]
    expires: Mapped[date]
    author: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)
    passed_in: Mapped[int | None]

    @property
    def expired(self) -> bool:
        return self.expires < now().date()
