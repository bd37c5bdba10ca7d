"""What a slot and the process for a job's own ops say to each other, through two files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from opfarm_models.messages.base import Log, Message
from opfarm_models.messages.workers import CaseWork, ExploreWork, OpsListingWork, WorkResult
from opfarm_workers.execution import Limits
from opfarm_workers.runners import RunnerSpec

OpsWork = OpsListingWork | CaseWork | ExploreWork


@dataclass(frozen=True)
class Task:
    """It is pickled, which is safe in this direction only."""

    work: OpsWork
    # The file or the folder of declarations, and the folder that messages name it from.
    declarations: Path
    root: Path
    reply: Path
    spec: RunnerSpec
    device_id: str
    model: str
    limits: Limits
    is_retry: bool


class Reply(Message):
    result: WorkResult = WorkResult()
    fault: Literal["job", "host", "device"] | None = None
    reason: Log = ""
