"""What each output of a case must be, and how close to it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from opfarm_ops.arguments import Shape, tensors_in
from opfarm_ops.binding import Formula, Scope, as_list
from opfarm_ops.blocks import in_blocks
from opfarm_ops.budgets import DERIVATIVE, SUMS, Budget, summing_error
from opfarm_ops.dtypes import COMPLEX, FORMATS, INEXACT, Array, round_to, widen
from opfarm_ops.gradients import unbroadcast
from opfarm_ops.prepared_cases import PreparedCase
from opfarm_ops.vocabulary import DType

_LARGEST = float(np.finfo(np.float64).max)


@dataclass(slots=True)
class Expected:
    """One output. `right` is float64, complex128, or exact integers or bools.

    With no `tolerance` it must match exactly. An element may match one of `others` instead, and
    one that is `unspecified` may be anything. Unless it `is_one_sided`, a bias fails.
    """

    name: str
    dtype: DType
    right: Array
    tolerance: Array | None = None
    signed_zeros: bool = False
    others: tuple[Array, ...] = ()
    unspecified: Array | None = None
    is_one_sided: bool = False


# The scope that a formula sees when every float tensor has been put through a function.
Rescope = Callable[[Callable[[Array], Array]], Scope]


def expectations(prepared: PreparedCase) -> list[Expected]:
    """One for each output; in a gradient check, one for each tensor that is differentiated.

    A random op's gradients are followed by its output, since they depend on what was drawn.
    """
    if prepared.allows_anything:
        return []
    if prepared.expected is not None:
        return prepared.expected
    with np.errstate(all="ignore"):
        if not prepared.case.wrt:
            return list(_forward(prepared))
        gradients = [each for name in prepared.case.wrt for each in _gradient(prepared, name)]
        return [*gradients, *_forward(prepared)] if prepared.op.is_random else gradients


def is_exact(prepared: PreparedCase) -> bool:
    """Whether the op's outputs have no budget at all. Its gradients may still add up terms."""
    return _chosen(prepared.op.budget, prepared.scope.with_context(out=prepared.answer)).is_exact


def _forward(prepared: PreparedCase) -> Iterator[Expected]:
    op, count = prepared.op, len(prepared.outputs)
    scope = prepared.scope.with_context(out=prepared.answer)
    budget = _chosen(op.budget, scope)
    names = ["out"] if count == 1 else [f"out_{at}" for at in range(count)]
    others = [as_list(scope(each.also)) for each in prepared.conventions if each.also]
    masks = [
        _each(scope(each.unspecified), count) for each in prepared.conventions if each.unspecified
    ]
    terms = _ErrorTerms(budget, op.reference, scope, prepared.scope_with, prepared.output_dtypes)
    for at, (right, dtype) in enumerate(zip(prepared.outputs, prepared.output_dtypes, strict=True)):
        tolerance = terms.tolerance(at, right)
        yield Expected(
            names[at],
            dtype,
            _held(right, dtype, tolerance),
            tolerance,
            budget.signed_zeros,
            tuple(_held(other[at], dtype, tolerance) for other in others),
            _union([mask[at] for mask in masks], right.shape),
            budget.is_one_sided,
        )


