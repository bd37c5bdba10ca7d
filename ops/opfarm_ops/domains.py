"""The named values that fill tensors: `normal[2, 3]`, `uniform(0, 1)[5]`, `index(7)[4]`.

Each works for every dtype. These names stand in case ids, so what a name draws never changes.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, Values, values
from opfarm_ops.dtypes import FORMATS, LIMITS, NUMPY, Array, round_to, widen
from opfarm_ops.rng import Draw
from opfarm_ops.vocabulary import CaseClass, DType

SPECIAL_NUMBERS = (math.nan, math.inf, -math.inf, -0.0)


@values()
def normal(draw: Draw, mean: float = 0, spread: float = 1) -> Array:
    """Both signs, around `mean`. Integers spread over 11 times as much, so that few are zero."""
    if draw.is_integer:
        return draw.between(mean - 11 * spread, mean + 11 * spread)
    return mean + spread * draw.bell()


@values(None)
def uniform(draw: Draw, low: float, high: float) -> Array:
    return draw.between(low, high)


@values()
def positive(draw: Draw) -> Array:
    return draw.between(1, 11) if draw.is_integer else draw.between(0.1, 4)


@values()
def nonzero(draw: Draw) -> Array:
    return np.asarray(positive.generate(draw) * draw.signs())


@values(None)
def integers(draw: Draw, low: int, high: int) -> Array:
    """Whole numbers, both ends included. In a float dtype they bring ties and exact zeros."""
    least, most = LIMITS.get(draw.dtype, (low, high))
    return draw.integers(min(max(low, least), most), min(high, most))


TIES = integers(-2, 2)


@values()
def steps(draw: Draw, step: float, limit: float) -> Array:
    """Every multiple of `step` within `limit` of zero: where kinks and rounding ties lie."""
    count = int(limit / step)
    return draw.each_of(np.arange(-count, count + 1) * step).astype(
        np.int64 if draw.is_integer else float
    )


@values()
def distinct(draw: Draw) -> Array:
    """No two alike, for as long as the dtype has enough numbers."""
    ranks = draw.order() - draw.size // 2
    return ranks if draw.is_integer else ranks / 8


@values(dtype=DType.INT64)
def index(draw: Draw, extent: int) -> Array:
    """Positions along an axis, with repeats."""
    return draw.integers(0, extent - 1)


@values(dtype=DType.BOOL)
def mask(draw: Draw, share: float = 0.5) -> Array:
    return draw.unit() < share


@values(None, whole=True)
def const(draw: Draw, number: complex) -> Array:
    return np.full(draw.size, number)


@values(None, whole=True)
def given(draw: Draw, *numbers: complex) -> Array:
    """These numbers in order, repeated to fill the tensor."""
    return np.resize(np.array(numbers), draw.size)


def literal(numbers: Any, dtype: DType | None = None) -> Tensor:
    """A tensor of just these numbers, in the shape of their nesting."""
    array = np.asarray(numbers)
    return given(*array.ravel().tolist())[array.shape].of(dtype)


@values(None)
def among(draw: Draw, *numbers: float) -> Array:
    """Each of these numbers, in any order."""
    return draw.each_of(numbers)


@values(None)
def sprinkled(draw: Draw, base: Values, *numbers: float) -> Array:
    """`base`, with these numbers in about one place in eight."""
    array = np.array(base.generate(draw, *base.parameters)).ravel()
    array = array.astype(np.result_type(array, np.array(numbers)))
    places = draw.order()[: max(len(numbers), draw.size // 8)]
    array[places] = np.resize(np.array(numbers), len(places))
    return array


@values(None)
def planted(draw: Draw, base: Values, number: float, position: int) -> Array:
    """`base`, with one number at a flat position, which counts from the end if negative."""
    array = np.array(base.generate(draw, *base.parameters)).ravel()
    array = array.astype(np.result_type(array, np.array(number)))
    array[position % draw.size] = number
    return array


@values(None)
def at_least(draw: Draw, base: Values, low: float) -> Array:
    """`base`, with anything below `low` raised to it."""
    drawn = widen(round_to(base.generate(draw, *base.parameters), draw.dtype))
    return np.where(drawn < low, low, drawn)


@values(CaseClass.EDGE)
def wide(draw: Draw, share: float = 1) -> Array:
    """Every magnitude alike, in both signs, over this share of the dtype's exponents."""
    if draw.is_integer:
        least, most = LIMITS[draw.dtype]
        width = most.bit_length()
        shifts = draw.integers(int(width * (1 - share)), width - 1)
        return np.asarray(draw.integers(least, most) >> shifts)
    form = FORMATS[draw.dtype]
    low, high = (int(share * (math.frexp(end)[1] - 1)) for end in (form.tiny, form.max))
    exponents = draw.integers(low, high).astype(np.int32)
    return np.asarray(np.minimum(np.ldexp(1 + draw.unit(), exponents), form.max) * draw.signs())


