"""Comparisons, tests of a number's kind, and logical and bitwise ops."""

from typing import Any

import numpy as np

from opfarm_ops.arguments import Values, values
from opfarm_ops.binding import Formula
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import TIES, at_least, normal, sprinkled
from opfarm_ops.dtypes import (
    ALL,
    BOOL,
    COMMON_NUMBERS,
    COMMON_REALS,
    FORMATS,
    INDICES,
    INEXACT,
    INTEGERS,
    LIMITS,
    NUMPY,
    REALS,
    Array,
)
from opfarm_ops.families.elementwise.family import binary, maths
from opfarm_ops.families.elementwise.operands import by_operands, integer_y
from opfarm_ops.families.elementwise.tolerances import ONE_SHAPE
from opfarm_ops.rng import Draw
from opfarm_ops.samples import OMITTED
from opfarm_ops.vocabulary import DType

_BITS = BOOL + INTEGERS


def _comparison(
    name: str, reference: Formula, symbol: str, short: str, onnx: str, *aliases: str
) -> Op:
    return binary(
        name,
        reference,
        sprinkled(normal, 0, 1),
        sprinkled(normal, 0, 1),
        scalars=("y",),
        dtypes=ALL if symbol in ("==", "!=") else BOOL + REALS,
        paddle=by_operands(f"paddle.{name}(x, y)", f"x {symbol} y"),
        torch=f"torch.{short}(x, y)",
        onnx=by_operands(onnx),
        aliases=(short, *aliases),
    )


def _predicate(
    name: str,
    reference: Formula,
    onnx: str | None = None,
    dtypes: tuple[DType, ...] = COMMON_REALS,
) -> Op:
    return maths(name, reference, dtypes=dtypes, promotes=False, onnx=onnx)


def _logical(name: str, reference: Formula) -> Op:
    onnx = f"op.{name.title()}(x, y)"
    return binary(
        f"logical_{name}",
        reference,
        TIES,
        TIES,
        dtypes=ALL,
        onnx=onnx,
    )


def _bitwise(name: str, reference: Formula) -> Op:
    return binary(
        f"bitwise_{name}", reference, dtypes=_BITS, onnx=f"op.Bitwise{name.title()}(x, y)"
    )


@values()
def shift_counts(draw: Draw) -> Array:
    """Less than the dtype's width: C leaves the rest undefined."""
    return draw.integers(0, 8 * NUMPY[draw.dtype].itemsize - 1)


def _right_shift(x: Array, y: Array, is_arithmetic: bool = True) -> Any:
    if is_arithmetic:
        return x >> y
    unsigned = f"u{x.itemsize}"
    return (x.astype(unsigned) >> y.astype(unsigned)).astype(x.dtype)


def _shift(side: str, reference: Formula) -> Op:
    name = f"bitwise_{side}_shift"
    return binary(
        name,
        reference,
        attributes={"is_arithmetic": [OMITTED, False]},
        confine=integer_y(shift_counts, shift_counts),
        dtypes=INTEGERS,
        paddle=f"paddle.{name}(x, y, is_arithmetic=is_arithmetic)",
        onnx=f"op.BitShift(x, y, direction='{side.upper()}')",
    )


def _isclose(
    x: Array, y: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return np.isclose(x, y, rtol, atol, equal_nan)


def _on_the_threshold(x: Array, y: Array, rtol: float, atol: float, dtype: DType) -> Any:
    threshold, form = atol + rtol * np.abs(y), FORMATS[dtype]
    slack = 2 * form.eps * threshold + form.smallest
    return (x != y) & np.isfinite(y) & (np.abs(np.abs(x - y) - threshold) < slack)


def _above_the_least(name: str, wanted: Values | None, dtype: DType) -> Values | None:
    """The least integer has no absolute value, so Euclid's algorithm is undefined for it."""
    return wanted and at_least(wanted, LIMITS[dtype][0] + 1)


def _multiple_overflows(x: Array, y: Array, dtype: DType) -> Any:
    return np.abs(x / np.gcd(x, y) * y) >= LIMITS[dtype][1]


OPS = [
    _comparison("equal", np.equal, "==", "eq", "op.Equal(x, y)"),
    _comparison("not_equal", np.not_equal, "!=", "ne", "op.Not(op.Equal(x, y))"),
    _comparison("less_than", np.less, "<", "lt", "op.Less(x, y)", "less"),
    _comparison("less_equal", np.less_equal, "<=", "le", "op.LessOrEqual(x, y)"),
    _comparison("greater_than", np.greater, ">", "gt", "op.Greater(x, y)", "greater"),
    _comparison("greater_equal", np.greater_equal, ">=", "ge", "op.GreaterOrEqual(x, y)"),
    binary(
        "isclose",
        _isclose,
        normal(1, 2**-16),
        normal(1, 2**-16),
        attributes={
            "rtol": [OMITTED, 0.25, 0.0],
            "atol": [OMITTED, 0.625],
            "equal_nan": [OMITTED, True],
        },
        paddle="paddle.isclose(x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)",
        torch="torch.isclose(x, y, rtol, atol, equal_nan)",
        conventions=[
            Convention("the threshold may be rounded to the dtype", unspecified=_on_the_threshold),
            ONE_SHAPE,
        ],
    ),
    _predicate("isnan", np.isnan, "op.IsNaN(x)", COMMON_NUMBERS),
    _predicate("isinf", np.isinf, "op.IsInf(x)", (*INTEGERS, *INEXACT)),
    _predicate("isfinite", np.isfinite, None, COMMON_NUMBERS),
    _predicate("isposinf", np.isposinf, "op.IsInf(x, detect_negative=0)"),
    _predicate("isneginf", np.isneginf, "op.IsInf(x, detect_positive=0)"),
    _predicate("isreal", np.isreal, None, INEXACT),
    maths(
        "signbit",
        lambda x: np.signbit(x * 1.0),
        promotes=False,
        conventions=[
            Convention("a NaN's sign is not kept by conversions", unspecified=lambda x: np.isnan(x))
        ],
    ),
    _logical("and", np.logical_and),
    _logical("or", np.logical_or),
    _logical("xor", np.logical_xor),
    maths("logical_not", np.logical_not, TIES, dtypes=ALL, promotes=False, onnx="op.Not(x)"),
    _bitwise("and", np.bitwise_and),
    _bitwise("or", np.bitwise_or),
    _bitwise("xor", np.bitwise_xor),
    maths(
        "bitwise_not",
        np.invert,
        dtypes=_BITS,
        promotes=False,
        onnx="op.BitwiseNot(x)",
        aliases=("bitwise_invert",),
    ),
    _shift("left", lambda x, y, is_arithmetic=True: x << y),
    _shift("right", _right_shift),
    binary("gcd", np.gcd, dtypes=INDICES, confine=_above_the_least),
    binary(
        "lcm",
        np.lcm,
        dtypes=INDICES,
        confine=_above_the_least,
        conventions=[
            Convention("a multiple past the dtype is undefined", unspecified=_multiple_overflows)
        ],
    ),
]
