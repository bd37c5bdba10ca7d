"""Circular and hyperbolic functions, and their inverses."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, DType, normal, uniform
from opfarm_ops.families.elementwise.operands import any_real_op
from opfarm_ops.families.elementwise.promotion import promoting

_WITHIN_ONE = uniform(-0.99, 0.99)
_NEAR_A_POLE = ops.slope_cancellation_budget(
    lambda grad, x: grad / (1 - x * x), "1 - x**2 cancels near 1, after the square is rounded"
)
_NEAR_AN_IMAGINARY_POLE = ops.slope_cancellation_budget(
    lambda grad, x: grad / (1 + x * x), "1 + x**2 cancels near i, after the square is rounded"
)
_BRANCH_CUTS = ops.Convention(
    "there is no derivative on a branch cut, and these lie on the axes",
    when=lambda dtype: dtype in ops.COMPLEX,
    unspecified_gradient=lambda x: (x.real * x.imag == 0) & ((np.abs(x) >= 1) | (x.imag == 0)),
)
_FROM_ITS_SQUARE = ops.slope_cancellation_budget(
    lambda dy, out: 6 * dy * np.maximum(1, np.abs(out) ** 2),
    "1 - tanh(x)**2 cancels, as does 1 + tan(x)**2 off the real axis",
)


def _function(name: str, reference: ops.Formula, derivative: ops.Formula, **more: Any) -> ops.Op:
    return any_real_op(
        name,
        reference,
        derivative=derivative,
        dtypes=ops.NUMBERS,
        gradient_dtypes=ops.INEXACT,
        onnx=f"op.{name.title()}(x)",
        **more,
    )


def _off_the_real_axis(dtype: DType) -> ops.Budget:
    return _NEAR_AN_IMAGINARY_POLE if dtype in ops.COMPLEX else ops.DERIVATIVE


def _asinh_slope(x: ops.Array) -> Any:
    return (1 + x * x) ** -0.5 if x.dtype.kind == "c" else 1 / np.hypot(x, 1)


def _inverse(
    name: str, reference: ops.Formula, derivative: ops.Formula, domain: ops.Values = normal
) -> ops.Op:
    return any_real_op(
        name,
        reference,
        domain,
        derivative=derivative,
        dtypes=ops.NUMBERS,
        gradient_dtypes=ops.INEXACT,
        gradient_budget=lambda dtype: (
            _off_the_real_axis(dtype) if domain is normal else _NEAR_A_POLE
        ),
        conventions=[ops.SQUARES_LARGE_X, _BRANCH_CUTS],
        onnx=f"op.{name.title()}(x)",
    )


_SHORT_REDUCTION = replace(
    ops.absolute_tolerance(
        "onnxruntime@cpu",
        lambda x: np.minimum(np.abs(x), 8),
        "ONNX Runtime subtracts multiples of a pi that has few digits to spare",
    ),
    when=lambda dtype: dtype is DType.FLOAT64,
)

OPS = ops.with_calls(
    _function("sin", np.sin, np.cos, conventions=[_SHORT_REDUCTION]),
    _function("cos", np.cos, lambda x: -np.sin(x), conventions=[_SHORT_REDUCTION]),
    _function("tan", np.tan, lambda x: np.cos(x) ** -2, gradient_budget=_FROM_ITS_SQUARE),
    _function("sinh", np.sinh, np.cosh),
    _function("cosh", np.cosh, np.sinh),
    _function(
        "tanh",
        np.tanh,
        lambda x: np.cosh(x) ** -2,
        gradient_budget=_FROM_ITS_SQUARE,
        budget=ops.Budget(
            ulps=6,
            floor=2**-10,
            reason="the usual rational approximation reaches 1 early, and its numerator underflows",
        ),
    ),
    _inverse("asin", np.arcsin, lambda x: ((1 - x) * (1 + x)) ** -0.5, _WITHIN_ONE),
    _inverse("acos", np.arccos, lambda x: -(((1 - x) * (1 + x)) ** -0.5), _WITHIN_ONE),
    _inverse("atan", np.arctan, lambda x: 1 / (1 + x * x)),
    _inverse("asinh", np.arcsinh, _asinh_slope),
    _inverse("acosh", np.arccosh, lambda x: (x - 1) ** -0.5 * (x + 1) ** -0.5, uniform(1.01, 9)),
    _inverse("atanh", np.arctanh, lambda x: 1 / ((1 - x) * (1 + x)), _WITHIN_ONE),
    promoting(
        "atan2",
        np.arctan2,
        dtypes=ops.COMMON_REALS,
        result=None,
        paddle_takes_0d=False,
        derivatives=(
            lambda x, y: y / np.hypot(x, y) / np.hypot(x, y),
            lambda x, y: -x / np.hypot(x, y) / np.hypot(x, y),
        ),
        conventions=[
            ops.squares_in_backward(lambda x, y: np.hypot(x, y)),
            ops.backward_step("dy * y", lambda dy, x, y, wrt: dy * (y if wrt == "x" else x)),
        ],
    ),
    ops.math_op(
        "sinc",
        lambda x: np.where(np.abs(x) < 2**52, np.sinc(x), 0 * x),
        derivative=lambda x, out: np.where(x == 0, 0, (np.cos(math.pi * x) - out) / x),
        dtypes=ops.FLOATS,
        budget=ops.cancellation_budget(lambda: 2, "pi * x is rounded before its sine is taken"),
        gradient_budget=ops.slope_cancellation_budget(
            lambda dy, x: 8 * dy * (1 + 1 / np.abs(x)), "cos(pi * x) - sinc(x) cancels near zero"
        ),
        conventions=[ops.squares_in_backward(lambda x: math.pi * x)],
    ),
    ops.math_op("deg2rad", np.deg2rad, derivative=lambda: math.pi / 180, budget=ops.COMPOSITE),
    ops.math_op("rad2deg", np.rad2deg, derivative=lambda: 180 / math.pi, budget=ops.COMPOSITE),
    any_real_op(
        "stanh",
        lambda x, scale_a=0.67, scale_b=1.7159: scale_b * np.tanh(scale_a * x),
        derivative=lambda x, scale_a, scale_b: scale_a * scale_b / np.cosh(scale_a * x) ** 2,
        attributes={"scale_a": [0.5, OMITTED, -2.0], "scale_b": [1.5, OMITTED]},
        extra=ops.odd_attributes(scale_a=[0.0, 1024.0], scale_b=[0.0, -3.0]),
        budget=ops.COMPOSITE,
        gradient_budget=ops.slope_cancellation_budget(
            lambda dy, scale_a, scale_b: 8 * dy * scale_a * scale_b, ops.SLOPE_FROM_RESULT.reason
        ),
        torch="scale_b * torch.tanh(scale_a * x)",
    ),
)
