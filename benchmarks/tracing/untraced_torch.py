"""torch, with the parts that name kernels taken out."""

from opfarm_runner.protocol import Call, Kernel, Outcome
from opfarm_runner.runtimes.torch.eager import execute_eager
from opfarm_runner.runtimes.torch.runtime import Torch


class Untraced(Torch):
    def execute(self, call: Call) -> Outcome:
        return execute_eager(call, self._device)

    def _raisers(self, call: Call, message: str) -> tuple[Kernel, ...]:
        return ()