def _gradient(prepared: PreparedCase, name: str) -> Iterator[Expected]:
    op, case = prepared.op, prepared.case
    formula = op.gradient[name]
    tensors = list(tensors_in({name: case.arguments[name]}))
    dtypes = [tensor.dtype or case.dtype for _, tensor in tensors]

    def rescope(change: Callable[[Array], Array]) -> Scope:
        return _backward_scope(prepared, name, prepared.scope_with(change), change)

    scope = _backward_scope(prepared, name, prepared.scope, lambda array: array)
    answer = scope(formula)
    scope = scope.with_context(grad=answer)
    budget = _chosen(op.gradient_budget or _gradient_budget(_chosen(op.budget, scope)), scope)
    terms = _ErrorTerms(budget, formula, scope, rescope, dtypes)
    conventions = prepared.conventions
    alternatives = [each.also_gradient.get(name) for each in conventions if each.also_gradient]
    others = [scope(other) for other in alternatives if other]
    others = [as_list(other) for other in others if other is not None]
    rules = [each.unspecified_gradient for each in conventions if each.unspecified_gradient]
    masks = [_each(scope(rule), len(tensors)) for rule in rules]
    for at, ((label, tensor), dtype) in enumerate(zip(tensors, dtypes, strict=True)):
        right = _spread(as_list(answer)[at], tensor.shape, dtype)
        tolerance = terms.tolerance(at, right)
        if op.kinks:
            right, tolerance = _between_slopes(scope, formula, name, right, tolerance)
        # Where there is no derivative, frameworks give anything.
        unspecified = _union([np.isnan(right), *(mask[at] for mask in masks)], right.shape)
        also = (*(_spread(other[at], right.shape, dtype) for other in others), *_poles(right))
        is_broadcast = right.shape != tensor.shape
        right = right if is_broadcast else _held(right, dtype, tolerance)
        expected = Expected(
            f"d/d{label}", dtype, right, tolerance, False, also, unspecified, budget.is_one_sided
        )
        yield _summed(expected, tensor.shape) if is_broadcast else expected


def _poles(gradient: Array) -> tuple[Array, ...]:
    """An infinite slope may come out with either sign, or as NaN, but not as a number."""
    if not np.count_nonzero(infinite := np.isinf(gradient)):
        return ()
    return np.where(infinite, -gradient, gradient), np.where(infinite, np.nan, gradient)


def _backward_scope(
    prepared: PreparedCase, name: str, scope: Scope, change: Callable[[Array], Array]
) -> Scope:
    upstream = [change(widen(each)) for each in prepared.upstream if each is not None]
    several = isinstance(prepared.answer, list | tuple) and len(upstream) == len(prepared.outputs)
    return scope.with_context(
        dy=upstream if several or len(upstream) != 1 else upstream[0],
        out=prepared.answer,
        wrt=name,
        forward=lambda **changed: scope.with_arguments(changed)(prepared.op.reference),
    )


def _gradient_budget(forward: Budget) -> Budget:
    """The gradient of a copy or a sum adds up upstream gradients."""
    return SUMS if forward.is_exact or forward.sums else DERIVATIVE


def _spread(gradient: Any, shape: Shape, dtype: DType) -> Array:
    """At least of the input's shape, and real for a real input."""
    array = np.asarray(gradient, np.complex128) if dtype in COMPLEX else np.real(gradient)
    array = np.asarray(array, np.result_type(array, np.float64))
    return (
        array
        if array.shape == shape
        else np.broadcast_to(array, np.broadcast_shapes(array.shape, shape))
    )


def _between_slopes(
    scope: Scope, formula: Formula, name: str, right: Array, tolerance: Array | None
) -> tuple[Array, Array | None]:
    """At a kink, accept anything from the slope on its left to the slope on its right."""
    at = scope.arguments[name]
    if np.iscomplexobj(at):
        return right, tolerance
    left_slope, right_slope = (
        scope.with_arguments({name: np.nextafter(at, side)})(formula) for side in (-np.inf, np.inf)
    )
    own = 0 if tolerance is None else tolerance
    middle, slack = in_blocks(_across_kinks, right, own, left_slope, right_slope)
    return middle, slack


def _across_kinks(right: Array, tolerance: Any, left_slope: Any, right_slope: Any) -> list[Array]:
    gap = np.abs(right_slope - left_slope)
    kink = gap > 1e-6 * (np.abs(right_slope) + np.abs(left_slope))
    slack = np.where(kink, gap * 0.505, 0) + tolerance
    return [np.where(kink, (left_slope + right_slope) / 2, right), _finite(slack, right.shape)]


