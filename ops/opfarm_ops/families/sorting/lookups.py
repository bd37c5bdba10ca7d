"""Finding values in a sorted sequence, and finding the distinct values of a tensor."""

from collections.abc import Iterator
from math import inf, nan, prod
from typing import Any

import numpy as np

from opfarm_ops.arguments import Values, values
from opfarm_ops.budgets import EXACT, SAME_VALUE
from opfarm_ops.declaration import Claim, Convention, Op
from opfarm_ops.domains import TIES, among, const, distinct, integers, normal, sprinkled, wide
from opfarm_ops.dtypes import COMMON_REALS, FLOATS, NUMPY, Array
from opfarm_ops.families.conventions import NO_EMPTY_INPUT, since
from opfarm_ops.families.reductions.domains import limits, neighbours
from opfarm_ops.rng import Draw
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, pairwise, smoke
from opfarm_ops.shapes import EMPTY, HIGH_RANK, LENGTHS, LONG, SIZES
from opfarm_ops.vocabulary import DType

_BITS = integers(0, 1)


@values(None)
def ascending(draw: Draw, base: Values) -> Array:
    """`base`, sorted along the last axis."""
    return np.sort(np.reshape(base.generate(draw, *base.parameters), draw.shape), axis=-1)


@values(None)
def descending(draw: Draw, base: Values) -> Array:
    return np.asarray(ascending.generate(draw, base)[..., ::-1])


@values(dtype=DType.INT64)
def backwards(draw: Draw) -> Array:
    """The indices that reverse the last axis."""
    return np.resize(np.arange(draw.shape[-1])[::-1], draw.size)


def _searchsorted(
    sequence: Array,
    x: Array,
    right: bool = False,
    out_int32: bool = False,
    side: str | None = None,
    sorter: Array | None = None,
) -> Array:
    if sequence.ndim > 1 and sequence.shape[:-1] != x.shape[:-1]:
        raise ValueError("the leading axes differ")
    if sorter is not None:
        sequence = np.take_along_axis(sequence, sorter.reshape(sequence.shape), axis=-1)
    found = np.zeros(x.shape, np.int32 if out_int32 else np.int64)
    for row in np.ndindex(sequence.shape[:-1]):
        found[row] = sequence[row].searchsorted(
            x[row], "right" if right or side == "right" else "left"
        )
    return found


def _searches(dtype: DType) -> Iterator[Sample]:
    steps, wanted = ascending(integers(-4, 4)), integers(-6, 6)
    yield smoke(sequence=steps[3, 9], x=wanted[3, 37])
    shapes = [((9,), (4, 5)), ((2, 3, 9), (2, 3, 5)), ((9,), ()), ((3, 1), (3, 7))]
    for row in pairwise({"shapes": shapes, "right": [OMITTED, True], "out_int32": [OMITTED, True]}):
        sequence, x = row.pop("shapes")
        yield core(sequence=steps[sequence], x=wanted[x], **row)
    for sequence, x in (((0,), (3,)), ((3,), (0,)), ((0, 3), (0, 2)), (HIGH_RANK[1],) * 2):
        yield core(sequence=steps[sequence], x=wanted[x])
    for at, n in enumerate(SIZES):
        yield broad(sequence=ascending(normal)[n], x=normal[n], right=at % 2 == 0)
    for right in (False, True):
        for filling in (limits, neighbours, wide):
            yield core(sequence=ascending(filling)[35], x=filling[67], right=right)
        if dtype in FLOATS:
            for filling in (among(-inf, -0.0, 0.0, inf), sprinkled(wanted, nan)):
                yield core(sequence=steps[9], x=filling[35], right=right)
            yield core(
                sequence=ascending(among(-inf, 0, inf))[9], x=among(-inf, 0, inf)[7], right=right
            )
    yield from (core(sequence=steps[9], x=wanted[35], side=side) for side in ("left", "right"))
    yield core(sequence=descending(wanted)[2, 9], x=wanted[2, 35], sorter=backwards[2, 9])
    yield core(sequence=steps[3, 9].strided, x=wanted[3, 7].strided)
    yield invalid(sequence=steps[3, 9], x=wanted[2, 5])


def _distinct(
    x: Array, axis: int | None, wanted: tuple[bool, ...], to: DType, runs: bool
) -> list[Array]:
    """The distinct slices, then those `wanted` of: first places, inverse, counts."""
    items = x.ravel() if axis is None else np.moveaxis(x, axis, 0)
    rows = items.reshape(len(items), prod(items.shape[1:]))
    order = np.arange(len(rows)) if runs or not rows.size else np.lexsort(rows.T[::-1])
    starts = np.ones(len(rows), bool)
    starts[1:] = (rows[order[1:]] != rows[order[:-1]]).any(axis=1)
    inverse = np.empty(len(rows), np.intp)
    inverse[order] = np.cumsum(starts) - 1
    extras = order[starts], inverse, np.bincount(inverse)
    kept = (extra.astype(NUMPY[to]) for extra, keep in zip(extras, wanted, strict=True) if keep)
    return [np.moveaxis(items[order[starts]], 0, axis or 0), *kept]


