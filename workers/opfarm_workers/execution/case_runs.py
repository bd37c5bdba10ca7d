"""A case on one target, how it is judged, and the call that a runner makes for it."""

from dataclasses import dataclass
from typing import cast

from opfarm_models.messages.accuracy import AccuracyPolicy, Standard, rule_for
from opfarm_ops.accuracy import CANN, STRICT, Accuracy, of_table
from opfarm_ops.arguments import tensors_in
from opfarm_ops.calls import expression_of, operands_of
from opfarm_ops.cases import Case
from opfarm_ops.dtypes import NUMPY
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.standalone import Layout

_CLASS_ORDER = {case_class: rank for rank, case_class in enumerate(CaseClass)}
_HAS_RUN = (Status.OK, Status.RAISED, Status.ERROR_DROPPED, Status.CRASHED, Status.TIMED_OUT)


@dataclass(frozen=True, eq=False, slots=True)
class CaseRun:
    """It holds no arrays, so a shard can keep one for each of its cases."""

    case: Case
    target: Target
    accuracy: Accuracy = STRICT
    # It comes from an id and not from its op's samples, so it may be invalid, or of any size.
    is_named: bool = False

    @property
    def simplicity(self) -> tuple[int, int]:
        """Sorts first the case that best shows a failure: the most ordinary, then the smallest."""
        return _CLASS_ORDER[self.case.case_class], self.case.size

    def prepare(self) -> PreparedCase:
        return PreparedCase(self.case, self.target)


def accuracy_of(policy: AccuracyPolicy, op: str, dtype: str) -> Accuracy:
    rule = rule_for(policy, op, dtype)
    return of_table(*rule) if isinstance(rule, tuple) else CANN if rule is Standard.CANN else STRICT


def call_of(prepared: PreparedCase) -> Call:
    case = prepared.case
    differentiated = tensors_in({name: case.arguments[name] for name in case.wrt})
    operands = operands_of(prepared)
    return Call(
        expression=expression_of(case, prepared.target),
        inputs=operands.arrays,
        mode=prepared.target.mode,
        strided={name: cast(Layout, vars(each)) for name, each in operands.layouts.items()},
        host=tuple(name for name, tensor in case.tensors.items() if tensor.is_host),
        wrt=tuple(name for name, _ in differentiated),
        upstream=prepared.upstream if case.wrt else (),
        written=operands.written,
        repeats=case.repeats,
        tiles=case.tiles,
        tiled=case.tiled_names if case.tiles else (),
        library=case.op.libraries.get(prepared.target.runtime, ""),
        output_bytes=sum(
            each.right.size * NUMPY[each.dtype].itemsize for each in prepared.expected or ()
        ),
    )


def name_custom_kernels(outcome: Outcome, case: Case) -> None:
    """Paddle's log shows only the helpers that a custom op calls, which must not take its blame."""
    if outcome.status in _HAS_RUN:
        ends = ("", "_grad") if case.wrt else ("",)
        own = [(name + end, case.dtype.value) for name in case.op.kernels for end in ends]
        outcome.name_kernels([*own, *zip(outcome.kernels, outcome.dtypes, strict=False)])
