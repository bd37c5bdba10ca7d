"""A case, which is one call, and the id from which it can be rebuilt.

    add:float32(x=normal[2,3],y=normal[3].strided).grad(x,y).seed(7)

An id names no runtime or mode: a case has the same inputs wherever it runs.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from opfarm_ops.arguments import (
    Arguments,
    Tensor,
    class_of,
    map_tensors,
    tensors_in,
    text_of,
)
from opfarm_ops.binding import Scope
from opfarm_ops.call_templates import fill, template_for
from opfarm_ops.catalog import Catalog, UnknownOpError
from opfarm_ops.declaration import Convention, Op, require
from opfarm_ops.dtypes import Array
from opfarm_ops.id_errors import advice
from opfarm_ops.id_syntax import ParsedId
from opfarm_ops.layouts import STRIDED, View
from opfarm_ops.modes import mode_named
from opfarm_ops.quirks import table_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, DType
from opfarm_ops.writing_calls import in_place_call, out_call

# What a worker can run is bounded by its memory, long before this.
MAX_ELEMENTS = 2**36
MAX_REPEATS = 100_000
MAX_TILED_ELEMENTS = 2**33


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
    in_place: str = ""  # the argument that the call changes, in place of returning a result
    out: tuple[View, ...] = ()  # of each tensor that is passed as `out=`
    dy: View | None = None  # of the upstream gradients
    repeats: int = 0
    tiles: int = 0  # how many times the rows of its inputs are given

    @cached_property
    def id(self) -> str:
        head = ":".join(filter(None, (self.op.name, self.dtype, self.variant)))
        arguments = ",".join(f"{name}={text_of(value)}" for name, value in self.arguments.items())
        gradient = f".grad({','.join(self.wrt)})" if self.wrt else ""
        gradient += f".dy({self.dy.text})" if self.dy else ""
        in_place = f".inplace({self.in_place})" if self.in_place else ""
        out = f".out({','.join(view.text for view in self.out)})" if self.out else ""
        seed = f".seed({self.seed})" if self.seed else ""
        long = f".repeated({self.repeats})" if self.repeats else ""
        long += f".tiled({self.tiles})" if self.tiles else ""
        kind = ".raises" * self.must_raise + ".undefined" * self.is_undefined
        return f"{head}({arguments}){kind}{in_place}{out}{gradient}{seed}{long}"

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

    @property
    def tiled_names(self) -> list[str]:
        """The inputs that have the call's rows, while the others are broadcast or are weights."""
        sent = {name: x for name, x in self.tensors.items() if x.ndim and not x.is_host}
        forms = {name: (x.ndim, x.shape[0]) for name, x in sent.items()}
        return [name for name, form in forms.items() if form == max(forms.values())]

    @property
    def tile_size(self) -> int:
        return max((self.tensors[name].size for name in self.tiled_names), default=0)

    def draw(self, name: str, tensor: Tensor) -> Array:
        return tensor.draw(self.dtype, f"{self.op.name}/{self.seed}/{name}")

    def inputs(self) -> dict[str, Array]:
        """Drawn anew at each call, so that a list of cases holds no arrays."""
        inputs = {name: self.draw(name, tensor) for name, tensor in self.tensors.items()}
        for name, tensor in self.tensors.items():
            if other := tensor.view and tensor.view.shares_with:
                rule = (
                    f"{name} can be {other} only if that is another tensor of its shape and dtype"
                )
                require(self.can_share(other, tensor.shape, tensor.dtype), rule)
                inputs[name] = inputs[other]
        return inputs

    def can_share(self, name: str, shape: tuple[int, ...], dtype: DType | None) -> bool:
        """Whether a tensor of this shape and dtype can be the argument `name`."""
        tensor = self.tensors.get(name)
        if tensor is None or tensor.is_host or (tensor.view and tensor.view.shares_with):
            return False
        return (tensor.shape, tensor.dtype or self.dtype) == (shape, dtype or self.dtype)

    def with_tensors(self, change: Callable[[str, Tensor], Tensor]) -> "Case":
        arguments = {name: map_tensors(name, each, change) for name, each in self.arguments.items()}
        return replace(self, arguments=arguments)

    @property
    def out_names(self) -> list[str]:
        return ["out"] if len(self.out) == 1 else [f"out_{at}" for at in range(len(self.out))]

    @property
    def writes(self) -> bool:
        """Whether the call leaves its result in a tensor that it is given."""
        return bool(self.in_place or self.out)

    @property
    def needs_copies(self) -> bool:
        """Whether the call needs other kernels than the op's, to move or convert its elements."""
        if self.op.elementwise and any(t.dtype != t.values.dtype for t in self.tensors.values()):
            return True
        has_views = any(each.view for each in self.tensors.values())
        return bool(self.out or (self.in_place and (self.wrt or has_views)))

    def scope(self, target: Target) -> Scope:
        """The arguments, with tensors yet to be drawn."""
        context = {"dtype": self.dtype, "variant": self.variant, "target": target, "wrt": self.wrt}
        return Scope(self.arguments, self.op.defaults, context)

    def conventions(self, target: Target) -> list[Convention]:
        return list(_conventions_of(self, target))

    def allows_anything(self, target: Target) -> bool:
        """Whether any result or exception is fine."""
        is_possible = any(each.anything for each in self.op.conventions)
        return self.is_undefined or (
            is_possible and any(each.anything for each in self.conventions(target))
        )

    def has_answer(self, target: Target) -> bool:
        return self.is_valid and not self.allows_anything(target)

    def is_plain(self, target: Target) -> bool:
        """An ordinary, valid call on contiguous tensors that changes none of them."""
        has_views = self.writes or self.dy or any(each.view for each in self.tensors.values())
        return not has_views and self.case_class is CaseClass.ORDINARY and self.has_answer(target)

    def exists_on(self, target: Target) -> bool:
        try:
            return self._has_call(target)
        except (LookupError, ArithmeticError, ValueError):
            # A spelling may need the extent of an axis, which an undefined call need not have.
            if self.is_undefined:
                return False
            raise

    def _has_call(self, target: Target) -> bool:
        if not self._fits(target):
            return False
        if any(each.absent or (each.anything and self.wrt) for each in self.conventions(target)):
            return False
        if self.writes:
            return self.call_on(target) is not None
        return template_for(self.op, target, self.scope(target)) is not None

    def _fits(self, target: Target) -> bool:
        mode, views = mode_named(target.mode), {each.view for each in self.tensors.values()}
        if (views - {None} or self.out or self.dy) and not mode.takes_views:
            return False
        if (self.in_place and not mode.takes_in_place) or (self.writes and self.op.is_random):
            return False
        if (forms := table_of(target.runtime).writing_forms) is None:
            return not (self.writes or self.dy or views - {None, STRIDED})
        return forms.differentiates_out or not (self.out and self.wrt)

    def call_on(self, target: Target) -> str | None:
        """The call in the target's words, if it has them."""
        scope, forms = self.scope(target), table_of(target.runtime).writing_forms
        if (template := template_for(self.op, target, scope)) is None:
            return None
        call = fill(template, self.op, target, scope)
        if self.in_place:
            if not forms:
                return None
            own = tuple(name for name, each in self.tensors.items() if each.dtype is None)
            return in_place_call(call, self.in_place, own, tuple(self.tensors), forms)
        return out_call(call, tuple(self.out_names)) if self.out else call


