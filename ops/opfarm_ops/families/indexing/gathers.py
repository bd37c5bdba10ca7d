"""Ops that read at indices. Their gradients add into the places that were read."""

from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.indexing.indices import (
    coordinates,
    index_lists,
    indexing,
    negative_index,
)


def _selections() -> Samples:
    yield smoke(x=normal[5, 17], index=ops.index(17)[9], axis=1)
    for nth, (axis, extent) in enumerate(((OMITTED, 3), (1, 4), (2, 5), (-1, 5), (-3, 3))):
        for at, positions in enumerate(index_lists(extent)):
            tier = core if at in (0, nth) else broad
            yield tier(x=normal[3, 4, 5], index=positions, axis=axis)
    yield from (core(x=normal[n], index=ops.index(n)[4]) for n in (1, 6))
    for axis in (0, 1):
        yield core(x=normal[4, 4], index=negative_index(4)[5], axis=axis)
        yield core(x=normal[4, 4], index=ops.index(4)[0], axis=axis)
    yield core(x=normal[3, 0], index=ops.index(3)[2])
    yield core(x=normal[0, 3], index=ops.index(3)[2], axis=1)
    yield from (broad(x=normal[shape], index=ops.index(2)[3], axis=-1) for shape in ops.HIGH_RANK)
    yield from (broad(x=normal[3, n], index=ops.index(3)[2]) for n in ops.SIZES[::2])
    yield from (broad(x=normal[2, 9], index=ops.index(9)[n], axis=1) for n in ops.LENGTHS[1::2])
    yield broad(x=normal[ops.LONG], index=ops.index(ops.LONG)[ops.LONG])
    yield broad(
        x=normal[2, ops.LONG], index=ops.literal([ops.LONG - 1, 0, 2**16], DType.INT32), axis=1
    )
    yield invalid(x=normal[3, 4], index=ops.index(3)[2], axis=2)


def _large_selections(x: ops.Tensor) -> list[dict[str, Any]]:
    return [{"x": x, "index": ops.index(n)[n], "axis": axis} for axis, n in enumerate(x.shape)]


def _gathers() -> Samples:
    yield from _selections()
    yield from (core(x=normal[3, 4, 5], index=ops.index(3)[()], axis=axis) for axis in (0, 1, -1))
    yield core(x=normal[5], index=ops.index(5)[()])


def _gather(x: Array, index: Array, axis: Any = 0) -> Array:
    ops.require(x.ndim and index.ndim < 2, "a tensor is read at a list of indices")
    return np.asarray(np.take(x, index, int(axis)))


def _torch_gather(index: ops.Tensor) -> str:
    return "torch.index_select(x, axis, index)" + ("" if index.ndim else ".squeeze(axis)")


def _nd_gathers() -> Samples:
    yield smoke(x=normal[4, 5, 7], index=coordinates(4, 5)[9, 2])
    shape = (3, 4, 5)
    options: dict[str, Any] = {"depth": (1, 2, 3), "batch": ((), (1,), (7,), (2, 3), (0,))}
    for at, row in enumerate(ops.pairwise(options)):
        places = coordinates(*shape[: row["depth"]])[(*row["batch"], row["depth"])]
        yield core(x=normal[shape], index=places.of(DType.INT32) if at % 2 else places)
    yield core(x=normal[6], index=coordinates(6)[9, 1])
    yield core(x=normal[4, 4, 3], index=negative_index(4)[5, 2])
    yield core(x=normal[2, 3], index=ops.index(1)[2, 0])
    yield core(x=normal[3, 0], index=coordinates(3)[2, 1])
    yield from (
        broad(x=normal[each], index=coordinates(*each)[3, len(each)]) for each in ops.HIGH_RANK
    )
    yield from (broad(x=normal[3, n], index=coordinates(3)[2, 1]) for n in ops.SIZES[::2])
    yield from (broad(x=normal[9, 7], index=coordinates(9, 7)[n, 2]) for n in ops.LENGTHS[1::2])
    yield broad(x=normal[ops.LONG, 2], index=coordinates(ops.LONG, 2)[ops.LONG, 2])
    yield invalid(x=normal[3, 4], index=ops.index(3)[2, 3])


