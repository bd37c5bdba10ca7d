from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.builds import Artifact, BuildSpec, BuildState, Compilation
from opfarm_models.tables.base import Base, PydanticJson, Serial, now


class Build(Base):
    __tablename__ = "builds"

    id: Mapped[Serial]
    key: Mapped[str] = mapped_column(unique=True)
    project: Mapped[str]
    spec: Mapped[BuildSpec] = mapped_column(PydanticJson(BuildSpec))
    compilation: Mapped[Compilation | None] = mapped_column(PydanticJson(Compilation))
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def label(self) -> str:
        commit = [f"commit {self.spec.commit[:10]}"] if self.spec.commit else []
        return ", ".join([*commit, *(w.name for w in self.spec.wheels), *self.spec.requirements])


class BuildAttempt(Base):
    """One host's try at installing a build over one of its environments."""

    __tablename__ = "build_orders"

    id: Mapped[Serial]
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"), index=True)
    host: Mapped[str]
    environment: Mapped[str]
    platform: Mapped[str]
    state: Mapped[BuildState] = mapped_column(default=BuildState.BUILDING, index=True)
    compiled: Mapped[list[Artifact] | None] = mapped_column(PydanticJson(list[Artifact]))
    log: Mapped[str] = mapped_column(default="")
    started_at: Mapped[datetime] = mapped_column(default=now)
