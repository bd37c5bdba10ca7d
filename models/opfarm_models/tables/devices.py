from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from opfarm_models.messages.flags import Switches
from opfarm_models.messages.inventory import CapabilityView
from opfarm_models.messages.workers import Health, Probe
from opfarm_models.tables.base import Base, PydanticJson, now


class Device(Base):
    __tablename__ = "devices"

    id: Mapped[str] = mapped_column(primary_key=True)
    kind: Mapped[str]
    model: Mapped[str]
    host: Mapped[str]
    # Of the op families that its worker has.
    fingerprints: Mapped[list[str]]
    allows_builds: Mapped[bool]
    offers: Mapped[list[CapabilityView]] = mapped_column(PydanticJson(list[CapabilityView]))
    # The kernels that each of `offers` has registered, in the same order.
    kernels: Mapped[list[list[str]]] = mapped_column(PydanticJson(list[list[str]]), deferred=True)
    # Likewise the flags that each takes.
    switches: Mapped[list[Switches] | None] = mapped_column(
        PydanticJson(list[Switches]), deferred=True
    )
    reported_health: Mapped[Health]
    reported_reason: Mapped[str] = mapped_column(default="")
    drained: Mapped[bool] = mapped_column(default=False)
    # Set while the chip is quarantined for a case that another chip of its model gets right.
    probe: Mapped[Probe | None] = mapped_column(PydanticJson(Probe))
    last_seen: Mapped[datetime]
    online_until: Mapped[datetime]

    @property
    def chip(self) -> str:
        """The silicon behind it. A host's CPU slots are all the same one."""
        return f"{self.host}/cpu" if self.kind == "cpu" else self.id

    @property
    def health(self) -> Health:
        if self.online_until <= now():
            return Health.OFFLINE
        if self.drained:
            return Health.DRAINED
        return Health.QUARANTINED if self.probe else self.reported_health

    @property
    def reason(self) -> str:
        if self.probe:
            cases = ", ".join(self.probe.work.repeat)
            return f"fails {cases} 3 of 3 times; another {self.model} passes 3 of 3"
        return self.reported_reason

    def answers_to(self, name: str) -> bool:
        return name.casefold() in (self.id.casefold(), self.kind.casefold(), self.model.casefold())

    def is_among(self, names: list[str]) -> bool:
        """A job that names no device asks for all."""
        return not names or any(map(self.answers_to, names))

    def has(self, runtime: str, environment: str) -> bool:
        return any((o.runtime, o.environment) == (runtime, environment) for o in self.offers)
