"""The cases that follow from any op's own: other layouts, writing calls, and a shape used again."""

import itertools
import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from random import Random

from opfarm_ops.arguments import Tensor, tensors_in, text_of
from opfarm_ops.case_ids import Case
from opfarm_ops.dtypes import INEXACT, Array
from opfarm_ops.layouts import ALIGNED, STRIDED, View
from opfarm_ops.modes import mode_named
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.quirks import table_of
from opfarm_ops.samples import OMITTED, Tier
from opfarm_ops.targets import Target
from opfarm_ops.writing_calls import is_operator

_UNALIGNED, _ROW_GAPS, _TRANSPOSED = View("offset", 1), View("padded", 3), View("transposed")
_FAR_ROWS = View("padded", 2**16)
_MOST_FAR_ROWS = 8
_REPEATED_ROWS = View("expanded", 0)
_INPUT_VIEWS = (
    *(ALIGNED, _UNALIGNED, STRIDED, _TRANSPOSED, View("channels_last"), _ROW_GAPS, _FAR_ROWS),
    *(_REPEATED_ROWS, View("expanded", -1), View("overlapped")),
)
# For one input alone, while the others stay contiguous.
_LONE_VIEWS = (_TRANSPOSED, _UNALIGNED, _REPEATED_ROWS)
_WRITTEN_VIEWS = (ALIGNED, _UNALIGNED, STRIDED, _TRANSPOSED, _ROW_GAPS)
_UPSTREAM_VIEWS = (_UNALIGNED, STRIDED, _TRANSPOSED, _REPEATED_ROWS, View("expanded", -1))
# Each element of these is drawn on its own, so they are as valid with any of them repeated.
_INDEPENDENT = ("normal", "uniform", "positive", "nonzero", "integers", "index", "mask")

_SQUARE = (19, 19)
_SMALL = 5000
_LARGE = 2**17
# Each try may cost a run of the reference.
_MOST_TRIES = 6
_SPREAD_OVER = 12
_SEED_OFFSET = 3_000_017


@dataclass(frozen=True, eq=False)
class _Base:
    """An ordinary, valid case with plain tensors."""

    case: Case
    target: Target

    @cached_property
    def prepared(self) -> PreparedCase | None:
        """None if the reference raises, in whatever way numpy does."""
        try:
            prepared = PreparedCase(self.case, self.target)
            return prepared if prepared.output_dtypes else None
        except Exception:
            return None

    @property
    def outputs(self) -> list[Array]:
        return self.prepared.outputs if self.prepared else []

    @cached_property
    def in_place(self) -> str:
        """The argument that the op's in-place form would change, if its result can fit there."""
        if len(self.case.tensors) > 3 and len(self.outputs) != 1:
            return ""  # That is quicker to find out than to spell the call for each tensor.
        if self.case.op.elementwise and is_operator(self.case.call_on(self.target) or ""):
            return ""  # The call with two tensors tests that kernel in place.
        forms = (replace(self.case, in_place=name) for name in self.case.tensors)
        return next((each.in_place for each in forms if self.allows(each)), "")

    def allows(self, variation: Case) -> bool:
        if not variation.exists_on(self.target):
            return False
        if not (variation.writes and (prepared := self.prepared)):
            return not variation.writes
        try:
            return bool(prepared.written_dtypes(variation, prepared.output_dtypes))
        except ValueError:
            return False


# The same call in another form, or None if it has no such form.
_Change = Callable[[_Base], Case | None]


def with_variations(cases: Sequence[Case], target: Target, last: Tier) -> list[Case]:
    """Each variation comes just after the case that it follows from, for kernels that cache."""
    if last is Tier.SMOKE:
        return list(cases)
    largest = _LARGE if last is Tier.THOROUGH else _SMALL
    bases = [_Base(c, target) for c in cases if c.size <= largest and c.is_plain(target)]
    following = defaultdict(list)
    for base, variation in _varied(bases, last) if bases else ():
        following[base.case].append(variation)
    ordered = (each for case in cases for each in (case, *following[case]))
    return list({case.id: case for case in ordered}.values())


def variations_of(case: Case, target: Target, random: Random | None = None) -> Iterator[Case]:
    """The same call with each other layout that it can have, and in each writing form."""
    base = _Base(case, target)
    changes = _changes(base, Tier.BROAD) if case.is_plain(target) else []
    if random:
        random.shuffle(changes)
    return (each for change in changes if (each := _made(change, base)))


