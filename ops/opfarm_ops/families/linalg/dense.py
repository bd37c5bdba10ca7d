"""The fully connected layers: linear and bilinear."""

import math

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.layers import layer_ops
from opfarm_ops.families.linalg.products import tiled, tiled_sizes
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import addends, large


def _linear(x: Array, weight: Array, bias: Array | None = None) -> Array:
    ops.require(
        weight.ndim == 2 and (bias is None or bias.shape == weight.shape[1:]), "the weights"
    )
    return np.asarray(x @ weight + (0 if bias is None else bias))


def _over_rows(x: Array, dy: Array) -> Array:
    rows = list(range(x.ndim - 1))
    return np.tensordot(x, dy, (rows, rows))


def _linear_samples(dtype: DType) -> Samples:
    yield smoke(x=normal[5, 19], weight=normal[19, 7], bias=normal[7])
    for rows in ((), (1,), (2, 3), (2, 1, 3), (0,), (2, 0)):
        for bias in (normal[5], OMITTED):
            yield core(x=normal[(*rows, 4)], weight=normal[4, 5], bias=bias)
    yield core(x=normal[2, 0], weight=normal[0, 3], bias=normal[3])
    yield core(x=normal[2, 3], weight=normal[3, 0], bias=normal[0])
    yield core(x=normal[4, 4].strided, weight=normal[4, 4].strided, bias=normal[4].strided)
    yield core(x=ops.TIES[6, 9], weight=ops.integers(-1, 1)[9, 4], bias=ops.integers(0, 0)[4])
    for at, rows_count in enumerate(ops.LENGTHS[:-1]):
        inner, columns = ops.LENGTHS[(at + 7) % 21], ops.LENGTHS[(at + 13) % 21]
        yield broad(
            x=normal[rows_count, inner], weight=normal[inner, columns], bias=normal[columns]
        )
    yield broad(x=ops.positive[2, 5000], weight=ops.positive[5000, 3], bias=normal[3])
    yield broad(x=ops.positive[22_000, 3], weight=ops.positive[3, 3], bias=normal[3])
    for tier, m, k, n in tiled_sizes(dtype):
        x = addends(max(m, k), dtype)[m, k]
        yield from tiled(tier, max(m * n, k), x=x, weight=normal[k, n], bias=normal[n])
    for number in (math.nan, math.inf):
        yield broad(
            x=ops.planted(normal, number, -1)[3, 17], weight=ops.nonzero[17, 5], bias=normal[5]
        )
        yield broad(x=ops.integers(0, 1)[3, 17], weight=ops.planted(normal, number, 0)[17, 5])
    call = {"x": normal[2, 3], "weight": normal[3, 5]}
    yield from odd_calls(
        dtype, call, x=[normal[()]], weight=[normal[3]], bias=[normal[0], normal[4]]
    )
    yield invalid(x=normal[2, 3], weight=normal[4, 5])


def _bilinear(x1: Array, x2: Array, weight: Array, bias: Array | None = None) -> Array:
    ops.require(
        len(x1) == len(x2) and weight.shape[1:] == (x1.shape[1], x2.shape[1]), "the weights"
    )
    out = np.einsum("bi,oij,bj->bo", x1, weight, x2)
    return np.asarray(out + (0 if bias is None else bias.reshape(1, len(weight))))


def _bilinear_samples(dtype: DType) -> Samples:
    sizes = ((3, 4, 5, 6), (1, 1, 1, 1), (4, 4, 4, 4), (17, 9, 33, 2), (2, 16, 1, 17), (0, 2, 3, 4))
    for at, (batch, left, right, out) in enumerate(sizes):
        tensors = {
            "x1": normal[batch, left],
            "x2": normal[batch, right],
            "weight": normal[out, left, right],
        }
        yield (core if at else smoke)(**tensors, bias=normal[1, out])
        yield core(**tensors)
    yield core(x1=normal[3, 4].strided, x2=normal[3, 2].strided, weight=normal[5, 4, 2].strided)
    yield broad(x1=ops.positive[2, 70], x2=ops.positive[2, 70], weight=ops.positive[2, 70, 70])
    for batch, left, right, out in ((48, 32, 16, 16), (2, 2048, 2, 3), (5120, 2, 3, 2)):
        x1 = addends(max(batch, left * right), dtype)[batch, left]
        yield large(dtype)(x1=x1, x2=normal[batch, right], weight=normal[out, left, right])
    call = {"x1": normal[3, 4], "x2": normal[3, 2], "weight": normal[5, 4, 2]}
    yield from odd_calls(dtype, call, x2=[normal[1, 2]], weight=[normal[5, 2, 2], normal[0, 4, 2]])


OPS = layer_ops(
    ops.Op(
        "linear",
        _linear,
        _linear_samples,
        budget=ops.SUMS,
        gradient={
            "x": lambda dy, weight: dy @ weight.T,
            "weight": _over_rows,
            "bias": lambda dy: dy.sum(tuple(range(dy.ndim - 1))),
        },
        torch="F.linear(x, weight.T, bias)",
        onnx=lambda x, bias: (
            "op.Gemm(x, weight, bias)"
            if x.ndim == 2
            else ("op.Add(op.MatMul(x, weight), bias)" if bias else "op.MatMul(x, weight)")
        ),
        kernels=("linear", "linear_v2", "matmul", "add"),
    ),
    ops.Op(
        "bilinear",
        _bilinear,
        _bilinear_samples,
        budget=ops.SUMS,
        gradient={
            "x1": lambda dy, weight, x2: np.einsum("bo,oij,bj->bi", dy, weight, x2),
            "x2": lambda dy, weight, x1: np.einsum("bo,oij,bi->bj", dy, weight, x1),
            "weight": lambda dy, x1, x2: np.einsum("bo,bi,bj->oij", dy, x1, x2),
            "bias": lambda dy: dy.sum(0, keepdims=True),
        },
        torch=lambda bias: f"F.bilinear(x1, x2, weight, {'bias[0]' if bias else None})",
        aliases=("bilinear_tensor_product",),
    ),
)
