"""The shapes, values and attribute pairs that every elementwise op is tried with."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from opfarm_ops.arguments import Shape, Tensor, Values
from opfarm_ops.binding import Formula
from opfarm_ops.domains import (
    SPECIAL_NUMBERS,
    TIES,
    among,
    const,
    dense,
    dense_tails,
    edge_numbers,
    edges,
    every_finite,
    every_pattern,
    magnitudes,
    normal,
    scalar,
    specials,
    steps,
    uniform,
    wide,
)
from opfarm_ops.dtypes import COMPLEX, FLOATS, FORMATS, HALVES, LIMITS
from opfarm_ops.samples import (
    Sample,
    Tier,
    broad,
    core,
    invalid,
    pairwise,
    smoke,
    thorough,
    undefined,
)
from opfarm_ops.shapes import (
    BROADCASTS,
    EMPTY,
    EMPTY_BROADCASTS,
    HIGH_RANK,
    LONG,
    MILLION,
    SIZES,
    TILE_MULTIPLES,
)
from opfarm_ops.vocabulary import DType

# Each argument's options, or a formula of `dtype` that gives them.
Attributes = Mapping[str, Sequence[Any]] | Formula
# Given an input's name, values that the family wants (None: everyday ones) and the dtype, the
# values to use in their place. It keeps out what is undefined, such as an integer divisor of zero.
Confine = Callable[[str, Values | None, DType], Values | None]

# The everyday range, as exponents. It is cut up so that a fault in one part hides no other.
_DENSE_SPANS = ((dense, -10, -4), (dense, -4, 0), (dense, 0, 4), (dense_tails, 4, 7))
# Inputs of each sign between two powers of two.
_DENSE, _THIN = 2**16, 2**10
_DENSE_ROWS = 3
_STANDARD_TILES = {
    DType.FLOAT32: (8192, 15 * 2048, 65_536),
    DType.FLOAT16: (15 * 2048,),
    DType.INT32: (15 * 2048,),
}
_TILED_BROADCASTS = (
    ((40, 256), (256,)),
    ((48, 512), (48, 1)),
    ((LONG, 2), (LONG, 1)),
    ((2, LONG), (LONG,)),
    ((LONG, 2), (2,)),
    ((2, LONG), (2, 1)),
    ((20, 1, 64), (32, 1)),
    ((1024, 1), (1024,)),
)


@dataclass(frozen=True)
class Sampler:
    inputs: Mapping[str, Values]
    attributes: Attributes
    confine: Confine | None
    scalars: tuple[str, ...]
    extra: Formula | None
    sparse: tuple[DType, ...]
    is_slow: bool

    def samples(self, dtype: DType) -> Iterator[Sample]:
        for sample in self._samples(dtype):
            is_later = dtype in self.sparse and smoke < sample.tier < thorough
            yield replace(sample, tier=Tier(sample.tier + 1)) if is_later else sample

    def _samples(self, dtype: DType) -> Iterator[Sample]:
        options = self.attributes(dtype) if callable(self.attributes) else self.attributes
        rows = [{k: scalar(v, dtype) for k, v in row.items()} for row in pairwise(options)]
        operands = _Operands(self.inputs, self.confine, dtype)
        for tier, tensors in (*operands.shaped(), *operands.swept(), *operands.singled()):
            yield tier(**tensors, **rows[0])
        for at, row in enumerate(rows[1:]):
            tier = core if at < 4 else broad
            yield tier(**operands.filled(None, (5, 7)), **row)
            for values in _probes(dtype):
                yield broad(**operands.filled(values, (131,)), **row)
        for name in self.scalars:
            yield from (tier(**tensors, **rows[0]) for tier, tensors in operands.with_scalar(name))
        if len(self.inputs) > 1:
            yield invalid(**operands.filled(None, (2, 3), (4,)), **rows[0])
        if self.extra:
            yield from self.extra(dtype)
        yield from (tier(**tensors, **rows[0]) for tier, tensors in operands.tiled())
        million = broad if dtype is DType.FLOAT32 and not self.is_slow else thorough
        yield million(**operands.filled(None, (MILLION,)), **rows[0]).forward_only
        if dtype is DType.FLOAT32:
            yield from _dense_sweeps(operands, rows) if len(self.inputs) == 1 else ()
            yield from _unsettled_attributes(operands, rows)


def _dense_sweeps(operands: "_Operands", rows: list[dict[str, Any]]) -> Iterator[Sample]:
    """A piecewise formula can be wrong on one short stretch, and attributes choose the formula."""
    sweeps = [(broad if at < _DENSE_ROWS else thorough, _THIN, row) for at, row in enumerate(rows)]
    sweeps += [(thorough, _DENSE, row) for row in rows[:_DENSE_ROWS]]
    for tier, count, row in sweeps:
        for values, low, high in _DENSE_SPANS:
            yield tier(**operands.filled(values(low, high), (2 * count * (high - low),)), **row)


def _unsettled_attributes(operands: "_Operands", rows: list[dict[str, Any]]) -> Iterator[Sample]:
    for name in rows[0]:
        if any(type(row[name]) is float for row in rows):
            for number in (math.nan, -math.inf, 1e300):
                yield undefined(**operands.filled(None, (35,)), **rows[0] | {name: number})


def odd_attributes(x: Values = normal, **options: Sequence[Any]) -> Formula:
    """An `extra` for a unary op. It tries each of these values alone, if the dtype holds it."""

    def samples(dtype: DType) -> Iterator[Sample]:
        for name, numbers in options.items() if dtype in FLOATS else ():
            for number in numbers:
                if _is_held(number, dtype):
                    for values in (x, steps(0.25, 8)):
                        yield broad(x=values[67], **{name: scalar(number, dtype)})

    return samples


def _is_held(number: float, dtype: DType) -> bool:
    form = FORMATS[dtype]
    return not number or not math.isfinite(number) or form.tiny <= abs(number) <= form.max


def _probes(dtype: DType) -> tuple[Values, ...]:
    """Few values that show the most: kinks and ties, the dtype's limits, NaN and infinity."""
    if dtype in FLOATS:
        return steps(0.25, 8), edges, specials
    return (TIES,) if dtype in COMPLEX else (TIES, edges)


