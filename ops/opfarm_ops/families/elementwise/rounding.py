"""Signs, rounding, remainders and the parts of a complex number."""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np

from opfarm_ops.binding import Formula
from opfarm_ops.budgets import DERIVATIVE, EXACT, SAME_VALUE, Budget
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import nonzero, normal, positive, wide
from opfarm_ops.dtypes import (
    COMMON_NUMBERS,
    COMPLEX,
    FLOATS,
    FORMATS,
    INEXACT,
    INTEGERS,
    NUMBERS,
    NUMPY,
    REALS,
    WIDE_FLOATS,
    Array,
)
from opfarm_ops.families.conventions import since
from opfarm_ops.families.elementwise.family import Options, binary, maths
from opfarm_ops.families.elementwise.operands import DIVISIBLE, by_minus_one, by_operands
from opfarm_ops.families.elementwise.tolerances import (
    ADDS_AN_AXIS,
    COMPOSITE,
    cancelling_slope,
    near_a_whole_number,
)
from opfarm_ops.samples import OMITTED, Sample, core
from opfarm_ops.vocabulary import DType


def _exact(
    name: str, reference: Formula, derivative: Formula | None, **more: Unpack[Options]
) -> Op:
    """A function that keeps the dtype, integers too, and rounds nothing."""
    usual: Options = {
        "dtypes": REALS,
        "promotes": False,
        "budget": EXACT,
        "extra": _complex_extremes,
    }
    return maths(name, reference, normal(0, 3), derivative=derivative, **(usual | more))


def _to_whole(function: Formula) -> Formula:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _complex_extremes(dtype: DType) -> Iterator[Sample]:
    """Moduli that the dtype holds, though it does not hold their squares."""
    if dtype in COMPLEX:
        yield core(x=wide(0.9)[259]).forward_only


def _flat() -> int:
    return 0


def _round(x: Array, decimals: int = 0) -> Any:
    return x if x.dtype.kind != "f" else np.round(x, decimals)


def _unless_complex(budget: Budget) -> Formula:
    return lambda dtype: Budget() if dtype in COMPLEX else budget


_INTEGERS_BECAME_FLOATS = Convention(
    "older releases document that integers give float32",
    on="paddle<3.1",
    when=lambda dtype: dtype in INTEGERS,
    result=DType.FLOAT32,
)
_SIGN_OF_NAN = Convention(
    "the sign of NaN is 0",
    on="torch onnxruntime",
    when=lambda dtype: dtype in FLOATS,
    also=lambda x: np.sign(np.nan_to_num(x)),
)


def _unit(x: Array) -> Any:
    return np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


def _near_a_tie(scaled: Array, dtype: DType) -> Any:
    slack = 2 * FORMATS[dtype].eps * np.abs(scaled)
    return (np.abs(scaled % 1 - 0.5) <= slack) | (np.abs(scaled) > FORMATS[dtype].max)


def _joined(x: Array, y: Array) -> Array:
    """`x + 1j * y` would turn an infinite part into NaN."""
    joined = np.empty(np.broadcast_shapes(x.shape, y.shape), complex)
    joined.real, joined.imag = x, y
    return joined


