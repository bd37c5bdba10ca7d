"""Spellings and values that elementwise ops of several operands share."""

from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, normal

NARROW_INTEGERS = (DType.UINT8, DType.INT8, DType.INT16)
# Frameworks convert a narrow integer, and then run the float32 kernel, so few cases are enough.
any_real_op = partial(ops.math_op, dtypes=ops.REALS, sparse=NARROW_INTEGERS)


def by_operands(tensors: str, with_scalar: str | None = None) -> ops.Formula:
    """One spelling for two tensors, and another, or none, for a tensor and a Python number."""

    def spelling(x: Any, y: Any) -> str | None:
        return tensors if isinstance(x, ops.Tensor) and isinstance(y, ops.Tensor) else with_scalar

    return spelling


@ops.values(ops.CaseClass.EDGE)
def divisors(draw: ops.Draw) -> Array:
    """Integers that anything can be divided by: not 0, nor -1, by which the least one overflows."""
    numbers = [n for n in ops.edge_numbers(draw.dtype) if n not in (0, -1)]
    return np.where(draw.unit() < 0.5, draw.choice(numbers), small_divisors.generate(draw))


@ops.values()
def small_divisors(draw: ops.Draw) -> Array:
    drawn = ops.nonzero.generate(draw)
    return np.where(drawn == -1, 1, drawn)


def integer_y(everyday: ops.Values, extreme: ops.Values) -> ops.Confine:
    """Confines an integer `y` to these values."""

    def confine(name: str, wanted: ops.Values | None, dtype: DType) -> ops.Values | None:
        if name != "y" or dtype not in ops.LIMITS:
            return wanted
        return extreme if wanted else everyday

    return confine


DIVISIBLE = integer_y(small_divisors, divisors)


def odd_divisors(dtype: DType) -> Samples:
    """The least integer over -1 wraps, and traps an x86 that is simply told to divide."""
    if dtype in ops.LIMITS and ops.LIMITS[dtype][0]:
        yield core(x=normal[35], y=ops.const(-1)[35])
        yield broad(x=ops.const(ops.LIMITS[dtype][0])[1], y=ops.const(-1)[1])
        yield from (broad(x=ops.edges[67], y=y) for y in (-3, ops.LIMITS[dtype][1]))
        yield broad(x=-7, y=small_divisors[67])
    if dtype is DType.INT32:
        yield from (ops.undefined(x=normal[35], y=zero) for zero in (0, ops.const(0)[35]))


# Below 2^22, float32 gets a whole quotient exactly, so a half type need only round it once.
WHOLE_QUOTIENT = ops.Budget(ulps=2, half_ulps=0.501)