@lru_cache(maxsize=4096)
def _conventions_of(case: Case, target: Target) -> list[Convention]:
    """Listing, making and reporting a case each ask for them."""
    found, scope = case.op.conventions_on(target), case.scope(target)
    return [each for each in found if not each.when or scope(each.when)]


def case_from_id(case_id: str, catalog: Catalog) -> Case:
    """Rebuild any case, shrunk ones too. Raises `CaseIdError` for text that is no case id."""
    return case_of(ParsedId(case_id), catalog)


def case_of(parsed: ParsedId, catalog: Catalog) -> Case:
    try:
        op = catalog.resolve(parsed.op)
    except UnknownOpError as error:
        raise parsed.error_in("op", str(error)) from None
    case = Case(
        op,
        _dtype(parsed, "dtype", parsed.dtype),
        _dtype(parsed, "variant", parsed.variant) if parsed.variant else None,
        parsed.arguments,
        wrt=parsed.names("grad"),
        must_raise=parsed.has("raises"),
        seed=parsed.number("seed"),
        is_undefined=parsed.has("undefined"),
        in_place="".join(parsed.names("inplace")),
        out=parsed.views("out"),
        dy=next(iter(parsed.views("dy")), None),
        repeats=parsed.number("repeated", least=1),
        tiles=parsed.number("tiled", least=1),
    )
    _check_form(case, parsed)
    _check_size(case, parsed)
    return case


def _dtype(parsed: ParsedId, part: str, text: str) -> DType:
    try:
        return DType.parse(text)
    except ValueError:
        hint = advice(text, DType, f"use one of {', '.join(DType)}")
        raise parsed.error_in(part, f"unknown dtype {text[:50]}; {hint}") from None


def _check_form(case: Case, parsed: ParsedId) -> None:
    if case.is_undefined and case.wrt:
        raise parsed.error_in("grad", "this call is undefined, and so has no gradient")
    if case.writes and (not case.is_valid or (case.in_place and case.out)):
        problem = "this must be a valid call, and either in place or with `out`"
        raise parsed.error_in("out" if case.out else "inplace", problem)
    if case.in_place and case.in_place not in case.tensors:
        hint = advice(case.in_place, case.tensors, f"it has {', '.join(case.tensors) or 'none'}")
        problem = f"this call has no tensor argument {case.in_place}; {hint}"
        raise parsed.error_in("inplace", problem, case.in_place)
    if case.dy and not case.wrt:
        raise parsed.error_in("dy", "`dy` follows `grad`")
    if case.dy and case.dy.shares_with is not None:
        raise parsed.error_in("dy", "`dy` takes one layout, and it may not be `same_as`")
    has_views = case.writes or any(each.view for each in case.tensors.values())
    if case.tiles and (case.wrt or has_views or not case.is_valid):
        raise parsed.error_in("tiled", "this is tiled, so it must be a plain forward call")


def _check_size(case: Case, parsed: ParsedId) -> None:
    spans = (
        each.view.span(each.shape) for each in case.tensors.values() if each.view and each.size
    )
    if case.size > MAX_ELEMENTS or sum(spans) > 2 * MAX_ELEMENTS:
        problem = f"more than {MAX_ELEMENTS:,} input elements, or twice that with their gaps"
        raise parsed.error_in("arguments", f"this call has {problem}")
    if case.repeats > MAX_REPEATS:
        raise parsed.error_in("repeated", f"this call has more than {MAX_REPEATS:,} repeats")
    if case.tiles and not 0 < case.tiles * case.tile_size <= MAX_TILED_ELEMENTS:
        raise parsed.error_in("tiled", f"a call must tile 1 to {MAX_TILED_ELEMENTS:,} elements")
