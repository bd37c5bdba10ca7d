"""torch's traits and quirks."""

from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor
from opfarm_ops.binding import as_list
from opfarm_ops.budgets import Budget
from opfarm_ops.dtypes import FLOATS, INEXACT, LIMITS
from opfarm_ops.quirks.rules import (
    RuntimeTable,
    WritingForms,
    no_negative_indices,
    only_for,
    quirk,
    refused,
)
from opfarm_ops.vocabulary import DType


def _differentiates_spares(wrt: Any, indices: Tensor, values: Any, broadcast: bool) -> bool:
    return "values" in wrt and not broadcast and values.shape != indices.shape


def _steps_back(key: Any) -> bool:
    return any(isinstance(part, slice) and (part.step or 1) < 0 for part in as_list(key))


_WIDENS = "every integer gives int64"
_QUIRKS = [
    only_for("einsum", (DType.INT64, *INEXACT)),
    only_for("histogram", FLOATS),
    only_for("mean", INEXACT),
    no_negative_indices("gather index_select index_add scatter put_along_axis"),
    refused("all any", "an empty list means no axis", lambda axis: axis == []),
    refused("clip", "torch needs a bound", lambda min, max: min is None and max is None),
    refused("getitem setitem", "slices cannot step backwards", _steps_back),
    refused("heaviside", "torch has no derivative", lambda wrt: wrt),
    refused("put_along_axis", "values that are left over have no gradient", _differentiates_spares),
    refused("quantile nanquantile", "it wants at least one element", lambda x: not x.size),
    quirk("all any", "uint8 gives uint8", lambda dtype: dtype is DType.UINT8, result=DType.UINT8),
    quirk("trace", _WIDENS, lambda dtype: dtype in LIMITS, result=DType.INT64),
    quirk(
        "sum prod cumsum cumprod",
        _WIDENS,
        result=lambda dtype, to: to or (DType.INT64 if dtype in LIMITS else dtype),
    ),
    quirk(
        "remainder",
        "torch documents x - floor(x / y) * y, and inductor computes just that",
        lambda dtype: dtype in FLOATS,
        on="torch:compile",
        budget=Budget(ulps=1, scale=lambda x, y: np.abs(x) + np.abs(y), reason="it cancels"),
    ),
    quirk("frexp", "the exponent is an integer", reference=np.frexp),
    quirk(
        "hardsigmoid",
        "torch's slope is exactly one sixth",
        reference=lambda x: np.clip(x / 6 + 0.5, 0, 1),
        gradient={"x": lambda dy, x: dy / 6 * (np.abs(x) < 3)},
    ),
    quirk(
        "polar",
        "torch takes the direction from the result, which needs a positive modulus",
        unspecified_gradient=lambda x: x <= 0,
    ),
]
_WRITING_FORMS = WritingForms(
    takes_inplace=lambda _: True,
    methods=("sigmoid", "tanh"),
    lacks_form=r"^AttributeError: .* no attribute '\w+_'|^TypeError: "
    "|derivative for 'inplace version of|does not support the out kwarg"
    "|In-place \\w+ backward calculation is triggered with a negative slope",
    takes_numbers=True,
)
TABLE = RuntimeTable(
    "torch", _QUIRKS, dtype_source=lambda dtype: f"torch.{dtype}", writing_forms=_WRITING_FORMS
)
