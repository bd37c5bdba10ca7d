import os
import sys
import threading
from pathlib import Path

import pytest

from opfarm_models.messages.workers import CaseWork
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level
from opfarm_workers.execution import Backend, Limits, run_work
from opfarm_workers.runners import Launcher, RunnerSpec
from tests.support.scripts import run_script

ROOT = Path(__file__).parents[3]


class ToyDevice:
    """The toy framework on a device of one kind."""

    def __init__(self, kind, folder, cpu=None):
        self.folder = folder
        paths = filter(None, (str(ROOT), os.environ.get("PYTHONPATH")))
        self.env = {"TOY_BUGS": str(folder / "bugs"), "PYTHONPATH": os.pathsep.join(paths)}
        if cpu:
            self.env["TOY_CPU_BUGS"] = cpu.env["TOY_BUGS"]
        runtime = "tests.workers.execution.toy_runtime:Toy"
        self.launcher = Launcher(RunnerSpec(sys.executable, runtime, kind, env=self.env))
        self._backend = Backend(self.launcher, "host/0", "toy", runtime="paddle")

    @property
    def starts(self):
        """Since the last `plant`."""
        starts = self.folder / "starts"
        return starts.stat().st_size if starts.exists() else 0

    def plant(self, *bugs):
        """In place of those planted before."""
        self._backend.release()
        for path in self.folder.iterdir():
            path.unlink()
        (self.folder / "bugs").write_text("\n".join(bugs))

    def backend(self, timeout=60, budget=120, memory=2**30):
        self._backend.limits = Limits(timeout, budget, memory)
        return self._backend

    def run_all(
        self, *ops, mode="eager", dtype="float32", stop=None, repeat=(), accuracy="strict", **limits
    ):
        cells = [CellSpec(op, "", DType(dtype), mode, Check.FORWARD) for op in ops]
        work = CaseWork(
            cells=cells,
            level=Level.STANDARD,
            seed=0,
            classes=list(CaseClass),
            repeat=list(repeat),
            accuracy=accuracy,
        )
        return run_work(work, self.backend(**limits), stop or threading.Event())

    def run(self, op="rsqrt", **options):
        [report] = self.run_all(op, **options)
        return report

    def run_script(self, script):
        return run_script(script, self.env)


@pytest.fixture(scope="session")
def toy_devices(tmp_path_factory):
    cpu = ToyDevice("cpu", tmp_path_factory.mktemp("cpu"))
    devices = {"cpu": cpu, "chip": ToyDevice("chip", tmp_path_factory.mktemp("chip"), cpu)}
    yield devices
    for device in devices.values():
        device.backend().close()


@pytest.fixture
def toy(toy_devices):
    toy_devices["cpu"].plant()
    return toy_devices["cpu"]


@pytest.fixture
def toy_chip(toy_devices, toy):
    toy_devices["chip"].plant()
    return toy_devices["chip"]
