"""Ops with an index for each element, which says where it stands along one axis."""

import itertools
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.indexing.indices import (
    added,
    indexing,
    negative_index,
    unique_index,
    written,
)

# By Paddle's name: numpy's function, then torch's name and ONNX's.
_REDUCTIONS: dict[str, tuple[Any, str, str | None]] = {
    "add": (np.add, "sum", "add"),
    "mul": (np.multiply, "prod", "mul"),
    "multiply": (np.multiply, "prod", "mul"),
    "mean": (np.add, "mean", None),
    "amax": (np.maximum, "amax", "max"),
    "amin": (np.minimum, "amin", "min"),
}


def _with_extent(shape: ops.Shape, axis: int, extent: int) -> ops.Shape:
    extents = list(shape)
    extents[axis] = extent
    return tuple(extents)


def _index_shape(
    x: Array | ops.Tensor, indices: Array | ops.Tensor, axis: int, broadcast: bool
) -> ops.Shape:
    return _with_extent(x.shape, axis, indices.shape[axis]) if broadcast else indices.shape


def _key(x: Array, indices: Array, axis: int, broadcast: bool) -> tuple[Array, ...]:
    ops.require(x.ndim == indices.ndim, "the indices have the tensor's rank")
    shape = _index_shape(x, indices, axis, broadcast)
    key = list(np.indices(shape, sparse=True))
    key[axis] = np.broadcast_to(indices, shape)
    return tuple(key)


def _takes() -> Samples:
    yield smoke(x=normal[5, 17], indices=ops.index(17)[5, 9], axis=1)
    shape = (3, 4, 5)
    for axis in (0, 1, -1):
        x, positions = normal[shape], ops.index(shape[axis])
        yield core(x=x, indices=positions[_with_extent(shape, axis, 7)].of(DType.INT32), axis=axis)
        yield core(x=x, indices=positions[_with_extent((1, 1, 1), axis, 2)], axis=axis)
        yield core(x=x, indices=positions[2, 3, 2], axis=axis, broadcast=False)
        yield broad(x=x, indices=positions[1, 1, 1], axis=axis, broadcast=False)
    yield from (core(x=normal[n], indices=ops.index(n)[4], axis=0) for n in (1, 6))
    yield core(x=normal[3, 4], indices=negative_index(4)[3, 5], axis=1)
    yield core(x=normal[3, 4], indices=ops.index(4)[3, 0], axis=1)
    yield core(x=normal[0, 4], indices=ops.index(4)[0, 2], axis=1)
    yield from (broad(x=normal[each], indices=ops.index(2)[each], axis=0) for each in ops.HIGH_RANK)
    yield from (broad(x=normal[2, n], indices=ops.index(n)[2, n], axis=1) for n in ops.SIZES[::2])
    yield from (
        broad(x=normal[3, n], indices=ops.index(3)[2, n], axis=0) for n in ops.LENGTHS[1::2]
    )
    yield invalid(x=normal[3, 4], indices=ops.index(3)[2], axis=0)
    yield core(x=normal[1, 4], indices=ops.index(4)[3, 2], axis=1)


def _take_along_axis(x: Array, indices: Array, axis: int, broadcast: bool = True) -> Array:
    return np.take_along_axis(x, indices, axis) if broadcast else x[_key(x, indices, axis, False)]


def _put(shape: ops.Shape, indices: ops.Tensor, axis: int, **more: Any) -> dict[str, Any]:
    values = normal[indices.shape]
    return {"x": normal[shape], "indices": indices, "values": values, "axis": axis, **more}


