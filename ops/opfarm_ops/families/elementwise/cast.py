"""`cast`, between every pair of dtypes. The target dtype is the cell's variant."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import values
from opfarm_ops.budgets import EXACT, SAME_VALUE
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import (
    edge_numbers,
    edges,
    every_finite,
    every_pattern,
    normal,
    specials,
    wide,
)
from opfarm_ops.dtypes import (
    ALL,
    COMPLEX,
    FORMATS,
    HALVES,
    INEXACT,
    INTEGERS,
    LIMITS,
    NUMPY,
    Array,
    real_of,
    round_to,
    ulp,
    widen,
)
from opfarm_ops.rng import Draw
from opfarm_ops.samples import Sample, broad, core, smoke, thorough
from opfarm_ops.shapes import HIGH_RANK, LONG
from opfarm_ops.vocabulary import CaseClass, DType

_PADDLE_TARGETS = {"string": "variant", "numpy": "np.dtype(variant)", "paddle": "paddle.{}"}


@values(CaseClass.EDGE)
def ties_of(draw: Draw, target: DType) -> Any:
    """Halfway between two numbers of `target`, and a little to either side."""
    if target in LIMITS:
        halfway = draw.integers(-100, 100) + 0.5
    else:
        low, high = (0, 14) if draw.is_integer else (-14, 14)
        high = 30 if draw.dtype in (DType.INT32, DType.INT64) else high
        drawn = np.ldexp(1 + draw.unit(), draw.integers(low, high).astype(np.int32)) * draw.signs()
        held = widen(round_to(np.clip(drawn, -FORMATS[target].max, FORMATS[target].max), target))
        halfway = held + ulp(held, target) / 2
    return _nudged(draw, halfway)


@values(CaseClass.EDGE)
def limits_of(draw: Draw, target: DType) -> Any:
    """Around the numbers at which `target` overflows, underflows or runs out of digits."""
    numbers = [float(number) for number in edge_numbers(target)]
    if target in FORMATS and target is not DType.FLOAT64:
        form = FORMATS[target]
        last_step = float(ulp(np.array(form.max), target))
        overflow = [form.max + last_step * share for share in (1 / 32, 1 / 4, 1 / 2, 1)]
        numbers += [*overflow, *(form.smallest * share for share in (0.25, 0.5, 0.75, 1.5))]
    return _nudged(draw, draw.each_of(numbers) * draw.signs())


def _nudged(draw: Draw, numbers: Array) -> Any:
    """Moved by -1, 0 or 1 steps of the tensor's own dtype, and kept within its range."""
    nudge = draw.integers(-1, 1)
    if draw.is_integer:
        least, most = LIMITS[draw.dtype]
        bounded = np.clip(numbers, max(least, -(2**62)), min(most, 2**62)).astype(np.int64)
        return np.clip(bounded + nudge, least, most)
    most_float = FORMATS[draw.dtype].max
    with np.errstate(over="ignore"):
        return np.clip(numbers + nudge * ulp(numbers, draw.dtype), -most_float, most_float)


def _samples(dtype: DType, variant: DType) -> Iterator[Sample]:
    yield smoke(x=normal(0, 8)[3, 37])
    yield from (core(x=normal[shape]) for shape in ((), (0, 3)))
    yield from (core(x=normal[5], given_as=form) for form in ("numpy", "paddle"))
    yield core(x=normal[5, 7].strided)
    yield from (broad(x=normal[shape]) for shape in ((1,), (17,), (64,), (LONG,), HIGH_RANK[1]))
    ranges = [wide, edges, ties_of(real_of(variant)), limits_of(real_of(variant))]
    for each in (*ranges, specials) if dtype in INEXACT else ranges:
        yield core(x=each[515]).forward_only
        yield broad(x=each[3]).forward_only
    if dtype in HALVES:
        yield from (thorough(x=each[65_536]).forward_only for each in (every_finite, every_pattern))


def _cast(x: Array, variant: DType, given_as: str = "string") -> Array:
    if variant is DType.BOOL:
        return np.asarray(x != 0)
    kept = x if variant in COMPLEX else x.real
    return widen(round_to(kept, variant))


def _through_float32(x: Array, variant: DType) -> Array:
    return widen(round_to(x.real.astype(NUMPY[DType.FLOAT32]), variant))


def _out_of_range(x: Array, variant: DType) -> Any:
    least, most = LIMITS[variant]
    return ~((np.trunc(x.real) >= least) & (np.trunc(x.real) < float(most + 1)))


def _paddle(variant: DType, given_as: str) -> str | None:
    if given_as == "numpy" and variant is DType.BFLOAT16:
        return None
    return f"paddle.cast(x, {_PADDLE_TARGETS[given_as].format(variant)})"


OPS = [
    Op(
        "cast",
        _cast,
        _samples,
        dtypes=ALL,
        variants=ALL,
        result=lambda variant: variant,
        budget=EXACT,
        elementwise=True,
        gradient={"x": lambda dy: dy},
        gradient_budget=SAME_VALUE,
        gradient_dtypes=INEXACT,
        conventions=[
            Convention(
                "C leaves a float undefined in an integer type that cannot hold it",
                when=lambda dtype, variant: dtype in INEXACT and variant in INTEGERS,
                unspecified=_out_of_range,
            ),
            Convention(
                "hardware converts to a half type only from float32, so wider types round twice",
                when=lambda variant: variant in HALVES,
                also=_through_float32,
            ),
            Convention(
                "the gradient of a half type is converted in the same way",
                when=lambda dtype: dtype in HALVES,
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
