"""Signs, rounding, remainders and the parts of a complex number."""

from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import FLOATS, INTEGERS, OMITTED, Array, DType, Op, Samples, core, normal
from opfarm_ops.families.elementwise.operands import (
    DIVISIBLE,
    WHOLE_QUOTIENT,
    by_operands,
    odd_divisors,
)
from opfarm_ops.families.elementwise.promotion import promoting


def _exact(name: str, reference: ops.Formula, derivative: ops.Formula | None, **more: Any) -> Op:
    """A function that keeps the dtype, integers too, and rounds nothing."""
    usual = {"dtypes": ops.REALS, "budget": ops.EXACT, "extra": _complex_extremes}
    return ops.unary(name, reference, normal(0, 3), derivative, **(usual | more))


def _to_whole(function: ops.Formula) -> ops.Formula:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _complex_extremes(dtype: DType) -> Samples:
    """Moduli that the dtype holds, though it does not hold their squares."""
    if dtype in ops.COMPLEX:
        yield core(x=ops.wide(0.9)[259]).forward_only


def _flat() -> int:
    return 0


def _round(x: Array, decimals: int = 0) -> Any:
    return x if x.dtype.kind in "iu" else np.round(x, decimals)


def _unless_complex(budget: ops.Budget) -> ops.Formula:
    return lambda dtype: ops.Budget() if dtype in ops.COMPLEX else budget


_SIGN_OF_NAN = ops.Convention(
    "the sign of NaN is 0",
    on="torch onnxruntime",
    when=lambda dtype: dtype in FLOATS,
    also=lambda x: np.sign(np.nan_to_num(x)),
)


def _unit(x: Array) -> Any:
    return np.where(x == 0, 0, x / np.abs(x)) if x.dtype.kind == "c" else np.sign(x)


def _other_side_of_a_tie(x: Array, decimals: int, out: Array, dtype: DType) -> Any:
    scaled, form = x * 10.0**decimals, ops.FORMATS[dtype]
    is_near = np.abs(scaled % 1 - 0.5) <= 2 * form.eps * np.abs(scaled)
    other = (np.floor(scaled) + np.ceil(scaled) - np.round(scaled)) / 10.0**decimals
    return np.where(np.abs(scaled) > form.max, x * np.inf, np.where(is_near, other, out))


def _odd_decimals(dtype: DType) -> Samples:
    yield from ops.odd_attributes(normal(0, 3), decimals=[2, 3, -2])(dtype)
    if dtype in ops.WIDE_FLOATS:
        yield from (ops.broad(x=ops.magnitudes(-30, 30)[259], decimals=n) for n in (7, 12, -7))
    if dtype in (DType.FLOAT32, DType.INT32):
        yield from (ops.undefined(x=normal[35], decimals=n) for n in (400, -400, -(2**31)))


def _joined(x: Array, y: Array) -> Array:
    """`x + 1j * y` would turn an infinite part into NaN."""
    joined = np.empty(np.broadcast_shapes(x.shape, y.shape), complex)
    joined.real, joined.imag = x, y
    return joined


