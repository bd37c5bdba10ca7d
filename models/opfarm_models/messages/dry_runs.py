"""What a job would do, if it were submitted."""

from pydantic import Field

from opfarm_models.messages.base import Message


class PlannedPlace(Message):
    device_model: str
    runtime: str
    environment: str
    devices: list[str] = Field(description="Those in service that could run it")
    modes: list[str] = []
    shards: int = 0
    cells: int = 0
    cases: int = 0
    files: list[str] = Field(default=[], description="Of a suite: those that history knows of")
    seconds: float | None = Field(default=None, description="Null if history can't tell")


class PlannedOp(Message):
    op: str
    why: list[str]
    cells: int = 0
    cases: int = 0


class DryRun(Message):
    places: list[PlannedPlace]
    ops: list[PlannedOp]
    is_counted: bool = Field(description="Otherwise the numbers of cases are typical ones")
    left_out: list[str] = Field(description="What would not run, and why")
    notes: list[str]
    seconds: float | None = Field(
        description="Of its slowest device model, without builds, waiting and looking into failures"
    )
