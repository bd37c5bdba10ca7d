"""A failing run, laid out again in full for a report or a script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from opfarm_ops.allowances import Allowance
from opfarm_ops.expectations import Expected, expectations
from opfarm_ops.judge import Mismatch, judge
from opfarm_runner.protocol import Array, Call
from opfarm_workers.execution.case_results import Observation


@dataclass(frozen=True)
class Evidence:
    call: Call
    expected: Sequence[Expected]
    outputs: Sequence[Array]
    mismatch: Mismatch | None

    @classmethod
    def of(cls, failure: Observation, allowances: Sequence[Allowance]) -> Self:
        trial, call = failure.subject.prepare()
        outputs = failure.outcome.outputs
        if trial.case.must_raise:
            return cls(call, (), outputs, None)
        return cls(call, expectations(trial), outputs, judge(trial, outputs, allowances).mismatch)
