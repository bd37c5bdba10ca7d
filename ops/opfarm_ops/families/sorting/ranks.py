"""What the ops that order a slice have in common: the order itself, and what ties leave open."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array
from opfarm_ops.families.axes import Axis, as_rows, from_rows


def order_of(rows: Array, descending: bool = False) -> Array:
    """A stable order, in which NaN is the largest."""
    if not descending:
        return np.argsort(rows, axis=-1, kind="stable")
    return np.asarray(rows.shape[-1] - 1 - order_of(rows[..., ::-1])[..., ::-1])


def taken(rows: Array, places: Array) -> Array:
    return np.take_along_axis(rows, places, axis=-1)


def scattered(weights: Array, places: Array, x: Array, axis: Axis) -> Array:
    """Zeros like `x`, with the rows of `weights` at these distinct places of its slices."""
    rows = np.zeros(as_rows(x, axis).shape)
    np.put_along_axis(rows, places, np.reshape(weights, places.shape), axis=-1)
    return from_rows(rows, x, axis)


def totals_of_equals(rows: Array, weights: Array) -> Array:
    """For each element, the sum of `weights` over the elements of its row that equal it."""
    order = order_of(rows)
    ranked = taken(rows, order)
    starts = np.ones(rows.shape, bool)
    starts[..., 1:] = ranked[..., 1:] != ranked[..., :-1]
    groups = np.cumsum(starts.ravel()) - 1
    totals = np.bincount(groups, taken(weights, order).ravel())[groups]
    return scattered(totals, order, rows, -1)


def _tied_gradients(x: Array, axis: Axis, grad: Array, dtype: ops.DType) -> Array:
    """For an element that has equals, the size of all their gradients, in units of eps."""
    rows = as_rows(x, axis)
    tied = totals_of_equals(rows, np.ones(rows.shape)) > 1
    sizes = np.where(tied, totals_of_equals(rows, np.abs(as_rows(grad, axis))), 0)
    return from_rows(sizes * (1 + 1 / ops.FORMATS[dtype].eps), x, axis)


def index_claims(rows: Array, places: Array, values: Any) -> Iterator[ops.Claim]:
    """Each row of `places` holds distinct indices, at which `rows` has these values."""
    inside = np.clip(places, 0, rows.shape[-1] - 1)
    yield ops.Claim("0 <= index < length", places, inside)
    yield ops.Claim("x[indices] == values", taken(rows, inside), np.reshape(values, places.shape))
    yield ops.Claim("no index repeats", np.diff(np.sort(places)) != 0, np.asarray(True))


def any_of_the_ties(budget: ops.Budget = ops.SAME_VALUE, **more: Any) -> ops.Convention:
    """Equal elements may trade their gradients, or share them, but get no more than those."""
    reason = "any of several equal elements may be picked"
    widened = replace(budget, scale=_tied_gradients, reason=reason)
    return ops.Convention(reason, gradient_budget=widened, **more)


def odd_samples(dtype: ops.DType, **arguments: Any) -> ops.Samples:
    if dtype is ops.DType.FLOAT32:
        calls = ops.odd_arguments({"x": ops.normal[3, 4], **arguments})
        yield from (replace(ops.undefined(**each), tier=ops.broad) for each in calls)
