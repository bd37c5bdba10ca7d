"""Error, gamma and Bessel functions."""

import math
from typing import Any

import numpy as np
import scipy

from opfarm_ops.budgets import Budget
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import positive, uniform
from opfarm_ops.dtypes import FLOATS, Array
from opfarm_ops.families.elementwise.family import maths
from opfarm_ops.families.elementwise.leeway import cancelling, cancelling_slope
from opfarm_ops.formulas import Formula

_SERIES = Budget(ulps=16, half_ulps=2, reason="a Chebyshev series of up to 30 terms, times exp(x)")
_LOG_GAMMA = cancelling(
    lambda x: 4 * (1 + np.abs(scipy.special.gammaln(1 + np.abs(x)))),
    "the logarithms that it is the difference of cancel near its zeros",
)
_DIGAMMA = "recurrence and reflection add terms of size log|x| and larger, which cancel"


def _digamma_terms(x: Array) -> Any:
    return 8 * (1 + np.log1p(np.abs(x)))


def _log_gamma(name: str) -> Op:
    return maths(
        name,
        lambda x: np.where(np.isinf(x), np.inf, scipy.special.gammaln(x)),
        positive,
        derivative=lambda x: scipy.special.digamma(x),
        budget=_LOG_GAMMA,
        gradient_budget=cancelling_slope(lambda dy, x: dy * _digamma_terms(x), _DIGAMMA),
        torch="torch.lgamma(x)",
    )


def _polygamma(x: Array, n: int) -> Any:
    """scipy's takes a step for each unit below zero, so negative numbers are reflected."""
    direct = scipy.special.polygamma(n, np.where(x < 0, 1 - x, x))
    angle = math.pi * (x - np.round(x))
    cot = np.where(np.abs(angle) == math.pi / 2, 0, 1 / np.tan(angle))
    in_cot = np.polynomial.Polynomial([0, 1])
    for _ in range(n):
        in_cot = in_cot.deriv() * np.polynomial.Polynomial([-math.pi, 0, -math.pi])
    return np.where(x < 0, (-1) ** n * direct - math.pi * in_cot(cot), direct)


_AT_POLES = Convention(
    "at a pole, libraries give either infinity, NaN or a huge number",
    unspecified=lambda x: (x <= 0) & (x == np.round(x)),
    unspecified_gradient=lambda x: (x <= 0) & (x == np.round(x)),
)


def _bessel(name: str, derivative: Formula, **more: Any) -> Op:
    return maths(
        name,
        lambda x: _bessel_value(name, x),
        derivative=derivative,
        budget=_SERIES,
        gradient_budget=cancelling_slope(
            lambda dy, out, grad: 32 * (np.abs(dy * out) + np.abs(grad)),
            "the slope is a difference of such series",
        ),
        torch=f"torch.special.{name}(x)",
        **more,
    )


def _bessel_value(name: str, x: Array) -> Any:
    """exp(|x|) is applied in halves, since it overflows before the result does."""
    if name.endswith("e"):
        return getattr(scipy.special, name)(x)
    half = np.exp(np.abs(x) / 2)
    return getattr(scipy.special, f"{name}e")(x) * half * half


def _over_x(value: Array, x: Array) -> Any:
    return np.where(np.abs(x) < 1e-150, 0.5, value / x)


def _multigammaln_terms(function: Formula, x: Array, p: int) -> list[Any]:
    return [function(x - step / 2) for step in range(p)]


def _gamma_density(x: Array, y: Array) -> Any:
    return np.exp(scipy.special.xlogy(x - 1, y) - y - scipy.special.gammaln(x))


OPS = [
    maths(
        "erf",
        lambda x: scipy.special.erf(x),
        derivative=lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x),
        budget=Budget(half_ulps=3, reason="right half-precision kernels are off by 2.2 ULP"),
        gradient_budget=cancelling_slope(lambda grad, x: grad * x * x, "x**2 is rounded"),
        onnx="op.Erf(x)",
    ),
    maths(
        "erfinv",
        lambda x: scipy.special.erfinv(x),
        uniform(-0.99, 0.99),
        derivative=lambda out: math.sqrt(math.pi) / 2 * np.exp(out * out),
        dtypes=FLOATS,
        gradient_budget=cancelling_slope(
            lambda grad, out: 8 * grad * out * out,
            "the slope is exp of the rounded result's square",
        ),
    ),
    _log_gamma("lgamma"),
    _log_gamma("gammaln"),
    maths(
        "digamma",
        lambda x: scipy.special.digamma(x),
        positive,
        derivative=lambda x: _polygamma(x, 1),
        budget=cancelling(_digamma_terms, _DIGAMMA),
        conventions=[_AT_POLES],
    ),
    maths(
        "polygamma",
        _polygamma,
        positive,
        derivative=lambda x, n: _polygamma(x, n + 1),
        attributes={"n": [1, 2, 3]},
        dtypes=FLOATS,
        conventions=[_AT_POLES],
        paddle="paddle.polygamma(x, n)",
        torch="torch.polygamma(n, x)",
    ),
    _bessel("i0", lambda x: scipy.special.i1(x)),
    _bessel("i0e", lambda x, out: scipy.special.i1e(x) - np.sign(x) * out),
    _bessel("i1", lambda x, out: scipy.special.i0(x) - _over_x(out, x)),
    _bessel("i1e", lambda x, out: scipy.special.i0e(x) - np.sign(x) * out - _over_x(out, x)),
]
