"""A failing run, laid out again in full for a report or a script."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from opfarm_ops.allowances import Allowance
from opfarm_ops.chance import Score
from opfarm_ops.expectations import Expected, expectations
from opfarm_ops.judge import judge
from opfarm_ops.mismatches import Mismatch
from opfarm_runner.protocol import Array, Call
from opfarm_workers.execution.case_results import CaseResult
from opfarm_workers.execution.case_runs import call_of


@dataclass(frozen=True)
class Evidence:
    call: Call
    expected: Sequence[Expected]
    outputs: Sequence[Array]
    mismatch: Mismatch | None
    score: Score | None = None

    @classmethod
    def of(cls, failure: CaseResult, allowances: Sequence[Allowance]) -> Self:
        prepared = failure.run.prepare()
        call, outputs = call_of(prepared), failure.outcome.outputs
        if failure.outcome.without_views:
            call = call.without_views()
        if prepared.case.must_raise:
            return cls(call, (), outputs, None)
        judgement = judge(prepared, outputs, allowances, failure.run.accuracy)
        return cls(call, expectations(prepared), outputs, judgement.mismatch, judgement.score)
