"""Ways in which right hardware departs from IEEE 754. A pass that needed one says so."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from opfarm_ops.dtypes import Array, Format


@dataclass(frozen=True)
class Allowance:
    """On the device `models` that match, inputs and results may each be read as `reading` says."""

    name: str
    models: str
    reading: Callable[[Array, Format], Array]


def _flushed(values: Array, form: Format) -> Array:
    return np.where(np.abs(values) < form.tiny, np.copysign(0, values), values)


def _saturated(values: Array, form: Format) -> Array:
    return np.where(np.isnan(values), 0, np.clip(values, -form.max, form.max))


FLUSH_SUBNORMALS = Allowance("flush-subnormals", ".*", _flushed)
# The first 910 is sold as A, B, ProA, ProB and PremiumA. 910B with a digit after it follows IEEE.
SATURATE = Allowance("saturate-inf-nan", r"(Ascend)?\s*(910(Pro|Premium)?[AB]|310P\d*)", _saturated)
ALLOWANCES = (FLUSH_SUBNORMALS, SATURATE)


def allowances_for(device_model: str) -> tuple[Allowance, ...]:
    return tuple(each for each in ALLOWANCES if re.fullmatch(each.models, device_model, re.I))
