"""A known bug, and a failing case laid out so that the bug can recognise it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opfarm_models.messages.reports import Failure
from opfarm_ops.dtypes import widen
from opfarm_ops.vocabulary import CellSpec, Check, DType
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_workers.execution.evidence import Evidence


@dataclass(frozen=True)
class Symptom:
    """`right`, `got` and `at` hold only the elements that are wrong."""

    failure: Failure
    arguments: dict[str, Any]
    evidence: Evidence

    @property
    def call(self) -> str:
        return self.evidence.call.expression

    @property
    def inputs(self) -> list[Array]:
        return [widen(array) for array in self.evidence.call.inputs.values()]

    @property
    def output(self) -> str:
        """The name of the output or gradient that is wrong, or nothing if no value is."""
        return self.evidence.mismatch.expected.name if self.evidence.mismatch else ""

    @property
    def wrong(self) -> Array:
        return self.evidence.mismatch.wrong if self.evidence.mismatch else np.zeros(0, bool)

    @property
    def right(self) -> Array:
        mismatch = self.evidence.mismatch
        return mismatch.expected.right[mismatch.wrong] if mismatch else np.zeros(0)

    @property
    def got(self) -> Array:
        mismatch = self.evidence.mismatch
        return mismatch.got[mismatch.wrong] if mismatch else np.zeros(0)

    def at(self, name: str) -> Array:
        """An argument of an elementwise op."""
        inputs = self.evidence.call.inputs
        value = widen(inputs[name]) if name in inputs else np.asarray(self.arguments[name])
        return np.broadcast_to(value, self.wrong.shape)[self.wrong] if self.output else self.got


@dataclass(frozen=True)
class KnownBug:
    """The last of `calls` should give `right`, and does not. `sign` knows that bug from others."""

    release: str
    op: str
    dtype: str
    what: str
    calls: Sequence[Call]
    right: Any
    sign: Callable[[Symptom], Any]

    @property
    def cell(self) -> CellSpec:
        call = self.calls[-1]
        check = Check.GRADIENT if call.wrt else Check.FORWARD
        return CellSpec(self.op, "", DType(self.dtype), call.mode, check)

    def shows_in(self, outcome: Outcome) -> bool:
        if outcome.status is not Status.OK:
            return outcome.status in (Status.RAISED, Status.CRASHED, Status.TIMED_OUT)
        got, right = widen(outcome.outputs[0]), np.asarray(self.right)
        if got.shape != right.shape:
            return True
        if got.dtype.kind != "f" or not right.any():
            return not np.array_equal(got, right) or (np.signbit(got) != np.signbit(right)).any()
        rtol = {"float64": 1e-12, "float32": 1e-5}.get(self.dtype, 1e-2)
        return not np.allclose(got, right, rtol=rtol, atol=1e-30)
