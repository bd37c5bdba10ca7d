"""Comparisons, tests of a number's kind, and logical and bitwise ops."""

from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, TIES, Array, Convention, DType, normal
from opfarm_ops.families.elementwise.operands import by_operands, integer_y
from opfarm_ops.families.elementwise.promotion import promoting

_BITS = ops.BOOL + ops.INTEGERS


def _numbers_out_of_range(dtype: DType) -> ops.Samples:
    """The number may be converted to the tensor's dtype first, which does not hold it."""
    if dtype in (DType.UINT8, DType.INT64):
        least, most = ops.LIMITS[dtype]
        yield from (ops.undefined(x=normal[3], y=y) for y in (least - 1, most + 1))


def _comparison(
    name: str, reference: ops.Formula, symbol: str, short: str, onnx: str, *aliases: str
) -> ops.Op:
    return promoting(
        name,
        reference,
        ops.sprinkled(normal, 0, 1),
        ops.sprinkled(normal, 0, 1),
        scalars=("y",),
        extra=_numbers_out_of_range,
        result=None,
        dtypes=ops.ALL if symbol in ("==", "!=") else ops.BOOL + ops.REALS,
        paddle=by_operands(f"paddle.{name}(x, y)", f"x {symbol} y"),
        torch=f"torch.{short}",
        onnx=by_operands(onnx),
        aliases=(short, *aliases),
    )


_predicate = partial(ops.unary, dtypes=ops.REALS)


def _logical(name: str, reference: ops.Formula) -> ops.Op:
    return promoting(
        f"logical_{name}",
        reference,
        TIES,
        TIES,
        dtypes=ops.ALL,
        result=None,
        paddle_takes_0d=False,
        onnx=f"op.{name.title()}(x, y)",
    )


def _bitwise(name: str, reference: ops.Formula, symbol: str) -> ops.Op:
    return promoting(
        f"bitwise_{name}",
        reference,
        scalars=("y", "x"),
        dtypes=_BITS,
        paddle_takes_0d=False,
        paddle=lambda x: (
            f"paddle.bitwise_{name}(x, y)" if isinstance(x, ops.Tensor) else f"x {symbol} y"
        ),
        onnx=by_operands(f"op.Bitwise{name.title()}(x, y)"),
    )


@ops.values()
def shift_counts(draw: ops.Draw) -> Array:
    """Less than the dtype's width: C leaves the rest undefined."""
    return draw.integers(0, 8 * ops.NUMPY[draw.dtype].itemsize - 1)


def _right_shift(x: Array, y: Array, is_arithmetic: bool = True) -> Any:
    if is_arithmetic:
        return x >> y
    unsigned = f"u{x.itemsize}"
    return (x.astype(unsigned) >> y.astype(unsigned)).astype(x.dtype)


def _unsettled_shifts(dtype: DType) -> ops.Samples:
    if dtype in (DType.INT8, DType.INT32):
        yield ops.undefined(x=ops.edges[67], y=ops.among(-1, -128, 8, 32, 64, 127)[67])


def _shift(side: str, reference: ops.Formula) -> ops.Op:
    name = f"bitwise_{side}_shift"
    return ops.binary(
        name,
        reference,
        attributes={"is_arithmetic": [OMITTED, False]},
        confine=integer_y(shift_counts, shift_counts),
        extra=_unsettled_shifts,
        dtypes=ops.INTEGERS,
        torch=f"torch.{name}(x, y)",
        onnx=f"op.BitShift(x, y, direction='{side.upper()}')",
    )


