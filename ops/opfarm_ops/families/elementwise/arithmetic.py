"""Add, subtract, multiply and divide, with numpy's broadcasting and the old graph's `axis`."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Unpack

import numpy as np

from opfarm_ops.arguments import Values
from opfarm_ops.budgets import DERIVATIVE, EXACT, SAME_VALUE, Budget
from opfarm_ops.declaration import Convention, Op, OpFields
from opfarm_ops.domains import nonzero, normal
from opfarm_ops.dtypes import ALL, COMPLEX, INEXACT, INTEGERS, NUMBERS, Array
from opfarm_ops.families.elementwise.family import elementwise
from opfarm_ops.families.elementwise.operands import DIVISORS, by_operands
from opfarm_ops.formulas import Formula
from opfarm_ops.samples import Sample, core
from opfarm_ops.vocabulary import DType

_AXIS_BROADCASTS = (
    ((100, 2, 3), (100,), 0),
    ((2, 100, 3), (100,), 1),
    ((2, 10, 12, 1), (10, 12), 1),
    ((10, 12), (2, 2, 10, 12), 2),
    ((2, 3, 4, 5), (3,), 1),
    ((3, 3, 3), (3,), 0),
    ((3, 3, 3), (3,), 1),
    ((3,), (3, 3, 3), 1),
    ((2, 3, 4, 5), (3, 1), 1),
    ((2, 3, 4, 5), (2, 3), 0),
)


def _aligned(x: Any, y: Any, axis: int) -> tuple[Any, Any]:
    """`axis` is where the operand of lower rank starts in the other."""
    if axis == -1:
        return x, y
    rank = max(x.ndim, y.ndim)
    x, y = (
        a if a.ndim == rank else a.reshape(a.shape + (1,) * (rank - axis - a.ndim)) for a in (x, y)
    )
    return x, y


def _gradient(name: str, slope: Callable[[Any, Any], Any]) -> Formula:
    def gradient(dy: Array, x: Any, y: Any, axis: int) -> Any:
        full = dy * np.conj(slope(*_aligned(x, y, axis)))
        own = {"x": x, "y": y}[name]
        if axis == -1 or own.ndim == full.ndim:
            return full
        # Move the operand's axes last, where numpy's broadcasting has them.
        return np.moveaxis(full, range(axis, axis + own.ndim), range(-own.ndim, 0))

    return gradient


def _arithmetic(
    name: str,
    function: Callable[[Any, Any], Any],
    symbol: str,
    short: str,
    slopes: Mapping[str, Callable[[Any, Any], Any]],
    second: Values = normal,
    **more: Unpack[OpFields],
) -> Op:
    def along_axis(dtype: DType) -> Iterator[Sample]:
        return (core(x=normal[x], y=second[y], axis=axis) for x, y, axis in _AXIS_BROADCASTS)

    def legacy(x: Any, y: Any) -> Any:
        call = f"legacy('elementwise_{short}', {{'X': x, 'Y': y}}, axis=axis)"
        return by_operands(call)(x, y)

    shared: OpFields = {
        "gradient": {operand: _gradient(operand, slope) for operand, slope in slopes.items()},
        "gradient_dtypes": INEXACT,
        "gradient_budget": DERIVATIVE,
        "aliases": (f"elementwise_{short}", *([short] if short != name else [])),
        "kernels": (name, f"{name}_raw"),
        "paddle": by_operands(f"paddle.{name}(x, y)", f"x {symbol} y"),
        "legacy": legacy,
        "lite": legacy,
        "torch": by_operands(f"torch.{short}(x, y)", f"x {symbol} y"),
        "onnx": by_operands(f"op.{short.title()}(x, y)"),
    }
    return elementwise(
        name,
        lambda x, y, axis=-1: function(*_aligned(x, y, axis)),
        {"x": normal, "y": second},
        for_integers={"y": DIVISORS} if second is nonzero else None,
        scalars=("y", "x"),
        extra=along_axis,
        **(shared | more),
    )


def _correctly_rounded(x: Any, y: Any) -> Budget:
    """With a Python number, Paddle computes `x * scale + bias`, which drops the sign of zero."""
    return EXACT if isinstance(x, np.ndarray) and isinstance(y, np.ndarray) else SAME_VALUE


_INTEGER_QUOTIENT = Convention(
    "the op itself divides integers as C does; only the Python API promotes them",
    on="paddle:legacy paddle-lite onnxruntime",
    when=lambda dtype: dtype in INTEGERS,
    reference=lambda x, y, axis: _truncated(*_aligned(x, y, axis)),
)


def _truncated(x: Array, y: Array) -> Any:
    return (x - np.fmod(x, y)) // y


def _quotient(x: Any, y: Any) -> Any:
    """Integers are promoted to float32 first."""
    x, y = (np.float32(a).astype(float) if np.asarray(a).dtype.kind in "iu" else a for a in (x, y))
    return np.true_divide(x, y)


OPS = [
    _arithmetic(
        "add",
        np.add,
        "+",
        "add",
        {"x": lambda x, y: 1, "y": lambda x, y: 1},
        dtypes=ALL,
        budget=_correctly_rounded,
    ),
    _arithmetic(
        "subtract",
        np.subtract,
        "-",
        "sub",
        {"x": lambda x, y: 1, "y": lambda x, y: -1},
        dtypes=NUMBERS,
        budget=_correctly_rounded,
    ),
    _arithmetic(
        "multiply",
        np.multiply,
        "*",
        "mul",
        {"x": lambda x, y: y, "y": lambda x, y: x},
        dtypes=ALL,
        budget=lambda x, y, dtype: Budget() if dtype in COMPLEX else _correctly_rounded(x, y),
    ),
    _arithmetic(
        "divide",
        _quotient,
        "/",
        "div",
        {"x": lambda x, y: np.divide(1, y), "y": lambda x, y: -np.divide(x, y) / y},
        nonzero,
        dtypes=NUMBERS,
        conventions=[_INTEGER_QUOTIENT],
    ),
]
