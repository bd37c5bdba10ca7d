"""What every attention op computes, and how far a right kernel may be from it.

Errors are in units of the dtype's eps. A kernel may round the scores and the shares to the dtype,
as one that is made of two matmuls and a softmax does.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType
from opfarm_ops.families.logits import Softmax

# Some softmax kernels give a masked key the share exp(-64), which `softmax` itself is failed for.
_NEGLIGIBLE_SHARE = 2.0**-90
_LARGEST_EXPONENT = 700
_MOST_SCORES_AT_ONCE = 2**20


def carried(errors: Array, factors: Array) -> Array:
    """The error of `x @ factors`, where the elements of `x` have these independent errors."""
    scatter = np.sqrt(np.square(errors) @ np.square(factors))
    return np.asarray(np.fmin(errors @ np.abs(factors), 2 * scatter))


def product_error(x: Array, y: Array, dtype: DType) -> Array:
    """Of `x @ y` summed in at least float32, where the elements of one are rounded first."""
    total, count = np.abs(x @ y), x.shape[-1]
    drift = (np.sqrt(count) * (np.abs(x) @ np.abs(y)) + count * total) / 4
    return np.asarray(carried(np.abs(x), y) + total + ops.accumulator(dtype) * drift)


def hiding(is_seen: Array) -> Array:
    """A mask of bools, as one to add to the scores."""
    return np.where(is_seen, 0.0, -np.inf)


def causal_mask(queries: int, keys: int) -> Array:
    """The first query sees the first key, whatever the two lengths are."""
    return hiding(np.tri(queries, keys, dtype=bool))


@dataclass(frozen=True)
class Attention:
    """The operands are [batch, heads, length, features]. Adjacent heads of `query` share a key."""

    query: Array
    key: Array
    value: Array
    mask: Array
    scale: float | None = None

    def __post_init__(self) -> None:
        query, key, value = self.query.shape, self.key.shape, self.value.shape
        ops.require(len(query) == len(key) == len(value) == 4, "four axes")
        ops.require(key[:3] == value[:3], "a value for each key")
        ops.require((query[0], query[3]) == (key[0], key[3]), "one batch size and head size")
        ops.require(query[1] % key[1] == 0, "whole groups of heads")
        scores = (*query[:3], key[2])
        ops.require(np.broadcast_shapes(self.mask.shape, scores) == scores, "a mask of the scores")

    def output(self) -> Array:
        return self._by_keys(lambda part, _: part._output())

    def error(self, dtype: DType) -> Array:
        return self._by_keys(lambda part, _: part._error(dtype))

    def gradient(self, wrt: str, dy: Array) -> Array:
        return self._by_keys(lambda part, at: part._gradient(wrt, dy[at]))

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        return self._by_keys(lambda part, at: part._gradient_error(wrt, dy[at], dtype))

    def _by_keys(self, formula: Callable[["Attention", tuple[slice, ...]], Array]) -> Array:
        """A long sequence has too many scores to hold, so each head of `key` goes by itself.

        `formula` also gets the place of that part among the queries.
        """
        scores = (*self.query.shape[:3], self.key.shape[2])
        if math.prod(scores) <= _MOST_SCORES_AT_ONCE:
            return formula(self, ())
        mask, group = np.broadcast_to(self.mask, scores), scores[1] // self.key.shape[1]
        found = []
        for item, head in np.ndindex(self.key.shape[:2]):
            own = slice(item, item + 1), slice(head, head + 1)
            at = own[0], slice(head * group, (head + 1) * group)
            operands = self.query[at], self.key[own], self.value[own], mask[at]
            found.append(formula(Attention(*operands, self.scale), at))
        return np.concatenate(found).reshape(scores[0], -1, *found[0].shape[2:])

    def _output(self) -> Array:
        return np.asarray(self._shares @ self._values)

    def _error(self, dtype: DType) -> Array:
        from_shares = carried(self._share_error(dtype), self._values)
        return np.asarray(from_shares + product_error(self._shares, self._values, dtype))

    def _gradient(self, wrt: str, dy: Array) -> Array:
        if wrt == "value":
            return self._by_group(self._shares.mT @ dy)
        slopes = self._shares * self._centred_share_gradient(dy)
        if wrt == "query":
            return np.asarray(self._factor * slopes @ self._keys)
        return self._by_group(self._factor * slopes.mT @ self.query)

    def _gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        if wrt == "value":
            x, errors, y = self._shares.mT, self._share_error(dtype).mT, dy
        else:
            x, errors = (
                self._shares * self._centred_share_gradient(dy),
                self._slope_error(dy, dtype),
            )
            y = self._factor * (self._keys if wrt == "query" else self.query)
            x, errors = (x, errors) if wrt == "query" else (x.mT, errors.mT)
        error = carried(errors, y) + product_error(x, y, dtype)
        return error if wrt == "query" else self._by_group(error)

    @property
    def _factor(self) -> float:
        return self.query.shape[-1] ** -0.5 if self.scale is None else self.scale

    @cached_property
    def _keys(self) -> Array:
        return self.key.repeat(self.query.shape[1] // self.key.shape[1], 1)

    @cached_property
    def _values(self) -> Array:
        return self.value.repeat(self.query.shape[1] // self.key.shape[1], 1)

    @cached_property
    def _softmax(self) -> Softmax:
        return Softmax(self._factor * self.query @ self._keys.mT + self.mask, -1)

    @property
    def _shares(self) -> Array:
        return self._softmax.shares

    def _by_group(self, by_head: Array) -> Array:
        batch, heads, *rest = by_head.shape
        groups = self.key.shape[1]
        return np.asarray(by_head.reshape(batch, groups, heads // groups, *rest).sum(2))

    def _centred_share_gradient(self, dy: Array) -> Array:
        """The gradient of the shares, less its mean under them."""
        share_gradient = dy @ self._values.mT
        return np.asarray(share_gradient - self._softmax.total(self._shares * share_gradient))

    def _score_error(self, dtype: DType) -> Array:
        """A given scale is held as a float32."""
        query, scores = self._factor * self.query, self._softmax.x
        error = product_error(query, self._keys.mT, dtype)
        if self.scale is not None:
            error += ops.single_precision(dtype) * np.abs(query @ self._keys.mT)
        shifted = np.abs(self._softmax.shifted) + np.abs(scores)
        return np.where(self._shares > 0, error + shifted / 2, 0)

    def _share_error(self, dtype: DType) -> Array:
        """A share moves with the difference between its score's error and the others'."""
        form, shares, errors = ops.FORMATS[dtype], self._shares, self._score_error(dtype)
        others = self._softmax.total(shares * errors) - shares * errors
        exponent = np.minimum(((1 - shares) * errors + others) * form.eps, _LARGEST_EXPONENT)
        moved = np.minimum(shares * np.expm1(exponent), 1)
        summing = 1 + ops.accumulator(dtype) * (2 + self.key.shape[2] / 4)
        underflow = form.smallest if dtype is DType.FLOAT16 else _NEGLIGIBLE_SHARE
        return np.asarray((moved + underflow) / form.eps + shares * summing)

    def _slope_error(self, dy: Array, dtype: DType) -> Array:
        """Of the gradient of the scores. A fused kernel gets the mean as `dy` times the output."""
        shares, errors = self._shares, self._share_error(dtype)
        gradient_errors = product_error(dy, self._values.mT, dtype)
        sizes = np.abs(dy @ self._values.mT)
        in_terms = np.square(errors * sizes + shares * gradient_errors)
        in_output = np.square(dy * self._output())
        mean_error = sum(np.sqrt(self._softmax.total(each)) for each in (in_terms, in_output))
        own = (errors + shares) * np.abs(self._centred_share_gradient(dy))
        underflow = ops.FORMATS[dtype].smallest / ops.FORMATS[dtype].eps
        return np.asarray(own + shares * (gradient_errors + mean_error) + underflow)
