"""Cases: the calls of a cell, each with an id from which it can be rebuilt.

    add:float32(x=normal[2,3],y=normal[3].strided).grad(x,y).seed(7)

An id names no runtime or mode: a case has the same inputs wherever it runs.
"""

import ast
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from opfarm_ops.arguments import (
    CLASS_ORDER,
    Arguments,
    Tensor,
    class_of,
    parse_arguments,
    tensors_in,
    text_of,
)
from opfarm_ops.binding import Scope
from opfarm_ops.call_templates import template_for
from opfarm_ops.catalog import Catalog
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.dtypes import INEXACT, Array
from opfarm_ops.modes import mode_named
from opfarm_ops.samples import Sample, Tier
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, CellSpec, Check, DType, Level

MAX_ID_CHARS = 4000
MAX_ELEMENTS = 2**24
# Far enough from a job's seed that the next job's does not repeat them.
_THOROUGH_SEED_OFFSETS = (1_000_003, 2_000_003)
_ID = re.compile(
    r"(\w+):(\w+)(?::(\w+))?(\(.*?\))(\.raises|\.undefined)?"
    r"(?:\.grad\(([\w,]+)\))?(?:\.seed\((-?\d+)\))?"
)


@dataclass(frozen=True, eq=False)
class Case:
    """One call. `wrt` names the arguments to differentiate, and is empty in a forward check."""

    op: Op
    dtype: DType
    variant: DType | None
    arguments: Arguments
    wrt: tuple[str, ...] = ()
    must_raise: bool = False
    seed: int = 0
    is_undefined: bool = False

    @cached_property
    def id(self) -> str:
        head = ":".join(filter(None, (self.op.name, self.dtype, self.variant)))
        arguments = ",".join(f"{name}={text_of(value)}" for name, value in self.arguments.items())
        gradient = f".grad({','.join(self.wrt)})" if self.wrt else ""
        seed = f".seed({self.seed})" if self.seed else ""
        kind = ".raises" * self.must_raise + ".undefined" * self.is_undefined
        return f"{head}({arguments}){kind}{gradient}{seed}"

    @property
    def is_valid(self) -> bool:
        return not (self.must_raise or self.is_undefined)

    @cached_property
    def case_class(self) -> CaseClass:
        return class_of([v for name, v in self.arguments.items() if name not in self.op.settings])

    @cached_property
    def tensors(self) -> dict[str, Tensor]:
        return dict(tensors_in(self.arguments))

    @property
    def size(self) -> int:
        """The number of input elements."""
        return sum(tensor.size for tensor in self.tensors.values())

    def draw(self, name: str, tensor: Tensor) -> Array:
        return tensor.draw(self.dtype, f"{self.op.name}/{self.seed}/{name}")

    def inputs(self) -> dict[str, Array]:
        """Drawn anew at each call, so that a list of cases holds no arrays."""
        return {name: self.draw(name, tensor) for name, tensor in self.tensors.items()}

    def scope(self, target: Target) -> Scope:
        """The arguments, with tensors yet to be drawn."""
        context = {"dtype": self.dtype, "variant": self.variant, "target": target, "wrt": self.wrt}
        return Scope(self.arguments, self.op.defaults, context)

    def conventions(self, target: Target) -> list[Convention]:
        found = self.op.conventions_on(target)
        return [each for each in found if not each.when or self.scope(target)(each.when)]

    def allows_anything(self, target: Target) -> bool:
        """Whether any result or exception is fine."""
        is_possible = any(each.anything for each in self.op.conventions)
        return self.is_undefined or (
            is_possible and any(each.anything for each in self.conventions(target))
        )

    def has_answer(self, target: Target) -> bool:
        return self.is_valid and not self.allows_anything(target)

    def exists_on(self, target: Target) -> bool:
        has_view = any(tensor.is_strided for tensor in self.tensors.values())
        if has_view and not mode_named(target.mode).takes_views:
            return False
        if any(each.absent or (each.anything and self.wrt) for each in self.conventions(target)):
            return False
        return template_for(self.op, target, self.scope(target)) is not None


