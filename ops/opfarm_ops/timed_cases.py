"""Everyday cases to time: a regular case of the op, with its tensors grown."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice

from opfarm_ops.arguments import Shape, resized
from opfarm_ops.case_ids import Case
from opfarm_ops.cases import cases_of
from opfarm_ops.declaration import Op
from opfarm_ops.domains import given
from opfarm_ops.expectations import expectations
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import CaseClass, CellSpec, Level

MOST_CASES = 2

_ELEMENTWISE_SHAPES = ((512, 512), (8, 256, 1024))
# Of the largest tensor, whether it is an input or an output.
_ELEMENTS = (2**17, 2**20)
# These ops and families take quadratic memory or many steps to judge, or have many outputs.
_COSTLY = {
    *("recurrent", "vision", "pdist", "cdist", "ctc_loss"),
    *("eig", "eigvals", "householder_product", "matrix_exp", "ormqr", "pinv"),
    *("unbind", "unstack"),
}
_FEWER_ELEMENTS = (2**13, 2**15)
_MOST_PARENTS = 6
_MOST_DOUBLINGS = 64


def _convolutions(rank: int, length: int) -> list[dict[str, Shape]]:
    return [
        {"x": (n, c, *[length // step] * rank), "weight": (c, c, *[3] * rank), "bias": (c,)}
        for n, c, step in ((2, 32, 1), (8, 128, 2))
    ]


_ATTENTION = [
    dict.fromkeys(("query", "key", "value"), shape) for shape in ((2, 128, 8, 64), (1, 512, 8, 64))
]
# Where doubling gives shapes that no model has, such as a large window or few channels.
_MODELS_SHAPES: dict[str, Sequence[Mapping[str, Shape]]] = {
    **dict.fromkeys(("conv1d", "conv1d_transpose"), _convolutions(1, 1024)),
    **dict.fromkeys(("conv2d", "conv2d_transpose"), _convolutions(2, 56)),
    **dict.fromkeys(("conv3d", "conv3d_transpose"), _convolutions(3, 12)),
    **dict.fromkeys(("scaled_dot_product_attention", "flash_attention", "flash_attn"), _ATTENTION),
}

Extents = Mapping[int, int]


def everyday_cases(op: Op, cell: CellSpec, target: Target, seed: int = 0) -> list[Case]:
    """The smaller first. There are none if no regular case stays valid when it grows."""
    regular = cases_of(op, cell, target, Level.STANDARD, 0, [CaseClass.ORDINARY])
    parents = [case for case in regular if _can_grow(case, target)]
    grow = _like_a_model if op.name in _MODELS_SHAPES else _grown
    grow = _broadcast if op.elementwise else grow
    for parent in parents[:_MOST_PARENTS]:
        cases = {each.id: each for each in grow(parent, target) if each.exists_on(target)}
        if cases:
            return [replace(case, seed=seed) for case in cases.values()]
    return []


def _can_grow(case: Case, target: Target) -> bool:
    is_filled = all(tensor.size for tensor in case.tensors.values())
    return case.is_plain(target) and is_filled and not (case.seed or case.repeats or case.tiles)


def _broadcast(parent: Case, target: Target) -> Iterator[Case]:
    """Each tensor gets the whole shape, unless it stands for a number."""
    sizes = [tensor.size for tensor in parent.tensors.values()]
    if max(sizes, default=0) <= 1 or _given_extents(parent):
        return

    def shaped(shape: tuple[int, ...]) -> Case:
        return parent.with_tensors(lambda _, x: replace(x, shape=shape) if x.size > 1 else x)

    if _largest_output(shaped((2, 3, 4)), target):
        yield from map(shaped, _ELEMENTWISE_SHAPES)


def _like_a_model(parent: Case, target: Target) -> Iterator[Case]:
    for shapes in _MODELS_SHAPES[parent.op.name]:
        arguments = dict(parent.arguments)
        for name, shape in shapes.items():
            arguments[name] = replace(arguments[name], shape=shape)
        yield replace(parent, arguments=arguments)


def _grown(parent: Case, target: Target) -> Iterator[Case]:
    """Each extent that may grow is doubled in turn. The reference runs only on small cases."""
    extents = _growing_extents(parent, target)
    outputs: float = _largest_output(_resized(parent, extents), target)
    # By how much the output grows when an extent is doubled.
    factors = {
        old: _largest_output(_resized(parent, {**extents, old: 2 * new}), target) / outputs
        for old, new in extents.items()
    }
    doublings = islice(cycle(old for old in extents if factors[old]), _MOST_DOUBLINGS)
    is_costly = not _COSTLY.isdisjoint((parent.op.name, parent.op.family))
    for elements in _FEWER_ELEMENTS if is_costly else _ELEMENTS:
        for old in doublings:
            extents[old] *= 2
            outputs *= factors[old]
            case = _resized(parent, extents)
            if max(outputs, *(x.size for x in case.tensors.values())) > elements / math.sqrt(2):
                yield case
                break


def _growing_extents(parent: Case, target: Target) -> dict[int, int]:
    """Each with a round number to start from, innermost first.

    Axes of one length are likely tied together, so they grow together.
    """
    fixed = _given_extents(parent)
    shapes = sorted((x.shape for x in parent.tensors.values()), key=math.prod, reverse=True)
    extents: dict[int, int] = {}
    for old in dict.fromkeys(n for shape in shapes for n in reversed(shape) if n > 1):
        for new in () if old in fixed else (1 << old.bit_length(), 2 * old):
            if _largest_output(_resized(parent, {**extents, old: new}), target):
                extents[old] = new
                break
    return extents


def _given_extents(case: Case) -> set[int]:
    return {n for x in case.tensors.values() if x.values.name == given.name for n in x.shape}


def _resized(case: Case, extents: Extents) -> Case:
    return case.with_tensors(
        lambda _, tensor: tensor if tensor.values.name == given.name else resized(tensor, extents)
    )


def _largest_output(case: Case, target: Target) -> int:
    """Its number of elements, or 0 if the case is no valid call."""
    with suppress(Exception):  # A reference raises, in whatever way numpy does, on a wrong call.
        if case.exists_on(target) and case.has_answer(target):
            prepared = PreparedCase(case, target)
            expectations(prepared)
            return max(output.size for output in prepared.outputs)
    return 0