_Picked = Iterator[tuple[Tier, dict[str, Any]]]


@dataclass(frozen=True)
class _Operands:
    """The tensors of an elementwise op in one dtype."""

    domains: Mapping[str, Values]
    confine: Confine | None
    dtype: DType

    def filled(self, values: Values | None, *shapes: Shape) -> dict[str, Tensor]:
        """Each input with these values, or else its everyday ones. Shapes go round the inputs."""
        return {
            name: self._allowed(name, values)[shapes[at % len(shapes)]]
            for at, name in enumerate(self.domains)
        }

    def _allowed(self, name: str, values: Values | None) -> Values:
        domain = self.domains[name]
        if self.confine:
            values = self.confine(name, values, self.dtype)
        return domain if values is None or domain.dtype else values

    def shaped(self) -> _Picked:
        yield smoke, self.filled(None, (3, 37))
        for shape in ((), EMPTY[1], HIGH_RANK[0]):
            yield core, self.filled(None, shape)
        for shape in (*((n,) for n in SIZES), *EMPTY, *HIGH_RANK, (19, 23)):
            yield broad, self.filled(None, shape)
        yield thorough, self.filled(None, (1031, 1033))
        for shape in ((35,), (5, 7), (2, 3, 17)):
            tensors = self.filled(None, shape)
            yield core, {name: tensor.strided for name, tensor in tensors.items()}
            yield from ((broad, tensors | {name: tensors[name].strided}) for name in tensors)
        if len(self.domains) > 1:
            yield from self._broadcast()

    def _broadcast(self) -> _Picked:
        long_sums = (((5000, 3), (3,)), ((2, 5000), (2, 1)))
        for pairs, in_core in ((BROADCASTS, 4), (EMPTY_BROADCASTS, 1), (long_sums, 0)):
            for at, pair in enumerate(pairs):
                for shapes in (pair, pair[::-1]):
                    yield core if at < in_core else broad, self.filled(None, *shapes)
        tensors = self.filled(None, (4, 1, 5), (3, 5))
        yield broad, {name: tensor.strided for name, tensor in tensors.items()}

    def tiled(self) -> _Picked:
        """Sizes that divide evenly among tiles and cores, and rows past 16 bits."""
        for size in TILE_MULTIPLES:
            is_standard = size in _STANDARD_TILES.get(self.dtype, ())
            yield broad if is_standard else thorough, self.filled(None, (size,))
        for at, pair in enumerate(_TILED_BROADCASTS if len(self.domains) > 1 else ()):
            is_standard = self.dtype is DType.FLOAT32 and at < 4
            yield broad if is_standard else thorough, self.filled(None, *pair)
            yield thorough, self.filled(None, *pair[::-1])

    def swept(self) -> _Picked:
        """Long tensors, which take the vector path, over each part of the dtype's range."""
        probes = _probes(self.dtype)
        yield smoke, self.filled(probes[0], (131,))
        yield from ((core, self.filled(values, (2051,))) for values in self._ranges())
        length = 259 if len(self.domains) == 1 else 4099
        yield from ((core, self.filled(values, (length,))) for values in probes[1:])
        if len(self.domains) > 1:
            yield from ((broad, self.filled(values, (67, 1), (67,))) for values in probes)
            if self.dtype in FLOATS:  # Alone, so that no fault on finite numbers speaks for them.
                yield broad, self.filled(among(math.inf, -math.inf), (35,))
            for name in self.domains:
                for values in probes[1:]:
                    one = {name: self._allowed(name, values)[259]}
                    yield broad, self.filled(None, (259,)) | one
        elif self.dtype in (*HALVES, DType.INT16):
            yield thorough, self.filled(every_finite, (65_536,))
        if self.dtype in HALVES and len(self.domains) == 1:
            yield thorough, self.filled(every_pattern, (65_536,))

    def _ranges(self) -> tuple[Values | None, ...]:
        if self.dtype in LIMITS:
            return (wide,)
        if self.dtype in COMPLEX:
            return None, magnitudes(-6, 3), uniform(-20, 20), magnitudes(-24, -6)
        near_one = normal(1, 2**-6)
        return None, uniform(-20, 20), near_one, magnitudes(-14, 0), magnitudes(4, 10), wide

    def singled(self) -> _Picked:
        """Each awkward number alone, for the scalar path, and so that none hides another."""
        if self.dtype in COMPLEX:
            return
        special = SPECIAL_NUMBERS if self.dtype in FLOATS else ()
        for name in self.domains:
            numbers = edge_numbers(self.dtype)
            for at, number in enumerate((*numbers, *special)):
                sparse = len(self.domains) > 1 and at % 4 and at < len(numbers) - 1
                one = {name: self._allowed(name, const(number))[1]}
                yield thorough if sparse else broad, self.filled(None, (1,)) | one
            for number in special:
                one = {name: self._allowed(name, const(number))[35]}
                yield broad, self.filled(None, (35,)) | one

    def with_scalar(self, name: str) -> _Picked:
        for at, number in enumerate(self._scalars()):
            ties, *extremes = _probes(self.dtype)
            yield core if at < 4 else broad, self.filled(ties, (67,)) | {name: number}
            for values in (None, *extremes[:1]):
                yield broad, self.filled(values, (67,)) | {name: number}
        yield from ((broad, self.filled(None, (67,)) | {name: n}) for n in self._far_scalars())

    def _far_scalars(self) -> list[Any]:
        if self.dtype in FLOATS:
            far = (2**31, -(2**40), 2.0**10, 2.0**-14, 2.0**100, 2.0**-100, 2.0**200, 2.0**-200)
            return [n for n in (*far, *SPECIAL_NUMBERS) if _is_held(n, self.dtype)]
        if self.dtype in COMPLEX:
            return [1.5 - 2j, 1j]
        least, most = LIMITS[self.dtype]
        if self.dtype is DType.BOOL:
            return [True, False]
        return [] if self.confine else [n for n in (-3, least, most) if n >= least]

    def _scalars(self) -> list[Any]:
        if self.dtype is DType.BOOL:
            return []
        if self.dtype not in LIMITS:
            return [scalar(n, self.dtype) for n in (1 / 3, 2, 0, -1.5, 0.5, 3, -1, 1.0, -0.5, -2)]
        past_floats = [2**bits + 1 for bits in (53, 24) if 2**bits < LIMITS[self.dtype][1]]
        return [3, 1, 2] if self.confine else [3, *past_floats, 0, 1]