def _isclose(
    x: Array, y: Array, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Any:
    return np.isclose(x, y, rtol, atol, equal_nan)


def _odd_tolerances(dtype: DType) -> ops.Samples:
    """Only `y` scales the relative tolerance, which shows where that is large."""
    for rtol, atol in ((2.0, 0.0), (0.0, 0.0), (0.0, 1024.0), (0.5, 0.0)):
        yield ops.broad(x=normal[259], y=normal[259], rtol=rtol, atol=atol)


def _on_the_threshold(x: Array, y: Array, rtol: float, atol: float, dtype: DType) -> Any:
    threshold, form = atol + rtol * np.abs(y), ops.FORMATS[dtype]
    slack = 2 * form.eps * threshold + form.smallest
    return (x != y) & np.isfinite(y) & (np.abs(np.abs(x - y) - threshold) < slack)


def _above_the_least(name: str, wanted: ops.Values | None, dtype: DType) -> ops.Values | None:
    """The least integer has no absolute value, and Paddle's CPU kernel hangs on it."""
    return wanted and ops.at_least(wanted, ops.LIMITS[dtype][0] + 1)


def _multiple_overflows(x: Array, y: Array, dtype: DType) -> Any:
    return np.abs(x / np.gcd(x, y) * y) >= ops.LIMITS[dtype][1]


OPS = ops.with_calls(
    _comparison("equal", np.equal, "==", "eq", "op.Equal(x, y)"),
    _comparison("not_equal", np.not_equal, "!=", "ne", "op.Not(op.Equal(x, y))"),
    _comparison("less_than", np.less, "<", "lt", "op.Less(x, y)", "less"),
    _comparison("less_equal", np.less_equal, "<=", "le", "op.LessOrEqual(x, y)"),
    _comparison("greater_than", np.greater, ">", "gt", "op.Greater(x, y)", "greater"),
    _comparison("greater_equal", np.greater_equal, ">=", "ge", "op.GreaterOrEqual(x, y)"),
    ops.binary(
        "isclose",
        _isclose,
        normal(1, 2**-16),
        normal(1, 2**-16),
        attributes={
            "rtol": [OMITTED, 0.25, 0.0],
            "atol": [OMITTED, 0.625],
            "equal_nan": [OMITTED, True],
        },
        extra=_odd_tolerances,
        dtypes=ops.INEXACT,
        conventions=[
            Convention("the threshold may be rounded to the dtype", unspecified=_on_the_threshold)
        ],
    ),
    _predicate("isnan", np.isnan, dtypes=ops.COMMON_NUMBERS, onnx="op.IsNaN(x)"),
    _predicate("isinf", np.isinf, dtypes=(*ops.INTEGERS, *ops.INEXACT), onnx="op.IsInf(x)"),
    _predicate("isfinite", np.isfinite, dtypes=ops.COMMON_NUMBERS),
    _predicate("isposinf", np.isposinf, onnx="op.IsInf(x, detect_negative=0)"),
    _predicate("isneginf", np.isneginf, onnx="op.IsInf(x, detect_positive=0)"),
    _predicate("isreal", np.isreal, dtypes=ops.INEXACT),
    _predicate(
        "signbit",
        lambda x: np.signbit(x * 1.0),
        conventions=[
            Convention("a NaN's sign is not kept by conversions", unspecified=lambda x: np.isnan(x))
        ],
    ),
    _logical("and", np.logical_and),
    _logical("or", np.logical_or),
    _logical("xor", np.logical_xor),
    ops.unary("logical_not", np.logical_not, TIES, dtypes=ops.ALL, onnx="op.Not(x)"),
    _bitwise("and", np.bitwise_and, "&"),
    _bitwise("or", np.bitwise_or, "|"),
    _bitwise("xor", np.bitwise_xor, "^"),
    ops.unary(
        "bitwise_not",
        np.invert,
        dtypes=_BITS,
        onnx="op.BitwiseNot(x)",
        aliases=("bitwise_invert",),
    ),
    _shift("left", lambda x, y, is_arithmetic=True: x << y),
    _shift("right", _right_shift),
    ops.binary("gcd", np.gcd, dtypes=ops.INDICES, confine=_above_the_least),
    ops.binary(
        "lcm",
        np.lcm,
        dtypes=ops.INDICES,
        confine=_above_the_least,
        conventions=[
            Convention("a multiple past the dtype is undefined", unspecified=_multiple_overflows)
        ],
    ),
)