def _varied(bases: list[_Base], last: Tier) -> Iterator[tuple[_Base, Case]]:
    small = [base for base in bases if base.case.size <= _SMALL]
    if last >= Tier.BROAD and small:
        yield from _with_other_attributes(small)
        yield small[0], replace(small[0].case, seed=small[0].case.seed + _SEED_OFFSET)
    changes = _changes(bases[0], last)
    if _with_one_tensor_twice in changes:
        yield from itertools.islice(_with_one_square_twice(small), 1)
    # Whether a change suits a call depends most on the number of its axes and tensors.
    kinds = {(base.case.size > 1, *_ranks(base.case)): base for base in reversed(small)}
    tried = sorted(kinds.values(), key=small.index)
    for change in changes:
        made = ((base, each) for base in tried if (each := _made(change, base)))
        yield from itertools.islice(made, 1)
    # By a checksum, so that a new sample leaves the others' variations as they are.
    spread = {Tier.BROAD: _SPREAD_OVER, Tier.THOROUGH: len(bases)}.get(last, 0)
    for base in sorted(bases, key=_checksum)[:spread] if changes else ():
        start = _checksum(base) % len(changes)
        others = (_made(change, base) for change in changes[start:] + changes[:start])
        yield from ((base, each) for each in itertools.islice(filter(None, others), 1))


def _ranks(case: Case) -> list[tuple[int, bool, int]]:
    """For each tensor: its rank, whether it has few rows, and the first that has its shape."""
    shapes = [tensor.shape for tensor in case.tensors.values()]
    return [(min(len(each), 4), _has_few_rows(each), shapes.index(each)) for each in shapes]


def _checksum(base: _Base) -> int:
    return zlib.crc32(base.case.id.partition(".seed(")[0].encode())


def _changes(base: _Base, last: Tier) -> list[_Change]:
    forms, mode = table_of(base.target.runtime).writing_forms, mode_named(base.target.mode)
    changes: list[_Change] = [partial(_in_place, None)] if forms and mode.takes_in_place else []
    if last < Tier.BROAD or not (forms and mode.takes_views):
        return changes
    changes += [partial(_with_views, view, None) for view in _INPUT_VIEWS]
    changes += [partial(_with_views, view, at) for view in _LONE_VIEWS for at in (0, -1)]
    changes.append(_with_one_tensor_twice)
    if base.case.wrt:
        changes.append(partial(_in_place, STRIDED))
        if forms.differentiates_out:
            changes.append(partial(_into, ALIGNED))
        return changes + [partial(_with_upstream, view) for view in _UPSTREAM_VIEWS]
    # Paddle ignores the strides of `out`, and ignores `out` altogether when it promotes integers.
    # Each is one defect of its API that fails many ops, and says nothing of a kernel.
    is_promoted = base.case.op.promotes and base.case.dtype not in INEXACT
    outs: list[_Change] = [*(partial(_into, view) for view in _WRITTEN_VIEWS), _into_an_input]
    if not (forms.out_is_memory or last is Tier.THOROUGH):
        outs = [] if is_promoted else [*outs[:2], _into_an_input]
    changes += [partial(_in_place, view) for view in _WRITTEN_VIEWS]
    return [*changes, _in_place_with_itself, *outs]


def _made(change: _Change, base: _Base) -> Case | None:
    changed = change(base)
    return changed if changed and base.allows(changed) else None


def _has_few_rows(shape: Sequence[int]) -> bool:
    return math.prod(shape[:-1]) <= _MOST_FAR_ROWS


def _suits(view: View, shape: Sequence[int]) -> bool:
    """Whether the view is not just the contiguous one again, nor far too large."""
    if view is _FAR_ROWS and not _has_few_rows(shape):
        return False
    if view.name == "channels_last" and len(shape) < 3:
        return False
    return view.name == "offset" or not view.is_contiguous(shape)


def _can_take(view: View, tensor: Tensor) -> bool:
    may_repeat = not view.overlaps or tensor.values.name in _INDEPENDENT
    return may_repeat and not tensor.is_host and _suits(view, tensor.shape)


def _with_views(view: View, only: int | None, base: _Base) -> Case | None:
    """On every tensor that can take the view, or on `only` one of several."""
    tensors = base.case.tensors
    if only is not None and len(tensors) < 2:
        return None
    names = [name for name, tensor in tensors.items() if _can_take(view, tensor)]
    if only is not None:
        names = [names[only]] if len(names) > 1 else []
    return _viewing(base.case, names, view) if names else None


def _viewing(case: Case, names: Sequence[str], view: View) -> Case:
    return case.with_tensors(lambda name, tensor: tensor.viewed(view) if name in names else tensor)


