"""A real Paddle plug-in device, built from standin_plugin/: type `standin`, two chips.

It has rsqrt, add, multiply, divide, full and full_like, and the gradients of the first three.
Every other kernel, subtract and divide's gradient among them, falls back to the host.
Its build script and the plain parts of its device are those of examples/plugin/.
It also has the few functions of CANN that a runner calls, so that its errors are read as CANN's.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from contextlib import closing
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path
from typing import Literal

from opfarm_workers.execution import Backend, Limits
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.support.cache import cached

KIND = "standin"
SOURCE = Path(__file__).with_name("standin_plugin")
EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"
_FROM_EXAMPLE = [EXAMPLE / name for name in ("build.sh", "host_device.h", "tensors.h")]
BUILD_COMMAND = f"PLUGIN={KIND} PYTHON={sys.executable} sh build.sh"

# Replacing the first with the second, in rsqrt_kernel.cc, breaks rsqrt.
RSQRT_RIGHT = "1 / std::sqrt(value)"
RSQRT_WRONG = "1 / value"

Fault = Literal[
    "wrong",  # in the last element
    "slightly_wrong",  # there, by a thousandth
    "race",  # wrong in one call of three, at random
    "skip_last",  # leaves the last element unwritten
    "rare_race",  # wrong in every 150th call
    "jitter",  # right, but the last element moves by an ULP from call to call
    "wraps",  # counts its elements in 16 bits
    "overrun",  # writes one element past the end
    "whole_units",  # writes up to a multiple of 32 bytes, which STANDIN_PADS=1 allows
    "far_overrun",  # writes 100 bytes past the end
    "scratch",  # right, after using and freeing a temporary that is longer than the output
    "leak",  # loses a tensor of the output's size
    "leak_raw",  # loses 4096 bytes that it took from the driver
    "cache",  # right, and keeps a tensor for each of the first 20 calls with a shape
    "crash",
    "hang",
    "slow",  # takes 50 ms
    "slower",  # right, and computes `code` percent of its elements twice: 50 makes it 1.5x slower
    "queued",  # right, and returns at once, but the next synchronize takes 5 ms longer
    "eat_memory",
    "absent",  # The kernel is not registered. This is read only when the plug-in is loaded.
    # The ways of Paddle's NPU plug-in. The last three take a `code`.
    "on_host",  # rsqrt only: right, but computed on the host
    "warn",  # right, and leaves a warning for aclGetRecentErrMsg
    "drop",  # writes nothing and returns, leaving an error there
    "drop_dtype",  # the same, and the error is about the dtype
    "drop_late",  # leaves an error, though the output is right
    "raise_dtype",  # raises a bare 500002, leaving an error about the dtype
    "raise",  # raises the bare code
    "stop_stream",  # raises a bare 500002, and each later synchronize gives the code
    "exit",  # prints the code, and exits with 255
]


def fault_line(
    kernel: str,
    fault: Fault,
    device: int | None = None,
    sizes: range = range(sys.maxsize),
    code: int | None = None,
) -> str:
    """A line of a file of faults. It strikes outputs whose number of elements is in `sizes`."""
    name = fault if code is None else f"{fault}:{code}"
    return f"{kernel} {name} {-1 if device is None else device} {sizes[0]} {sizes[-1]}\n"


def repository_files() -> dict[str, str]:
    """All that BUILD_COMMAND needs, by name."""
    return {path.name: path.read_text() for path in (*_FROM_EXAMPLE, *SOURCE.iterdir())}


def build_command_without_compiling() -> str:
    """For a repository with a file named `faults`, which is all that sets its commits apart."""
    return f'cp {shlex.quote(str(plugin_folder()))}/*.so faults "$OPFARM_OUTPUT"'


def plugin_folder(source: Path = SOURCE) -> Path:
    """A folder for CUSTOM_DEVICE_ROOT. It is compiled once, in about 10 s for the stand-in."""
    paths = sorted({*_FROM_EXAMPLE, *SOURCE.iterdir(), *source.iterdir()})
    sources = b"".join(path.read_bytes() for path in paths)
    digest = hashlib.sha256(sources + metadata.version("paddlepaddle").encode()).hexdigest()
    return cached(f"standin-{digest[:12]}", lambda folder: _compile(source, folder))


def _compile(source: Path, folder: Path) -> None:
    variables = {"PLUGIN": KIND, "PYTHON": sys.executable, "OPFARM_OUTPUT": str(folder)}
    subprocess.run(["sh", EXAMPLE / "build.sh"], cwd=source, env=os.environ | variables, check=True)


@dataclass(frozen=True)
class StandIn:
    """The plug-in, with faults that take effect at the next call, even in a running worker."""

    folder: Path  # any folder that the test owns
    source: Path = SOURCE

    @property
    def env(self) -> dict[str, str]:
        """For the environment of a worker or a runner."""
        root = plugin_folder(self.source)
        return {"CUSTOM_DEVICE_ROOT": str(root), "STANDIN_FAULTS": str(self._faults)}

    def launcher(self) -> Launcher:
        """For the first chip, with runners that are forked."""
        return Launcher(RunnerSpec(sys.executable, "paddle", KIND, env=self.env, fork_safe=True))

    def backend(self, *, quick: bool = False) -> closing[Backend]:
        """A `quick` backend neither confirms nor shrinks its failures."""
        limits = replace(Limits.of(KIND), triage_budget=0) if quick else None
        return closing(Backend(self.launcher(), f"local/{KIND}", KIND, limits=limits))

    def plant(
        self, kernel: str, fault: Fault, device: int | None = None, code: int | None = None
    ) -> None:
        with self._faults.open("a") as faults:
            faults.write(fault_line(kernel, fault, device, code=code))

    def mend(self) -> None:
        self._faults.unlink(missing_ok=True)

    @property
    def _faults(self) -> Path:
        return self.folder / "standin-faults"
