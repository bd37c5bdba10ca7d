"""Finding values in a sorted sequence, and finding the distinct values of a tensor."""

from collections.abc import Iterator
from functools import partial
from itertools import compress
from math import inf, nan, prod
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.slice_domains import limits, neighbours
from opfarm_ops.families.sorting import ranks

_BITS = ops.integers(0, 1)
_FEW = ops.integers(-100, 100)


@ops.values(None)
def ascending(draw: ops.Draw, base: ops.Values) -> Array:
    """`base`, sorted along the last axis."""
    return np.sort(np.reshape(base.generate(draw, *base.parameters), draw.shape or 1), axis=-1)


@ops.values(None)
def descending(draw: ops.Draw, base: ops.Values) -> Array:
    return np.asarray(ascending.generate(draw, base)[..., ::-1])


@ops.values(dtype=DType.INT64)
def backwards(draw: ops.Draw) -> Array:
    """The indices that reverse the last axis."""
    return np.resize(np.arange(draw.shape[-1])[::-1], draw.size)


def _searchsorted(
    sequence: Array,
    x: Array,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Array | None = None,
) -> Array:
    ops.require(sequence.ndim < 2 or sequence.shape[:-1] == x.shape[:-1], "equal leading axes")
    if sorter is not None:
        sequence = np.take_along_axis(sequence, sorter.reshape(sequence.shape), axis=-1)
    found = np.zeros(x.shape, np.int32 if out_int32 else np.int64)
    for row in np.ndindex(sequence.shape[:-1]):
        found[row] = sequence[row].searchsorted(
            x[row], "right" if right or side == "right" else "left"
        )
    return found


def _searches(dtype: DType) -> Samples:
    steps, wanted = ascending(ops.integers(-4, 4)), ops.integers(-6, 6)
    yield smoke(sequence=steps[3, 9], x=wanted[3, 37])
    shapes = [((9,), (4, 5)), ((2, 3, 9), (2, 3, 5)), ((9,), ()), ((3, 1), (3, 7))]
    for row in ops.pairwise(
        {"shapes": shapes, "right": [OMITTED, True], "out_int32": [OMITTED, True]}
    ):
        sequence, x = row.pop("shapes")
        yield core(sequence=steps[sequence], x=wanted[x], **row)
    for sequence, x in (((0,), (3,)), ((3,), (0,)), ((0, 3), (0, 2)), (ops.HIGH_RANK[1],) * 2):
        yield core(sequence=steps[sequence], x=wanted[x])
    for at, n in enumerate(ops.SIZES):
        yield broad(sequence=ascending(normal)[n], x=normal[n], right=at % 2 == 0)
    for right in (False, True):
        for filling in (limits, neighbours, ops.wide):
            yield core(sequence=ascending(filling)[35], x=filling[67], right=right)
        if dtype in ops.FLOATS:
            for filling in (ops.among(-inf, -0.0, 0.0, inf), ops.sprinkled(wanted, nan)):
                yield core(sequence=steps[9], x=filling[35], right=right)
            yield core(
                sequence=ascending(ops.among(-inf, 0, inf))[9],
                x=ops.among(-inf, 0, inf)[7],
                right=right,
            )
    yield from (core(sequence=steps[9], x=wanted[35], side=side) for side in ("left", "right"))
    yield core(sequence=descending(wanted)[2, 9], x=wanted[2, 35], sorter=backwards[2, 9])
    yield core(sequence=steps[3, 9].strided, x=wanted[3, 7].strided)
    yield invalid(sequence=steps[3, 9], x=wanted[2, 5])
    yield invalid(sequence=steps[9], x=wanted[5], right=True, side="left")
    yield from ops.large_samples(_large_searches, dtype)
    if dtype is DType.FLOAT32:
        calls = ops.odd_arguments({"sequence": steps[3, 9], "x": wanted[3, 4]})
        yield from (ops.undefined(**arguments) for arguments in calls)


def _large_searches(x: ops.Tensor, rows: int, columns: int) -> list[dict[str, Any]]:
    return [{"sequence": ascending(normal)[columns], "x": x, "right": rows > columns}]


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
    kept = (extra.astype(ops.NUMPY[to]) for extra, keep in zip(extras, wanted, strict=True) if keep)
    return [np.moveaxis(items[order[starts]], 0, axis or 0), *kept]


def _unique(
    x: Array,
    axis: int | None = None,
    index: bool = False,
    inverse: bool = False,
    counts: bool = False,
    to: DType = DType.INT64,
    ordered: bool = True,
) -> list[Array]:
    """Paddle and torch both document that they sort, whatever `ordered` says."""
    return _distinct(x, axis, (index, inverse, counts), to, runs=False)


def _unique_swapped(x: Array, axis: int, **flags: Any) -> list[Array]:
    found, *extras = _unique(x.swapaxes(0, axis), 0, **flags)
    return [found.swapaxes(0, axis), *extras]


def _unique_as_met(
    x: Array, axis: int | None, index: bool, inverse: bool, counts: bool
) -> list[Array]:
    found, first, back, times = _unique(x, axis, True, True, True)
    order = np.argsort(first)
    extras = compress(
        (first[order], np.argsort(order)[back], times[order]), (index, inverse, counts)
    )
    return [np.take(found, order, axis), *extras]


