"""Norms of vectors and matrices, and the distance between two tensors."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from math import inf, isinf, nan
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.axes import Axis, aligned, folded, length_of, onnx_call, torch_call
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.reductions.accumulators import widening, wider_results
from opfarm_ops.families.slice_domains import non_finite
from opfarm_ops.families.slices import Slices, along_axes, roundings
from opfarm_ops.families.tiling import few_addends, huge, large

_ORDERS = [OMITTED, 1, inf, 3, 0, -inf, 0.5, -1.5]
_FAR_ORDERS = [12, -12, 0.25]
_REASON = "a power and a root amplify the rounding of their base and of their exponent"


def _sizes(dtype: DType) -> Iterator[ops.Values]:
    """Powers of these stay within float32, since a kernel need not scale before it squares."""
    yield from (
        ops.TIES,
        ops.planted(ops.nonzero, 0, 1),
        ops.const(0),
        normal(0, 300),
        normal(0, 2**-10),
    )
    yield from (ops.wide(0.125), *list(non_finite(dtype))[3:7])


def _vector_norm(
    x: Array, axis: Axis = None, keepdim: bool = False, p: float = 2, to: DType | None = None
) -> Any:
    if isinf(p):
        return folded(np.max if p > 0 else np.min, np.abs(x), axis, keepdim)
    if p == 0:
        return folded(np.sum, x != 0, axis, keepdim) * 1.0
    return folded(np.sum, np.abs(x) ** p, axis, keepdim) ** (1 / p)


def _whole_to_each(dy: Array, x: Array, axis: Axis, p: float) -> Any:
    return aligned(dy, x, axis) * np.sign(x) * (np.abs(x) == _vector_norm(x, axis, True, p))


def _vector_gradient(dy: Array, x: Array, axis: Axis, p: float) -> Any:
    norm = _vector_norm(x, axis, True, p)
    if isinf(p):
        return _whole_to_each(dy, x, axis, p) / folded(np.sum, np.abs(x) == norm, axis)
    if p == 0:
        return np.zeros_like(x)
    return aligned(dy, x, axis) * np.sign(x) * (np.abs(x) / norm) ** (p - 1)


def _relative_error(length: int, p: float, norm: Array, dtype: DType) -> Any:
    if isinf(p):
        return np.ones_like(norm)
    return roundings(length, dtype) / (abs(p) or 1) + 1 + (p not in (0, 1, 2)) * _log_size(norm)


def _log_size(numbers: Array) -> Any:
    return np.abs(np.log(np.where(numbers == 0, 1, np.abs(numbers))))


def _vector_error(
    x: Array, axis: Axis, p: float, out: Array, dtype: DType, to: DType | None = None
) -> Any:
    return out * _relative_error(length_of(x, axis), p, out, to or dtype)


def _vector_gradient_error(x: Array, axis: Axis, p: float, grad: Array, dtype: DType) -> Any:
    norm = _vector_norm(x, axis, True, p)
    power = 1 if isinf(p) else 1 + abs(p - 1)
    return np.abs(grad) * power * (2 + _relative_error(length_of(x, axis), p, norm, dtype))


def _powers_out_of_range(x: Array, axis: Axis, p: float, dtype: DType) -> Any:
    norm, form = _vector_norm(x, axis, True, p), ops.FORMATS[dtype]
    powers = np.broadcast_arrays(np.abs(x) ** (p - 1), norm, norm ** (p - 1), norm ** (1 - p))
    # An upstream gradient may scale each of them.
    return (x != 0) & ((np.max(powers, 0) > form.max / 10) | (np.min(powers, 0) < form.tiny * 10))


def _held_powers(unspecified: ops.Formula) -> ops.Convention:
    return ops.Convention(
        "a backward formula may hold powers of the elements and of the norm in the dtype",
        when=lambda p, dtype: p not in (0, 1, 2, inf, -inf) and dtype is DType.FLOAT16,
        unspecified_gradient=unspecified,
    )


def _padded_divisor(usual: ops.Formula) -> ops.Convention:
    def scale(dy: Array, out: Array, grad: Array, dtype: DType, **arguments: Any) -> Any:
        p = arguments["p"]
        p = p if p in _ORDERS + _FAR_ORDERS and not isinf(p) else 2
        divisor = np.min(np.where(out == 0, 1, out) ** (p - 1), initial=1)
        context = {"dy": dy, "out": out, "grad": grad, "dtype": dtype}
        padding = 1e-12 / divisor / ops.FORMATS[dtype].eps
        return ops.Scope(arguments, {}, context)(usual) + 2 * padding * np.abs(grad)

    reason = "1e-12 is added to the gradient's divisor, which shows only in float64"
    return ops.Convention(
        reason,
        on="paddle",
        when=lambda dtype: dtype is DType.FLOAT64,
        gradient_budget=replace(ops.DERIVATIVE, scale=scale),
    )


def _more_orders(dtype: DType) -> Samples:
    yield from wider_results(normal, axis=1)(dtype)
    for p in _FAR_ORDERS:
        yield broad(x=ops.uniform(0.75, 1.5)[3, 5], axis=1, p=p)
    yield from odd_calls(dtype, {"x": normal[3, 5], "axis": 1}, p=[nan, 1e300, 1e-300])


def _onnx_norm(axis: Axis, keepdim: bool, p: float) -> str | None:
    return onnx_call(f"ReduceL{p}")(axis, keepdim) if p in (1, 2) else None


def _dist(x: Array, y: Array, p: float = 2) -> Any:
    return _vector_norm(x - y, p=p)


def _dist_gradient_error(x: Array, y: Array, p: float, grad: Array, dtype: DType) -> Any:
    return _vector_gradient_error(x - y, None, p, grad, dtype)


def _near_ties(x: Array, y: Array, out: Array, dtype: DType) -> Any:
    near = np.abs(np.abs(x - y) - out) <= 2 * ops.FORMATS[dtype].eps * out
    return near & (near.sum() > 1)


def _tiled(dtype: DType) -> Iterator[tuple[ops.Tier, ops.Tensor]]:
    for at, n in enumerate(ops.TILE_MULTIPLES):
        yield ops.thorough if at % 2 else large(dtype), few_addends(n, dtype)[n]
    yield huge(dtype), few_addends(ops.MILLION, dtype)[ops.MILLION]


def _distances(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37], y=normal[3, 37])
    for p in _ORDERS:
        yield core(x=normal[4, 1, 5], y=normal[3, 5], p=p)
        yield broad(x=normal[()], y=normal[()], p=p)
        yield broad(x=ops.const(1)[35], y=ops.const(1)[35], p=p)
        yield broad(x=normal[5000], y=normal[5000], p=p)
        yield from (broad(x=filling[35], y=ops.TIES[35], p=p) for filling in _sizes(dtype))
    for at, (x, y) in enumerate(ops.BROADCASTS):
        yield broad(x=normal[(x, y)[at % 2]], y=normal[(y, x)[at % 2]], p=_ORDERS[at % 4])
    vectors = [(n,) for n in (*ops.LENGTHS[2::3], ops.LONG)]
    for shape in (*vectors, *ops.EMPTY[:2], *ops.HIGH_RANK[:2]):
        yield broad(x=normal[shape], y=normal[shape])
    yield from (tier(x=x, y=x).forward_only for tier, x in _tiled(dtype))
    yield large(dtype)(x=normal[40, 512], y=normal[512])
    yield core(x=normal[5, 7].strided, y=normal[5, 7])
    yield invalid(x=normal[2, 3], y=normal[4])


def _wholes(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[shape]) for shape in ((), ops.EMPTY[1], ops.HIGH_RANK[0]))
    yield from (broad(x=normal[n]) for n in (*ops.LENGTHS, 5000))
    yield broad(x=normal(0, 0.25)[ops.LONG])
    yield from (core(x=filling[67]) for filling in _sizes(dtype))
    yield core(x=normal[5, 7].strided)
    yield from (tier(x=x).forward_only for tier, x in _tiled(dtype))
    yield large(dtype)(x=few_addends(40 * 512, dtype)[40, 512])


def _clips(dtype: DType) -> Samples:
    """Norms fall on both sides of each limit."""
    for sample, limit in zip(_wholes(dtype), itertools.cycle((2.0, 0.25, 6.0))):
        yield replace(sample, arguments={**sample.arguments, "max_norm": limit})
    yield core(x=normal[3, 37], max_norm=100.0)
    yield from odd_calls(dtype, {"x": normal[3, 5]}, max_norm=[0.0, -1.0, inf])


def _is_matrix(axis: Axis) -> bool:
    return isinstance(axis, list | tuple) and len(axis) == 2


def _as_vector(axis: Axis, p: Any) -> float | None:
    """The order of the vector norm that this call amounts to, if it does."""
    if p in (None, "fro"):
        return 2
    return None if _is_matrix(axis) else p


def _norm(
    x: Array, axis: Any = None, keepdim: bool = False, p: Any = None, to: DType | None = None
) -> Any:
    if (order := _as_vector(axis, p)) is not None:
        return _vector_norm(x, axis, keepdim, order)
    return np.linalg.norm(x, p, tuple(axis), keepdim)


def _norm_gradient(dy: Array, x: Array, axis: Any, p: Any) -> Any:
    if (order := _as_vector(axis, p)) is not None:
        return _vector_gradient(dy, x, axis, order)
    if p in ("nuc", 2, -2):
        u, _, vh = np.linalg.svd(np.moveaxis(x, axis, (-2, -1)), full_matrices=False)
        used = {"nuc": slice(None), 2: slice(1), -2: slice(-1, None)}[p]
        return aligned(dy, x, axis) * np.moveaxis(u[..., used] @ vh[..., used, :], (-2, -1), axis)
    summed, compared = axis[::-1] if isinf(p) else axis
    sums = folded(np.sum, np.abs(x), summed)
    dy = aligned(dy, x, axis)
    return np.sign(x) * _vector_gradient(dy, sums, compared, inf if p > 0 else -inf)


def _norm_error(
    x: Array, axis: Any, keepdim: bool, p: Any, out: Array, dtype: DType, to: DType | None
) -> Any:
    dtype = to or dtype
    if (order := _as_vector(axis, p)) is not None:
        return _vector_error(x, axis, order, out, dtype)
    # Every singular value is only as precise as the largest.
    size = 8 * _vector_norm(x, axis, keepdim) if p in ("nuc", 2, -2) else out
    return size * roundings(length_of(x, axis), dtype)


def _norm_gradient_error(dy: Array, x: Array, axis: Any, p: Any, grad: Array, dtype: DType) -> Any:
    if (order := _as_vector(axis, p)) is not None:
        return _vector_gradient_error(x, axis, order, grad, dtype)
    if p not in ("nuc", 2, -2):
        return grad
    s = np.linalg.svd(np.moveaxis(x, axis, (-2, -1)), compute_uv=False)
    gap = np.min(-np.diff(s, append=0), axis=-1)
    return (
        8
        * sum(x.shape[at] for at in axis)
        * aligned(dy, x, axis)
        * aligned(s[..., 0] / gap, x, axis)
    )


def _norms(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37])
    keeps = [OMITTED, True]
    for row in ops.pairwise({"axis": [OMITTED, 1, [-1]], "p": _ORDERS[:6], "keepdim": keeps}):
        yield broad(x=normal[4, 4, 4], **row)
    planes = [[0, 1], [-2, -1], [2, 0]]
    orders = [OMITTED, "fro", 1, -1, inf, -inf]
    spectral = ["nuc", 2, -2] if dtype in ops.WIDE_FLOATS else []
    for row in ops.pairwise({"axis": planes, "p": orders + spectral, "keepdim": keeps}):
        tier = core if row["axis"] == planes[2] else broad
        sample = tier(x=normal[3, 4, 5], **row)
        # In a half, sums that differ are often rounded to a tie.
        yield sample if spectral or row["p"] in orders[:2] else sample.forward_only
    for shape in ((), (1, 1), *ops.EMPTY, *ops.HIGH_RANK, (257, 259)):
        yield broad(x=normal[shape])
    for p in orders[1:]:
        x = few_addends(64, dtype)[3, 40, 256]
        yield large(dtype)(x=x, axis=[1, 2], p=p).forward_only
        yield broad(x=normal[33, 65].strided, axis=[0, 1], p=p).forward_only
        yield from (broad(x=each[2, 5, 7], axis=[1, 2], p=p).forward_only for each in _sizes(dtype))
    yield from (tier(x=x).forward_only for tier, x in _tiled(dtype))
    yield from (core(x=each[5, 7], axis=[0, 1], p="fro") for each in (ops.const(0), ops.TIES))
    yield from wider_results(normal, axis=[0, 1], p="fro")(dtype)
    yield from (each.forward_only for each in wider_results(normal, axis=[0, 1], p=1)(dtype))
    for p in ("fro", "nuc"):
        matrix = {"x": normal[3, 4], "axis": [0, 1], "p": p}
        yield from odd_calls(dtype, matrix, axis=[[1, -1]], x=[normal[0, 4], ops.specials[3, 4]])
    yield from (invalid(x=normal[3, 4], axis=2), invalid(x=normal[3, 4], axis=[0, 1], p=3))


def _torch_norm(axis: Axis, p: Any) -> str:
    order = _as_vector(axis, p)
    return (
        torch_call("linalg.norm", "ord=p, dtype=to")
        if order is None
        else torch_call("linalg.vector_norm", f"ord={order}, dtype=to")
    )


_WHOLE_TO_EACH = ops.Convention(
    "each tie for an infinity norm gets the whole gradient",
    on="paddle@cpu paddle:prim",
    when=lambda p: p in (inf, -inf),
    also_gradient={"x": _whole_to_each},
)

OPS = ops.with_calls(
    along_axes(
        "vector_norm",
        _vector_norm,
        Slices(ranges=_sizes, tiled=few_addends, attributes={"p": _ORDERS}, extra=_more_orders),
        result=widening(),
        settings=("p",),
        budget=ops.Budget(scale=_vector_error, reason=_REASON),
        gradient={"x": _vector_gradient},
        gradient_budget=replace(ops.DERIVATIVE, scale=_vector_gradient_error),
        conventions=[
            _WHOLE_TO_EACH,
            _held_powers(_powers_out_of_range),
            _padded_divisor(_vector_gradient_error),
            ops.Convention(
                "these orders have no value for an empty slice",
                when=lambda x, axis, p: not (x.size or length_of(x, axis) or 0 <= p < inf),
                absent=True,
            ),
        ],
        paddle="paddle.linalg.vector_norm",
        torch=torch_call("linalg.vector_norm", "ord=p, dtype=to"),
        onnx=_onnx_norm,
        aliases=("p_norm",),
        kernels=("p_norm", "l1_norm"),
    ),
    ops.Op(
        "norm",
        _norm,
        _norms,
        result=widening(),
        settings=("p",),
        budget=ops.Budget(scale=_norm_error, reason=_REASON),
        gradient={"x": _norm_gradient},
        gradient_budget=replace(ops.DERIVATIVE, scale=_norm_gradient_error),
        conventions=[_padded_divisor(_norm_gradient_error)],
        paddle="paddle.linalg.norm",
        torch=_torch_norm,
        aliases=("frobenius_norm", "matrix_norm"),
        kernels=("frobenius_norm", "p_norm"),
    ),
    ops.Op(
        "dist",
        _dist,
        _distances,
        settings=("p",),
        budget=ops.Budget(
            scale=lambda x, y, p, out, dtype: _vector_error(x - y, None, p, out, dtype),
            reason=_REASON,
        ),
        gradient={
            "x": lambda dy, x, y, p: _vector_gradient(dy, x - y, None, p),
            "y": lambda dy, x, y, p: _vector_gradient(dy, y - x, None, p),
        },
        gradient_budget=replace(ops.DERIVATIVE, scale=_dist_gradient_error),
        conventions=[
            _padded_divisor(_dist_gradient_error),
            _held_powers(lambda x, y, p, dtype: _powers_out_of_range(x - y, None, p, dtype)),
            ops.Convention(
                "differences that tie, once rounded, share the gradient in any way",
                when=lambda p: isinf(p),
                unspecified_gradient=_near_ties,
            ),
        ],
    ),
    ops.Op(
        "squared_l2_norm",
        lambda x: np.sum(x * x).reshape(1),
        _wholes,
        budget=ops.SUMS,
        gradient={"x": lambda dy, x: 2 * dy[0] * x},
        gradient_budget=ops.DERIVATIVE,
        paddle="paddle._C_ops.squared_l2_norm",
        torch=ops.NO_CALL,
        onnx="op.ReduceSumSquare(op.Reshape(x, np.array([-1], 'int64')))",
    ),
    ops.Op(
        "clip_by_norm",
        lambda x, max_norm: x * np.minimum(1, max_norm / _vector_norm(x)),
        _clips,
        budget=ops.Budget(
            scale=lambda x, out, dtype: out * roundings(x.size, dtype),
            reason="every element carries the norm's error",
        ),
        conventions=[
            ops.Convention(
                "a norm of NaN is not above the limit, so the input may stay as it is",
                also=lambda x, out: x if np.isnan(x).any() else out,
            )
        ],
        paddle="paddle.nn.clip.clip_by_norm",
        torch=ops.NO_CALL,
    ),
)
