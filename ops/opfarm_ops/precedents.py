"""What a cell's regular cases have tried. A mutant may combine that anew, but not go outside it.

A reference accepts more than its op does, and samples leave some calls out on purpose. So any two
traits of a mutant, such as an option and a kind of values, must have met in some regular case.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

from opfarm_ops.arguments import Tensor, Values, tensors_in, text_of
from opfarm_ops.case_ids import Case
from opfarm_ops.domains import given
from opfarm_ops.samples import OMITTED

_EVERYDAY = 1024


class _Trait(NamedTuple):
    argument: str
    is_of_tensor: bool
    value: Hashable


class Precedents:
    def __init__(self, cases: Sequence[Case]) -> None:
        self._names = list(dict.fromkeys(name for case in cases for name in case.arguments))
        self._pairs = {
            pair
            for traits in {frozenset(self._traits(case)) for case in cases}
            for pair in itertools.product(traits, repeat=2)
        }
        self._facts = {fact for case in cases for fact in _facts(case)}
        self._forms = {_form(case) for case in cases}
        options: dict[str, dict[str, Any]] = defaultdict(dict)
        values: dict[str, dict[str, Values]] = defaultdict(dict)
        self._most_elements: dict[tuple[str, str], int] = defaultdict(int)
        for case in cases:
            for name in self._names:
                argument = case.arguments.get(name, OMITTED)
                if not has_tensors(argument):
                    options[name]["" if argument is OMITTED else text_of(argument)] = argument
            for name, tensor in case.tensors.items():
                key = name, _kind_of_values(tensor)
                self._most_elements[key] = max(self._most_elements[key], tensor.size)
                if has_free_values(tensor):
                    values[name][tensor.values.text] = tensor.values
        # By argument, and by tensor.
        self.options = {name: list(each.values()) for name, each in options.items()}
        self.values = {name: list(each.values()) for name, each in values.items()}

    def cover(self, mutant: Case, parent: Case) -> bool:
        traits = set(self._traits(mutant))
        # Each input of an elementwise op is confined by itself, whatever the others hold.
        return all(
            (new, other) in self._pairs
            for new in traits - set(self._traits(parent))
            for other in traits
            if not (mutant.op.elementwise and new.is_of_tensor and other.is_of_tensor)
        )

    def cover_shapes(self, mutant: Case, parent: Case) -> bool:
        """Values that overflow or tie in a long slice are only ever given to short ones."""
        return set(_facts(mutant)) - set(_facts(parent)) <= self._facts and all(
            tensor.size <= self._most_elements[name, _kind_of_values(tensor)]
            for name, tensor in mutant.tensors.items()
        )

    def cover_form(self, mutant: Case) -> bool:
        return _form(mutant) in self._forms

    def _traits(self, case: Case) -> Iterator[_Trait]:
        for name in self._names:
            argument = case.arguments.get(name, OMITTED)
            if not has_tensors(argument):
                yield _Trait(name, False, _kind_of_option(argument))
            for label, tensor in tensors_in({name: argument}):
                yield _Trait(label, True, (tensor.ndim, tensor.dtype, not tensor.size))
                yield _Trait(label, True, _kind_of_values(tensor))


def _form(case: Case) -> tuple[str, bool]:
    return case.in_place, bool(case.out)


def _facts(case: Case) -> Iterator[Hashable]:
    """Where it has the length 1, with which options, and how its integers repeat and compare."""
    arguments = sorted({**case.op.defaults, **case.arguments}.items())
    options = [(name, each) for name, each in arguments if isinstance(each, bool | str)]
    integers = {name: found for name, each in arguments if (found := _integers(each))}
    shapes = {name: tensor.shape for name, tensor in case.tensors.items()}
    for name, numbers in (shapes | integers).items():
        ones = [(name, len(numbers), at) for at, number in enumerate(numbers) if number == 1]
        yield from itertools.product(ones, [None, *options])
    yield from (name for name, each in integers.items() if len(set(each)) < len(each))
    for (one, a), (other, b) in itertools.combinations(integers.items(), 2):
        yield one, other, max(a) < max(b), max(a) > max(b)


def _integers(argument: Any) -> tuple[int, ...]:
    numbers = tuple(argument) if isinstance(argument, list | tuple) else (argument,)
    return numbers if all(type(number) is int for number in numbers) else ()


def has_tensors(argument: Any) -> bool:
    return any(tensors_in({"": argument}))


def has_free_values(tensor: Tensor) -> bool:
    """Indices, labels and literal numbers are bound to the shapes of their own call."""
    return tensor.dtype is None and tensor.values.name != given.name


def _kind_of_values(tensor: Tensor) -> str:
    return tensor.values.text if has_free_values(tensor) else tensor.values.name


def _kind_of_option(argument: Any) -> Hashable:
    """Numbers of one type, sign and rough size are of one kind. Anything else is only itself."""
    if argument is OMITTED:
        return None
    if isinstance(argument, list | tuple):
        return type(argument), len(argument), frozenset(map(_kind_of_option, argument))
    if is_everyday_number(argument):
        return isinstance(argument, int), argument > 0, abs(argument) > 1
    return text_of(argument)


def is_everyday_number(argument: Any) -> bool:
    """0, 1 and -1 are not: each tends to have a meaning of its own."""
    if type(argument) not in (int, float) or argument in (0, 1, -1):
        return False
    return math.isfinite(argument) and 1 / _EVERYDAY <= abs(argument) <= _EVERYDAY
