"""A runtime whose kernels sleep: deterministic, and nearly free to start and to run.

It has forward kernels for float32 and float64, in the mode `eager`, on CPU slots. A worker
whose SLEEPY_CHIPS has a model on each line also gets those chips, of the kind `sleepy`.
"""

import json
import os
from pathlib import Path

RUNTIME = "sleepy"
RIGHT_OPS = ("abs", "cos", "exp", "floor", "neg", "rsqrt", "sin", "square")
WRONG_OP = "ceil"
CRASHING_OP = "sign"
WORKER_FLAGS = ("--runtime", RUNTIME, "--chips", "none")

_SOURCE = Path(__file__).with_name("sleepy_runtime")


class Sleepy:
    """Give `env` to the server and to the workers. Each kernel call takes `seconds`."""

    def __init__(self, folder, seconds):
        self._folder = Path(folder).absolute() / RUNTIME
        self._held = self._folder / "held"
        self._held.mkdir(parents=True)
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

    def callers(self):
        """For each kernel call since `reset`, the process id of its runner."""
        return [int(pid) for pid in (self._folder / "calls").read_text().split()]

    def hold(self, call):
        """Stop, until `release`, the call with this number or each call with this expression."""
        draft = self._folder / "trap.new"
        draft.write_text(json.dumps({"call": call}))
        draft.replace(self._folder / "trap")

    def plant(self, faults):
        """For each model of chip, the expressions whose kernels are `wrong` or `absent`."""
        draft = self._folder / "faults.new"
        draft.write_text(json.dumps(faults))
        draft.replace(self._folder / "faults")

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
        (self._folder / "calls").write_text("")
        self.plant({})
        self.release()