def _unique(
    x: Array,
    axis: int | None = None,
    index: bool = False,
    inverse: bool = False,
    counts: bool = False,
    to: DType = DType.INT64,
) -> list[Array]:
    return _distinct(x, axis, (index, inverse, counts), to, runs=False)


def _unique_swapped(x: Array, axis: int, **flags: Any) -> list[Array]:
    found, *extras = _unique(x.swapaxes(0, axis), 0, **flags)
    return [found.swapaxes(0, axis), *extras]


def _verify_unique(
    got: list[Array], x: Array, axis: int | None, index: bool, out: list[Array]
) -> Iterator[Claim]:
    """Any place of a value will do as its index."""
    yield Claim("values == the distinct values", got[0], out[0])
    if index:
        yield Claim("x[indices] == values", np.take(x, got[1], axis, mode="clip"), out[0])
    for mine, right in list(zip(got, out, strict=True))[1 + index :]:
        yield Claim("inverse and counts == those of the distinct values", mine, right)


def _unique_consecutive(
    x: Array,
    axis: int | None = None,
    inverse: bool = False,
    counts: bool = False,
    to: DType = DType.INT64,
) -> list[Array]:
    return _distinct(x, axis, (False, inverse, counts), to, runs=True)


def _repeats(dtype: DType, *outputs: str) -> Iterator[Sample]:
    everything = dict.fromkeys(outputs, True)
    yield smoke(x=TIES[3, 37])
    options = {"axis": [OMITTED, 0, 1, -1], "to": [OMITTED, DType.INT32]}
    for row in pairwise(options | {name: [OMITTED, True] for name in outputs}):
        shape = [2, 2, 1]
        shape[0 if row["axis"] is OMITTED else row["axis"]] = 19
        yield core(x=_BITS[shape], **row)
    yield from (core(x=TIES[shape], **everything) for shape in ((), EMPTY[0], HIGH_RANK[0]))
    yield from (broad(x=TIES[n], **everything) for n in (*LENGTHS[::2], LONG))
    yield from (broad(x=const(3)[LONG], **everything), broad(x=distinct[2051], **everything))
    yield from (broad(x=TIES[shape], axis=0, **everything) for shape in ((9,), (1, 4), (259, 2)))
    infinite = [among(-inf, inf, 0.0, -0.0)] if dtype in FLOATS else []
    for filling in (limits, neighbours, *infinite):
        yield core(x=filling[131], **everything)
        yield broad(x=filling[67, 2], axis=0, **everything)
    yield core(x=_BITS[9, 2].strided, axis=0, **everything)
    yield invalid(x=TIES[3, 4], axis=2)


def _in_torch(name: str) -> Any:
    def spelling(axis: int | None, index: bool = False) -> str | None:
        x = "x.flatten()" if axis is None else "x"
        call = f"torch.{name}({x}, return_inverse=inverse, return_counts=counts, dim=axis)"
        return None if index else call

    return spelling


def _onnx_unique(axis: int | None, index: bool, inverse: bool, counts: bool) -> str | None:
    wanted = [index, inverse, counts]
    if wanted != sorted(wanted, reverse=True):
        return None
    return f"op.Unique(x, {'' if axis is None else 'axis=axis, '}outputs={1 + sum(wanted)})"


_SEARCH = "searchsorted(sequence, x, out_int32=out_int32, right=right, side=side, sorter=sorter)"
_FLAGS = "return_inverse=inverse, return_counts=counts, axis=axis, dtype=to"

OPS = [
    Op(
        "searchsorted",
        _searchsorted,
        _searches,
        dtypes=COMMON_REALS,
        budget=EXACT,
        conventions=[
            Convention(
                "the docstring puts an infinity at the end",
                on="paddle",
                also=lambda sequence, x, out: np.where(np.isinf(x), sequence.shape[-1], out),
            ),
            since("3.3", "side or sorter", lambda side, sorter: side or sorter),
            NO_EMPTY_INPUT,
        ],
        paddle=f"paddle.{_SEARCH}",
        torch=f"torch.{_SEARCH}",
        aliases=("bucketize",),
        kernels=("searchsorted",),
    ),
    Op(
        "unique",
        _unique,
        lambda dtype: _repeats(dtype, "index", "inverse", "counts"),
        dtypes=COMMON_REALS,
        verify=_verify_unique,
        budget=SAME_VALUE,
        conventions=[
            NO_EMPTY_INPUT,
            Convention(
                "slices are compared with the axis swapped to the front, not moved there",
                on="paddle",
                when=lambda axis: axis is not None,
                reference=_unique_swapped,
            ),
        ],
        paddle=f"paddle.unique(x, return_index=index, {_FLAGS})",
        torch=_in_torch("unique"),
        onnx=_onnx_unique,
        kernels=("unique", "unique_raw"),
    ),
    Op(
        "unique_consecutive",
        _unique_consecutive,
        lambda dtype: _repeats(dtype, "inverse", "counts"),
        dtypes=COMMON_REALS,
        budget=SAME_VALUE,
        conventions=[NO_EMPTY_INPUT],
        paddle=f"paddle.unique_consecutive(x, {_FLAGS})",
        torch=_in_torch("unique_consecutive"),
        kernels=("unique_consecutive",),
    ),
]
