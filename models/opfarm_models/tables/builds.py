from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.builds import Artifact, BuildSpec, Compilation, OrderState
from opfarm_models.tables.base import Base, Serial, Typed, now


class Build(Base):
    __tablename__ = "builds"

    id: Mapped[Serial]
    key: Mapped[str] = mapped_column(unique=True)
    project: Mapped[str]
    spec: Mapped[BuildSpec] = mapped_column(Typed(BuildSpec))
    compilation: Mapped[Compilation | None] = mapped_column(Typed(Compilation))
    created_at: Mapped[datetime] = mapped_column(default=now)

    @property
    def label(self) -> str:
        commit = [f"commit {self.spec.commit[:10]}"] if self.spec.commit else []
        return ", ".join([*commit, *(w.name for w in self.spec.wheels), *self.spec.requirements])


class Order(Base):
    """One host's try at installing a build over one of its environments."""

    __tablename__ = "build_orders"

    id: Mapped[Serial]
    build_id: Mapped[int] = mapped_column(ForeignKey("builds.id"), index=True)
    host: Mapped[str]
    environment: Mapped[str]
    platform: Mapped[str]
    state: Mapped[OrderState] = mapped_column(default=OrderState.BUILDING, index=True)
    compiled: Mapped[list[Artifact] | None] = mapped_column(Typed(list[Artifact]))
    log: Mapped[str] = mapped_column(default="")
    started_at: Mapped[datetime] = mapped_column(default=now)
