"""The record that declares an op. docs/how-to/add-an-op.md shows how to write one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

from opfarm_ops.binding import Formula, signature_of
from opfarm_ops.budgets import ELEMENTWISE, Budget
from opfarm_ops.dtypes import FLOATS, Array
from opfarm_ops.modes import mode_named
from opfarm_ops.targets import Target, selects
from opfarm_ops.vocabulary import DType

# An expression over the arguments' names, or a formula that picks one (None: no such call).
Spelling: TypeAlias = str | Formula
Gradient: TypeAlias = Mapping[str, Formula]
OutputDTypes: TypeAlias = DType | Sequence[DType | None] | Formula


@dataclass(frozen=True)
class Claim:
    """Something that must hold of outputs with no single right value, to within `eps x scale`."""

    what: str
    got: Array
    right: Array
    scale: Any = None


class Trial(StrEnum):
    """The calls that a case of a random op may make, in their order."""

    FIRST = "first"
    SECOND = "second"  # with no new seed
    SAME_SEED = "same_seed"
    OTHER_SEED = "other_seed"


@dataclass(frozen=True)
class Statistic:
    """A test of a random op, as an expression that both the judge and a script evaluate.

    `source` may use `np`, each trial's output in float64, a gradient such as `dx`, and `names`:
    arrays, numbers, and functions that need only numpy. If it `is_exact`, it marks wrong elements.
    Otherwise it gives scores, each of which a right kernel takes past any `z` with a chance of at
    most `2 exp(-z^2 / 2)`. `describe(evaluate, index)` puts the worst one into words.
    """

    cause: str
    source: str
    names: Mapping[str, Any]
    describe: Callable[[Callable[[str], Any], tuple[Any, ...]], str]
    is_exact: bool = False


@dataclass(frozen=True, eq=False)
class Convention:
    """Behaviour that is not a defect, `on` some targets and `when` the arguments are so.

    `reference`, `gradient`, `result`, `verify` and the budgets replace the op's own. `also` and
    `also_gradient` give a second accepted answer. The `unspecified` formulas mark elements that
    may be anything. With `absent`, the runtime has no such call, and the case is not made. With
    `may_raise`, an exception makes the case unsupported, but any result is still judged. With
    `anything`, any result or exception is fine, no reference is computed, and there is no gradient
    check; a crash, a hang or a changed input still fails.

    If two replace the same part, the later one wins. `on` is read by `targets.selects`.
    """

    reason: str
    on: str = ""
    when: Formula | None = None
    reference: Formula | None = None
    gradient: Gradient | None = None
    result: OutputDTypes | None = None
    budget: Budget | Formula | None = None
    gradient_budget: Budget | Formula | None = None
    verify: Formula | None = None
    also: Formula | None = None
    also_gradient: Gradient | None = None
    unspecified: Formula | None = None
    unspecified_gradient: Formula | None = None
    absent: bool = False
    may_raise: bool = False
    anything: bool = False


def refused(reason: str, on: str, when: Formula) -> Convention:
    """Calls that a runtime turns down on purpose, or does not have."""
    return Convention(reason, on=on, when=when, absent=True)


def require(holds: object, rule: str) -> None:
    """For a reference to reject arguments that numpy would take and the op does not."""
    if not holds:
        raise ValueError(f"the arguments do not fit the rule: {rule}")


@dataclass(frozen=True, eq=False)
class Op:
    """An operator, under its name in Paddle's public API.

    docs/reference/declarations.md has the common fields. The others are:

    - `result`: the output dtypes. By default floats have the cell's, and the rest the reference's.
    - `promotes`: integer inputs reach the reference as floats.
    - `verify`: gives `Claim`s about `got`, for outputs with no single right value.
    - `kinks`: any gradient between the two one-sided slopes is accepted.
    - `settings`: arguments that do not affect a case's class, such as a norm's `p=inf`.
    - `aliases`, `kernels`: other names for the op, and its own Paddle kernels.

    A formula may name the call's arguments, `dtype`, `variant` and `target`, and `out` once the
    reference has run. In a gradient it may also name `dy`, `forward`, and `wrt`, the input that is
    differentiated (in a convention's `when`, all of them). `samples`, spellings, `result` and
    `when` see tensors before they are drawn, with only `shape`, `ndim`, `size` and `dtype`.

    A random op's `statistics` may also name `trials` and `dy`. Beyond Paddle and torch its
    spelling must use `seed`, and a spelling with several outputs must be a list: `[*f(x)]`.
    """

    name: str
    reference: Formula
    samples: Formula
    dtypes: tuple[DType, ...] = FLOATS
    variants: tuple[DType, ...] = ()
    result: OutputDTypes | None = None
    promotes: bool = False
    budget: Budget | Formula = ELEMENTWISE
    verify: Formula | None = None
    gradient: Gradient = field(default_factory=dict)
    gradient_budget: Budget | Formula | None = None
    gradient_dtypes: tuple[DType, ...] = FLOATS
    kinks: bool = False
    elementwise: bool = False
    settings: tuple[str, ...] = ()
    conventions: Sequence[Convention] = ()
    paddle: Spelling | None = None
    legacy: Spelling | None = None
    lite: Spelling | None = None
    torch: Spelling | None = None
    onnx: Spelling | None = None
    other_runtimes: Mapping[str, Spelling] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()
    kernels: tuple[str, ...] = ()
    family: str = ""
    # Without a `legacy` or `lite` spelling it uses Paddle's, whose API appends the old operators.
    old_ir: bool = False
    # Gives a random op's `Statistic`s. Its reference then draws one right answer from `rng`.
    statistics: Formula | None = None
    # By runtime, the library of a custom op: a `.so` file, or a module that loads one.
    libraries: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_random(self) -> bool:
        return self.statistics is not None

    @property
    def differentiable(self) -> bool:
        return bool(self.gradient)

    @cached_property
    def spellings(self) -> Mapping[str, Spelling]:
        """By runtime. Paddle's `legacy` mode has its own, since it calls ops and not the API."""
        known = {
            "paddle": self.paddle,
            "paddle-lite": self._or_paddles(self.lite),
            "torch": self.torch,
            "onnxruntime": self.onnx,
        }
        return {name: how for name, how in known.items() if how} | dict(self.other_runtimes)

    @property
    def runtimes(self) -> tuple[str, ...]:
        return tuple(self.spellings)

    def spelling(self, runtime: str, mode: str) -> Spelling | None:
        if runtime == "paddle" and mode_named(mode).calls_legacy_ops:
            return self._or_paddles(self.legacy)
        return self.spellings.get(runtime)

    def _or_paddles(self, own: Spelling | None) -> Spelling | None:
        return self.paddle if own is None and self.old_ir else own

    def borrows_spelling(self, runtime: str, mode: str) -> bool:
        """Whether Paddle's spelling stands in for a `legacy` or `lite` one."""
        if runtime == "paddle-lite":
            return self.old_ir and self.lite is None and runtime not in self.other_runtimes
        is_legacy = runtime == "paddle" and mode_named(mode).calls_legacy_ops
        return is_legacy and self.old_ir and self.legacy is None

    def caller_on(self, target: Target) -> Target:
        """Whose API takes the call. A model for Paddle-Lite is written by the last Paddle 2."""
        if target.runtime == "paddle-lite" and self.borrows_spelling(target.runtime, target.mode):
            return replace(target, runtime="paddle", mode="legacy", version="2.6")
        return target

    @cached_property
    def defaults(self) -> Mapping[str, Any]:
        """The reference's default arguments, which are those of Paddle's API."""
        signature = signature_of(self.reference)
        return signature.defaults if signature else {}

    def conventions_on(self, target: Target) -> list[Convention]:
        return list(_conventions_on(self, target))

    def under(self, conventions: Iterable[Convention]) -> "Op":
        """This op with the parts that these conventions replace."""
        return _under(self, tuple(conventions))


@lru_cache(maxsize=64)
def _under(op: Op, conventions: tuple[Convention, ...]) -> Op:
    changes = {
        name: part
        for convention in conventions
        for name in _REPLACEABLE
        if (part := getattr(convention, name)) is not None
    }
    return replace(op, **changes) if changes else op


@lru_cache(maxsize=64)
def _conventions_on(op: Op, target: Target) -> list[Convention]:
    caller = op.caller_on(target)
    return [c for c in op.conventions if selects(c.on, target) or selects(c.on, caller)]


_REPLACEABLE = {f.name for f in fields(Convention)} & {f.name for f in fields(Op)}
