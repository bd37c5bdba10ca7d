"""A real Paddle plug-in device, built from standin_plugin/: type `standin`, two chips.

It has rsqrt, add, multiply, divide, full and full_like, and the gradients of the first three.
Every other kernel, subtract and divide's gradient among them, falls back to the host.
"""

import hashlib
import os
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Literal

from tests.support.cache import cached

KIND = "standin"
SOURCE = Path(__file__).with_name("standin_plugin")
BUILD_COMMAND = f"PYTHON={sys.executable} sh build.sh"

# Replacing the first with the second, in rsqrt_kernel.cc, breaks rsqrt.
RSQRT_RIGHT = "1 / std::sqrt(value)"
RSQRT_WRONG = "1 / value"

Fault = Literal["wrong", "skip_last", "crash", "hang", "slow", "eat_memory"]


def plugin_folder() -> Path:
    """A folder for CUSTOM_DEVICE_ROOT. It is compiled once, in about 10 s."""
    sources = b"".join(path.read_bytes() for path in sorted(SOURCE.iterdir()))
    digest = hashlib.sha256(sources + metadata.version("paddlepaddle").encode()).hexdigest()
    return cached(f"standin-{digest[:12]}", _compile)


def _compile(folder: Path) -> None:
    variables = os.environ | {"PYTHON": sys.executable, "OPFARM_OUTPUT": str(folder)}
    subprocess.run(["sh", SOURCE / "build.sh"], env=variables, check=True)


@dataclass(frozen=True)
class StandIn:
    """The plug-in, with faults that take effect at the next call, even in a running worker."""

    folder: Path  # any folder that the test owns

    @property
    def env(self) -> dict[str, str]:
        """For the environment of a worker or a runner."""
        return {"CUSTOM_DEVICE_ROOT": str(plugin_folder()), "STANDIN_FAULTS": str(self._faults)}

    def plant(self, kernel: str, fault: Fault, device: int | None = None) -> None:
        """`wrong` spoils the last element, `skip_last` leaves it unwritten, `slow` takes 50 ms."""
        with self._faults.open("a") as faults:
            faults.write(f"{kernel} {fault} {-1 if device is None else device}\n")

    def mend(self) -> None:
        self._faults.unlink(missing_ok=True)

    @property
    def _faults(self) -> Path:
        return self.folder / "standin-faults"
