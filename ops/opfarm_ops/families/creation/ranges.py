"""Evenly spaced numbers."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, smoke
from opfarm_ops.families import tiling

_WHOLE_RANGES = ((0, 10, 3), (0, 9, 3), (-5, 6, 2), (10, 0, -1), (7, -8, -4), (3, 4, 9), (4, 4, 1))
# No end is near a multiple of its step, where the length would depend on rounding.
_FRACTIONAL_RANGES = ((0, 1.05, 0.1), (-1.5, 2.1, 0.25), (2.5, -1.1, -0.7), (0.5, 5, 1))
# With no dtype, the bounds decide it.
_INFERRED: dict[DType, list[dict[str, Any]]] = {
    DType.INT64: [{"start": 5}, {"start": 2**40, "end": 2**40 + 9, "step": 2}],
    DType.FLOAT32: [{"start": 4.5}, {"start": 0, "end": 3, "step": 0.5}, {"start": 0.5, "end": 4}],
}


def _exactly(number: Any) -> Fraction:
    return Fraction(np.asarray(number).item())


def _aranges(dtype: DType) -> Samples:
    yield smoke(start=2, end=113, step=3)
    yield from (core(start=count) for count in (0, 1, 5))
    yield core(start=-2, end=3)
    for start, end, step in _WHOLE_RANGES + (_FRACTIONAL_RANGES if dtype in ops.FLOATS else ()):
        yield core(start=start, end=end, step=step)
    for stride in (OMITTED, ops.const(2)[()]):
        yield core(start=ops.const(1)[()], end=ops.const(8)[()], step=stride)
    yield core(start=1, end=ops.literal(8, DType.INT32), step=2)
    yield from (broad(start=0, end=n) for n in ops.LENGTHS if n <= 256 or dtype not in ops.HALVES)
    if dtype not in ops.HALVES:
        yield broad(start=0, end=ops.LONG)
    yield from _far_aranges(dtype)
    yield invalid(start=0, end=5, step=0)
    if dtype not in ops.HALVES:
        yield from (tiling.large(dtype)(start=-7, end=n - 7) for n in (8192, 15 * 2048, 65_536))
        yield tiling.huge(dtype)(start=0, end=ops.MILLION)
    yield from (core(**bounds, inferred=True) for bounds in _INFERRED.get(dtype, ()))
    if dtype in (DType.INT64, DType.FLOAT32):
        yield ops.undefined(start=0, end=-5, step=1)
    if dtype is DType.FLOAT32:
        for end, step in ((math.inf, 1), (math.nan, 1), (5, math.inf), (5, 2**-70)):
            yield ops.undefined(start=0, end=end, step=step)


def _far_aranges(dtype: DType) -> Samples:
    if dtype in ops.LIMITS:
        least, most = ops.LIMITS[dtype]
        for start in (n for n in (2**24 + 1, 2**53 + 1, most - 7, least) if n < most):
            yield core(start=start, end=start + 7, step=2)
        # The span overflows the dtype, though no element does.
        yield core(start=least + 1, end=most - 1, step=most // 5 * 2 + 9999)
    elif dtype in ops.HALVES:
        # The step is finer than the dtype's spacing, so adding it again and again gets stuck.
        yield core(start=0, end=4096, step=1)
    else:
        yield core(start=0, end=1000.05, step=0.1)
        yield core(start=2.0**24, end=2.0**24 + 64, step=0.5)
        yield core(start=0, end=1.05e-20, step=1e-21)
        yield core(start=-1e30, end=1.1e30, step=2.5e29)


def _arange(
    start: Any, dtype: DType, end: Any = None, step: Any = 1, inferred: bool = False
) -> Array:
    first, last, stride = map(_exactly, (0, start, step) if end is None else (start, end, step))
    count = max(math.ceil((last - first) / stride), 0)
    if dtype in ops.LIMITS:
        return np.array(range(int(first), int(last), int(stride)), ops.NUMPY[dtype])
    return float(first) + float(stride) * np.arange(count)


def _onnx_arange(start: Any, end: Any, step: Any, dtype: DType) -> str | None:
    if dtype in ops.HALVES or isinstance(start, ops.Tensor) != isinstance(end, ops.Tensor):
        return None
    given = {"start": start, "end": end, "step": step}
    inputs = [
        name if isinstance(value, ops.Tensor) else f"np.array({name}, '{dtype}')"
        for name, value in given.items()
    ]
    if end is None:
        inputs[:2] = f"np.array(0, '{dtype}')", inputs[0]
    return f"op.Range({', '.join(inputs)})"


def _paddle_arange(inferred: bool) -> str:
    return f"paddle.arange(start, end=end, step=step{'' if inferred else ', dtype=dtype'})"


def _torch_arange(start: Any, end: Any, step: Any, inferred: bool) -> str | None:
    if any(isinstance(value, ops.Tensor) for value in (start, end, step)):
        return None
    bounds = "start" if end is None else "start, end, step"
    return f"torch.arange({bounds}{'' if inferred else ', dtype=dtype'}, device=device)"


def _linspaces(dtype: DType) -> Samples:
    yield smoke(start=-4, stop=68, num=37)
    for start, stop, num in ((0, 10, 1), (0, 10, 2), (0, 10, 4), (9, -9, 7), (3, 3, 5), (1, 5, 0)):
        yield core(start=start, stop=stop, num=num)
    yield core(start=ops.const(1)[()], stop=ops.const(9)[()], num=ops.literal(5, DType.INT32))
    yield core(start=ops.literal(1, DType.INT32), stop=9, num=5)
    yield from (broad(start=0, stop=2 * n - 2, num=n) for n in ops.LENGTHS)
    yield from (tiling.large(dtype)(start=0, stop=n - 1, num=n) for n in (8192, 15 * 2048))
    if dtype is DType.FLOAT32:
        yield broad(start=0, stop=1024, num=ops.MILLION)
        yield from (ops.undefined(start=0, stop=1, num=num) for num in (-1, -(2**31)))
        yield ops.undefined(start=math.nan, stop=math.inf, num=3)
    if dtype in ops.LIMITS:
        half = 2 ** (ops.LIMITS[dtype][1].bit_length() - 1)
        yield core(start=2**24 + 1, stop=2**24 + 9, num=5)
        yield core(start=-half, stop=half, num=5)
        return
    largest = ops.FORMATS[dtype].max
    yield core(start=0.1, stop=0.7, num=13)
    yield core(start=1000, stop=1001, num=33)
    yield core(start=0.0, stop=largest, num=9)
    yield broad(start=-1, stop=1, num=5001)
    yield broad(start=0, stop=1000, num=ops.LONG)


def _linspace(start: Any, stop: Any, num: Any, dtype: DType) -> Array:
    first, last, count = _exactly(start), _exactly(stop), int(num)
    if dtype in ops.LIMITS:
        step = (last - first) / max(count - 1, 1)
        return np.array([int(first + at * step) for at in range(count)], ops.NUMPY[dtype])
    return np.linspace(float(first), float(last), count)


def _torch_linspace(start: Any, stop: Any, num: Any) -> str | None:
    call = "torch.linspace(start, stop, num, dtype=dtype, device=device)"
    return None if isinstance(num, ops.Tensor) else call


OPS = ops.with_calls(
    ops.Op(
        "arange",
        _arange,
        _aranges,
        dtypes=ops.COMMON_REALS,
        budget=ops.Budget(
            ulps=1,
            scale=lambda out: np.abs(out[:1]) + np.abs(out - out[:1]),
            reason="start and step are rounded to the dtype, and start + i x step may cancel",
        ),
        paddle=_paddle_arange,
        torch=_torch_arange,
        onnx=_onnx_arange,
        aliases=("range",),
        kernels=("arange", "arange_tensor"),
    ),
    ops.Op(
        "linspace",
        _linspace,
        _linspaces,
        dtypes=ops.COMMON_REALS,
        budget=ops.Budget(
            ulps=1,
            scale=lambda start, stop: abs(float(start)) + abs(float(stop)),
            reason="an element may be stepped to from either end, and so cancel",
        ),
        torch=_torch_linspace,
    ),
)