def cases_of(
    op: Op,
    cell: CellSpec,
    target: Target,
    level: Level = Level.STANDARD,
    seed: int = 0,
    classes: Collection[CaseClass] = tuple(CaseClass),
) -> list[Case]:
    """The cases of a cell, in a fixed order: ordinary ones first."""
    costly = mode_named(target.mode).builds_programs
    standard = Tier.CORE if costly else Tier.BROAD
    last = {Level.SMOKE: Tier.SMOKE, Level.STANDARD: standard}.get(level, Tier.THOROUGH)
    variant = DType(cell.variant) if cell.variant else None
    planned = _plan(op, cell.dtype, variant, cell.check, last, seed)
    cases = [case for case in planned if case.exists_on(target)]
    if level is Level.SMOKE and costly:
        cases = cases[:1]
    return [case for case in cases if case.case_class in classes]


@lru_cache(maxsize=64)
def _plan(
    op: Op, dtype: DType, variant: DType | None, check: Check, last: Tier, seed: int
) -> list[Case]:
    cases: dict[str, Case] = {}
    for sample in Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples):
        if sample.tier <= last and sample.check in (None, check):
            case = Case(
                op,
                dtype,
                variant,
                sample.arguments,
                (),
                sample.must_raise,
                seed,
                sample.is_undefined,
            )
            for tier, each in _checks(case, sample, check):
                if tier <= last:
                    cases.setdefault(each.id, each)
                if last is Tier.THOROUGH and tier <= Tier.CORE:
                    cases |= {again.id: again for again in _reseeded(each)}
    return sorted(cases.values(), key=lambda case: CLASS_ORDER.index(case.case_class))


def _checks(case: Case, sample: Sample, check: Check) -> Iterator[tuple[int, Case]]:
    if check is Check.FORWARD:
        yield sample.tier, case
        return
    wrt = tuple(name for name in case.op.gradient if _is_differentiable(case, name))
    if not wrt or (case.case_class is CaseClass.SPECIAL and not sample.check):
        return
    yield sample.tier, replace(case, wrt=wrt)
    # Kernels take other paths when only one gradient is wanted.
    if len(wrt) > 1:
        yield from ((sample.tier + 1, replace(case, wrt=(name,))) for name in wrt)


def _is_differentiable(case: Case, name: str) -> bool:
    tensors = [tensor for _, tensor in tensors_in({name: case.arguments.get(name)})]
    return bool(tensors) and all(
        (tensor.dtype or case.dtype) in INEXACT and not tensor.is_host for tensor in tensors
    )


def _reseeded(case: Case) -> list[Case]:
    if not (case.is_valid and case.size):
        return []
    return [replace(case, seed=case.seed + offset) for offset in _THOROUGH_SEED_OFFSETS]


def case_from_id(case_id: str, catalog: Catalog) -> Case:
    """Rebuild any case, shrunk ones too. Raises ValueError for text that is no case id."""
    parts = _ID.fullmatch(case_id.strip()) if len(case_id) <= MAX_ID_CHARS else None
    if not parts:
        raise ValueError(
            f"{case_id[:200]!r} is not a case id, such as rsqrt:float32(x=positive[3])"
        )
    name, dtype, variant, arguments, kind, wrt, seed = parts.groups()
    try:
        call = ast.parse(f"call{arguments}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError("every argument needs a name")
        parsed = parse_arguments(call)
        text_of(list(parsed.values()))
    except (SyntaxError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(f"cannot read the arguments of {case_id[:200]!r}: {error!r}") from None
    case = Case(
        catalog.resolve(name),
        DType(dtype),
        DType(variant) if variant else None,
        parsed,
        tuple(wrt.split(",")) if wrt else (),
        kind == ".raises",
        int(seed or 0),
        kind == ".undefined",
    )
    if case.is_undefined and case.wrt:
        raise ValueError(f"{case_id[:200]!r} is undefined, and so has no gradient")
    if case.size > MAX_ELEMENTS:
        raise ValueError(f"{case_id[:200]!r} has more than {MAX_ELEMENTS:,} input elements")
    return case