@values(CaseClass.EDGE)
def magnitudes(draw: Draw, low: int, high: int) -> Array:
    """Both signs, from 2**low to 2**high, each power of two alike."""
    exponents = draw.integers(low, high - 1).astype(np.int32)
    return np.asarray(np.ldexp(1 + draw.unit(), exponents) * draw.signs())


@values()
def dense(draw: Draw, low: int, high: int) -> Array:
    """Evenly from 2**low to 2**high: each power of two has its share, and each sign half of it."""
    share = max(draw.size // (2 * (high - low)), 1)
    stretch, step = np.divmod(np.arange(draw.size), share)
    is_negative, exponent = np.divmod(stretch % (2 * (high - low)), high - low)
    sizes = np.ldexp(1 + (step + draw.unit()) / share, (low + exponent).astype(np.int32))
    return np.asarray(np.where(is_negative, -sizes, sizes))


@values(CaseClass.EDGE)
def dense_tails(draw: Draw, low: int, high: int) -> Array:
    """`dense`, for sizes at which exponentials overflow."""
    return np.asarray(dense.generate(draw, low, high))


@values(CaseClass.EDGE)
def edges(draw: Draw) -> Array:
    return draw.each_of(edge_numbers(draw.dtype))


@values(CaseClass.SPECIAL)
def specials(draw: Draw) -> Array:
    """NaN, both infinities and both zeros, among a few plain numbers. For floats."""
    return draw.each_of((*SPECIAL_NUMBERS, 0.0, 1.0, -1.0, 0.5, -2.0, 3.0))


@values(CaseClass.EDGE)
def every_finite(draw: Draw) -> Array:
    """Every finite number of a dtype of at most 16 bits, in a tensor of 65,536."""
    held = NUMPY[draw.dtype]
    patterns = np.arange(draw.size).astype(f"u{held.itemsize}").view(held)
    return np.where(np.isfinite(widen(patterns)), widen(patterns), 1)


@values(CaseClass.SPECIAL)
def every_pattern(draw: Draw) -> Array:
    """Every bit pattern of a 16-bit float, each NaN included."""
    return np.arange(draw.size).astype(np.uint16).view(NUMPY[draw.dtype])


@cache
def edge_numbers(dtype: DType) -> tuple[Any, ...]:
    """The finite numbers of a real dtype at which kernels go wrong."""
    if dtype in LIMITS:
        least, most = LIMITS[dtype]
        powers = [2**bits + step for bits in (7, 8, 15, 16, 24, 31, 32, 53) for step in (-1, 0, 1)]
        sizes = [0, 1, 2, most // 2 + 1, most - 1, most, most + 1, *powers]
        return tuple(sorted({n for size in sizes for n in (size, -size) if least <= n <= most}))
    form = FORMATS[dtype]
    whole = 1 / form.eps
    near_one = [0.5 - form.eps / 4, 0.5, 1 - form.eps / 2, 1, 1 + form.eps]
    small = [form.smallest, form.tiny / 2, form.tiny, math.sqrt(form.tiny) / 2, form.eps / 4]
    large = [whole - 0.5, whole + 1, 2**31, 2**32, 2**63, 2 * math.sqrt(form.max)]
    exp_limits = [math.floor(math.log(form.max)) + step for step in (0, 1)]
    wanted = [*near_one, *small, *large, *exp_limits, form.max * 0.75, form.max]
    held = widen(round_to([size for size in wanted if size <= form.max], dtype)).tolist()
    return (0.0, *sorted({sign * size for size in held for sign in (1, -1)}))


def scalar(number: Any, dtype: DType) -> Any:
    """A Python float that `dtype` holds exactly, since a kernel may or may not round it first."""
    if type(number) is not float or dtype not in FORMATS:
        return number
    return float(round_to(number, dtype).real)
