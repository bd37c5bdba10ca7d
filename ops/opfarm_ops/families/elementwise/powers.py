"""Roots, powers, exponentials and logarithms."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from opfarm_ops.arguments import values
from opfarm_ops.budgets import DERIVATIVE, SAME_VALUE, Budget
from opfarm_ops.declaration import Convention
from opfarm_ops.domains import integers, nonzero, normal, positive, uniform
from opfarm_ops.dtypes import (
    COMMON_NUMBERS,
    COMMON_REALS,
    COMPLEX,
    FLOATS,
    FORMATS,
    HALVES,
    INDICES,
    LIMITS,
    REALS,
    Array,
)
from opfarm_ops.families.elementwise.family import binary, maths
from opfarm_ops.families.elementwise.operands import by_operands, integer_y
from opfarm_ops.families.elementwise.tolerances import (
    COMPOSITE,
    SLOPE_FROM_RESULT,
    cancelling,
    cancelling_slope,
)
from opfarm_ops.rng import Draw
from opfarm_ops.samples import OMITTED
from opfarm_ops.vocabulary import DType


def _logarithm(name: str, reference: Any, base: float, onnx: str | None = None) -> Any:
    return maths(
        name,
        reference,
        positive,
        derivative=lambda x: 1 / x / math.log(base),
        dtypes=COMMON_NUMBERS,
        budget=lambda dtype: _COMPLEX_LOG if dtype in COMPLEX else Budget(),
        onnx=onnx,
    )


_COMPLEX_LOG = cancelling(lambda: 2, "the real part is the logarithm of a rounded modulus")


def _logit(x: Array, eps: float | None = None) -> Any:
    return scipy.special.logit(x if eps is None else np.clip(x, eps, 1 - eps))


def _logit_slope(x: Array, eps: float | None) -> Any:
    margin = eps or 0
    return np.where((x < margin) | (x > 1 - margin), 0 if eps else np.nan, 1 / (x * (1 - x)))


@values(dtype=DType.INT32)
def exponents(draw: Draw) -> Array:
    return draw.integers(-12, 12)


def _power_slope(x: Any, y: Any) -> Any:
    return np.where(y == 0, 0, y * np.power(x, y - 1.0))


def _power_slope_terms(grad: Array, dy: Array, x: Any, y: Any, dtype: DType) -> Any:
    logarithm = np.abs(np.log(np.abs(x)))
    underflow = FORMATS[dtype].tiny * np.abs(dy) * (np.abs(y) + logarithm)
    return np.abs(grad) * logarithm * (np.abs(y) + 1) + np.where(x == 0, 0, underflow)


def _exponent_slope(x: Any, y: Any, out: Array) -> Any:
    return np.where((x == 0) & (y > 0), 0, out * np.log(x))


_TWO_STEPS = Convention(
    "it is a root and then a reciprocal, each rounded",
    "torch onnxruntime",
    budget=Budget(half_ulps=2, reason="two roundings"),
)

_POWER_OVERFLOWS = Convention(
    "a power that the dtype cannot hold is undefined",
    when=lambda dtype: dtype in INDICES,
    unspecified=lambda x, dtype, y=2: np.abs(x * 1.0) ** y >= LIMITS[dtype][1],
)

OPS = [
    maths(
        "sqrt",
        np.sqrt,
        positive,
        derivative=lambda out: 0.5 / out,
        dtypes=COMMON_NUMBERS,
        onnx="op.Sqrt(x)",
    ),
    maths(
        "rsqrt",
        lambda x: 1 / np.sqrt(x),
        positive,
        derivative=lambda x, out: -0.5 * out / x,
        dtypes=REALS,
        legacy="legacy('rsqrt', {'X': x})",
        lite="paddle.rsqrt(x)",
        onnx="op.Reciprocal(op.Sqrt(x))",
        gradient_budget=replace(
            DERIVATIVE,
            ulps=20,
            reason="the slope is the cube of the result, which triples its error",
        ),
        conventions=[_TWO_STEPS],
    ),
    maths(
        "square",
        np.square,
        derivative=lambda x: 2 * x,
        dtypes=COMMON_NUMBERS,
        promotes=False,
        conventions=[_POWER_OVERFLOWS],
    ),
    maths(
        "reciprocal",
        np.reciprocal,
        nonzero,
        derivative=lambda out: -out * out,
        dtypes=COMMON_NUMBERS,
        onnx="op.Reciprocal(x)",
    ),
    maths("exp", np.exp, derivative=np.exp, dtypes=COMMON_NUMBERS, onnx="op.Exp(x)"),
    maths(
        "expm1",
        np.expm1,
        derivative=np.exp,
        dtypes=COMMON_NUMBERS,
        gradient_budget=SLOPE_FROM_RESULT,
    ),
    _logarithm("log", np.log, math.e, "op.Log(x)"),
    _logarithm("log2", np.log2, 2),
    _logarithm("log10", np.log10, 10),
    maths("log1p", np.log1p, uniform(-0.9, 4), derivative=lambda x: 1 / (1 + x)),
    maths(
        "logit",
        _logit,
        uniform(0.01, 0.99),
        derivative=_logit_slope,
        attributes={"eps": [OMITTED, 0.125, 2**-7]},
        kinks=True,
        dtypes=FLOATS,
        budget=cancelling(lambda: 2, "log(x / (1 - x)) takes the logarithm of a rounded quotient"),
        paddle="paddle.logit(x, eps=eps)",
        torch="torch.logit(x, eps=eps)",
    ),
    binary(
        "pow",
        np.power,
        positive,
        derivatives=(_power_slope, _exponent_slope),
        confine=integer_y(integers(0, 3), integers(0, 45)),
        scalars=("y",),
        dtypes=COMMON_REALS,
        onnx=by_operands("op.Pow(x, y)"),
        aliases=("elementwise_pow",),
        kernels=("pow", "elementwise_pow"),
        conventions=[
            _POWER_OVERFLOWS,
            Convention(
                "the dtype cannot hold y - 1, and so loses its parity",
                unspecified_gradient=lambda y, dtype: np.abs(y) >= 1 / FORMATS[dtype].eps,
            ),
        ],
        budget=Budget(
            half_ulps=2, reason="a small whole exponent is applied by multiplying and dividing"
        ),
        gradient_budget=cancelling_slope(
            _power_slope_terms, "y - 1 is rounded, and x**(y - 1) may be subnormal"
        ),
    ),
    binary(
        "hypot",
        np.hypot,
        derivatives=(lambda x, out: x / out, lambda y, out: y / out),
        budget=COMPOSITE,
    ),
    binary(
        "logaddexp",
        np.logaddexp,
        derivatives=(
            lambda x, y: scipy.special.expit(x - y),
            lambda x, y: scipy.special.expit(y - x),
        ),
        budget=cancelling(
            lambda x, y: 2 * np.maximum(x, y), "max(x, y) may cancel log1p(exp(-|x - y|))"
        ),
        gradient_budget=SLOPE_FROM_RESULT,
    ),
    binary(
        "ldexp",
        lambda x, y: np.ldexp(x, y),
        normal,
        exponents,
        derivatives=(lambda y: 2.0**y,),
        conventions=[
            Convention(
                "Paddle documents a float32 or float64 result",
                "paddle",
                lambda dtype: dtype in HALVES,
                result=DType.FLOAT32,
            )
        ],
    ),
    maths(
        "frexp",
        lambda x: [part * 1.0 for part in np.frexp(x)],
        dtypes=FLOATS,
        budget=SAME_VALUE,
        conventions=[
            Convention("the exponent is an integer", on="torch", reference=np.frexp),
            Convention(
                "C leaves the exponent of NaN and infinity open",
                unspecified=lambda x: [None, ~np.isfinite(x)],
            ),
        ],
    ),
]
