"""A runtime whose kernels sleep: deterministic, and nearly free to start and to run.

It has forward kernels for float32 and float64, in the mode `eager`, on CPU slots. A worker
whose SLEEPY_CHIPS has a model on each line also gets those chips, of the kind `sleepy`. Their
runners are kept, as an NPU's are.
"""

import json
import os
from enum import StrEnum, auto
from pathlib import Path

from tests.support.wheels import write_wheel

RUNTIME = "sleepy"
RIGHT_OPS = ("abs", "cos", "exp", "floor", "neg", "rsqrt", "sin", "square")
WRONG_OP = "ceil"
CRASHING_OP = "sign"
WORKER_FLAGS = ("--runtime", RUNTIME, "--chips", "none")
CHIP_WORKER_FLAGS = ("--runtime", RUNTIME, "--chips", RUNTIME, "--workers", "0", "--allow-builds")

_SOURCE = Path(__file__).with_name("sleepy_runtime")


class Stage(StrEnum):
    """Why a kernel is called. All but the first are told apart only on a host with a chip."""

    FIRST_RUN = auto()
    KEPT_RUNNER = auto()  # a first run, in a runner that has run another shard
    CPU_CONTROL = auto()
    CHIP_CHECK = auto()
    RETEST = auto()
    CONTROL = auto()


class Sleepy:
    """Give `env` to the server and to the workers. Each kernel call takes `seconds`."""

    def __init__(self, folder, seconds):
        self._folder = Path(folder).absolute() / RUNTIME
        self._held = self._folder / "held"
        self._held.mkdir(parents=True)
        (self._folder / "calls").mkdir()
        package = self._folder / "sleepy-1.dist-info"
        package.mkdir()
        (package / "METADATA").write_text("Name: sleepy\nVersion: 1\n")
        (package / "entry_points.txt").write_text(
            f"[opfarm.runtimes]\n{RUNTIME} = sleepy_kernels:SleepyKernels\n"
        )
        paths = [str(_SOURCE), str(self._folder), os.environ.get("PYTHONPATH")]
        self.env = {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "OPFARM_OPS": str(_SOURCE / "sleepy_ops.py"),
            "SLEEPY_FOLDER": str(self._folder),
            "SLEEPY_SECONDS": str(seconds),
        }
        self.reset()

    @staticmethod
    def chip_of(host):
        """The variables that give a worker its chip. It needs `CHIP_WORKER_FLAGS` too."""
        return {"SLEEPY_CHIPS": RUNTIME, "SLEEPY_HOST": host}

    def build(self, *wrong_on_chips):
        """A wheel, with which the calls of these expressions are wrong on a chip."""
        code = f"WRONG_ON_CHIPS = {wrong_on_chips!r}"
        return write_wheel(self._folder / "wheels", "sleepy_build", "1", code)

    def announce(self, host, shard, stage):
        """Tell the host's runners what their next calls are for."""
        self._write(f"shard-of-{host}", [shard, stage])

    def callers(self, *stages):
        """For each kernel call since `reset`, the process id of its runner."""
        logs = ((self._folder / "calls" / stage).read_text() for stage in stages or Stage)
        return [int(pid) for log in logs for pid in log.split()]

    def hold(self, call, stage=Stage.FIRST_RUN):
        """Stop, until `release`, the call with this number or each call with this expression."""
        self._write("trap", {"call": call, "stage": stage})

    def plant(self, faults):
        """For each model of chip, the expressions whose kernels are `wrong` or `absent`."""
        self._write("faults", faults)

    def held(self):
        """The process ids of the runners that were stopped and have not been released."""
        return [int(cell.name) for cell in self._held.iterdir()]

    def feed(self, megabytes):
        """A call that is released takes this much memory, and keeps it until it is killed."""
        (self._folder / "meal").write_text(str(megabytes))

    def release(self):
        for cell in self._held.iterdir():
            cell.unlink()

    def reset(self):
        for name in ("trap", "meal"):
            (self._folder / name).unlink(missing_ok=True)
        for stage in Stage:
            (self._folder / "calls" / stage).write_text("")
        self.plant({})
        self.release()

    def _write(self, name, value):
        draft = self._folder / f"{name}.new"
        draft.write_text(json.dumps(value))
        draft.replace(self._folder / name)
