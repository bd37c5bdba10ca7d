"""torch's CPU kernels, as a device that starts slowly and has the faults that it is told to."""

import os
import signal
import time

import numpy as np

from benchmarks.slow_start.device import KIND, Behaviour, count_start, key_of
from opfarm_runner.protocol import Call, FoundDevice, Outcome, Status
from opfarm_runner.runtimes.torch.runtime import Torch


class SlowTorch(Torch):
    def __init__(self, kind: str, index: int) -> None:
        super().__init__("cpu", index)
        self._behaviour = Behaviour.read()
        if kind == KIND:
            count_start()
            time.sleep(self._behaviour.start_seconds)

    @classmethod
    def devices(cls) -> list[FoundDevice]:
        return [FoundDevice(KIND, 0, KIND)]

    def execute(self, call: Call) -> Outcome:
        fault = self._behaviour.faults.get(key_of(call))
        if fault == "absent":
            return Outcome(Status.NO_KERNEL)
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        outcome = super().execute(call)
        if fault == "wrong":
            outcome.outputs = [np.asarray(each + each.dtype.type(1)) for each in outcome.outputs]
        return outcome