def _summed(full: Expected, shape: Shape) -> Expected:
    """The gradient of an input that was broadcast."""
    right = unbroadcast(full.right, shape)
    magnitudes = unbroadcast(np.abs(full.right), shape)
    tolerance = summing_error(right, magnitudes, full.right.size / max(right.size, 1), full.dtype)
    if full.tolerance is not None:
        tolerance = tolerance + unbroadcast(full.tolerance, shape)
    # Terms that overflow the dtype may cancel in float64 and nowhere else.
    unspecified = magnitudes > FORMATS[full.dtype].max
    if full.unspecified is not None:
        unspecified = unspecified | (unbroadcast(full.unspecified, shape) > 0)
    others = tuple(unbroadcast(other, shape) for other in full.others)
    for other in others:  # Any of the terms that may overflow can do so, with either sign.
        unspecified = unspecified | ~np.isfinite(other)
    tolerance = _finite(tolerance, shape)
    return replace(full, right=right, tolerance=tolerance, others=others, unspecified=unspecified)


class _ErrorTerms:
    """A budget's formulas, worked out once for all the outputs of `formula`."""

    def __init__(
        self, budget: Budget, formula: Formula, scope: Scope, rescope: Rescope, dtypes: list[DType]
    ) -> None:
        self.budget, self.dtypes = budget, dtypes
        count = len(dtypes)
        if not any(dtype in INEXACT for dtype in dtypes):
            return
        if budget.scale:
            self.scales = _each(scope(budget.scale), count)
        if budget.sums:
            sizes = scope(budget.magnitudes) if budget.magnitudes else rescope(np.abs)(formula)
            terms = scope(budget.terms) if budget.terms else rescope(np.ones_like)(formula)
            self.magnitudes, self.terms = _each(sizes, count), _each(terms, count)

    def tolerance(self, at: int, right: Array) -> Array | None:
        budget, dtype = self.budget, self.dtypes[at]
        if budget.is_exact or dtype not in INEXACT:
            return None

        def added_up(right: Array, scale: Any, magnitudes: Any, terms: Any) -> list[Array]:
            tolerance = budget.rounding(right, dtype)
            if budget.scale:
                tolerance = tolerance + FORMATS[dtype].eps * _finite(scale, right.shape)
            if budget.sums:
                error = summing_error(
                    right, np.abs(magnitudes), np.abs(terms), dtype, budget.in_place
                )
                tolerance = tolerance + _finite(error, right.shape)
            return [_finite(tolerance, right.shape) if budget.scale or budget.sums else tolerance]

        scale = self.scales[at] if budget.scale else 0
        sums = (self.magnitudes[at], self.terms[at]) if budget.sums else (0, 0)
        tolerance: Array = in_blocks(added_up, _inexact(right), scale, *sums)[0]
        return tolerance


def _chosen(budget: Budget | Formula, scope: Scope) -> Budget:
    return budget if isinstance(budget, Budget) else scope(budget)


def _each(value: Any, count: int) -> list[Any]:
    """A formula gives a value for each output, or one for them all."""
    return list(value) if isinstance(value, list | tuple) else [value] * count


def _finite(size: Any, shape: Shape) -> Array:
    bounded = np.fmin(np.fmax(np.abs(size), 0), _LARGEST / 4)
    return np.asarray(bounded) if bounded.shape == shape else np.broadcast_to(bounded, shape)


def _inexact(array: Array) -> Array:
    return array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)


def _held(right: Any, dtype: DType, tolerance: Array | None) -> Array:
    """An exact answer is the one that the dtype can hold."""
    return widen(round_to(right, dtype)) if tolerance is None else _inexact(np.asarray(right))


def _union(masks: list[Any], shape: Shape) -> Array | None:
    union = None
    for mask in masks:
        if mask is not None and np.count_nonzero(mask):
            union = np.broadcast_to(mask, shape) | (False if union is None else union)
    return None if union is None else np.asarray(union)
