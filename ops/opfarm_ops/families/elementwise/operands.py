"""Spellings and values that elementwise ops of several operands share."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, Values, values
from opfarm_ops.binding import Formula
from opfarm_ops.domains import const, edge_numbers, nonzero, normal
from opfarm_ops.dtypes import LIMITS, Array
from opfarm_ops.families.elementwise.sampling import Confine
from opfarm_ops.rng import Draw
from opfarm_ops.samples import Sample, broad, core
from opfarm_ops.vocabulary import CaseClass, DType


def by_operands(tensors: str, with_scalar: str | None = None) -> Formula:
    """One spelling for two tensors, and another, or none, for a tensor and a Python number."""

    def spelling(x: Any, y: Any) -> str | None:
        return tensors if isinstance(x, Tensor) and isinstance(y, Tensor) else with_scalar

    return spelling


@values(CaseClass.EDGE)
def divisors(draw: Draw) -> Array:
    """Integers that anything can be divided by: not 0, nor -1, by which the least one overflows."""
    numbers = [n for n in edge_numbers(draw.dtype) if n not in (0, -1)]
    return np.where(draw.unit() < 0.5, draw.choice(numbers), small_divisors.generate(draw))


@values()
def small_divisors(draw: Draw) -> Array:
    drawn = nonzero.generate(draw)
    return np.where(drawn == -1, 1, drawn)


def integer_y(everyday: Values, extreme: Values) -> Confine:
    """Confines an integer `y` to these values."""

    def confine(name: str, wanted: Values | None, dtype: DType) -> Values | None:
        if name != "y" or dtype not in LIMITS:
            return wanted
        return extreme if wanted else everyday

    return confine


DIVISIBLE = integer_y(small_divisors, divisors)


def by_minus_one(dtype: DType) -> Iterator[Sample]:
    """The least integer over -1 wraps, and traps an x86 that is simply told to divide."""
    if dtype in LIMITS and LIMITS[dtype][0]:
        yield core(x=normal[35], y=const(-1)[35])
        yield broad(x=const(LIMITS[dtype][0])[1], y=const(-1)[1])
