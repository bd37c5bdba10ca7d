"""What a runtime's table holds, and the kinds of row that several tables use."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from opfarm_ops.arguments import tensors_in
from opfarm_ops.binding import Formula
from opfarm_ops.declaration import Convention, Op, Spelling
from opfarm_ops.targets import Target, selects
from opfarm_ops.vocabulary import DType

# Names separated by spaces, or a test.
OpSelector = str | Callable[[Op], bool]
Quirk = tuple[OpSelector, Convention]


@dataclass(frozen=True)
class WritingForms:
    """How a framework writes a result into a tensor that it is given: `x.add_(y)`, or `out=`."""

    # For a function of `F`, whether it takes `inplace=True`. Otherwise its name gains a `_`.
    takes_inplace: Callable[[str], bool]
    # The functions of `F` that are in place only as methods.
    methods: tuple[str, ...]
    # A pattern for the errors by which it says that an op has no such form.
    lacks_form: str
    # In place, a result of another dtype changes the tensor's. Otherwise it is converted.
    changes_dtype: bool = False
    # `out=` names the memory to fill. Otherwise it names a tensor, which may get new memory.
    out_is_memory: bool = True
    differentiates_out: bool = False
    # Its arithmetic in place takes a number, as in `x.mul_(0.5)`.
    takes_numbers: bool = False


@dataclass(frozen=True)
class RuntimeTable:
    name: str
    quirks: Sequence[Quirk] = ()
    has_gradients: bool = True
    # An argument that a case leaves out is left out of the call, which tests the default.
    uses_own_defaults: bool = False
    dtype_source: Callable[[DType], str] = lambda dtype: repr(dtype.value)
    # By op: the releases that had another call, and that call.
    older_calls: Mapping[str, tuple[str, Spelling]] = field(default_factory=dict)
    # The same for the releases that need another call from some release on. These come first.
    newer_calls: Mapping[str, tuple[str, Spelling]] = field(default_factory=dict)
    # Without these, the runtime gets no such calls, and of the layouts only `strided`.
    writing_forms: WritingForms | None = None

    def other_call(self, op: Op, target: Target) -> Spelling | None:
        rows = (
            calls[op.name] for calls in (self.newer_calls, self.older_calls) if op.name in calls
        )
        return next((call for on, call in rows if selects(on, target)), None)

    def conventions_for(self, op: Op) -> list[Convention]:
        return [
            replace(convention, on=convention.on or self.name)
            for ops, convention in self.quirks
            if (ops(op) if callable(ops) else op.name in ops.split())
        ]


def quirk(ops: OpSelector, reason: str, when: Formula | None = None, **fields: Any) -> Quirk:
    """A `Convention` of these ops. Without `on`, it holds in all the runtime's releases."""
    return ops, Convention(reason, when=when, **fields)


refused = partial(quirk, absent=True)


def only_for(ops: str, dtypes: Sequence[DType], on: str = "") -> Quirk:
    reason = "the runtime defines the op for other dtypes only"
    return refused(ops, reason, lambda dtype: dtype not in dtypes, on=on)


def no_negative_indices(ops: str, on: str = "") -> Quirk:
    def has_negatives(**arguments: Any) -> bool:
        return any(each.values.name == "negative_index" for _, each in tensors_in(arguments))

    return refused(ops, "indices do not count from the end", has_negatives, on=on)


def zero_copies_the_extent(on: str = "") -> Quirk:
    reason = "before Paddle 3, which Paddle-Lite follows, a 0 always copied the extent"
    return quirk("reshape", reason, lambda x: not x.size, on=on, may_raise=True)