def _gather_nd(x: Array, index: Array) -> Array:
    if not index.shape[-1]:
        return np.broadcast_to(x, index.shape[:-1] + x.shape)
    return np.asarray(x[tuple(np.moveaxis(index, -1, 0))])


def _index_samples() -> Samples:
    yield smoke(x=normal[5, 17], index=ops.index(17)[5, 9])
    for rows, columns, count in ((1, 1, 1), (1, 6, 3), (4, 1, 3), (3, 4, 11), (0, 3, 2), (2, 3, 0)):
        yield core(x=normal[rows, columns], index=ops.index(columns)[rows, count])
    yield core(x=normal[3, 4], index=ops.index(4)[3, 4].of(DType.INT32))
    yield from (broad(x=normal[2, n], index=ops.index(n)[2, n]) for n in ops.SIZES[::2])
    yield from (
        broad(x=normal[n, 3], index=ops.index(3)[n, 2]) for n in (*ops.LENGTHS[1::2], ops.LONG)
    )
    yield invalid(x=normal[2, 3], index=ops.index(3)[4, 2])


def _index_sample(x: Array, index: Array) -> Array:
    ops.require(x.ndim == 2 and len(x) == len(index), "a row of indices for each row of a matrix")
    return np.take_along_axis(x, index, 1)


def _lookups(dtype: DType) -> Samples:
    yield smoke(x=ops.index(7)[3, 5], weight=normal[7, 17])
    options: dict[str, Any] = {
        "x": [ops.index(4)[19], ops.index(4)[3, 7].of(DType.INT32), ops.index(4)[9, 1]],
        "padding_idx": [OMITTED, 0, 2, -1],
    }
    yield from (core(weight=normal[4, 6], **row) for row in ops.pairwise(options))
    for shape in ((), (1,), (0,), (2, 0), ops.HIGH_RANK[0]):
        yield core(x=ops.index(4)[shape], weight=normal[4, 3])
    yield from (core(x=ops.index(1)[3], weight=normal[1, width]) for width in (0, 1))
    for padding in (OMITTED, 1):
        table = {"x": ops.index(5)[3, 4], "weight": normal[6, 3], "padding_idx": padding}
        yield core(**table, scale_grad_by_freq=True)
        yield core(**table, sparse=True).forward_only
    if dtype not in ops.COMPLEX:
        for order in (OMITTED, 1.0):
            yield core(
                x=ops.index(9)[7], weight=normal[9, 3], max_norm=1.5, norm_type=order
            ).forward_only
    yield from (broad(x=ops.index(3)[4], weight=normal[3, n]) for n in ops.LENGTHS[::2])
    yield from (
        broad(x=ops.index(9)[n], weight=normal[9, 2], padding_idx=3) for n in ops.LENGTHS[1::2]
    )
    yield broad(x=ops.index(ops.LONG)[ops.LONG], weight=normal[ops.LONG, 2])
    yield invalid(x=ops.index(4)[3], weight=normal[4, 3], padding_idx=4)
    yield invalid(x=ops.index(4)[3], weight=normal[4, 3], padding_idx=-5)
    yield core(x=ops.index(4)[19], weight=normal[4, 3], padding_idx=-4)
    if dtype not in ops.COMPLEX:
        for most, order in ((1.0, 3.0), (1.0, np.inf), (1000.0, 2.0)):
            table = {"x": ops.index(9)[7], "weight": normal[9, 3]}
            yield broad(**table, max_norm=most, norm_type=order).forward_only


def _rows(x: Array, weight: Array, max_norm: float | None, norm_type: float) -> Array:
    ops.require(weight.ndim == 2, "the table is a matrix")
    rows = weight[x]
    if max_norm is None:
        return np.asarray(rows)
    norms = np.linalg.norm(rows, norm_type, axis=-1, keepdims=True)
    return np.where(norms > max_norm, rows * max_norm / (norms + 1e-7), rows)


