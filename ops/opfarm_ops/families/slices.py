"""The shapes, axes and attribute pairs of every op that works on the slices along some axes."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import tiling
from opfarm_ops.families.axes import length_of
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.slice_domains import to_add

# The extreme lies at an index that 16 bits cannot hold.
EXTREME_LAST = (ops.planted(normal, 100, -1), ops.planted(normal, -100, -1))


_NO_AXIS_OF_A_SCALAR = ops.refused(
    "the documented range of axes is empty for a 0-D tensor",
    "onnxruntime",
    lambda x, axis: not x.ndim and axis is not None,
)


def roundings(terms: Any, dtype: DType) -> Any:
    """The relative error, in eps, of a product or a sum of like signs: see `summing_error`."""
    return 2 + ops.accumulator(dtype) * (np.sqrt(terms) + terms) / 4


@dataclass(frozen=True, kw_only=True)
class Slices:
    """The samples of an op of `x` and `axis`.

    `ranges` gives the values to try in a dtype, the most telling first, and `long` those for long
    slices. `tiled` gives values that show a dropped tile, for a length and a dtype, if the first of
    `long` does not. An option in `attributes` may be a function of the slice's length. `identity`
    says that an empty slice has a result, and `extra` yields samples of the op's own.
    `longest_gradient` bounds the slices of an op whose backward kernels are too slow for long ones.
    """

    everyday: ops.Values = normal
    ranges: Callable[[DType], Iterable[ops.Values]] = to_add
    long: tuple[ops.Values, ...] = (normal, ops.uniform(0.5, 1))
    tiled: Callable[[int, DType], ops.Values] | None = None
    attributes: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    several_axes: bool = True
    keepdim: bool = True
    identity: bool = True
    longest_gradient: float = math.inf
    extra: Callable[[DType], Iterable[ops.Sample]] | None = None

    def samples(self, dtype: DType) -> Samples:
        for sample in self._samples(dtype):
            x, axis = sample.arguments["x"], sample.arguments.get("axis")
            too_long = sample.is_valid and length_of(x, axis) > self.longest_gradient
            yield sample.forward_only if too_long else sample

    def _samples(self, dtype: DType) -> Samples:
        rows = list(ops.pairwise(self.attributes))
        yield _sample(smoke, self.everyday[3, 5, 37], 1, rows[0])
        yield from self._attribute_pairs()
        keeps = [{}, {"keepdim": True}] if self.keepdim else [{}]
        cycled = itertools.cycle([row | keep for row in rows for keep in keeps] + rows[:1])
        for tier, x, axis in (*self._small(), *self._every_axis(), *self._widths()):
            yield _sample(tier, x, axis, next(cycled))
        yield from self._long(itertools.cycle(rows))
        yield from self._tiles(dtype, rows)
        yield from self._ranges(dtype, rows)
        valid = _sample(core, self.everyday[3, 4], 0, rows[0]).arguments
        yield from (invalid(**{**valid, "axis": axis}) for axis in (2, -3))
        repeated = [[0, 0], [1, -1]] if self.several_axes else []
        empty = [] if self.identity else [self.everyday[0, 4]]
        yield from odd_calls(dtype, valid, axis=[2**32, *repeated], x=empty)
        if self.extra:
            yield from self.extra(dtype)

    def _attribute_pairs(self) -> Samples:
        """On a cube, no shape check stops a kernel from taking the wrong axis."""
        axes = [OMITTED, -1, *([[2, 0], (-2,)] if self.several_axes else [-2]), 0]
        keeps = {"keepdim": [OMITTED, True]} if self.keepdim else {}
        rows = list(ops.pairwise({"axis": axes, **keeps, **self.attributes}))
        for at, row in enumerate(rows):
            tier = broad if at % (len(rows) // 10 + 1) else core
            yield _sample(tier, self.everyday[4, 4, 4], row.pop("axis"), row)

    def _small(self) -> Iterator[tuple[ops.Tier, ops.Tensor, Any]]:
        x = self.everyday
        yield from ((core, x[()], OMITTED), (core, x[()], -1), (broad, x[()], 0))
        yield from ((core, x[3, 1, 4], 1), (broad, x[1, 1], OMITTED), (broad, x[1, 6, 1], 1))
        yield from ((broad, x[6], 0), (broad, x[6], -1))
        yield from ((core, x[2, 0, 3], 2), (broad, x[0, 3], 1), (broad, x[3, 0], 0))
        if self.identity:
            yield from ((core, x[2, 0, 3], 1), (broad, x[3, 0], -1), (broad, x[0, 3], 0))
            yield from ((broad, x[0], OMITTED), (broad, x[2, 0, 3], OMITTED))
        for shape, axis in (((35,), 0), ((5, 7), 0), ((5, 7), 1), ((2, 3, 17), OMITTED)):
            yield core, x[shape].strided, axis

    def _every_axis(self) -> Iterator[tuple[ops.Tier, ops.Tensor, Any]]:
        """Kernels merge neighbouring axes and transpose the rest, by a path for each pattern."""
        x = self.everyday
        yield from ((broad, x[2, 3, 4, 5], axis) for axis in (0, 1, 2, 3, -4))
        for at, shape in enumerate(ops.HIGH_RANK):
            yield broad if at else core, x[shape], 2
            yield broad, x[shape], -1 if at else OMITTED
        if not self.several_axes:
            return
        for count in (2, 3, 4):
            for axes in itertools.combinations(range(4), count):
                yield broad, x[2, 3, 4, 5], list(axes)
        yield from ((broad, x[2, 3, 4], axes) for axes in ([], [-1, 0], [-1, -2], [2, 0, 1]))
        yield from ((broad, x[shape], [0, 2, -1]) for shape in ops.HIGH_RANK)
        yield from ((broad, x[2, 0, 3], [0, 2]), (broad, x[2, 3, 4].strided, [0, 2]))

    def _widths(self) -> Iterator[tuple[ops.Tier, ops.Tensor, Any]]:
        """Vectors run along the slice if its axis is last, and across slices if it is not."""
        yield from ((broad, self.everyday[2, n], 1) for n in ops.LENGTHS)
        for at, n in enumerate(ops.LENGTHS):
            yield ops.thorough if at % 3 != 2 else broad, self.everyday[3, n], 0
            yield ops.thorough if at % 6 != 5 else broad, self.everyday[n, 3], 0

    def _long(self, rows: Iterator[dict[str, Any]]) -> Samples:
        for filling in self.long:
            for shape, axis in (((5000, 2), 0), ((2, 5000), 1), ((2, 2500, 2), 1)):
                yield _sample(broad, filling[shape], axis, next(rows))
            yield _sample(broad, filling[ops.LONG], OMITTED, next(rows)).forward_only
            yield _sample(ops.thorough, filling[ops.LONG, 2], 0, next(rows)).forward_only
            yield _sample(ops.thorough, filling[ops.LONG, 2], 1, next(rows))
        yield _sample(core, self.long[-1][4100, 2], 0, next(rows))
        yield _sample(broad, self.everyday[257, 259], 0, next(rows))

    def _tiles(self, dtype: DType, rows: list[dict[str, Any]]) -> Samples:
        """A kernel splits the slices among its cores, and a long slice among tiles or cores."""

        def filling(length: int) -> ops.Values:
            return self.tiled(length, dtype) if self.tiled else self.long[0]

        cycled = itertools.cycle(rows)
        for at, (tier, count, length) in enumerate(tiling.tiled_rows(dtype)):
            x = filling(length)
            for axis, shape in enumerate(((length, count), (count, length))):
                # The halves take turns at the two layouts, and so do the gradients.
                is_turn = at % 2 == axis
                own = tier if is_turn or dtype is not DType.FLOAT16 else ops.thorough
                sample = _sample(own, x[shape], axis, next(cycled))
                yield from (sample.forward_only, replace(sample, tier=ops.thorough))
                if is_turn and dtype is DType.FLOAT32:
                    yield sample
        yield _sample(tiling.large(dtype), filling(1024)[2, 1024, 16], 1, next(cycled))
        if self.several_axes:
            yield _sample(tiling.large(dtype), filling(1280)[40, 24, 32], [0, 2], next(cycled))
        whole = filling(ops.MILLION)[ops.MILLION]
        yield _sample(tiling.huge(dtype), whole, OMITTED, rows[0]).forward_only
        yield _sample(ops.thorough, filling(1025)[1025, 1024], 0, rows[0])

    def _ranges(self, dtype: DType, rows: list[dict[str, Any]]) -> Samples:
        layouts: tuple[tuple[ops.Shape, Any], ...] = (((5, 3), 1), ((5, 35), 0), ((67,), OMITTED))
        cycled = itertools.cycle(rows)
        for at, filling in enumerate(self.ranges(dtype)):
            first = smoke if at == 0 else core if at < 6 else broad
            yield _sample(first, filling[3, 35], 1, rows[0])
            yield from (_sample(broad, filling[3, 35], 1, row) for row in rows[1:])
            for shape, axis in layouts:
                yield _sample(broad, filling[shape], axis, next(cycled))


def _sample(tier: ops.Tier, x: ops.Tensor, axis: Any, row: Mapping[str, Any]) -> ops.Sample:
    # With no axis, a slice is the whole tensor for some ops and the last axis for others.
    length = length_of(x, -1 if axis is OMITTED else axis)
    options = {name: option(length) if callable(option) else option for name, option in row.items()}
    return tier(x=x, axis=axis, **options)


def along_axes(name: str, reference: ops.Formula, slices: Slices, **more: Any) -> ops.Op:
    more["conventions"] = (*more.get("conventions", ()), _NO_AXIS_OF_A_SCALAR)
    return ops.Op(name, reference, lambda dtype: slices.samples(dtype), **more)