def _verify_unique(
    got: list[Array], x: Array, axis: int | None, index: bool, out: list[Array], target: ops.Target
) -> Iterator[ops.Claim]:
    """Any place of a value will do as its index, but ONNX documents the first."""
    yield ops.Claim("values == the distinct values", got[0], out[0])
    if index and target.runtime == "onnxruntime":
        yield ops.Claim("indices == the first places", got[1], out[1])
    elif index:
        last = (x.size if axis is None else x.shape[axis]) - 1
        yield ops.Claim("0 <= index < length", got[1], np.clip(got[1], 0, last))
        yield ops.Claim("x[indices] == values", np.take(x, got[1], axis, mode="clip"), out[0])
    for mine, right in list(zip(got, out, strict=True))[1 + index :]:
        yield ops.Claim("inverse and counts == those of the distinct values", mine, right)


def _unique_consecutive(
    x: Array,
    axis: int | None = None,
    inverse: bool = False,
    counts: bool = False,
    to: DType = DType.INT64,
) -> list[Array]:
    return _distinct(x, axis, (False, inverse, counts), to, runs=True)


def _repeats(dtype: DType, *outputs: str) -> Samples:
    everything = dict.fromkeys(outputs, True)
    yield smoke(x=ops.TIES[3, 37])
    options = {"axis": [OMITTED, 0, 1, -1], "to": [OMITTED, DType.INT32]}
    for row in ops.pairwise(options | {name: [OMITTED, True] for name in outputs}):
        shape = [2, 2, 1]
        shape[0 if row["axis"] is OMITTED else row["axis"]] = 19
        yield core(x=_BITS[shape], **row)
    yield from (
        core(x=ops.TIES[shape], **everything) for shape in ((), ops.EMPTY[0], ops.HIGH_RANK[0])
    )
    yield from (broad(x=ops.TIES[n], **everything) for n in (*ops.LENGTHS[::2], ops.LONG))
    yield from (
        broad(x=ops.const(3)[ops.LONG], **everything),
        broad(x=ops.distinct[2051], **everything),  # Paddle's CPU kernel is too slow for more.
    )
    yield from (
        broad(x=ops.TIES[shape], axis=0, **everything) for shape in ((9,), (1, 4), (259, 2))
    )
    infinite = [ops.among(-inf, inf, 0.0, -0.0)] if dtype in ops.FLOATS else []
    for filling in (limits, neighbours, *infinite):
        yield core(x=filling[131], **everything)
        yield broad(x=filling[67, 2], axis=0, **everything)
    yield core(x=_BITS[9, 2].strided, axis=0, **everything)
    yield invalid(x=ops.TIES[3, 4], axis=2)
    yield from ops.large_samples(lambda x: [{"x": _FEW[x.size], **everything}], dtype)
    yield from ranks.odd_samples(dtype, axis=1, **everything)
    if dtype is DType.FLOAT32:
        # No document says whether two NaNs are one value, but one NaN is one value.
        yield core(x=ops.literal([1, 1, nan, 0, 2, 1]), counts=True)
        with_nan = ops.sprinkled(ops.TIES, nan)[67, 2]
        yield from (ops.undefined(x=with_nan, axis=axis, **everything) for axis in (OMITTED, 0))


def _uniques(dtype: DType) -> Samples:
    yield from _repeats(dtype, "index", "inverse", "counts")
    for axis, index in ((OMITTED, OMITTED), (OMITTED, True), (0, True)):
        yield broad(
            x=ops.TIES[19, 2], axis=axis, index=index, inverse=True, counts=True, ordered=False
        )


def _in_torch(name: str, more: str = "") -> Any:
    def spelling(axis: int | None, index: bool = False) -> str | None:
        x = "x.flatten()" if axis is None else "x"
        call = f"torch.{name}({x}, return_inverse=inverse, return_counts=counts, dim=axis{more})"
        return None if index else call

    return spelling


def _onnx_unique(
    axis: int | None, index: bool, inverse: bool, counts: bool, ordered: bool
) -> str | None:
    wanted = [index, inverse, counts]
    if wanted != sorted(wanted, reverse=True):
        return None
    along = "" if axis is None else "axis=axis, "
    return f"op.Unique(x, {along}sorted={int(ordered)}, outputs={1 + sum(wanted)})"


_FLAGS = "return_inverse=inverse, return_counts=counts, axis=axis, dtype=to"

_lookup = partial(ops.Op, dtypes=ops.REALS, budget=ops.SAME_VALUE)
OPS = ops.with_calls(
    _lookup("searchsorted", _searchsorted, _searches, budget=ops.EXACT, aliases=("bucketize",)),
    _lookup(
        "unique",
        _unique,
        _uniques,
        verify=_verify_unique,
        conventions=[
            ops.Convention(
                "slices are compared with the axis swapped to the front, not moved there",
                on="paddle",
                when=lambda axis: axis is not None,
                reference=_unique_swapped,
            ),
            ops.Convention(
                "unsorted, the values come in the order in which they are first met",
                on="onnxruntime",
                when=lambda ordered: not ordered,
                reference=_unique_as_met,
            ),
            ops.refused(
                "older releases may lack `sorted`", "paddle<3.3", lambda ordered: not ordered
            ),
        ],
        paddle=f"paddle.unique(x, return_index=index, {_FLAGS}, sorted=ordered)",
        torch=_in_torch("unique", ", sorted=ordered"),
        onnx=_onnx_unique,
        kernels=("unique", "unique_raw"),
    ),
    _lookup(
        "unique_consecutive",
        _unique_consecutive,
        lambda dtype: _repeats(dtype, "inverse", "counts"),
        paddle=f"paddle.unique_consecutive(x, {_FLAGS})",
        torch=_in_torch("unique_consecutive"),
    ),
    torch_keywords=True,
)
