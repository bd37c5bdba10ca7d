"""`cast`, between every pair of dtypes. The target dtype is the cell's variant."""

from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import LONG, Array, DType, Samples, broad, core, normal, smoke, thorough

_PADDLE_TARGETS = {"string": "variant", "numpy": "np.dtype(variant)", "paddle": "paddle.{}"}


@ops.values(ops.CaseClass.EDGE)
def ties_of(draw: ops.Draw, target: DType) -> Any:
    """Halfway between two numbers of `target`, and a little to either side."""
    if target in ops.LIMITS:
        halfway = draw.integers(-100, 100) + 0.5
    else:
        low, high = (0, 14) if draw.is_integer else (-14, 14)
        high = 30 if draw.dtype in (DType.INT32, DType.INT64) else high
        drawn = np.ldexp(1 + draw.unit(), draw.integers(low, high).astype(np.int32)) * draw.signs()
        held = ops.widen(
            ops.round_to(np.clip(drawn, -ops.FORMATS[target].max, ops.FORMATS[target].max), target)
        )
        halfway = held + ops.ulp(held, target) / 2
    return _nudged(draw, halfway)


@ops.values(ops.CaseClass.EDGE)
def limits_of(draw: ops.Draw, target: DType) -> Any:
    """Around the numbers at which `target` overflows, underflows or runs out of digits."""
    numbers = [float(number) for number in ops.edge_numbers(target)]
    if target in ops.FORMATS and target is not DType.FLOAT64:
        form = ops.FORMATS[target]
        last_step = float(ops.ulp(np.array(form.max), target))
        overflow = [form.max + last_step * share for share in (1 / 32, 1 / 4, 1 / 2, 1)]
        numbers += [*overflow, *(form.smallest * share for share in (0.25, 0.5, 0.75, 1.5))]
    return _nudged(draw, draw.each_of(numbers) * draw.signs())


def _nudged(draw: ops.Draw, numbers: Array) -> Any:
    """Moved by -1, 0 or 1 steps of the tensor's own dtype, and kept within its range."""
    nudge = draw.integers(-1, 1)
    if draw.is_integer:
        least, most = ops.LIMITS[draw.dtype]
        bounded = np.clip(numbers, max(least, -(2**62)), min(most, 2**62)).astype(np.int64)
        return np.clip(bounded + nudge, least, most)
    most_float = ops.FORMATS[draw.dtype].max
    with np.errstate(over="ignore"):
        return np.clip(numbers + nudge * ops.ulp(numbers, draw.dtype), -most_float, most_float)


def _samples(dtype: DType, variant: DType) -> Samples:
    yield smoke(x=normal(0, 8)[3, 37])
    yield from (core(x=normal[shape]) for shape in ((), (0, 3)))
    yield from (core(x=normal[5], given_as=form) for form in ("numpy", "paddle"))
    yield core(x=normal[5, 7].strided)
    yield from (broad(x=normal[shape]) for shape in ((1,), (17,), (64,), (LONG,), ops.HIGH_RANK[1]))
    ranges = [ops.wide, ops.edges, ties_of(ops.real_of(variant)), limits_of(ops.real_of(variant))]
    for each in (*ranges, ops.specials) if dtype in ops.INEXACT else ranges:
        yield core(x=each[515]).forward_only
        yield broad(x=each[3]).forward_only
    if dtype in ops.HALVES:
        yield from (
            thorough(x=each[65_536]).forward_only for each in (ops.every_finite, ops.every_pattern)
        )


def _cast(x: Array, variant: DType, given_as: str = "string") -> Array:
    if variant is DType.BOOL:
        return np.asarray(x != 0)
    kept = x if variant in ops.COMPLEX else x.real
    return ops.widen(ops.round_to(kept, variant))


def _through_float32(x: Array, variant: DType) -> Array:
    return ops.widen(ops.round_to(x.real.astype(ops.NUMPY[DType.FLOAT32]), variant))


def _out_of_range(x: Array, variant: DType) -> Any:
    least, most = ops.LIMITS[variant]
    return ~((np.trunc(x.real) >= least) & (np.trunc(x.real) < float(most + 1)))


def _paddle(variant: DType, given_as: str) -> str | None:
    if given_as == "numpy" and variant is DType.BFLOAT16:
        return None
    return f"paddle.cast(x, {_PADDLE_TARGETS[given_as].format(variant)})"


OPS = [
    ops.Op(
        "cast",
        _cast,
        _samples,
        dtypes=ops.ALL,
        variants=ops.ALL,
        result=lambda variant: variant,
        budget=ops.EXACT,
        elementwise=True,
        gradient={"x": lambda dy: dy},
        gradient_budget=ops.SAME_VALUE,
        gradient_dtypes=ops.INEXACT,
        conventions=[
            ops.Convention(
                "C leaves a float undefined in an integer type that cannot hold it",
                when=lambda dtype, variant: dtype in ops.INEXACT and variant in ops.INTEGERS,
                unspecified=_out_of_range,
            ),
            ops.Convention(
                "hardware converts to a half type only from float32, so wider types round twice",
                when=lambda variant: variant in ops.HALVES,
                also=_through_float32,
            ),
            ops.Convention(
                "the gradient of a half type is converted in the same way",
                when=lambda dtype: dtype in ops.HALVES,
                also_gradient={"x": lambda dy, dtype: _through_float32(dy, dtype)},
            ),
        ],
        paddle=_paddle,
        legacy=_paddle,
        lite="paddle.cast(x, variant)",
        torch="x.to(variant)",
        onnx="op.Cast(x, to=variant)",
        aliases=("astype",),
    )
]
