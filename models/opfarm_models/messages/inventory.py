"""What the farm has: devices and ops."""

from datetime import datetime

from pydantic import Field

from opfarm_models.messages.base import Message
from opfarm_models.messages.results import DeviceRef
from opfarm_models.messages.workers import Health
from opfarm_ops.vocabulary import DType


class CapabilityView(Message):
    environment: str
    runtime: str
    modes: list[str]
    versions: dict[str, str]
    flags: dict[str, str]
    starts_slowly: bool = False


class DeviceView(DeviceRef):
    host: str
    health: Health
    reason: str
    drained: bool
    allows_builds: bool
    offers: list[CapabilityView]
    last_seen: datetime
    job: int | None = Field(description="The job whose shard it is running")
    load: float = Field(description="The share of the last hour that it spent on shards")
    queue_depth: int = Field(description="Shards waiting for its model")


class OpView(Message):
    name: str
    aliases: list[str]
    family: str
    dtypes: list[DType]
    runtimes: list[str]
    differentiable: bool
    kernels: list[str]


class KernelCoverage(Message):
    device_model: str
    environment: str
    runtime: str
    registered: int
    uncovered: list[str] = Field(description="Its kernels that no latest result ran")
