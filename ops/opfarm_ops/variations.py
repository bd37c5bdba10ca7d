"""The cases that follow from any op's own: other layouts, writing calls, and a shape used again."""

import itertools
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, tensors_in, text_of
from opfarm_ops.case_ids import Case
from opfarm_ops.layouts import ALIGNED, STRIDED, View
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.quirks import table_of
from opfarm_ops.samples import OMITTED, Tier
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass

# The same call in another form, or None if the case has no such form.
_Change = Callable[[Case, Target], Case | None]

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

_SMALL = 5000
_LARGE = 2**17
# Each try may cost a run of the reference.
_MOST_TRIES = 6
_SPREAD_OVER = 16
_SEED_OFFSET = 3_000_017


def with_variations(cases: Sequence[Case], target: Target, last: Tier) -> list[Case]:
    """Each variation comes just after the case that it follows from, for kernels that cache."""
    if last is Tier.SMOKE:
        return list(cases)
    largest = _LARGE if last is Tier.THOROUGH else _SMALL
    bases = [case for case in cases if _is_plain(case, target) and case.size <= largest]
    following = defaultdict(list)
    for base, variation in _varied(bases, target, last):
        following[base].append(variation)
    ordered = (each for case in cases for each in (case, *following[case]))
    return list({case.id: case for case in ordered}.values())


def variations_of(case: Case, target: Target) -> list[Case]:
    """The same call with each other layout that it can have, and in each writing form."""
    changes = _changes(bool(case.wrt), target, Tier.BROAD) if _is_plain(case, target) else []
    return [each for change in changes if (each := _made(change, case, target))]


def _is_plain(case: Case, target: Target) -> bool:
    has_views = case.writes or case.dy or any(each.view for each in case.tensors.values())
    return not has_views and case.case_class is CaseClass.ORDINARY and case.has_answer(target)


def _varied(bases: list[Case], target: Target, last: Tier) -> Iterator[tuple[Case, Case]]:
    if not bases:
        return
    small = [case for case in bases if case.size <= _SMALL]
    if last >= Tier.BROAD:
        yield from _with_other_attributes(small, target)
        yield from ((case, replace(case, seed=case.seed + _SEED_OFFSET)) for case in small[:1])
    changes = _changes(bool(bases[0].wrt), target, last)
    for change in changes:
        candidates = ((base, each) for base in small if (each := change(base, target)))
        tried = itertools.islice(candidates, _MOST_TRIES)
        yield from itertools.islice((pair for pair in tried if _is_valid(pair[1], target)), 1)
    # By a checksum, so that a new sample leaves the others' variations as they are.
    spread = {Tier.BROAD: _SPREAD_OVER, Tier.THOROUGH: len(bases)}.get(last, 0)
    for base in sorted(bases, key=_checksum)[:spread]:
        start = _checksum(base) % len(changes)
        made = (_made(change, base, target) for change in changes[start:] + changes[:start])
        yield from ((base, each) for each in itertools.islice(filter(None, made), 1))


def _checksum(case: Case) -> int:
    return zlib.crc32(replace(case, seed=0).id.encode())


def _changes(is_gradient: bool, target: Target, last: Tier) -> list[_Change]:
    changes: list[_Change] = [partial(_in_place, None)]
    if last < Tier.BROAD:
        return changes
    changes += [partial(_with_views, view, None) for view in _INPUT_VIEWS]
    changes += [partial(_with_views, view, at) for view in _LONE_VIEWS for at in (0, -1)]
    changes.append(_with_one_tensor_twice)
    if is_gradient:
        changes += [partial(_in_place, STRIDED), partial(_into, ALIGNED)]
        return changes + [partial(_with_upstream, view) for view in _UPSTREAM_VIEWS]
    forms = table_of(target.runtime).writing_forms
    has_gaps = last is Tier.THOROUGH or (forms and forms.follows_out_strides)
    changes += [partial(_in_place, view) for view in _WRITTEN_VIEWS]
    changes += [partial(_into, view) for view in _WRITTEN_VIEWS[: None if has_gaps else 2]]
    return [*changes, _in_place_with_itself, _into_an_input]


def _made(change: _Change, case: Case, target: Target) -> Case | None:
    changed = change(case, target)
    return changed if changed and _is_valid(changed, target) else None


def _is_valid(case: Case, target: Target) -> bool:
    return case.exists_on(target) and (not case.writes or bool(_answer(case, target)))


def _answer(case: Case, target: Target) -> list[Any]:
    """A reference raises, in whatever way numpy does, on arguments that do not fit together."""
    try:
        prepared = PreparedCase(case, target)
        return prepared.outputs if prepared.output_dtypes else []
    except Exception:
        return []


