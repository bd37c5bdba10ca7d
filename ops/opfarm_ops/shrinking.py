"""Smaller cases to try in place of one that failed. Each has an id that rebuilds it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from opfarm_ops.arguments import Shape, Tensor, resized
from opfarm_ops.case_ids import Case
from opfarm_ops.domains import const, given
from opfarm_ops.dtypes import Array, widen
from opfarm_ops.expectations import expectations
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.targets import Target

# One element, then enough to reach a kernel's vector path at each width.
_PINNED_LENGTHS = (1, 2, 4, 8, 16, 32, 64)


def smaller(case: Case, target: Target, wrong: Array | None = None) -> Iterator[Case]:
    """Valid cases, boldest first. `wrong` marks the failing elements of an output, if known.

    Each is strictly simpler than `case`, so taking the first that still fails always ends.
    """
    if not case.has_answer(target) or case.repeats or case.tiles:  # Those take seconds each.
        return
    if case.op.is_random:  # A smaller sample would let a kernel that is still wrong pass.
        return
    seen = {case.id}
    for candidate in _candidates(case, wrong):
        if candidate.id not in seen and _cost(candidate) < _cost(case):
            seen.add(candidate.id)
            if _is_valid(candidate, target):
                yield candidate


def _cost(case: Case) -> tuple[int, ...]:
    tensors = case.tensors.values()
    return (
        case.size,
        sum(tensor.ndim + sum(tensor.shape) + bool(tensor.view) for tensor in tensors),
        len(case.arguments) + len(case.wrt) + case.writes + bool(case.dy),
        sum(tensor.values.name not in (const.name, given.name) for tensor in tensors),
    )


def _is_valid(case: Case, target: Target) -> bool:
    """A reference raises, in whatever way numpy does, on arguments that do not fit together."""
    try:
        return case.exists_on(target) and bool(expectations(PreparedCase(case, target)))
    except Exception:
        return False


def _candidates(case: Case, wrong: Array | None) -> Iterator[Case]:
    if len(case.wrt) > 1:
        yield from (replace(case, wrt=(name,)) for name in case.wrt)
    yield replace(case, in_place="", out=())
    yield replace(case, dy=None)
    if case.op.elementwise and wrong is not None and wrong.any():
        yield from _pinned(case, wrong)
    yield case.with_tensors(lambda _, tensor: tensor.viewed(None))
    yield from _with_shorter_axes(case)
    yield from _with_fewer_axes(case)
    for name in case.arguments:
        if name in case.op.defaults and name not in case.wrt:
            yield replace(case, arguments={k: v for k, v in case.arguments.items() if k != name})


def _pinned(case: Case, wrong: Array) -> Iterator[Case]:
    """The inputs of one wrong element, alone and then repeated."""
    inputs = case.inputs()
    try:
        marks, *arrays = np.broadcast_arrays(wrong, *inputs.values())
    except ValueError:
        return
    at = int(np.argmax(marks))
    numbers = {
        name: widen(np.asarray(a.flat[at])).item() for name, a in zip(inputs, arrays, strict=True)
    }

    def repeated(length: int) -> Case:
        def pin(name: str, tensor: Tensor) -> Tensor:
            shape = (length,) if tensor.shape else ()
            return replace(tensor, values=const(numbers[name]), shape=shape, view=None)

        return case.with_tensors(pin)

    yield from map(repeated, _PINNED_LENGTHS)


def _with_shorter_axes(case: Case) -> Iterator[Case]:
    """Axes of one length are likely tied together, so they shrink together, then one by one."""
    tensors = case.tensors
    for extent in sorted({n for tensor in tensors.values() for n in tensor.shape}, reverse=True):
        for shorter in _shorter(extent):
            yield _with_extent(case, extent, shorter)
    for name, tensor in tensors.items():
        for axis, extent in enumerate(tensor.shape):
            for shorter in _shorter(extent)[:3]:
                shape = (*tensor.shape[:axis], shorter, *tensor.shape[axis + 1 :])
                yield _with_shapes(case, {name: shape})


def _shorter(extent: int) -> list[int]:
    steps = {1, 2, extent // 16, extent // 2, extent * 3 // 4, extent - 1 if extent <= 40 else 1}
    return sorted(step for step in steps if 0 < step < extent)


def _with_extent(case: Case, old: int, new: int) -> Case:
    return case.with_tensors(lambda _, tensor: resized(tensor, {old: new}))


def _with_fewer_axes(case: Case) -> Iterator[Case]:
    shapes = {name: tensor.shape for name, tensor in case.tensors.items()}
    rank = max(map(len, shapes.values()), default=0)
    if rank > 1:
        yield _with_shapes(
            case, {k: shape[1:] for k, shape in shapes.items() if len(shape) == rank}
        )
        yield _with_shapes(case, {k: shape[:-1] for k, shape in shapes.items() if len(shape) > 1})


def _with_shapes(case: Case, shapes: dict[str, Shape]) -> Case:
    return case.with_tensors(
        lambda name, tensor: replace(tensor, shape=shapes.get(name, tensor.shape))
    )
