"""Roots, powers, exponentials and logarithms."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, cancellation_budget, normal
from opfarm_ops.families.elementwise.operands import (
    NARROW_INTEGERS,
    any_real_op,
    by_operands,
    integer_y,
)
from opfarm_ops.families.elementwise.promotion import promoting


def _logarithm(name: str, reference: Any, base: float, onnx: str | None = None) -> Any:
    return ops.math_op(
        name,
        reference,
        ops.positive,
        derivative=lambda x: 1 / x / math.log(base),
        dtypes=ops.COMMON_NUMBERS,
        gradient_dtypes=ops.INEXACT,
        budget=lambda dtype: _COMPLEX_LOG if dtype in ops.COMPLEX else ops.Budget(),
        onnx=onnx,
    )


_COMPLEX_LOG = cancellation_budget(lambda: 2, "the real part is the logarithm of a rounded modulus")


def _logit(x: Array, eps: float | None = None) -> Any:
    return scipy.special.logit(x if eps is None else np.clip(x, eps, 1 - eps))


def _logit_slope(x: Array, eps: float | None) -> Any:
    margin = eps or 0
    return np.where((x < margin) | (x > 1 - margin), 0 if eps else np.nan, 1 / (x * (1 - x)))


@ops.values(dtype=DType.INT32)
def exponents(draw: ops.Draw) -> Array:
    return draw.integers(-12, 12)


def _power_slope(x: Any, y: Any) -> Any:
    return np.where(y == 0, 0, y * np.power(x, y - 1.0))


def _power_slope_terms(grad: Array, dy: Array, x: Any, y: Any, dtype: DType) -> Any:
    logarithm = np.abs(np.log(np.abs(x)))
    underflow = ops.FORMATS[dtype].tiny * np.abs(dy) * (np.abs(y) + logarithm)
    return np.abs(grad) * logarithm * (np.abs(y) + 1) + np.where(x == 0, 0, underflow)


def _lower_power(x: Any, y: Any) -> Any:
    """At zero it has a pole, which is no overflow: the slope there is still known."""
    return np.where(x == 0, 1, np.maximum(np.abs(x) ** (y - 1.0), 1))


def _exponent_slope(x: Any, y: Any, out: Array) -> Any:
    """0**y jumps at y = 0, and so has no slope there."""
    return np.where((x == 0) & (y >= 0), np.where(y == 0, np.nan, 0), out * np.log(x))


def _odd_exponents(dtype: DType) -> ops.Samples:
    if dtype in ops.INDICES:
        yield from (ops.broad(x=ops.integers(-3, 3)[67], y=y) for y in (0, 4, 19))
        yield ops.undefined(x=ops.TIES[35], y=ops.integers(-3, -1)[35])
    if dtype is DType.INT32:  # Paddle's CPU kernel hangs, which costs a timeout
        yield replace(ops.undefined(x=ops.TIES[35], y=-1), tier=ops.thorough)


def _paddle_power(x: Any, y: Any) -> str:
    """The function keeps the dtype of `x`, and only the operator promotes it for a number."""
    is_plain = isinstance(x, ops.Tensor) and (isinstance(y, ops.Tensor) or not x.dtype)
    return "paddle.pow(x, y)" if is_plain else "x ** y"


_REAL_POWER = ops.Budget(
    half_ulps=2, reason="a small whole exponent is applied by multiplying and dividing"
)
_COMPLEX_POWER = cancellation_budget(
    lambda x, y, out: 4 * out * np.abs(y) * (1 + np.abs(np.log(x + 0j))),
    "it is exp(y * log(x)), whose argument is rounded",
)
_ZERO_TO_A_COMPLEX_POWER = ops.Convention(
    "a complex zero has no logarithm, so only its positive powers are defined",
    when=lambda dtype: dtype in ops.COMPLEX,
    unspecified=lambda x, y: (x == 0) & (np.real(y) <= 0),
)

_TWO_STEPS = ops.Convention(
    "it is a root and then a reciprocal, each rounded",
    "torch@cpu onnxruntime",
    budget=ops.Budget(half_ulps=2, reason="two roundings"),
)

_POWER_OVERFLOWS = ops.Convention(
    "a power that the dtype cannot hold is undefined",
    when=lambda dtype: dtype in ops.INDICES,
    unspecified=lambda x, dtype, y=2: np.abs(x * 1.0) ** y >= ops.LIMITS[dtype][1],
)

_real_or_complex = partial(ops.math_op, dtypes=ops.COMMON_NUMBERS, gradient_dtypes=ops.INEXACT)
OPS = ops.with_calls(
    _real_or_complex(
        "sqrt",
        np.sqrt,
        ops.positive,
        derivative=lambda out: 0.5 / out,
        dtypes=ops.NUMBERS,
        sparse=NARROW_INTEGERS,
        onnx="op.Sqrt(x)",
    ),
    ops.math_op(
        "rsqrt",
        lambda x: 1 / np.sqrt(x),
        ops.positive,
        derivative=lambda x, out: -0.5 * out / x,
        dtypes=ops.REALS,
        legacy="legacy('rsqrt', {'X': x})",
        lite="paddle.rsqrt(x)",
        onnx="op.Reciprocal(op.Sqrt(x))",
        gradient_budget=replace(
            ops.DERIVATIVE,
            ulps=20,
            reason="the slope is the cube of the result, which triples its error",
        ),
        conventions=[_TWO_STEPS],
    ),
    ops.unary(
        "square",
        np.square,
        derivative=lambda x: 2 * x,
        dtypes=ops.COMMON_NUMBERS,
        gradient_dtypes=ops.INEXACT,
        conventions=[_POWER_OVERFLOWS],
    ),
    _real_or_complex(
        "reciprocal",
        np.reciprocal,
        ops.nonzero,
        derivative=lambda out: -out * out,
        dtypes=ops.NUMBERS,
        sparse=NARROW_INTEGERS,
        onnx="op.Reciprocal(x)",
    ),
    _real_or_complex("exp", np.exp, derivative=np.exp, onnx="op.Exp(x)"),
    _real_or_complex("expm1", np.expm1, derivative=np.exp, gradient_budget=ops.SLOPE_FROM_RESULT),
    _logarithm("log", np.log, math.e, "op.Log(x)"),
    _logarithm("log2", np.log2, 2),
    _logarithm("log10", np.log10, 10),
    _real_or_complex(
        "log1p",
        lambda x: scipy.special.log1p(x) if x.dtype.kind == "c" else np.log1p(x),
        ops.uniform(-0.9, 4),
        derivative=lambda x: 1 / (1 + x),
    ),
    any_real_op(
        "logit",
        _logit,
        ops.uniform(0.01, 0.99),
        derivative=_logit_slope,
        attributes={"eps": [OMITTED, 0.125, 2**-7]},
        extra=ops.odd_attributes(ops.uniform(0.01, 0.99), eps=[0.5, 0.375]),
        kinks=True,
        budget=cancellation_budget(
            lambda: 2, "log(x / (1 - x)) takes the logarithm of a rounded quotient"
        ),
    ),
    promoting(
        "pow",
        np.power,
        ops.positive,
        derivatives=(_power_slope, _exponent_slope),
        confine=integer_y(ops.integers(0, 3), ops.integers(0, 45)),
        scalars=("y", "x"),
        extra=_odd_exponents,
        dtypes=ops.COMMON_NUMBERS,
        paddle=_paddle_power,
        onnx=by_operands("op.Pow(x, y)"),
        aliases=("elementwise_pow",),
        kernels=("pow", "elementwise_pow"),
        conventions=[
            _POWER_OVERFLOWS,
            _ZERO_TO_A_COMPLEX_POWER,
            ops.backward_step("x**(y - 1)", _lower_power),
            ops.Convention(
                "the dtype cannot hold y - 1, and so loses its parity",
                unspecified_gradient=lambda y, dtype, wrt: (
                    (wrt == "x") & (np.abs(y) >= 1 / ops.FORMATS[dtype].eps)
                ),
            ),
        ],
        budget=lambda dtype: _COMPLEX_POWER if dtype in ops.COMPLEX else _REAL_POWER,
        gradient_budget=ops.slope_cancellation_budget(
            _power_slope_terms, "y - 1 is rounded, and x**(y - 1) may be subnormal"
        ),
    ),
    promoting(
        "hypot",
        np.hypot,
        dtypes=ops.COMMON_REALS,
        result=None,
        paddle_takes_0d=False,
        derivatives=(lambda x, out: x / out, lambda y, out: y / out),
        conventions=[
            ops.backward_step("the result", lambda out: out),
            ops.backward_step("dy * x", lambda dy, x, y, wrt: dy * (x if wrt == "x" else y)),
        ],
        budget=ops.COMPOSITE,
    ),
    promoting(
        "logaddexp",
        np.logaddexp,
        dtypes=ops.COMMON_REALS,
        result=None,
        paddle_takes_0d=False,
        derivatives=(
            lambda x, y: scipy.special.expit(x - y),
            lambda x, y: scipy.special.expit(y - x),
        ),
        conventions=[ops.backward_step("x - y", lambda x, y: np.maximum(np.abs(x - y), 1))],
        budget=cancellation_budget(
            lambda x, y: 2 * np.maximum(x, y), "max(x, y) may cancel log1p(exp(-|x - y|))"
        ),
        gradient_budget=ops.SLOPE_FROM_RESULT,
    ),
    ops.binary(
        "ldexp",
        lambda x, y: np.ldexp(x, y),
        normal,
        exponents,
        derivatives=(lambda y: 2.0**y,),
        dtypes=ops.COMMON_REALS,
    ),
    ops.math_op(
        "frexp",
        lambda x: [part * 1.0 for part in np.frexp(x)],
        dtypes=ops.FLOATS,
        budget=ops.SAME_VALUE,
        conventions=[
            ops.Convention(
                "C leaves the exponent of NaN and infinity open",
                unspecified=lambda x: [None, ~np.isfinite(x)],
            )
        ],
    ),
    torch_keywords=True,
)