def _suits(view: View, shape: Sequence[int]) -> bool:
    """Whether the view is not just the contiguous one again, nor far too large."""
    if view == _FAR_ROWS and np.prod(shape[:-1]) > _MOST_FAR_ROWS:
        return False
    if view.name == "channels_last" and len(shape) < 3:
        return False
    return view.name == "offset" or not view.is_contiguous(shape)


def _can_take(view: View, tensor: Tensor) -> bool:
    may_repeat = not view.overlaps or tensor.values.name in _INDEPENDENT
    return may_repeat and not tensor.is_host and _suits(view, tensor.shape)


def _with_views(view: View, only: int | None, case: Case, _: Target) -> Case | None:
    """On every tensor that can take the view, or on `only` one of several."""
    names = [name for name, tensor in case.tensors.items() if _can_take(view, tensor)]
    if only is not None:
        names = [names[only]] if len(names) > 1 else []
    return _viewing(case, names, view) if names else None


def _viewing(case: Case, names: Sequence[str], view: View | None) -> Case:
    return case.with_tensors(lambda name, tensor: tensor.viewed(view) if name in names else tensor)


def _with_one_tensor_twice(case: Case, _: Target) -> Case | None:
    for (first, a), (second, b) in itertools.combinations(case.tensors.items(), 2):
        # Any numbers will do for `normal`, so the other tensor's are valid for both.
        either = a.values.text == b.values.text or a.values.text == "normal"
        is_valid = either and b.values.name in _INDEPENDENT and not b.is_host
        if is_valid and case.can_share(first, b.shape, b.dtype):
            both = {first: replace(a, values=b.values), second: b.viewed(View("same_as", first))}
            return case.with_tensors(both.setdefault)
    return None


def _with_upstream(view: View, case: Case, target: Target) -> Case | None:
    is_suited = any(each.size and _suits(view, each.shape) for each in _answer(case, target))
    return replace(case, dy=view) if is_suited else None


def _in_place(view: View | None, case: Case, _: Target) -> Case | None:
    name = case.changed_in_place
    if not name or case.tensors[name].is_host or (view and not _can_take(view, case.tensors[name])):
        return None
    return replace(_viewing(case, [name], view), is_in_place=True)


def _in_place_with_itself(case: Case, target: Target) -> Case | None:
    """Only an elementwise op has read an element for the last time when it writes it."""
    twice = _with_one_tensor_twice(case, target) if case.op.elementwise else None
    return twice and replace(twice, is_in_place=True)


def _into(view: View, case: Case, target: Target) -> Case | None:
    if not replace(case, out=(view,)).exists_on(target):
        return None
    outputs = _answer(case, target)
    is_suited = any(each.size and _suits(view, each.shape) for each in outputs)
    return replace(case, out=(view,) * len(outputs)) if is_suited else None


def _into_an_input(case: Case, _: Target) -> Case | None:
    """The last input, since the in-place form has the first."""
    if not (case.op.elementwise and case.tensors):
        return None
    return replace(case, out=(View("same_as", list(case.tensors)[-1]),))


def _with_other_attributes(bases: list[Case], target: Target) -> Iterator[tuple[Case, Case]]:
    """For each attribute, the same tensors again with that attribute alone changed."""
    names = dict.fromkeys(name for case in bases for name in _attributes(case))
    for name in names:
        tried = itertools.islice(_pairs(name, bases, target), _MOST_TRIES)
        differing = (pair for pair in tried if _differ(*(_answer(each, target) for each in pair)))
        yield from itertools.islice(differing, 1)


def _attributes(case: Case) -> list[str]:
    arguments = case.arguments.items()
    return [name for name, value in arguments if not any(tensors_in({name: value}))]


def _pairs(name: str, bases: list[Case], target: Target) -> Iterator[tuple[Case, Case]]:
    """The other value is the default, or is that of a call which is otherwise of the same form."""
    firsts: dict[str, Case] = {}
    for case in bases:
        first = firsts.setdefault(_form_without(name, case), case)
        value = OMITTED if first is case else case.arguments.get(name, OMITTED)
        if value is OMITTED and name not in case.op.defaults:
            continue
        arguments = {k: v for k, v in {**first.arguments, name: value}.items() if v is not OMITTED}
        other = replace(first, arguments=arguments)
        if other.id != first.id and _is_plain(other, target) and other.exists_on(target):
            yield first, other


def _form_without(name: str, case: Case) -> str:
    tensors = [(key, each.ndim, each.dtype, each.values.text) for key, each in case.tensors.items()]
    others = [(key, text_of(case.arguments[key])) for key in _attributes(case) if key != name]
    return repr((tensors, sorted(others), case.wrt))


def _differ(ones: Iterable[Any], others: Sequence[Any]) -> bool:
    pairs = zip(ones, others, strict=False)
    return any(a.shape != b.shape or a.tobytes() != b.tobytes() for a, b in pairs)
