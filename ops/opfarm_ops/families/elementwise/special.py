"""Error, gamma and Bessel functions."""

import math
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, Budget, DType, cancellation_budget
from opfarm_ops.families.elementwise.operands import NARROW_INTEGERS, any_real_op

_SERIES = Budget(ulps=16, half_ulps=2, reason="a Chebyshev series of up to 30 terms, times exp(x)")
_LOG_GAMMA = cancellation_budget(
    lambda x: 4 * (1 + np.abs(scipy.special.gammaln(1 + np.abs(x)))),
    "the logarithms that it is the difference of cancel near its zeros",
)
_REFLECTED = "recurrence and reflection add terms that cancel, and reflection rounds pi * x"


def _is_pole(x: Array) -> Any:
    return (x <= 0) & (x == np.round(x))


_NO_SLOPE_AT_A_POLE = ops.Convention("a pole has no derivative", unspecified_gradient=_is_pole)


def _at_a_pole(infinity: float) -> ops.Convention:
    return ops.Convention(
        "the two sides of such a pole tend to opposite infinities",
        when=lambda n=0: n % 2 == 0,
        also=lambda x, out: np.where(_is_pole(x), infinity, out),
    )


def _log_gamma(x: Array) -> Any:
    """scipy's overflows on subnormals, and gives minus infinity its own sign."""
    return np.where(
        np.isinf(x) | (np.abs(x) < 1e-300), np.abs(np.log(np.abs(x))), scipy.special.gammaln(x)
    )


def _polygamma(x: Array, n: int) -> Any:
    """Negative numbers are reflected here: scipy is slow on them, and loses digits at the poles."""
    reflected = np.where(x < 0, 1 - x, x)
    direct = scipy.special.polygamma(n, reflected) if n else scipy.special.digamma(reflected)
    angle = math.pi * (x - np.round(x))
    cot = np.where(np.abs(angle) == math.pi / 2, 0, 1 / np.tan(angle))
    in_cot = np.array([1.0, 0.0])
    for _ in range(n):
        in_cot = np.polymul(np.polyder(in_cot), [-math.pi, 0, -math.pi])
    periodic = sum(factor * cot**power for power, factor in enumerate(in_cot[::-1]) if factor)
    regular = np.where(x < 0, (-1) ** n * direct - math.pi * periodic, direct)
    return np.where(_is_pole(x), np.inf if n % 2 else np.nan, regular)


def _polygamma_terms(x: Array, n: int) -> Any:
    """The size of what is added up, and the effect of moving a negative x by its own rounding."""
    if n:
        terms = np.abs(_polygamma(np.where(x < 0, np.abs(x - np.round(x)), x), n))
    else:
        terms = 1 + np.log1p(np.abs(x))
    return 8 * terms + 2 * np.abs(np.minimum(x, 0) * _polygamma(x, n + 1))


def _not_far_below_zero(name: str, wanted: ops.Values | None, dtype: DType) -> ops.Values | None:
    """Cephes' zeta, which every framework uses, takes one step for each unit below zero."""
    return wanted and ops.at_least(wanted, -1000.25 if dtype in ops.FLOATS else -1000)


def _odd_orders(dtype: DType) -> ops.Samples:
    yield from (ops.broad(x=ops.uniform(1, 9)[67], n=n) for n in (0, 4, 7))
    if dtype is DType.FLOAT32:
        yield ops.invalid(x=ops.positive[3], n=-1)
        yield ops.undefined(x=ops.positive[3], n=200)


def _odd_dimensions(dtype: DType) -> ops.Samples:
    yield ops.broad(x=ops.uniform(5, 9)[67], p=9)
    if dtype is DType.FLOAT32:
        yield from (ops.undefined(x=ops.uniform(2, 9)[3], p=p) for p in (0, -1, 99))


