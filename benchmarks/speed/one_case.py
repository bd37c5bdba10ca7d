"""How long `opfarm run --case` takes on a warm `opfarm up`, from the command's start to its end.

The case runs in four modes of Paddle. A new `.so` costs one start of the framework on each chip. A
wheel would also cost pip's time, and a check that it imports.
"""

import secrets
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed.rows import Row, medians, seconds_of, shown
from opfarm_cli.exits import Exit
from tests.support.farm import Farm
from tests.support.standin import KIND, StandIn, plugin_folder

_CASE = "rsqrt:float32(x=positive[17])"
_FAILS_ON_THE_CPU = "prod:float32(x=planted(factors,0,1)[1]).grad(x)"  # a defect of Paddle's
_ROUNDS = 3
_TARGET_SECONDS = 2


def one_case() -> Iterator[Row]:
    """The farm has a CPU slot and one chip of the test plug-in, whose driver survives a fork."""
    with tempfile.TemporaryDirectory() as name, Farm(name) as farm:
        plugin, library = StandIn(Path(name)), Path(name, "libstandin.so")
        variables = {"OPFARM_FORK_SAFE": KIND, "OPFARM_CHIPS": f"{KIND}0", **plugin.env}
        farm.up("--workers", 1, "--runtime", "paddle", env=variables)

        def run(case: str, device: str, status: Exit, build: str, _round: int) -> float:
            if build == "new":
                _write_new(library)
            wheel = [] if build == "none" else ["--wheel", library]
            command = partial(farm.cli, "run", "--case", case, "--device", device, *wheel)
            return seconds_of(lambda: _require(command(), status))

        for what, case, device, status in (
            ("passing on the CPU", _CASE, "cpu", Exit.SUCCESS),
            ("failing on the CPU", _FAILS_ON_THE_CPU, "cpu", Exit.FAILURE),
            ("passing on a plug-in", _CASE, KIND, Exit.SUCCESS),
            ("failing on a plug-in", _CASE, KIND, Exit.FAILURE),
        ):
            if (device, status) == (KIND, Exit.FAILURE):
                plugin.plant("rsqrt", "wrong")
            timers: dict[str, Callable[[int], float]] = {
                build: partial(run, case, device, status, build)
                for build in ("none", "new", "seen")
            }
            times = medians(_ROUNDS, **timers, start=lambda _: _framework_start(plugin))
            yield _row(f"one case, {what}, no build", times["none"])
            yield _row(f"one case, {what}, a seen .so", times["seen"])
            yield _row(f"one case, {what}, a new .so", times["new"], times["start"])


def _write_new(library: Path) -> None:
    """Bytes after a library's end change its hash, and nothing else."""
    library.write_bytes((plugin_folder() / library.name).read_bytes() + secrets.token_bytes(8))


def _require(ran: subprocess.CompletedProcess[str], status: Exit) -> None:
    if ran.returncode != status:
        raise RuntimeError(f"exit status {ran.returncode}, not {status}:\n{ran.stdout}{ran.stderr}")


def _framework_start(plugin: StandIn) -> float:
    """From nothing to a runner that has Paddle and the plug-in loaded."""
    with plugin.launcher() as launcher:
        return seconds_of(launcher.describe)


def _row(what: str, took: float, start: float = 0) -> Row:
    figures = f"{shown(took)}; Paddle's start is {shown(start)}" if start else shown(took)
    target = f"< {_TARGET_SECONDS} s{' + start' if start else ''}"
    return Row(what, figures, shown(took - start), target, took - start < _TARGET_SECONDS)
