"""Which runner to start."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from opfarm_runner import ascend
from opfarm_workers.error_table import ErrorTable, read_error_table


@dataclass(frozen=True)
class RunnerSpec:
    python: str | Path
    runtime: str
    kind: str = "cpu"
    index: int = 0  # for an Ascend chip, its logical id
    env: Mapping[str, str] = field(default_factory=dict)
    flags: Mapping[str, str] = field(default_factory=dict)  # a job's, for this runtime
    user: str | None = None
    scratch: Path | None = None  # where its working folder is made; else the temporary folder
    memory_limit: int | None = None  # bytes resident; else half of the host's memory
    start_timeout: float = 300
    fork_safe: bool = False  # the operator's word that this kind's driver survives a fork
    error_table: ErrorTable = field(default_factory=read_error_table, repr=False)

    @property
    def forks_after_import(self) -> bool:
        """Importing a vendor's plug-in may start its driver, whose state a child can't inherit."""
        return self.fork_safe or self.kind in ("cpu", "cuda")

    @property
    def loads_plugins(self) -> bool:
        """Paddle-Lite imports Paddle only to write models, and opens the chip by itself."""
        return self.kind != "cpu" and self.runtime != "paddle-lite"

    @property
    def visible_index(self) -> int:
        """An Ascend runner sees only its own chip, which is therefore number 0."""
        return 0 if self.kind == ascend.KIND else self.index