def _with_one_tensor_twice(base: _Base) -> Case | None:
    for (first, a), (second, b) in itertools.combinations(base.case.tensors.items(), 2):
        # Any numbers will do for `normal`, so the other tensor's are valid for both.
        either = a.values.text in (b.values.text, "normal")
        is_valid = either and b.values.name in _INDEPENDENT and not b.is_host
        if is_valid and base.case.can_share(first, b.shape, b.dtype):
            both = {first: replace(a, values=b.values), second: b.viewed(View("same_as", first))}
            return base.case.with_tensors(both.setdefault)
    return None


def _with_one_square_twice(bases: list[_Base]) -> Iterator[tuple[_Base, Case]]:
    """The samples of an op such as matmul avoid equal extents, which hide a swap of axes."""
    for base in bases:
        ranks = [tensor.ndim for tensor in base.case.tensors.values()]
        # An attribute could name a size that the new shapes lack.
        if ranks == [2, 2] and not _attributes(base.case):
            square = base.case.with_tensors(lambda _, tensor: replace(tensor, shape=_SQUARE))
            other = _Base(square, base.target)
            if other.prepared and (twice := _made(_with_one_tensor_twice, other)):
                yield base, twice


def _with_upstream(view: View, base: _Base) -> Case | None:
    return replace(base.case, dy=view) if _suits_an_output(view, base) else None


def _suits_an_output(view: View, base: _Base) -> bool:
    return any(each.size and _suits(view, each.shape) for each in base.outputs)


def _in_place(view: View | None, base: _Base) -> Case | None:
    if not (name := base.in_place):
        return None
    case, tensor = replace(base.case, in_place=name), base.case.tensors[name]
    if view is None:
        return None if tensor.is_host else case
    # For a gradient, the view is a slice of a tensor with one more axis.
    is_suited = _can_take(view, tensor) and not (case.wrt and tensor.ndim > 4)
    return _viewing(case, [name], view) if is_suited else None


def _in_place_with_itself(base: _Base) -> Case | None:
    """Only an elementwise op has read an element for the last time when it writes it."""
    twice = _with_one_tensor_twice(base) if base.case.op.elementwise and base.in_place else None
    return twice and replace(twice, in_place=base.in_place)


def _into(view: View, base: _Base) -> Case | None:
    is_suited = _suits_an_output(view, base)
    return replace(base.case, out=(view,) * len(base.outputs)) if is_suited else None


def _into_an_input(base: _Base) -> Case | None:
    """The last input, since the in-place form has the first."""
    if not (base.case.op.elementwise and base.case.tensors):
        return None
    return replace(base.case, out=(View("same_as", list(base.case.tensors)[-1]),))


def _with_other_attributes(bases: list[_Base]) -> Iterator[tuple[_Base, Case]]:
    """For each attribute, the same tensors again with that attribute alone changed."""
    for name in dict.fromkeys(name for base in bases for name in _attributes(base.case)):
        tried = itertools.islice(_pairs(name, bases), _MOST_TRIES)
        differing = ((base, other.case) for base, other in tried if _differ(base, other))
        yield from itertools.islice(differing, 1)


def _attributes(case: Case) -> list[str]:
    return [name for name, value in case.arguments.items() if not any(tensors_in({name: value}))]


def _pairs(name: str, bases: list[_Base]) -> Iterator[tuple[_Base, _Base]]:
    """The other value is the default, or is that of a call which is otherwise of the same form."""
    # A default of None may change what the other arguments mean, and another may suit other values.
    has_default = bases[0].case.op.defaults.get(name) is not None
    may_omit = {_tensor_form(base.case) for base in bases if name not in base.case.arguments}
    firsts: dict[str, _Base] = {}
    for base in bases:
        first = firsts.setdefault(_form_without(name, base.case), base)
        value = OMITTED if first is base else base.case.arguments.get(name, OMITTED)
        is_other = value is not first.case.arguments.get(name, OMITTED)
        is_allowed = value is not OMITTED or (has_default and _tensor_form(base.case) in may_omit)
        if is_other and is_allowed:
            changed = {**first.case.arguments, name: value}
            arguments = {key: each for key, each in changed.items() if each is not OMITTED}
            other, target = replace(first.case, arguments=arguments), base.target
            if other.id != first.case.id and other.is_plain(target) and other.exists_on(target):
                yield first, _Base(other, target)


def _tensor_form(case: Case) -> str:
    return repr(
        [(key, each.ndim, each.dtype, each.values.text) for key, each in case.tensors.items()]
    )


def _form_without(name: str, case: Case) -> str:
    others = [(key, text_of(case.arguments[key])) for key in _attributes(case) if key != name]
    return repr((_tensor_form(case), sorted(others), case.wrt))


def _differ(one: _Base, other: _Base) -> bool:
    pairs = zip(one.outputs, other.outputs, strict=False)
    return any(a.shape != b.shape or a.tobytes() != b.tobytes() for a, b in pairs)
