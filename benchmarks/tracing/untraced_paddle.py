"""Paddle, with the parts that name kernels taken out."""

from opfarm_runner.protocol import Call, Outcome
from opfarm_runner.runtimes.paddle import kernel_log, pir
from opfarm_runner.runtimes.paddle.runtime import Paddle


class OneRun(Paddle):
    """It names kernels, but makes no call again without views."""

    def execute(self, call: Call) -> Outcome:
        outcome = super().execute(call)
        outcome.made_views = False
        return outcome

    def explain(self, error: Exception, call: Call) -> Outcome:
        outcome = super().explain(error, call)
        outcome.made_views = False
        return outcome


class Untraced(Paddle):
    def __init__(self, kind: str, index: int) -> None:
        for owner, name in (
            (kernel_log, "switch_on"),
            (kernel_log.KernelLog, "__enter__"),
            (kernel_log.KernelLog, "__exit__"),
            (kernel_log.KernelLog, "begin_program"),
            (pir, "_form_of"),
        ):
            setattr(owner, name, lambda *_: None)
        pir._steps_on_cpu[None] = []
        super().__init__(kind, index)
