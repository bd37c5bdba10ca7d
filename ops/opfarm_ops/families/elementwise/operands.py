"""Spellings and values that elementwise ops of several operands share."""

from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, values
from opfarm_ops.domains import edge_numbers, nonzero
from opfarm_ops.draws import Draw
from opfarm_ops.dtypes import Array
from opfarm_ops.formulas import Formula
from opfarm_ops.vocabulary import CaseClass


def by_operands(tensors: str, with_scalar: str | None = None) -> Formula:
    """One spelling for two tensors, and another, or none, for a tensor and a Python number."""

    def spelling(x: Any, y: Any) -> str | None:
        return tensors if isinstance(x, Tensor) and isinstance(y, Tensor) else with_scalar

    return spelling


@values(CaseClass.EDGE)
def divisors(draw: Draw) -> Array:
    """Integers that anything can be divided by: not 0, nor -1, by which the least one overflows."""
    numbers = [n for n in edge_numbers(draw.dtype) if n not in (0, -1)]
    return np.where(draw.unit() < 0.5, draw.choice(numbers), draw.between(1, 11))


DIVISORS = nonzero, divisors