def _assignments() -> Samples:
    yield smoke(**_put((5, 17), unique_index(17)[5, 9], 1))
    shape = (3, 4, 5)
    for axis in (0, 1, -1):
        positions = unique_index(shape[axis], axis % 3 - 3)
        whole = positions[_with_extent(shape, axis, 2)]
        yield core(**_put(shape, whole.of(DType.INT32), axis))
        yield broad(**_put(shape, whole, axis, values=normal[1]))
        yield broad(**_put(shape, positions[_with_extent((1, 1, 1), axis, 2)], axis))
        yield core(**_put(shape, positions[2, 3, 2], axis, broadcast=False))
        yield broad(**_put(shape, positions[2, 3, 2], axis, values=normal[shape], broadcast=False))
    yield core(**_put((3, 4), unique_index(4)[3, 2], 1, values=3, broadcast=False))
    yield core(**_put((4,), negative_index(4)[3], 0))
    yield core(**_put((3, 4), ops.index(4)[3, 0], 1))
    yield from (broad(**_put(each, unique_index(3)[each], -1)) for each in ops.HIGH_RANK[1:2])
    yield from (broad(**_put((2, n), unique_index(n)[2, n // 2 + 1], 1)) for n in ops.SIZES[::2])
    yield invalid(**_put((3, 4), ops.index(3)[2], 0))


def _puts(dtype: DType) -> Samples:
    yield from _assignments()
    for reduce, include_self in itertools.product(_REDUCTIONS, (OMITTED, False)):
        how = {"reduce": reduce, "include_self": include_self}
        # How an integer mean rounds below zero is not said.
        values = ops.positive if reduce == "mean" and dtype not in ops.FLOATS else normal
        for tier, shape, positions, axis in (
            (core, (3, 4), ops.index(4)[3, 5], 1),
            (broad, (3, 4, 5), ops.index(3)[4, 4, 5].of(DType.INT32), 0),
            (broad, (3, 4, 5), ops.index(4)[1, 3, 1], -2),
        ):
            tensors = {"x": values[shape], "values": values[positions.shape]}
            yield tier(**_put(shape, positions, axis, **tensors, **how))
        ties = {"x": ops.integers(0, 2)[5, 4], "values": ops.integers(0, 2)[4, 6]}
        yield broad(**_put((5, 4), ops.index(4)[4, 6], 1, **ties, **how, broadcast=False))
        if dtype in ops.FLOATS and include_self is OMITTED:
            odd = {"x": ops.specials[9, 4], "values": ops.specials[9, 3]}
            yield broad(**_put((9, 4), ops.index(4)[9, 3], 1, **odd, **how))
    many = ops.index(ops.LONG)[ops.LONG]
    yield broad(**_put((ops.LONG,), many, 0, values=ops.uniform(1, 2)[ops.LONG], reduce="add"))
    # Paddle wants a number of the tensor's own kind.
    kind = float if dtype in ops.FLOATS else int
    for number in map(kind, ops.fill_values(dtype)):
        yield broad(**_put((3, 4), unique_index(4)[3, 2], 1, values=number))
    for reduce in ("add", "mul"):
        yield broad(**_put((3, 4), ops.index(4)[3, 5], 1, values=kind(2), reduce=reduce))


class _Scatter:
    """The places that a call writes to, and the value that goes to each."""

    def __init__(
        self, x: Array, indices: Array, values: Any, axis: int, broadcast: bool, **_: Any
    ) -> None:
        self.key = _key(x, indices, axis, broadcast)
        shape = self.key[axis].shape
        # Without broadcasting, values beyond the indices' shape are left over.
        self.used = tuple(map(slice, shape)) if np.ndim(values) and not broadcast else ...
        ops.require(
            broadcast or np.shape(np.asarray(values)[self.used]) in ((), shape), "enough values"
        )
        self.values = np.broadcast_to(np.asarray(values, x.dtype)[self.used], shape)
        self.zeros = np.zeros(x.shape)
        self.hits = self.total(1)

    def total(self, each: Any) -> Array:
        """At each place, the sum of `each` over the values that go there."""
        return added(self.zeros, self.key, each)


def _put_along_axis(
    x: Array,
    indices: Array,
    values: Any,
    axis: int,
    reduce: str = "assign",
    include_self: bool = True,
    broadcast: bool = True,
) -> Array:
    put = _Scatter(x, indices, values, axis, broadcast)
    if reduce == "assign":
        return written(x, put.key, put.values)
    combine = _REDUCTIONS[reduce][0]
    out = x.copy()
    if not include_self:
        out[put.key] = put.values if combine.identity is None else combine.identity
    combine.at(out, put.key, put.values)
    if reduce != "mean":
        return out
    counts = np.maximum(put.hits + include_self, 1)
    return np.asarray(out / counts, out.dtype)


def _without_nan(out: Array, **call: Any) -> Array:
    """The extreme of the numbers that meet at each place."""
    put, skipping = _Scatter(**call), call["x"].copy()
    (np.fmax if call["reduce"] == "amax" else np.fmin).at(skipping, put.key, put.values)
    return np.where(out != out, skipping, out)


def _slopes(put: _Scatter, x: Array, out: Array, reduce: str, counts_x: Array) -> tuple[Any, Any]:
    """Of the output by `x` where that counts, and by each value. Ties share it evenly."""
    if reduce in ("assign", "add"):
        return 1, 1
    if reduce == "mean":
        share = 1 / (put.hits + counts_x)
        return share, share[put.key]
    if reduce in ("amax", "amin"):
        wins = put.values == out[put.key]
        share = 1 / np.maximum(put.total(wins) + ((x == out) & counts_x), 1)
        return share * (x == out), share[put.key] * wins
    # A factor's slope is the product of the others, which may hold zeros.
    own = np.where(counts_x, x, 1)
    zeros = put.total(put.values == 0) + (own == 0)
    product = np.where(own == 0, 1, own)
    np.multiply.at(product, put.key, np.where(put.values == 0, 1, put.values))

    def others(factor: Array, at: Any) -> Array:
        return np.where(
            zeros[at] > (factor == 0), 0, product[at] / np.where(factor == 0, 1, factor)
        )

    return others(own, ...), others(put.values, put.key)


def _put_gradient(dy: Array, wrt: str, forward: ops.Formula, **call: Any) -> Array:
    put, x, values, reduce = _Scatter(**call), call["x"], call["values"], call["reduce"]
    counts_x = (put.hits == 0) | (call["include_self"] and reduce != "assign")
    by_x, by_values = _slopes(put, x, forward(), reduce, counts_x)
    if wrt == "x":
        return np.where(counts_x, dy * by_x, 0)
    if call["broadcast"]:
        return np.asarray(dy[put.key] * by_values)
    gradient = np.zeros(values.shape)
    gradient[put.used] = dy[put.key] * by_values
    return gradient


def _roundings(**call: Any) -> Array:
    """A rounding for each value that meets at a place, of the size that the result could reach."""
    sizes = call | {"x": np.abs(call["x"]), "values": np.abs(call["values"])}
    return np.asarray(_Scatter(**call).hits * _put_along_axis(**sizes))


_COMBINED = ops.Budget(ulps=1, scale=_roundings, reason=ops.SCATTERED_SUMS.reason)
_COMBINED_GRADIENT = ops.Budget(
    scale=lambda grad, **call: _Scatter(**call).hits.max(initial=0) * np.abs(grad),
    reason="a product's slope is rounded once for each factor",
)


def _rest_of_a_tie(grad: Array, dy: Array, wrt: str, dtype: DType, **call: Any) -> Array:
    """In units of eps: how much more a tied winner gets if it takes all of `dy`."""
    put = _Scatter(**call)
    whole = dy
    if wrt == "values":
        whole = np.zeros(grad.shape)
        whole[put.used] = dy[put.key]
    return np.asarray(np.where(grad == 0, 0, np.abs(whole - grad)) / ops.FORMATS[dtype].eps)


_SHARED_BY_TIES = ops.Budget(scale=_rest_of_a_tie, reason="how ties share a gradient is not said")
_BUDGETS = {"assign": ops.EXACT, "amax": ops.SAME_VALUE, "amin": ops.SAME_VALUE}


def _torch_take(broadcast: bool) -> str:
    if broadcast:
        return "torch.take_along_dim(x, indices.long(), axis)"
    return "torch.gather(x, axis, indices)"


def _onnx_take(x: ops.Tensor, indices: ops.Tensor, axis: int, broadcast: bool) -> str | None:
    as_given = _index_shape(x, indices, axis, broadcast) == indices.shape
    return "op.GatherElements(x, indices, axis=axis)" if as_given else None


def _torch_put(
    x: ops.Tensor, indices: ops.Tensor, values: Any, axis: int, wrt: Any, **call: Any
) -> str | None:
    shape = _index_shape(x, indices, axis, call["broadcast"])
    spread = f".expand({shape})" if call["broadcast"] and x.ndim == indices.ndim else ""
    is_number = not isinstance(values, ops.Tensor)
    operands = f"x, axis, indices.long(){spread}, values{'' if is_number else spread}"
    if call["reduce"] == "assign":
        return f"torch.scatter({operands})"
    if is_number:
        # This form has no derivative.
        older_name = "add" if call["reduce"] == "add" else "multiply"
        return None if wrt else f"torch.scatter({operands}, reduce={older_name!r})"
    reduction = _REDUCTIONS[call["reduce"]][1]
    return f"torch.scatter_reduce({operands}, {reduction!r}, include_self=include_self)"


def _onnx_put(
    x: ops.Tensor, indices: ops.Tensor, values: Any, axis: int, reduce: str, broadcast: bool
) -> str | None:
    reduction = "none" if reduce == "assign" else _REDUCTIONS[reduce][2]
    shapes = {
        _index_shape(x, indices, axis, broadcast),
        indices.shape,
        getattr(values, "shape", ()),
    }
    if reduction is None or len(shapes) > 1:
        return None
    return f"op.ScatterElements(x, indices, values, axis=axis, reduction={reduction!r})"


OPS = ops.with_calls(
    indexing(
        "take_along_axis",
        _take_along_axis,
        _takes,
        gradient_budget=ops.SCATTERED_SUMS,
        torch=_torch_take,
        onnx=_onnx_take,
        large=lambda x: [
            {"x": x, "indices": ops.index(n)[x.shape], "axis": at} for at, n in enumerate(x.shape)
        ],
    ),
    indexing(
        "put_along_axis",
        _put_along_axis,
        _puts,
        dtypes=ops.REALS,
        budget=lambda reduce: _BUDGETS.get(reduce, _COMBINED),
        gradient={"x": _put_gradient, "values": _put_gradient},
        gradient_budget=lambda reduce: (
            _SHARED_BY_TIES if reduce in ("amax", "amin") else _COMBINED_GRADIENT
        ),
        conventions=[
            ops.Convention(
                "whether a NaN wins a maximum or minimum is not said",
                on="paddle onnxruntime",
                when=lambda reduce: reduce in ("amax", "amin"),
                also=_without_nan,
            )
        ],
        torch=_torch_put,
        onnx=_onnx_put,
        large=lambda x, rows, columns: [
            _put(x.shape, unique_index(columns)[x.shape], 1),
            _put(x.shape, ops.index(rows)[x.shape], 0, reduce="add"),
        ],
    ),
)
