"""What the benchmark tells its device, through a folder, and what it learns from it."""

import json
import os
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal, Self

from opfarm_runner.protocol import Call

RUNTIME = "slow-torch"
KIND = "slow"
FOLDER_VARIABLE = "SLOW_DEVICE_FOLDER"

Fault = Literal["absent", "wrong", "crash"]


def key_of(call: Call) -> str:
    """It names a kernel. A worker and a runner hold bfloat16 in different dtypes."""
    dtypes = [x.dtype.name.replace("bfloat16", "uint16") for x in call.inputs.values()]
    return f"{call.expression} {dtypes}"


@dataclass(frozen=True)
class Behaviour:
    start_seconds: float = 0
    faults: dict[str, Fault] = field(default_factory=dict)  # by `key_of`

    def write(self, folder: Path) -> None:
        (folder / "behaviour.json").write_text(json.dumps(asdict(self)))
        (folder / "starts").write_text("")

    @classmethod
    def read(cls) -> Self:
        folder = Path(os.environ[FOLDER_VARIABLE])
        return cls(**json.loads((folder / "behaviour.json").read_text()))


def count_start() -> None:
    with Path(os.environ[FOLDER_VARIABLE], "starts").open("a") as starts:
        starts.write(".")


def starts(folder: Path) -> int:
    return (folder / "starts").stat().st_size


def install(folder: Path) -> dict[str, str]:
    """The variables with which a farm finds the runtime."""
    package = folder / "slow_torch-1.dist-info"
    package.mkdir()
    (package / "METADATA").write_text("Name: slow-torch\nVersion: 1\n")
    entry = f"{RUNTIME} = {__package__}.runtime:SlowTorch"
    (package / "entry_points.txt").write_text(f"[opfarm.runtimes]\n{entry}\n")
    here = Path(__file__).parent
    return {
        "PYTHONPATH": os.pathsep.join([str(here.parents[1]), str(folder)]),
        "OPFARM_OPS": str(here / "ops.py"),
        FOLDER_VARIABLE: str(folder),
    }
