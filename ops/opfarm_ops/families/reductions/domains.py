"""The values that trouble an op that folds a slice, grouped by what the op does with them."""

from collections.abc import Iterator
from math import inf, nan, sqrt

import numpy as np

from opfarm_ops.arguments import Values, values
from opfarm_ops.domains import (
    TIES,
    among,
    const,
    edge_numbers,
    normal,
    planted,
    positive,
    specials,
    sprinkled,
    uniform,
    wide,
)
from opfarm_ops.dtypes import COMPLEX, FLOATS, FORMATS, LIMITS, Array, largest_of
from opfarm_ops.rng import Draw
from opfarm_ops.vocabulary import CaseClass, DType


@values()
def off_centre(draw: Draw) -> Array:
    """A spread of 1 around a mean so large that the dtype loses it in the mean's square."""
    return 4 / sqrt(FORMATS[draw.dtype].eps) + draw.bell()


@values(CaseClass.EDGE)
def neighbours(draw: Draw) -> Array:
    """Numbers so close that any narrower type, or a float for an integer, makes them equal."""
    if draw.is_integer:
        return draw.integers(max(LIMITS[draw.dtype][1] - 40, 0), LIMITS[draw.dtype][1])
    return 1 + FORMATS[draw.dtype].eps * draw.integers(0, 40)


@values(CaseClass.EDGE)
def limits(draw: Draw) -> Array:
    """`edges` without subnormals, whose order is lost on hardware that flushes them."""
    tiny = 0 if draw.is_integer else FORMATS[draw.dtype].tiny
    return draw.each_of([n for n in edge_numbers(draw.dtype) if not 0 < abs(n) < tiny])


@values(whole=True)
def factors(draw: Draw) -> Array:
    """So close to 1 in size that any product of them stays well within range."""
    if draw.is_integer:
        return np.asarray(np.where(draw.order() < 4, 3, 1) * draw.signs())
    sizes = 1 + draw.between(-1, 1) * min(0.5, 1 / sqrt(draw.size))
    if draw.dtype not in COMPLEX:
        return np.asarray(sizes * draw.signs())
    # The rational form of a point on the unit circle.
    t = draw.between(-2, 2)
    return np.asarray(sizes * (1 - t * t) / (1 + t * t) + 1j * (sizes * 2 * t / (1 + t * t)))


def past_floats(dtype: DType) -> list[int]:
    """The first integer that the float of the same width cannot hold."""
    return {DType.INT32: [2**24 + 1], DType.INT64: [2**53 + 1]}.get(dtype, [])


def non_finite(dtype: DType, base: Values = normal) -> Iterator[Values]:
    """NaN and infinity: mixed, at either end of one slice, and filling every slice."""
    if dtype not in FLOATS:
        return
    yield from (sprinkled(base, inf, -inf), sprinkled(base, nan), specials)
    yield from (planted(base, nan, 0), planted(base, nan, -1))
    yield from (planted(base, inf, 1), planted(base, -inf, 0))
    yield from (const(-inf), const(inf), const(nan))


def to_add(dtype: DType) -> Iterator[Values]:
    yield TIES
    if dtype in LIMITS:
        yield from (planted(normal, number, 1) for number in past_floats(dtype))
        yield from (neighbours, wide)
    else:
        yield from (off_centre, wide(0.5), const(0))
    yield from non_finite(dtype)


def to_multiply(dtype: DType) -> Iterator[Values]:
    yield from (planted(factors, 0, 1), sprinkled(factors, 0), planted(factors, 0, -1), const(0))
    yield from (planted(factors, number, 1) for number in past_floats(dtype))
    if dtype in FLOATS:
        root = 2.0 ** (np.frexp(FORMATS[dtype].max)[1].item() // 2)
        yield from (planted(factors, root, 1), planted(factors, 1 / root, 1))
    yield from non_finite(dtype, factors)


def to_compare(dtype: DType) -> Iterator[Values]:
    yield from (TIES, uniform(-9, -1), limits, positive, neighbours, wide)
    largest = largest_of(dtype)
    yield from (const(largest), const(-largest if dtype in FORMATS else LIMITS[dtype][0]))
    if dtype in FLOATS:
        yield among(0.0, -0.0)
    yield from non_finite(dtype)


def to_exponentiate(dtype: DType) -> Iterator[Values]:
    """Past where `exp` overflows or vanishes, and with wide gaps inside a slice."""
    yield from (uniform(-120, 120), normal(-1000, 1), normal(1000, 1), TIES)
    if dtype in FLOATS:
        yield from (planted(normal(-100, 1), 0, 1), wide(0.5), const(FORMATS[dtype].max))
    yield from non_finite(dtype)


def to_test(dtype: DType) -> Iterator[Values]:
    """All zero or none, but for one element; and numbers that a cast would turn into zero."""
    for position in (-1, 0, 33):
        yield from (planted(const(1), 0, position), planted(const(0), 1, position))
    yield from (const(0), const(1))
    if dtype in LIMITS:
        yield from (const(2**bits) for bits in (8, 16, 32) if 2**bits < LIMITS[dtype][1])
        yield const(LIMITS[dtype][0])
    else:
        yield from (uniform(-0.9, 0.9), const(FORMATS[dtype].tiny), among(1, -1))
    if dtype in FLOATS:
        yield from (const(-0.0), const(nan), const(inf), planted(const(0), nan, -1))
    if dtype in COMPLEX:
        yield const(1j)