def _is_padding(x: Array, weight: Array, padding_idx: int | None) -> Array:
    padding = -1 if padding_idx is None else range(len(weight))[padding_idx]
    return np.asarray(x == padding)[..., None]


def _embedding(
    x: Array,
    weight: Array,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    sparse: bool = False,
    scale_grad_by_freq: bool = False,
) -> Array:
    return np.where(_is_padding(x, weight, padding_idx), 0, _rows(x, weight, max_norm, norm_type))


def _table_gradient(dy: Array, x: Array, weight: Array, padding_idx: int | None) -> Array:
    kept = np.where(_is_padding(x, weight, padding_idx), 0, dy)
    table = np.zeros(weight.shape, dy.dtype)
    np.add.at(table, x, kept)
    return table


def _mean_table_gradient(dy: Array, x: Array, weight: Array, padding_idx: int | None) -> Array:
    counts = np.bincount(x.ravel(), minlength=len(weight))
    return _table_gradient(dy, x, weight, padding_idx) / np.maximum(counts, 1)[:, None]


_RENORMED = ops.Budget(
    ulps=6, half_ulps=4, reason="a norm, a quotient and a product are each rounded"
)
_TABLE_OPTIONS = (
    "padding_idx=padding_idx, max_norm=max_norm, norm_type=norm_type, sparse=sparse, "
    "scale_grad_by_freq=scale_grad_by_freq"
)


def _spell_embedding(max_norm: float | None) -> str:
    """`max_norm` rewrites the table, so it is given a copy."""
    return f"F.embedding(x, weight{'.clone()' * bool(max_norm)}, {_TABLE_OPTIONS})"


_gathering = partial(indexing, gradient_budget=ops.SCATTERED_SUMS)
OPS = ops.with_calls(
    _gathering(
        "gather",
        _gather,
        _gathers,
        tensor_attributes=("axis",),
        torch=_torch_gather,
        onnx="op.Gather(x, index, axis=axis)",
        large=_large_selections,
    ),
    _gathering(
        "index_select",
        _gather,
        _selections,
        torch="torch.index_select(x, axis, index)",
        onnx="op.Gather(x, index, axis=axis)",
        large=_large_selections,
    ),
    _gathering(
        "gather_nd",
        _gather_nd,
        _nd_gathers,
        torch=lambda index: "x[index.unbind(-1)]" if index.shape[-1] else None,
        onnx=lambda index: "op.GatherND(x, op.Cast(index, to=7))" if index.shape[-1] else None,
        large=lambda x, rows: [
            {"x": x, "index": coordinates(rows)[rows, 1]},
            {"x": x, "index": coordinates(*x.shape)[x.size // 2, 2]},
        ],
    ),
    _gathering(
        "index_sample",
        _index_sample,
        _index_samples,
        torch="torch.gather(x, 1, index)",
        onnx="op.GatherElements(x, index, axis=1)",
        large=lambda x, columns: [{"x": x, "index": ops.index(columns)[x.shape]}],
    ),
    _gathering(
        "embedding",
        _embedding,
        _lookups,
        dtypes=ops.INEXACT,
        budget=lambda max_norm: ops.EXACT if max_norm is None else _RENORMED,
        gradient={"weight": _table_gradient},
        conventions=[
            ops.Convention(
                "with scale_grad_by_freq, a row's gradient is divided by the number of its uses",
                when=lambda scale_grad_by_freq: scale_grad_by_freq,
                gradient={"weight": _mean_table_gradient},
            ),
            ops.Convention(
                "torch reads the padding row like any other", on="torch", reference=_rows
            ),
        ],
        paddle=_spell_embedding,
        torch=_spell_embedding,
        onnx="op.Gather(weight, x)",
        aliases=("lookup_table_v2", "lookup_table"),
        kernels=("embedding", "embedding_with_scaled_gradient"),
        large=lambda x, rows: [{"x": ops.index(rows)[rows], "weight": x}],
    ),
)
