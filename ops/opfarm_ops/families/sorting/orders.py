"""Sorting a slice, and picking from it by rank or by frequency."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, TIES, Array, DType, Samples, broad, core, invalid, normal
from opfarm_ops.families.axes import aligned, as_rows, from_rows, reduced_shape
from opfarm_ops.families.slice_domains import to_compare
from opfarm_ops.families.slices import EXTREME_LAST, Slices, along_axes
from opfarm_ops.families.sorting import ranks

_ORDERED = Slices(
    ranges=to_compare, long=EXTREME_LAST[:1], several_axes=False, keepdim=False, identity=False
)
_SORTS = replace(
    _ORDERED,
    attributes={"descending": [OMITTED, True], "stable": [OMITTED, True]},
    identity=True,
    extra=lambda _: (broad(x=TIES[2, 1025], descending=way, stable=True) for way in (False, True)),
)


def _sort(x: Array, axis: int = -1, descending: bool = False, stable: bool = False) -> Array:
    rows = as_rows(x, axis)
    return from_rows(ranks.taken(rows, ranks.order_of(rows, descending)), x, axis)


def _argsort(x: Array, axis: int = -1, descending: bool = False, stable: bool = False) -> Array:
    return from_rows(ranks.order_of(as_rows(x, axis), descending), x, axis)


def _verify_argsort(
    got: Array, x: Array, axis: int, stable: bool, out: Array
) -> Iterator[ops.Claim]:
    rows = as_rows(x, axis)
    yield from ranks.index_claims(rows, as_rows(got, axis), ranks.taken(rows, as_rows(out, axis)))
    if stable:
        yield ops.Claim("equal elements keep their order", got, out)


def _first(x: Array, k: Any, axis: int, largest: bool) -> Array:
    rows, count = as_rows(x, axis), np.asarray(k).item()
    ops.require(0 < count <= rows.shape[-1], "k is in range")
    return ranks.order_of(rows, largest)[..., :count]


def _topk(
    x: Array, k: Any, axis: int = -1, largest: bool = True, ordered: bool = True
) -> list[Array]:
    places = _first(x, k, axis, largest)
    outputs = ranks.taken(as_rows(x, axis), places), places
    return [np.moveaxis(rows, -1, axis) if x.ndim else rows.reshape(()) for rows in outputs]


def _verify_topk(
    got: list[Array], x: Array, axis: int, ordered: bool, out: list[Array]
) -> Iterator[ops.Claim]:
    values, right = as_rows(got[0], axis), as_rows(out[0], axis)
    if not ordered:
        values, right = np.sort(values), np.sort(right)
    yield ops.Claim("values == the first k", values, right)
    yield from ranks.index_claims(as_rows(x, axis), as_rows(got[1], axis), as_rows(got[0], axis))


def _more_topk(dtype: DType) -> Samples:
    """Kernels switch between a heap, a partial sort and a full sort as `k` grows."""
    for k in (2, 5, 16, 17, 129, 1025):
        yield broad(x=normal[2, 1025], k=k, largest=k % 2 == 0)
        yield broad(x=TIES[1025, 2], k=k, axis=0, ordered=False).forward_only
    for largest in (True, False):
        yield core(x=normal[4, 9, 3], k=4, axis=1, largest=largest, ordered=False).forward_only
        for filling in to_compare(dtype):
            yield broad(x=filling[2, 259], k=3, largest=largest)
    yield core(x=normal[4, 9], k=ops.const(3)[1].of(DType.INT32))
    yield broad(x=normal[4, 9], k=ops.const(3)[()].of(DType.INT64), axis=0)
    yield from (invalid(x=normal[3, 4], k=k) for k in (5, -1))
    yield from ranks.odd_samples(dtype, k=2, axis=1)
    if dtype is DType.FLOAT32:
        for odd in (0, 2**32 + 1, *(ops.literal([k], DType.INT32) for k in (0, -1, 5))):
            yield ops.undefined(x=normal[3, 4], k=odd)


def _onnx_topk(k: Any, largest: bool, ordered: bool) -> str | None:
    if isinstance(k, ops.Tensor):
        return None
    flags = f"largest={int(largest)}, sorted={int(ordered)}"
    return f"op.TopK(x, np.array([k], 'int64'), axis=axis, {flags}, outputs=2)"


def _picked(x: Array, places: Array, axis: int, keepdim: bool) -> list[Array]:
    shape = reduced_shape(x, axis, keepdim)
    return [ranks.taken(as_rows(x, axis), places).reshape(shape), places.reshape(shape)]


def _kthvalue(x: Array, k: int, axis: int = -1, keepdim: bool = False) -> list[Array]:
    return _picked(x, _first(x, k, axis, largest=False)[..., -1:], axis, keepdim)


def _verify_pick(got: list[Array], x: Array, axis: int, out: list[Array]) -> Iterator[ops.Claim]:
    yield ops.Claim("values == those of that rank", got[0], out[0])
    rows = as_rows(x, axis)
    yield from ranks.index_claims(rows, got[1].reshape(*rows.shape[:-1], 1), got[0])


def _counts(x: Array, axis: int) -> Array:
    rows = as_rows(x, axis)
    return ranks.totals_of_equals(rows, np.ones(rows.shape))


def _mode(x: Array, axis: int = -1, keepdim: bool = False) -> list[Array]:
    """The last place of the smallest of the commonest values."""
    rows = as_rows(x, axis)
    order = ranks.order_of(rows[..., ::-1])
    best = np.argmax(ranks.taken(_counts(x, axis)[..., ::-1], order), axis=-1, keepdims=True)
    return _picked(x, rows.shape[-1] - 1 - ranks.taken(order, best), axis, keepdim)


def _verify_mode(got: list[Array], x: Array, axis: int) -> Iterator[ops.Claim]:
    rows, counts = as_rows(x, axis), _counts(x, axis)
    places = got[1].reshape(*rows.shape[:-1], 1)
    yield from ranks.index_claims(rows, places, got[0])
    counted = ranks.taken(counts, np.clip(places, 0, rows.shape[-1] - 1))
    # Whether NaN equals itself here is unspecified.
    most, has_nan = counts.max(-1, keepdims=True), (rows != rows).any(-1, keepdims=True)
    yield ops.Claim("no value is more common", np.where(has_nan, most, counted), most)


def _at_the_index(dy: Array, x: Array, axis: int, out: list[Array]) -> Array:
    return ranks.scattered(dy, out[1].reshape(*as_rows(x, axis).shape[:-1], 1), x, axis)


def _at_another_mode(dy: Array, x: Array, axis: int, grad: Array) -> Array:
    """All of `dy` where the reference gives a candidate none, and none where it gives all."""
    counts = _counts(x, axis)
    candidates = counts == counts.max(-1, keepdims=True)
    open_to_choice = from_rows(candidates & (candidates.sum(-1, keepdims=True) > 1), x, axis)
    return np.where(open_to_choice, aligned(dy, x, axis) - grad, grad)


def _third(length: int) -> int:
    return min(length // 3 + 1, 100)


def _last(length: int) -> int:
    return length


_RANKS = [_third, 1, _last]

_ordering = partial(
    along_axes, dtypes=ops.REALS, budget=ops.SAME_VALUE, gradient_budget=ops.SAME_VALUE
)
OPS = ops.with_calls(
    _ordering(
        "sort",
        _sort,
        _SORTS,
        gradient={
            "x": lambda dy, x, axis, descending: ranks.scattered(
                as_rows(dy, axis), ranks.order_of(as_rows(x, axis), descending), x, axis
            )
        },
        conventions=[ranks.any_of_the_ties(when=lambda stable: not stable)],
        torch="torch.sort(x, dim=axis, descending=descending, stable=stable)[0]",
        kernels=("argsort",),
    ),
    _ordering(
        "argsort",
        _argsort,
        _SORTS,
        verify=_verify_argsort,
        torch="torch.argsort(x, dim=axis, descending=descending, stable=stable)",
    ),
    _ordering(
        "topk",
        _topk,
        replace(_ORDERED, attributes={"k": _RANKS, "largest": [OMITTED, False]}, extra=_more_topk),
        verify=_verify_topk,
        gradient={
            "x": lambda dy, x, axis, out: ranks.scattered(
                as_rows(dy, axis), as_rows(out[1], axis), x, axis
            )
        },
        conventions=[ranks.any_of_the_ties()],
        paddle="paddle.topk(x, k, axis=axis, largest=largest, sorted=ordered)",
        torch=lambda k: (
            None if isinstance(k, ops.Tensor) else "torch.topk(x, k, axis, largest, ordered)"
        ),
        onnx=_onnx_topk,
        aliases=("top_k", "top_k_v2"),
        kernels=("topk", "topk_v1"),
    ),
    _ordering(
        "kthvalue",
        _kthvalue,
        replace(
            _ORDERED,
            attributes={"k": _RANKS},
            keepdim=True,
            extra=lambda dtype: [
                *(invalid(x=normal[3, 4], k=k) for k in (0, 5)),
                *ranks.odd_samples(dtype, k=2, axis=1),
            ],
        ),
        verify=_verify_pick,
        gradient={"x": _at_the_index},
        conventions=[ranks.any_of_the_ties()],
    ),
    _ordering(
        "mode",
        _mode,
        replace(
            _ORDERED,
            everyday=TIES,
            long=(ops.integers(-50, 50),),
            keepdim=True,
            extra=lambda dtype: [
                core(x=ops.distinct[3, 5], axis=1, keepdim=False),
                *ranks.odd_samples(dtype, axis=1),
            ],
        ),
        verify=_verify_mode,
        gradient={"x": _at_the_index},
        conventions=[
            ops.Convention(
                "any place of any of the commonest values may be picked",
                also_gradient={"x": _at_another_mode},
            )
        ],
    ),
)
