"""Add, subtract, multiply and divide, with numpy's broadcasting and the old graph's `axis`."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, cancellation_budget, core, normal
from opfarm_ops.families.elementwise.alignment import AXIS_BROADCASTS, aligned
from opfarm_ops.families.elementwise.operands import (
    DIVISIBLE,
    WHOLE_QUOTIENT,
    by_operands,
    divisors,
    small_divisors,
)
from opfarm_ops.families.elementwise.promotion import promoting


def _gradient(slope: ops.Formula) -> ops.Formula:
    def gradient(dy: Array, out: Array, wrt: str, axis: int, **arguments: Any) -> Any:
        own = arguments[wrt]
        arguments["x"], arguments["y"] = aligned(arguments["x"], arguments["y"], axis)
        full = ops.chained(slope)(dy, out, **arguments)
        if axis == -1 or own.ndim == full.ndim:
            return full
        # Move the operand's axes last, where numpy's broadcasting has them.
        return np.moveaxis(full, range(axis, axis + own.ndim), range(-own.ndim, 0))

    return gradient


def _gradient_budget(wrt: str, x: Any, y: Any, dtype: DType) -> ops.Budget:
    if dtype in ops.COMPLEX and not np.iscomplexobj(x if wrt == "x" else y):
        return ops.slope_cancellation_budget(lambda grad: 4 * grad, "its real part may cancel")
    return ops.DERIVATIVE


def _arithmetic(
    name: str,
    short: str,
    symbol: str,
    reference: ops.Formula,
    slopes: tuple[ops.Formula, ops.Formula],
    y: ops.Values = normal,
    option: tuple[str, Callable[[DType], Samples]] | None = None,
    **more: Any,
) -> ops.Op:
    """`option` is a keyword argument of Paddle 3.2 and of torch, and the samples that use it."""

    def extra(dtype: DType) -> Samples:
        yield from (core(x=normal[a], y=y[b], axis=axis) for a, b, axis in AXIS_BROADCASTS)
        yield from option[1](dtype) if option else ()

    keyword = f", {option[0]}={option[0]}" if option else ""
    legacy = by_operands(f"legacy('elementwise_{short}', {{'X': x, 'Y': y}}, axis=axis)")
    usual: dict[str, Any] = {
        "scalars": ("y", "x"),
        "extra": extra,
        "gradient": {"x": _gradient(slopes[0]), "y": _gradient(slopes[1])},
        "gradient_dtypes": ops.INEXACT,
        "gradient_budget": _gradient_budget,
        "aliases": (f"elementwise_{short}", *([short] if short != name else [])),
        "kernels": (name, f"{name}_raw"),
        "paddle": by_operands(f"paddle.{name}(x, y{keyword})", f"x {symbol} y"),
        "legacy": legacy,
        "lite": legacy,
        "torch": by_operands(f"torch.{short}(x, y{keyword})", f"x {symbol} y"),
        "onnx": by_operands(f"op.{short.title()}(x, y)"),
    }
    return promoting(name, reference, normal, y, **(usual | more))


def _add(x: Any, y: Any, axis: int = -1, alpha: Any = 1) -> Any:
    return np.add(*aligned(x, y if alpha == 1 else alpha * y, axis))


def _subtract(x: Any, y: Any, axis: int = -1, alpha: Any = 1) -> Any:
    return np.subtract(*aligned(x, y if alpha == 1 else alpha * y, axis))


def _alphas(dtype: DType) -> Samples:
    if dtype is not DType.BOOL:
        yield core(x=normal[5, 7], y=normal[7], alpha=3)
        yield from (broad(x=normal[67], y=normal[67], alpha=alpha) for alpha in _odd_alphas(dtype))
        yield broad(x=normal[7], y=normal[5, 7], alpha=2)
        yield broad(x=normal[()], y=normal[()], alpha=2)
    if dtype in ops.FLOATS:
        yield from (broad(x=ops.specials[259], y=ops.specials[259], alpha=a) for a in (0, -1))
    if dtype in (DType.INT32, DType.FLOAT32):
        yield from (ops.undefined(x=normal[3], y=normal[3], alpha=a) for a in (2**63, 1e300))


def _odd_alphas(dtype: DType) -> list[Any]:
    if dtype in ops.LIMITS:
        least, most = ops.LIMITS[dtype]
        return [n for n in (0, -1, 2**24 + 1, 2**53 + 1) if least <= n <= most // 16]
    far = [] if dtype is DType.FLOAT16 else [2**40, 2.0**-40]
    return [0, -1, -0.375, *far, *([0.1] if ops.real_of(dtype) is DType.FLOAT64 else [])]


def _rounded_once(x: Any, y: Any, dtype: DType, alpha: Any = 1) -> ops.Budget:
    """With a Python number, Paddle computes `x * scale + bias`, which drops the sign of zero."""
    if alpha != 1:
        return cancellation_budget(lambda y: alpha * y, "alpha * y is rounded, and may cancel x")
    if error := _rounding_of_number(x, y, dtype):
        return _after_rounded_number(lambda: error)
    return ops.EXACT if isinstance(x, np.ndarray) and isinstance(y, np.ndarray) else ops.SAME_VALUE


def _product_budget(x: Any, y: Any, dtype: DType) -> ops.Budget:
    if dtype in ops.COMPLEX:
        return ops.Budget()
    if error := _rounding_of_number(x, y, dtype):
        return _after_rounded_number(lambda x, y: error * (x if isinstance(x, np.ndarray) else y))
    return _rounded_once(x, y, dtype)


def _rounding_of_number(x: Any, y: Any, dtype: DType) -> float:
    """How far a Python float moves when the kernel takes it in, in units of the result's eps."""
    number = next((each for each in (x, y) if type(each) is float), 0.0)
    held = ops.real_of(dtype) if dtype in ops.INEXACT else DType.FLOAT32
    error = abs(float(ops.round_to(number, held)) - number)
    return error / ops.FORMATS[held].eps if math.isfinite(error) else 0