OPS = ops.with_calls(
    _exact(
        "abs",
        np.abs,
        lambda x: np.conj(_unit(x)),
        dtypes=ops.NUMBERS,
        budget=_unless_complex(ops.EXACT),
        gradient_dtypes=ops.INEXACT,
        kinks=True,
        onnx="op.Abs(x)",
    ),
    _exact(
        "neg",
        np.negative,
        lambda: -1,
        dtypes=ops.NUMBERS,
        gradient_dtypes=ops.INEXACT,
        onnx="op.Neg(x)",
        aliases=("negative",),
        kernels=("scale",),
        budget=lambda dtype: ops.SAME_VALUE if dtype in ops.COMPLEX else ops.EXACT,
    ),
    _exact(
        "sign",
        _unit,
        _flat,
        dtypes=ops.NUMBERS,
        budget=_unless_complex(ops.SAME_VALUE),
        conventions=[_SIGN_OF_NAN],
        torch=lambda dtype: None if dtype in ops.COMPLEX else "torch.sign(x)",
        onnx="op.Sign(x)",
    ),
    _exact(
        "sgn",
        _unit,
        _flat,
        dtypes=ops.INEXACT,
        budget=_unless_complex(ops.SAME_VALUE),
        conventions=[_SIGN_OF_NAN],
    ),
    _exact("floor", _to_whole(np.floor), _flat, onnx="op.Floor(x)"),
    _exact("ceil", _to_whole(np.ceil), _flat, onnx="op.Ceil(x)"),
    _exact("trunc", _to_whole(np.trunc), _flat),
    _exact(
        "round",
        _round,
        _flat,
        attributes=lambda dtype: {"decimals": [OMITTED, 1, -1] if dtype in FLOATS else [OMITTED]},
        extra=_odd_decimals,
        dtypes=ops.NUMBERS,
        budget=lambda decimals: ops.COMPOSITE if decimals else ops.EXACT,
        conventions=[
            ops.Convention(
                "x * 10**decimals is rounded to the dtype first, which may make a tie or overflow",
                when=lambda decimals: decimals,
                also=_other_side_of_a_tie,
            )
        ],
        torch=lambda decimals: (
            "torch.round(x, decimals=decimals)" if decimals else "torch.round(x)"
        ),
        onnx="op.Round(x)",
    ),
    _exact("frac", lambda x: x - _to_whole(np.trunc)(x), lambda: 1, budget=ops.SAME_VALUE),
    promoting(
        "copysign",
        np.copysign,
        derivatives=(lambda x, y: np.sign(x) * np.copysign(1, y), _flat),
        scalars=("y",),
        kinks=True,
        budget=ops.EXACT,
        conventions=[
            ops.Convention(
                "a NaN's sign is not kept by conversions",
                also=lambda y, out: np.where(np.isnan(y), -out, out),
            )
        ],
    ),
    ops.binary(
        "nextafter",
        lambda x, y, dtype: np.nextafter(
            x.astype(ops.NUMPY[dtype]), y.astype(ops.NUMPY[dtype])
        ).astype(float),
        budget=ops.SAME_VALUE,
        paddle="paddle.nextafter(x, y)",
        torch="torch.nextafter(x, y)",
    ),
    promoting(
        "floor_divide",
        np.floor_divide,
        normal(0, 8),
        ops.nonzero,
        confine=DIVISIBLE,
        extra=odd_divisors,
        scalars=("y", "x"),
        dtypes=ops.REALS,
        paddle=by_operands("paddle.floor_divide(x, y)", "x // y"),
        aliases=("elementwise_floordiv",),
        torch=by_operands("torch.floor_divide(x, y)", "x // y"),
        paddle_takes_0d=False,
        budget=WHOLE_QUOTIENT,
    ),
    promoting(
        "remainder",
        np.remainder,
        normal(0, 8),
        ops.nonzero,
        derivatives=(lambda: 1, lambda x, y: -np.floor_divide(x, y)),
        confine=DIVISIBLE,
        extra=odd_divisors,
        scalars=("y", "x"),
        dtypes=ops.REALS,
        budget=ops.SAME_VALUE,
        gradient_budget=ops.DERIVATIVE,
        paddle=by_operands("paddle.remainder(x, y)", "x % y"),
        onnx=lambda x, y, dtype: by_operands("op.Mod(x, y)")(x, y) if dtype in INTEGERS else None,
        aliases=("mod", "floor_mod", "elementwise_mod"),
        conventions=[
            ops.Convention(
                "the slope is the floor of a rounded quotient",
                unspecified_gradient=lambda x, y, dtype, wrt: (
                    (wrt == "y")
                    & (
                        ops.near_a_whole_number(x / y, dtype)
                        | (np.abs(x / y) < ops.FORMATS[dtype].tiny)
                    )
                ),
            )
        ],
    ),
    _exact("real", np.real, lambda: 1, dtypes=ops.COMPLEX, gradient_dtypes=ops.COMPLEX),
    _exact("imag", np.imag, lambda: -1j, dtypes=ops.COMPLEX, gradient_dtypes=ops.COMPLEX),
    _exact(
        "conj",
        np.conj,
        None,
        dtypes=ops.COMMON_NUMBERS,
        gradient={"x": lambda dy: np.conj(dy)},
        gradient_dtypes=ops.INEXACT,
        torch="torch.conj_physical",
    ),
    ops.math_op(
        "angle",
        lambda x: np.angle(x) if x.dtype.kind == "c" else np.where(x < 0, np.pi, 0 * np.sign(x)),
        derivative=lambda x: -1j / x if x.dtype.kind == "c" else 0,
        dtypes=ops.INEXACT,
        gradient_dtypes=ops.INEXACT,
    ),
    ops.binary(
        "complex",
        _joined,
        gradient={"x": lambda dy: dy.real, "y": lambda dy: dy.imag},
        dtypes=ops.WIDE_FLOATS,
        budget=ops.EXACT,
        gradient_budget=ops.DERIVATIVE,
    ),
    ops.binary(
        "polar",
        lambda x, y: _joined(x * np.cos(y), x * np.sin(y)),
        ops.positive,
        gradient={
            "x": lambda dy, y: (dy * np.exp(-1j * y)).real,
            "y": lambda dy, out: (dy * np.conj(out)).imag,
        },
        dtypes=ops.WIDE_FLOATS,
        conventions=[ops.backward_step("dy * x", lambda dy, x: np.maximum(np.abs(dy), 1) * x)],
        gradient_budget=ops.slope_cancellation_budget(
            lambda dy, x, wrt: 4 * dy * (x if wrt == "y" else 1), "the two parts of dy may cancel"
        ),
    ),
)