def _digamma_sum_terms(dy: Array, x: Array, p: int, dtype: DType) -> Any:
    """Each digamma is worked out in at least float32. Their sum may be kept in the dtype."""
    sizes = sum(np.abs(_polygamma(x - step / 2, 0)) for step in range(p))
    return dy * np.maximum(p * _polygamma_terms(x, 0) * ops.accumulator(dtype), 2 * sizes)


def _log_gamma_op(name: str, **more: Any) -> ops.Op:
    return ops.math_op(
        name,
        _log_gamma,
        ops.positive,
        lambda x: _polygamma(x, 0),
        budget=_LOG_GAMMA,
        gradient_budget=ops.slope_cancellation_budget(
            lambda dy, x: dy * _polygamma_terms(x, 0), _REFLECTED
        ),
        torch="torch.lgamma(x)",
        **more,
    )


def _polygamma_op(name: str, reference: ops.Formula, **more: Any) -> ops.Op:
    return any_real_op(
        name,
        reference,
        ops.positive,
        lambda x, n=0: _polygamma(x, n + 1),
        confine=_not_far_below_zero,
        is_slow=True,
        budget=cancellation_budget(lambda x, n=0: _polygamma_terms(x, n), _REFLECTED),
        gradient_budget=ops.slope_cancellation_budget(
            lambda dy, x, n=0: dy * _polygamma_terms(x, n + 1), _REFLECTED
        ),
        conventions=[_at_a_pole(np.inf), _at_a_pole(-np.inf), _NO_SLOPE_AT_A_POLE],
        **more,
    )


def _bessel_slope_terms(dy: Array, out: Array, grad: Array, dtype: DType) -> Any:
    each = _SERIES.half_ulps if dtype in ops.HALVES else _SERIES.ulps
    return 2 * each * (np.abs(dy * out) + np.abs(grad))


def _bessel(name: str, derivative: ops.Formula) -> ops.Op:
    return any_real_op(
        name,
        lambda x: _bessel_value(name, x),
        derivative=derivative,
        kinks=True,
        conventions=[ops.backward_step("the result", lambda out: np.maximum(np.abs(out), 1))],
        budget=_SERIES,
        gradient_budget=ops.slope_cancellation_budget(
            _bessel_slope_terms, "the slope is a difference of such series"
        ),
        torch=f"torch.special.{name}(x)",
    )


def _bessel_value(name: str, x: Array) -> Any:
    """exp(|x|) is applied in halves, since it overflows before the result does."""
    if name.endswith("e"):
        return getattr(scipy.special, name)(x)
    half = np.exp(np.abs(x) / 2)
    return getattr(scipy.special, f"{name}e")(x) * half * half


def _over_x(value: Array, x: Array) -> Any:
    return np.where(np.abs(x) < 1e-150, 0.5, value / x)


def _gamma_density(x: Array, y: Array) -> Any:
    return np.exp(scipy.special.xlogy(x - 1, y) - y - scipy.special.gammaln(x))


def _exponent_size(x: Array, y: Array) -> Any:
    return 4 * (1 + np.abs(scipy.special.xlogy(x, y)) + y + np.abs(scipy.special.gammaln(x)))


def _incomplete_gamma_terms(x: Array, y: Array, dtype: DType) -> Any:
    """The series is summed in at least float32, and may be rounded before it is taken from 1.

    scipy's own error reaches 60 eps of float64 where `x` is near one half.
    """
    series = _exponent_size(x, y) * ops.accumulator(dtype)
    return np.maximum(series, 1) + (100 if dtype is DType.FLOAT64 else 0)


def _incomplete_gamma(name: str, sign: int) -> ops.Op:
    """It is defined for positive arguments, and has a gradient only by `y`."""
    reason = "it is exp(x log y - y - lgamma(x)) times a series, or 1 minus that"
    return ops.elementwise(
        name,
        lambda x, y: getattr(scipy.special, name)(x, y),
        {"x": ops.positive, "y": ops.positive},
        {"y": lambda x, y: sign * _gamma_density(x, y)},
        confine=lambda name, wanted, dtype: wanted and ops.uniform(2**-6, 60),
        budget=cancellation_budget(_incomplete_gamma_terms, reason),
        gradient_budget=ops.slope_cancellation_budget(
            lambda grad, x, y: grad * _exponent_size(x, y), reason
        ),
        torch=f"torch.special.{name}(x, y)",
        is_slow=True,
        kernels=("gammaincc",),
    )


