"""Valid cases near a given one, with other shapes, layouts, attributes or values."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from opfarm_ops.arguments import Shape, Tensor, Values, resized
from opfarm_ops.case_ids import Case
from opfarm_ops.domains import given, uniform
from opfarm_ops.dtypes import FLOATS, FORMATS, widen
from opfarm_ops.expectations import Expected, expectations
from opfarm_ops.precedents import Precedents, has_free_values, has_tensors, is_everyday_number
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.samples import OMITTED
from opfarm_ops.targets import Target
from opfarm_ops.variations import variations_of
from opfarm_ops.vocabulary import CaseClass

# A mutant has at most this many input elements, or as many as its parent. Some right kernels take
# quadratic time, which must not pass for a hang.
MOST_ELEMENTS = 2**13
MOST_ELEMENTWISE = 2**17
_MOST_OUTPUT_ELEMENTS = 2**20
_MOST_AXES = 6
_MOST_STEPS = 3
_MOST_GAP = 64
_SHARE_OF_LAYOUTS = 0.25
# Of the calls that no mutation changed, these go on to get another seed or layout.
_SHARE_UNCHANGED = 0.2


class Mutator:
    """`regular` are the cases of one cell that pass. The same `random` gives the same mutants."""

    def __init__(self, regular: Sequence[Case], target: Target, random: Random) -> None:
        self._precedents = Precedents(regular)
        self._target = target
        self._random = random

    def mutant_of(self, parent: Case) -> Case | None:
        """One try. None if it gave no valid call."""
        mutations: list[Callable[[Case], Case]] = [
            *(self._resize, self._resize, self._reshape),
            *(self._swap_option, self._nudge_option),
            *(self._swap_values, self._zoom),
        ]
        case = parent = _contiguous(parent)
        for mutate in self._random.choices(mutations, k=self._random.randint(1, _MOST_STEPS)):
            case = mutate(case)
            if case.size > max(parent.size, _most_elements(case)):  # The next step may draw it.
                return None
        if case.id == parent.id and self._random.random() > _SHARE_UNCHANGED:
            return None
        if case.size and self._random.random() < 0.5:
            case = replace(case, seed=self._random.randrange(1, 10_000))
        if not self._is_valid(case, parent):
            return None
        return self._relayout(case) if self._random.random() < _SHARE_OF_LAYOUTS else case

    def _is_valid(self, case: Case, parent: Case) -> bool:
        is_elementwise = case.op.elementwise
        became_special = (
            case.case_class is CaseClass.SPECIAL and parent.case_class is not CaseClass.SPECIAL
        )
        if case.wrt and became_special:
            return False
        if not (is_elementwise or self._precedents.cover_shapes(case, parent)):
            return False
        try:  # A reference raises, in whatever way numpy does, on a call that is wrong.
            if not (case.exists_on(self._target) and case.has_answer(self._target)):
                return False
            prepared = PreparedCase(case, self._target)
            if sum(output.size for output in prepared.outputs) > _MOST_OUTPUT_ELEMENTS:
                return False
            expected = expectations(prepared)
            if not (is_elementwise or all(tensor.size for tensor in case.tensors.values())):
                # numpy accepts nearly anything of an empty array.
                expectations(PreparedCase(case.with_tensors(_not_empty), self._target))
        except Exception:
            return False
        return is_elementwise or _still_fits(prepared, expected, parent)

    def _resize(self, case: Case) -> Case:
        """Axes of one length are likely tied together, so they change together."""
        tensors = case.tensors.values()
        fixed = {n for each in tensors if each.values.name == given.name for n in each.shape}
        extents = sorted({n for each in tensors for n in each.shape if n > 1} - fixed)
        if not extents:
            return case
        old = self._random.choice(extents)
        new = self._extent(old * self._room(case))

        def swap(item: Any) -> Any:
            return new if type(item) is int and item == old else item

        case = case.with_tensors(lambda _, tensor: resized(tensor, {old: new}))
        if self._random.random() < 0.5:  # An attribute may be a shape too.
            arguments = {k: _map_numbers(v, swap) for k, v in case.arguments.items()}
            return replace(case, arguments=arguments)
        return case

    def _reshape(self, case: Case) -> Case:
        """Any shapes that broadcast, for an elementwise op. Otherwise one axis of a lone tensor."""
        shapes = [tensor.shape for tensor in case.tensors.values()]
        if not case.size or any(each.values.name == given.name for each in case.tensors.values()):
            return case
        if case.op.elementwise:
            whole = self._shape(MOST_ELEMENTWISE // len(shapes))
            largest = max(shapes, key=math.prod)

            def reshape(_: str, tensor: Tensor) -> Tensor:
                if tensor.shape == largest:
                    return replace(tensor, shape=whole)
                return tensor if tensor.size == 1 else replace(tensor, shape=self._part_of(whole))

            return case.with_tensors(reshape)
        if len(shapes) > 1 or not shapes[0]:
            return case
        extents = list(shapes[0])
        axis = self._random.randrange(len(extents))
        extents[axis] = self._extent(extents[axis] * self._room(case))
        return case.with_tensors(lambda _, tensor: replace(tensor, shape=tuple(extents)))

    def _room(self, case: Case) -> float:
        """The factor by which the case may grow."""
        most = _most_elements(case)
        return max(most / (case.size or most), 1)

    def _extent(self, most: float) -> int:
        """Short ones most often. A third lie at or beside a multiple of a vector's width."""
        extent: int = round(max(most, 1) ** (self._random.random() ** 1.3))
        if extent > 8 and self._random.random() < 1 / 3:
            width = 2 ** self._random.randint(3, extent.bit_length() - 1)
            extent += self._random.choice((-1, 0, 0, 1)) - extent % width
        return extent

    def _shape(self, most: float) -> Shape:
        """Low ranks most often."""
        rank = min(self._random.randint(1, _MOST_AXES) for _ in range(2))
        extents = []
        for _ in range(rank):
            extents.append(self._extent(most))
            most /= extents[-1]
        self._random.shuffle(extents)
        return tuple(extents)

    def _part_of(self, whole: Shape) -> Shape:
        trailing = whole[self._random.randrange(len(whole)) :]
        return tuple(self._random.choice((1, extent)) for extent in trailing)

    def _swap_option(self, case: Case) -> Case:
        if name := self._free_attribute(case):
            return self._with_option(
                case, name, self._random.choice(self._precedents.options[name])
            )
        return case

    def _nudge_option(self, case: Case) -> Case:
        """A number moves a little, within the range that the regular cases give its attribute."""
        name = self._free_attribute(case)
        if name is None or name not in case.arguments:
            return case
        tried = [n for n in _numbers_in(self._precedents.options[name]) if is_everyday_number(n)]

        def nudge(number: Any) -> Any:
            if not is_everyday_number(number) or self._random.random() < 0.3:
                return number
            if isinstance(number, int):
                moved: float = number + self._random.choice((-2, -1, 1, 2, number))
            else:  # Few bits, so that every dtype holds it.
                fraction, exponent = math.frexp(number * self._random.uniform(0.5, 2))
                moved = math.ldexp(round(fraction * 16), exponent - 4)
            return moved if tried and min(tried) <= moved <= max(tried) else number

        return self._with_option(case, name, _map_numbers(case.arguments[name], nudge))

    def _free_attribute(self, case: Case) -> str | None:
        """One that no tensor's values were made to fit, as shares that add up to 1 along `axis`."""
        bound = [n for tensor in case.tensors.values() for n in _numbers_in(tensor.values)]
        current = {**case.op.defaults, **case.arguments}
        names = [
            name
            for name, options in self._precedents.options.items()
            if len(options) > 1 and not has_tensors(current.get(name))
            if case.op.elementwise
            or not (type(current.get(name)) is int and current[name] in bound)
        ]
        return self._random.choice(names) if names else None

    def _with_option(self, case: Case, name: str, option: Any) -> Case:
        arguments = {k: v for k, v in {**case.arguments, name: option}.items() if v is not OMITTED}
        mutant = replace(case, arguments=arguments)
        return mutant if self._precedents.cover(mutant, case) else case

    def _swap_values(self, case: Case) -> Case:
        """A tensor gets the values that it has in another regular case."""
        known = self._precedents.values
        names = [
            name for name, each in case.tensors.items() if has_free_values(each) and name in known
        ]
        if not names:
            return case
        name = self._random.choice(names)
        mutant = _with_values(case, name, self._random.choice(known[name]))
        return mutant if self._precedents.cover(mutant, case) else case

    def _zoom(self, case: Case) -> Case:
        """An elementwise input is drawn from a short stretch between two of its numbers."""
        names = [name for name, each in case.tensors.items() if not each.dtype and each.size > 1]
        if not (names and case.op.elementwise and case.dtype in FLOATS):
            return case
        name = self._random.choice(names)
        drawn = widen(case.draw(name, case.tensors[name]))
        numbers = np.unique(drawn[np.isfinite(drawn)])
        if len(numbers) < 2:
            return case
        first = self._random.randrange(len(numbers) - 1)
        last = min(first + self._extent(len(numbers) / 4), len(numbers) - 1)
        low, high = float(numbers[first]), float(numbers[last])
        # A wide gap may be one that the op's values leave open, as around a divisor of zero.
        is_short = np.sign(low) == np.sign(high) and high - low <= min(abs(low), abs(high))
        return _with_values(case, name, uniform(low, high)) if is_short else case

    def _relayout(self, case: Case) -> Case:
        """The regular cases have one offset and one gap between rows. A mutant may have any."""

        def shift(_: str, tensor: Tensor) -> Tensor:
            view = tensor.view
            if not (view and view.name in ("offset", "padded") and 0 < view.parameter < _MOST_GAP):
                return tensor
            return tensor.viewed(replace(view, parameter=self._extent(_MOST_GAP)))

        varied = next(variations_of(case, self._target, self._random), case)
        return varied.with_tensors(shift) if self._precedents.cover_form(varied) else case