OPS = [
    _exact(
        "abs",
        np.abs,
        lambda x: np.conj(_unit(x)),
        dtypes=NUMBERS,
        budget=_unless_complex(EXACT),
        gradient_dtypes=INEXACT,
        kinks=True,
        onnx="op.Abs(x)",
    ),
    _exact(
        "neg",
        np.negative,
        lambda: -1,
        dtypes=NUMBERS,
        onnx="op.Neg(x)",
        aliases=("negative",),
        kernels=("scale",),
        conventions=[
            Convention(
                "Paddle computes -1 * x + 0, so zero stays positive", "paddle", budget=SAME_VALUE
            )
        ],
        budget=lambda dtype: SAME_VALUE if dtype in COMPLEX else EXACT,
    ),
    _exact(
        "sign", np.sign, _flat, budget=SAME_VALUE, conventions=[_SIGN_OF_NAN], onnx="op.Sign(x)"
    ),
    _exact(
        "sgn",
        _unit,
        _flat,
        dtypes=INEXACT,
        budget=_unless_complex(SAME_VALUE),
        conventions=[_SIGN_OF_NAN, ADDS_AN_AXIS],
    ),
    _exact(
        "floor",
        _to_whole(np.floor),
        _flat,
        conventions=[_INTEGERS_BECAME_FLOATS],
        onnx="op.Floor(x)",
    ),
    _exact(
        "ceil", _to_whole(np.ceil), _flat, conventions=[_INTEGERS_BECAME_FLOATS], onnx="op.Ceil(x)"
    ),
    _exact("trunc", _to_whole(np.trunc), _flat),
    _exact(
        "round",
        _round,
        _flat,
        attributes=lambda dtype: {"decimals": [OMITTED, 1, -1] if dtype in FLOATS else [OMITTED]},
        budget=lambda decimals: COMPOSITE if decimals else EXACT,
        conventions=[
            Convention(
                "ties went away from zero",
                on="paddle<3.1",
                when=lambda dtype, decimals: dtype in FLOATS and not decimals,
                also=lambda x: np.where(np.abs(x % 1) == 0.5, x + np.copysign(0.5, x), np.round(x)),
            ),
            since("3.0", "decimals", lambda decimals: decimals),
            Convention(
                "x * 10**decimals is rounded to the dtype first, which may make a tie or overflow",
                when=lambda decimals: decimals,
                unspecified=lambda x, decimals, dtype: _near_a_tie(x * 10.0**decimals, dtype),
            ),
        ],
        paddle="paddle.round(x, decimals=decimals)",
        torch=lambda decimals: (
            "torch.round(x, decimals=decimals)" if decimals else "torch.round(x)"
        ),
        onnx="op.Round(x)",
    ),
    _exact("frac", lambda x: x - _to_whole(np.trunc)(x), lambda: 1, budget=SAME_VALUE),
    binary(
        "copysign",
        np.copysign,
        derivatives=(lambda x, y: np.sign(x) * np.copysign(1, y), _flat),
        scalars=("y",),
        kinks=True,
        budget=EXACT,
        conventions=[
            Convention("a NaN's sign is not kept by conversions", unspecified=lambda y: np.isnan(y))
        ],
    ),
    binary(
        "nextafter",
        lambda x, y, dtype: np.nextafter(x.astype(NUMPY[dtype]), y.astype(NUMPY[dtype])).astype(
            float
        ),
        budget=SAME_VALUE,
    ),
    binary(
        "floor_divide",
        np.floor_divide,
        normal(0, 8),
        nonzero,
        confine=DIVISIBLE,
        extra=by_minus_one,
        scalars=("y",),
        dtypes=REALS,
        paddle=by_operands("paddle.floor_divide(x, y)", "x // y"),
        aliases=("elementwise_floordiv",),
        budget=Budget(
            ulps=2,
            half_ulps=3,
            reason="a quotient too large to be exact is (x - x % y) / y, in three rounded steps",
        ),
    ),
    binary(
        "remainder",
        np.remainder,
        normal(0, 8),
        nonzero,
        derivatives=(lambda: 1, lambda x, y: -np.floor_divide(x, y)),
        confine=DIVISIBLE,
        extra=by_minus_one,
        scalars=("y",),
        dtypes=REALS,
        budget=SAME_VALUE,
        gradient_budget=DERIVATIVE,
        paddle=by_operands("paddle.remainder(x, y)", "x % y"),
        onnx=lambda x, y, dtype: by_operands("op.Mod(x, y)")(x, y) if dtype in INTEGERS else None,
        aliases=("mod", "floor_mod", "elementwise_mod"),
        conventions=[
            Convention(
                "the slope is the floor of a rounded quotient",
                unspecified_gradient=lambda x, y, dtype: (
                    near_a_whole_number(x / y, dtype) | (np.abs(x / y) < FORMATS[dtype].tiny)
                ),
            )
        ],
    ),
    _exact("real", np.real, lambda: 1, dtypes=COMPLEX, gradient_dtypes=COMPLEX),
    _exact("imag", np.imag, lambda: -1j, dtypes=COMPLEX, gradient_dtypes=COMPLEX),
    _exact(
        "conj",
        np.conj,
        None,
        dtypes=COMMON_NUMBERS,
        gradient={"x": lambda dy: np.conj(dy)},
        gradient_dtypes=INEXACT,
        torch="torch.conj_physical(x)",
    ),
    maths(
        "angle",
        lambda x: np.angle(x) if x.dtype.kind == "c" else np.where(x < 0, np.pi, 0 * np.sign(x)),
        derivative=lambda x: -1j / x if x.dtype.kind == "c" else 0,
        dtypes=INEXACT,
        gradient_dtypes=INEXACT,
    ),
    binary(
        "complex",
        _joined,
        gradient={"x": lambda dy: dy.real, "y": lambda dy: dy.imag},
        dtypes=WIDE_FLOATS,
        budget=EXACT,
        gradient_budget=DERIVATIVE,
    ),
    binary(
        "polar",
        lambda x, y: _joined(x * np.cos(y), x * np.sin(y)),
        positive,
        gradient={
            "x": lambda dy, y: (dy * np.exp(-1j * y)).real,
            "y": lambda dy, out: (dy * np.conj(out)).imag,
        },
        dtypes=WIDE_FLOATS,
        gradient_budget=cancelling_slope(
            lambda dy, x, wrt: 4 * dy * (x if wrt == "y" else 1), "the two parts of dy may cancel"
        ),
        conventions=[
            Convention(
                "torch takes the direction from the result, which needs a positive modulus",
                "torch",
                unspecified_gradient=lambda x: x <= 0,
            )
        ],
    ),
]