OPS = ops.with_calls(
    any_real_op(
        "erf",
        lambda x: scipy.special.erf(x),
        derivative=lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x),
        budget=Budget(
            ulps=6,
            floor=2**-10,
            half_ulps=3,
            reason="right approximations are off by 4.8 ULP, and 2.2 in halves",
        ),
        gradient_budget=ops.slope_cancellation_budget(
            lambda grad, x: grad * x * x, "x**2 is rounded"
        ),
        onnx="op.Erf(x)",
        conventions=[
            ops.Convention(
                "torch's vector path for halves is good to 2e-7, however small the result",
                "torch@cpu",
                lambda dtype: dtype in ops.HALVES,
                budget=cancellation_budget(
                    lambda dtype: 4e-7 / ops.FORMATS[dtype].eps, "and float32 rounds it"
                ),
            )
        ],
    ),
    any_real_op(
        "erfinv",
        lambda x: scipy.special.erfinv(x),
        ops.uniform(-0.99, 0.99),
        derivative=lambda out: math.sqrt(math.pi) / 2 * np.exp(out * out),
        gradient_budget=ops.slope_cancellation_budget(
            lambda grad, out: 8 * grad * out * out,
            "the slope is exp of the rounded result's square",
        ),
        conventions=[
            ops.Convention(
                "Paddle takes the normal quantile of (1 + x) / 2, which is rounded",
                "paddle@cpu",
                budget=cancellation_budget(lambda out: 2 * np.exp(out * out), "1 + x is rounded"),
                gradient_budget=ops.slope_cancellation_budget(
                    lambda grad, out: 8 * grad * out * np.exp(out * out), "1 + x is rounded"
                ),
            )
        ],
    ),
    _log_gamma_op("lgamma", dtypes=ops.REALS, sparse=NARROW_INTEGERS),
    _log_gamma_op("gammaln"),
    _polygamma_op("digamma", lambda x: _polygamma(x, 0)),
    _polygamma_op(
        "polygamma",
        _polygamma,
        attributes={"n": [1, 2, 3]},
        extra=_odd_orders,
        torch="torch.polygamma(n, x)",
    ),
    ops.math_op(
        "multigammaln",
        lambda x, p: (
            sum(_log_gamma(x - step / 2) for step in range(p)) + p * (p - 1) / 4 * math.log(math.pi)
        ),
        ops.uniform(2, 9),
        lambda x, p: sum(_polygamma(x - step / 2, 0) for step in range(p)),
        attributes={"p": [2, 1, 3]},
        extra=_odd_dimensions,
        is_slow=True,
        confine=lambda name, wanted, dtype: wanted and ops.at_least(wanted, 1.25),
        dtypes=ops.FLOATS,
        budget=cancellation_budget(lambda p, out: 4 * p * (1 + np.abs(out)), _LOG_GAMMA.reason),
        gradient_budget=ops.slope_cancellation_budget(_digamma_sum_terms, _REFLECTED),
        torch="torch.special.multigammaln",
    ),
    _incomplete_gamma("gammainc", 1),
    _incomplete_gamma("gammaincc", -1),
    _bessel("i0", lambda x: scipy.special.i1(x)),
    _bessel("i0e", lambda x, out: scipy.special.i1e(x) - np.sign(x) * out),
    _bessel("i1", lambda x, out: scipy.special.i0(x) - _over_x(out, x)),
    _bessel("i1e", lambda x, out: scipy.special.i0e(x) - np.sign(x) * out - _over_x(out, x)),
)
