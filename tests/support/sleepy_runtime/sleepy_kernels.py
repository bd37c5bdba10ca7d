"""The `sleepy` runtime: numpy, slowed down by sleeping. tests/support/sleepy.py controls it."""

import json
import os
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from opfarm_runner.protocol import Description, FoundDevice, Outcome, Status
from opfarm_runner.runtime import COMMON_SCOPE, Runtime, evaluate

_CONTROL = Path(os.environ["SLEEPY_FOLDER"])
_SECONDS = float(os.environ["SLEEPY_SECONDS"])
_MODELS = os.environ.get("SLEEPY_CHIPS", "").splitlines()
_HOST = os.environ.get("SLEEPY_HOST")
_PID_BYTES = 8
_MB = 2**20

try:
    from sleepy_build import WRONG_ON_CHIPS
except ImportError:
    WRONG_ON_CHIPS = ()


class SleepyKernels(Runtime):
    _first_shard = None

    @classmethod
    def devices(cls):
        return [FoundDevice("sleepy", index, model) for index, model in enumerate(_MODELS)]

    def describe(self):
        return Description(modes=["eager"], versions={"sleepy": np.__version__})

    def execute(self, call):
        if call.wrt or any(x.dtype not in (np.float32, np.float64) for x in call.inputs.values()):
            return Outcome(Status.NO_KERNEL)
        fault = self._fault_in(call)
        if fault == "absent":
            return Outcome(Status.NO_KERNEL)
        stage = self._stage()
        number = _count_call(stage)
        _fall_into_trap(call, stage, number)
        # As a kernel's compiler would, so that a full disk makes the call fail.
        Path(f"compiled-{number}").write_text(call.expression)
        time.sleep(_SECONDS)
        with np.errstate(all="ignore"):
            outputs = evaluate(call, {**COMMON_SCOPE, "abort": lambda _: os.abort()}, call.inputs)
        if fault == "wrong":
            outputs = [output + 1 for output in outputs]
        return Outcome(Status.OK, [np.array(output) for output in outputs])

    def _fault_in(self, call):
        if self.kind == "cpu":
            return None
        if call.expression in WRONG_ON_CHIPS:
            return "wrong"
        faults = json.loads((_CONTROL / "faults").read_text())
        return faults.get(_MODELS[self.index], {}).get(call.expression)

    def _stage(self):
        if _HOST and self.kind == "cpu":
            return "cpu_control"
        with suppress(FileNotFoundError):
            shard, stage = json.loads((_CONTROL / f"shard-of-{_HOST}").read_text())
            self._first_shard = self._first_shard or shard
            return "kept_runner" if stage == "first_run" and shard != self._first_shard else stage
        return "first_run"


def _count_call(stage):
    """Its number among all runners' calls in that stage, from 1."""
    with (_CONTROL / "calls" / stage).open("ab", buffering=0) as calls:
        calls.write(b"%*d" % (_PID_BYTES, os.getpid()))
        return calls.tell() // _PID_BYTES


def _fall_into_trap(call, stage, number):
    try:
        trap = json.loads((_CONTROL / "trap").read_text())
    except FileNotFoundError:
        return
    if trap["stage"] != stage or trap["call"] not in (number, call.expression):
        return
    cell = _CONTROL / "held" / str(os.getpid())
    cell.touch()
    while cell.exists():
        time.sleep(0.02)
    if (meal := _CONTROL / "meal").exists():
        _eaten = b"x" * (int(meal.read_text()) * _MB)
        time.sleep(600)