def _not_empty(_: str, tensor: Tensor) -> Tensor:
    return replace(tensor, shape=tuple(extent or 1 for extent in tensor.shape))


def _most_elements(case: Case) -> int:
    return MOST_ELEMENTWISE if case.op.elementwise else MOST_ELEMENTS


def _contiguous(case: Case) -> Case:
    plain = replace(case, in_place="", out=(), dy=None)
    return plain.with_tensors(lambda _, tensor: tensor.viewed(None))


def _still_fits(prepared: PreparedCase, expected: list[Expected], parent: Case) -> bool:
    """Whether the answer shows that the arguments still suit each other."""
    case = prepared.case
    # A window that has outgrown its input gives numpy an empty answer, where a framework raises.
    has_empty_input = not all(tensor.size for tensor in case.tensors.values())
    if not (has_empty_input or all(output.size for output in prepared.outputs)):
        return False
    if parent.case_class is not CaseClass.ORDINARY or case.case_class is not CaseClass.ORDINARY:
        return True
    # Near overflow, the answer depends on the order of a kernel's steps.
    return all(
        bool((np.abs(each.right) < FORMATS[each.dtype].max / 16).all())
        for each in expected
        if each.dtype in FORMATS
    )


def _with_values(case: Case, name: str, values: Values) -> Case:
    return case.with_tensors(
        lambda label, tensor: replace(tensor, values=values) if label == name else tensor
    )


def _map_numbers(argument: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(argument, list | tuple):
        return type(argument)(_map_numbers(item, change) for item in argument)
    return change(argument)


def _numbers_in(argument: Any) -> Iterator[Any]:
    if isinstance(argument, Values):
        argument = argument.parameters
    if isinstance(argument, list | tuple):
        for item in argument:
            yield from _numbers_in(item)
    elif type(argument) in (int, float):
        yield argument