def _after_rounded_number(scale: ops.Formula) -> ops.Budget:
    reason = "a Python number that the dtype can't hold is rounded first, and then the result"
    return ops.Budget(ulps=1, scale=scale, reason=reason)


def _truncated(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else np.trunc(x / y)


def _divide(x: Any, y: Any, axis: int = -1, rounding_mode: str | None = None) -> Any:
    x, y = aligned(x, y, axis)
    if rounding_mode:
        return _truncated(x, y) if rounding_mode == "trunc" else np.floor_divide(x, y)
    x, y = (np.float32(a).astype(float) if np.asarray(a).dtype.kind in "iu" else a for a in (x, y))
    return np.true_divide(x, y)


def _roundings(dtype: DType) -> Samples:
    for mode in ("trunc", "floor") if dtype in ops.REALS else ():
        yield core(x=ops.steps(1, 40)[5, 7], y=small_divisors[7], rounding_mode=mode).forward_only
        if dtype in ops.INTEGERS:
            yield broad(x=ops.edges[67], y=small_divisors[67], rounding_mode=mode)
            yield broad(x=ops.edges[259], y=divisors[259], rounding_mode=mode)
        else:
            yield broad(x=normal(0, 8)[2051], y=ops.nonzero[2051], rounding_mode=mode)
            for values in (ops.specials, ops.magnitudes(-6, 6)):
                yield broad(x=values[259], y=values[259], rounding_mode=mode).forward_only
        for x, y in (((), ()), ((0, 3), (3,)), ((5, 1), (7,))):
            yield broad(x=normal(0, 8)[x], y=small_divisors[y], rounding_mode=mode)
        yield from _trapping_divisions(dtype, rounding_mode=mode)
    yield from _trapping_divisions(dtype)
    if dtype is DType.FLOAT32:
        yield ops.invalid(x=normal[3], y=ops.nonzero[3], rounding_mode="ceil")


def _trapping_divisions(dtype: DType, **attributes: str) -> Samples:
    """Each kills an x86 process that is simply told to divide."""
    if dtype in ops.INDICES:
        least = ops.const(ops.LIMITS[dtype][0])
        yield ops.undefined(x=least[1], y=ops.const(-1)[1], **attributes)
    if dtype is DType.INT32:
        yield ops.undefined(x=normal[35], y=ops.const(0)[35], **attributes)


def _rounded_first(x: Array, y: Array, rounding_mode: str, dtype: DType) -> Any:
    quotient = ops.widen(ops.round_to(x / y, dtype))
    return np.trunc(quotient) if rounding_mode == "trunc" else np.floor(quotient)


_DIVISION_CONVENTIONS = (
    replace(ops.squares_in_backward(lambda y: y), when=lambda x: not isinstance(x, ops.Tensor)),
    ops.Convention(
        "the op itself divides integers as C does; only the Python API promotes them",
        on="paddle:legacy paddle-lite onnxruntime",
        when=lambda dtype: dtype in ops.INTEGERS,
        reference=lambda x, y, axis: _truncated(*aligned(x, y, axis)),
    ),
    ops.Convention(
        "the API did not promote two integer tensors either",
        on="paddle<3",
        when=lambda x, y, dtype: dtype in ops.INTEGERS and type(x) is type(y),
        reference=lambda x, y, axis: _truncated(*aligned(x, y, axis)),
    ),
    ops.Convention(
        "the quotient may be rounded to the dtype before it is made whole",
        when=lambda dtype, rounding_mode: rounding_mode and dtype in ops.INEXACT,
        also=_rounded_first,
    ),
)
_QUOTIENT = replace(ops.Budget(), half_ulps=2, reason="it may multiply by a rounded reciprocal")

OPS = [
    _arithmetic(
        "add",
        "add",
        "+",
        _add,
        (lambda: 1, lambda alpha: alpha),
        option=("alpha", _alphas),
        dtypes=ops.ALL,
        budget=_rounded_once,
    ),
    _arithmetic(
        "subtract",
        "sub",
        "-",
        _subtract,
        (lambda: 1, lambda alpha: -alpha),
        option=("alpha", _alphas),
        dtypes=ops.NUMBERS,
        budget=_rounded_once,
    ),
    _arithmetic(
        "multiply",
        "mul",
        "*",
        lambda x, y, axis=-1: np.multiply(*aligned(x, y, axis)),
        (lambda y: y, lambda x: x),
        dtypes=ops.ALL,
        budget=_product_budget,
    ),
    _arithmetic(
        "divide",
        "div",
        "/",
        _divide,
        (
            lambda y, rounding_mode: 0 if rounding_mode else np.divide(1, y),
            lambda x, y, rounding_mode: 0 if rounding_mode else -np.divide(x, y) / y,
        ),
        ops.nonzero,
        option=("rounding_mode", _roundings),
        confine=DIVISIBLE,
        dtypes=ops.NUMBERS,
        result=None,
        budget=lambda rounding_mode: WHOLE_QUOTIENT if rounding_mode else _QUOTIENT,
        conventions=_DIVISION_CONVENTIONS,
    ),
]
