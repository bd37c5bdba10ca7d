"""The shapes and values to try on an op that stores or copies numbers, and computes nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opfarm_ops.arguments import Shape, Values
from opfarm_ops.binding import Formula, Scope
from opfarm_ops.domains import SPECIAL_NUMBERS, edges, normal, scalar, specials, wide
from opfarm_ops.dtypes import COMPLEX, FORMATS, INEXACT, LIMITS
from opfarm_ops.samples import Sample, broad, core, smoke, thorough
from opfarm_ops.shapes import EMPTY, HIGH_RANK, LONG, SIZES, TILE_MULTIPLES
from opfarm_ops.vocabulary import DType

CORE_SHAPES: tuple[Shape, ...] = ((), (1,), (0, 3), (2, 3, 4, 5), HIGH_RANK[1], (123, 92))
BROAD_SHAPES = (*((length,) for length in SIZES), *EMPTY, *HIGH_RANK, (219, 232))
# Rows and columns. Tiles and cores divide these evenly, and the long ones have a tail.
_EVEN: tuple[Shape, ...] = ((40, 512), (24 * 256, 8), (8, 8192))
_LONG: tuple[Shape, ...] = ((LONG, 2), (2, LONG))
_PAST_A_MILLION = (1025, 1031)
_FORWARD_AT_STANDARD = {DType.FLOAT32: (_PAST_A_MILLION,), DType.FLOAT16: _EVEN}


def whole_range(dtype: DType) -> tuple[Values, ...]:
    return (wide, edges, specials) if dtype in INEXACT else (wide, edges)


def any_tensors(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[shape]) for shape in CORE_SHAPES)
    yield from (broad(x=normal[shape]) for shape in BROAD_SHAPES)
    yield core(x=normal[5, 7].strided)
    yield from (core(x=values[67]) for values in whole_range(dtype))


def large_samples(calls: Formula, dtype: DType) -> Iterator[Sample]:
    """`calls` lists the arguments to try on a matrix `x` of `rows` and `columns`.

    The calls take turns at the shapes. float32 has them all, and float16 the even shapes.
    """
    multiples = [(3, size) if at % 2 else (size, 3) for at, size in enumerate(TILE_MULTIPLES)]
    for at, shape in enumerate((*_EVEN, *_LONG, _PAST_A_MILLION, *multiples)):
        context = {"x": normal[shape], "rows": shape[0], "columns": shape[1]}
        listed = list(Scope({}, {}, context)(calls))
        for nth, arguments in enumerate(listed):
            sample, is_turn = thorough(**arguments), nth == at % len(listed)
            if dtype is DType.FLOAT32 and shape in (*_EVEN, *_LONG):
                yield replace(sample if is_turn else sample.forward_only, tier=broad)
            elif is_turn and shape in _FORWARD_AT_STANDARD.get(dtype, ()):
                yield replace(sample.forward_only, tier=broad)
            if is_turn or dtype is DType.FLOAT32 or shape in (*_EVEN, *_LONG):
                yield sample


def fill_values(dtype: DType) -> list[Any]:
    if dtype is DType.BOOL:
        return [True, False]
    if dtype in LIMITS:
        least, most = LIMITS[dtype]
        return [
            n for n in (3, 0, -7, 2**24 + 1, 10**10, 2**53 + 1, least, most) if least <= n <= most
        ]
    form = FORMATS[dtype]
    limits = [n for n in (1e10, form.max, -form.max, form.tiny, form.smallest) if n <= form.max]
    numbers = [scalar(3.8, dtype), 0.0, 3, -0.1, *limits, *SPECIAL_NUMBERS]
    return [complex(1.5, -0.1), *numbers] if dtype in COMPLEX else numbers
