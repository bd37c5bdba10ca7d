"""The values that trouble an op that folds a slice, grouped by what the op does with them."""

from collections.abc import Iterator
from math import inf, nan, sqrt

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, const, normal, wide


@ops.values()
def off_centre(draw: ops.Draw) -> Array:
    """A spread of 1 around a mean so large that the dtype loses it in the mean's square."""
    return 4 / sqrt(ops.FORMATS[draw.dtype].eps) + draw.bell()


@ops.values(ops.CaseClass.EDGE)
def neighbours(draw: ops.Draw) -> Array:
    """Numbers so close that any narrower type, or a float for an integer, makes them equal."""
    if draw.is_integer:
        return draw.integers(max(ops.LIMITS[draw.dtype][1] - 40, 0), ops.LIMITS[draw.dtype][1])
    return 1 + ops.FORMATS[draw.dtype].eps * draw.integers(0, 40)


@ops.values(ops.CaseClass.EDGE)
def limits(draw: ops.Draw) -> Array:
    """`edges` without subnormals, whose order is lost on hardware that flushes them."""
    tiny = 0 if draw.is_integer else ops.FORMATS[draw.dtype].tiny
    return draw.each_of([n for n in ops.edge_numbers(draw.dtype) if not 0 < abs(n) < tiny])


@ops.values(whole=True)
def factors(draw: ops.Draw) -> Array:
    """So close to 1 in size that any product of them stays well within range."""
    if draw.is_integer:
        return np.asarray(np.where(draw.order() < 4, 3, 1) * draw.signs())
    sizes = 1 + draw.between(-1, 1) * min(0.5, 1 / sqrt(draw.size))
    if draw.dtype not in ops.COMPLEX:
        return np.asarray(sizes * draw.signs())
    # The rational form of a point on the unit circle.
    t = draw.between(-2, 2)
    return np.asarray(sizes * (1 - t * t) / (1 + t * t) + 1j * (sizes * 2 * t / (1 + t * t)))


def past_floats(dtype: DType) -> list[int]:
    """The first integer that the float of the same width cannot hold."""
    return {DType.INT32: [2**24 + 1], DType.INT64: [2**53 + 1]}.get(dtype, [])


def non_finite(dtype: DType, base: ops.Values = normal) -> Iterator[ops.Values]:
    """NaN and infinity: mixed, at either end of one slice, and filling every slice."""
    if dtype not in ops.FLOATS:
        return
    yield from (ops.sprinkled(base, inf, -inf), ops.sprinkled(base, nan), ops.specials)
    yield from (ops.planted(base, nan, 0), ops.planted(base, nan, -1))
    yield from (ops.planted(base, inf, 1), ops.planted(base, -inf, 0))
    yield from (const(-inf), const(inf), const(nan))


def to_add(dtype: DType) -> Iterator[ops.Values]:
    yield ops.TIES
    if dtype in ops.LIMITS:
        yield from (ops.planted(normal, number, 1) for number in past_floats(dtype))
        yield from (neighbours, wide)
    else:
        yield from (off_centre, wide(0.5), const(0))
    yield from non_finite(dtype)


def to_multiply(dtype: DType) -> Iterator[ops.Values]:
    yield from (
        ops.planted(factors, 0, 1),
        ops.sprinkled(factors, 0),
        ops.planted(factors, 0, -1),
        const(0),
    )
    yield from (ops.planted(factors, number, 1) for number in past_floats(dtype))
    if dtype in ops.FLOATS:
        root = 2.0 ** (np.frexp(ops.FORMATS[dtype].max)[1].item() // 2)
        yield from (ops.planted(factors, root, 1), ops.planted(factors, 1 / root, 1))
    yield from non_finite(dtype, factors)


def to_compare(dtype: DType) -> Iterator[ops.Values]:
    yield from (ops.TIES, ops.uniform(-9, -1), limits, ops.positive, neighbours, wide)
    largest = ops.largest_of(dtype)
    yield from (const(largest), const(-largest if dtype in ops.FORMATS else ops.LIMITS[dtype][0]))
    if dtype in ops.FLOATS:
        yield ops.among(0.0, -0.0)
    yield from non_finite(dtype)


def to_exponentiate(dtype: DType) -> Iterator[ops.Values]:
    """Past where `exp` overflows or vanishes, and with wide gaps inside a slice."""
    yield from (ops.uniform(-120, 120), normal(-1000, 1), normal(1000, 1), ops.TIES)
    if dtype in ops.FLOATS:
        yield from (ops.planted(normal(-100, 1), 0, 1), wide(0.5), const(ops.FORMATS[dtype].max))
    yield from non_finite(dtype)


def to_test(dtype: DType) -> Iterator[ops.Values]:
    """All zero or none, but for one element; and numbers that a cast would turn into zero."""
    for position in (-1, 0, 33):
        yield from (ops.planted(const(1), 0, position), ops.planted(const(0), 1, position))
    yield from (const(0), const(1))
    if dtype in ops.LIMITS:
        yield from (const(2**bits) for bits in (8, 16, 32) if 2**bits < ops.LIMITS[dtype][1])
        yield const(ops.LIMITS[dtype][0])
    else:
        yield from (ops.uniform(-0.9, 0.9), const(ops.FORMATS[dtype].tiny), ops.among(1, -1))
    if dtype in ops.FLOATS:
        yield from (const(-0.0), const(nan), const(inf), ops.planted(const(0), nan, -1))
    if dtype in ops.COMPLEX:
        yield const(1j)
