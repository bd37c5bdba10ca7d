"""Quantized weights, and products with them.

Each back end packs weights in a layout of its own. So a case holds float weights, and its call
hands what the device's `weight_quantize` makes of them to the op. A product's weights quantize
without loss. The rounding is judged in `weight_dequantize`.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.tiling import addends
from opfarm_ops.families.transformer.family import may_refuse, without_lite

_QUANT = "paddle.nn.quant"
# Paddle refuses the value that it picks itself in a build without CUDA.
_ARCH = "arch=80"
_TOP_LEVELS = {"int8": 127, "int4": 7}
# In levels. A quotient in float32 that is this near a half may fall on either side.
_NEAR_A_TIE = 2.0**-14
_TIES = "a level that is halfway may be rounded either way"


def _grouped(weight: Array, group_size: int) -> Array:
    """[groups, rows, columns]. The rows of a group share a scale in each column."""
    rows, columns = weight.shape
    ops.require(rows % 64 == 0 and columns % 16 == 0, "whole tiles of 64 by 16")
    ops.require(group_size in (-1, 64, 128), "a documented group size")
    return weight.reshape(-1, rows if group_size == -1 else group_size, columns)


def _scales(weight: Array, top: int, group_size: int) -> Array:
    return np.asarray(np.abs(_grouped(weight, group_size)).max(1, keepdims=True) / top)


def _is_lossless(weight: Array, weight_dtype: str, group_size: int) -> bool:
    scales = _scales(weight, _TOP_LEVELS[weight_dtype], group_size)
    is_power_of_two = np.all(np.frexp(scales)[0] == 0.5)
    return bool(is_power_of_two and not np.any(_grouped(weight, group_size) % scales))


def _rounded(exact: Array, nudge: Array | float) -> Array:
    """The nearest level, or the other neighbour where `exact` is within `nudge` of a tie."""
    nearest = np.rint(exact)
    is_tie = np.abs(exact - nearest) > 0.5 - nudge
    return np.asarray(nearest + is_tie * np.sign(exact - nearest))


@ops.values()
def levels(draw: ops.Draw, top: int, group_size: int) -> Array:
    """Whole numbers that reach `top` in each group of a column, times that group's power of two."""
    rows = draw.shape[0] if group_size == -1 else group_size
    whole = draw.integers(-top, top).reshape(-1, rows, draw.shape[1])
    peaks = draw.order().reshape(whole.shape).argmax(1)[:, None]
    np.put_along_axis(whole, peaks, top * draw.signs().reshape(whole.shape)[:, :1], 1)
    exponents = draw.integers(-2, 1).reshape(whole.shape)[:, :1] - top.bit_length()
    return np.ldexp(whole, exponents.astype(np.int32))


def _quantize(
    x: Array, algo: str = "weight_only_int8", group_size: int = -1, nudge: float = 0
) -> list[Array]:
    """Only llm.int8 has one layout everywhere, the transpose. The others give their scales."""
    scales = _scales(x, _TOP_LEVELS[algo[-4:]], group_size)
    flat = scales[0, 0] if group_size == -1 else scales[:, 0]
    if algo != "llm.int8":
        return [flat]
    ops.require(group_size == -1, "one scale for each column")
    return [_rounded(x / flat, nudge).T.astype(np.int8), flat]


def _weight_quantize(x: Array, algo: str = "weight_only_int8", group_size: int = -1) -> list[Array]:
    return _quantize(x, algo, group_size)


def _round_trip(weight: Array, weight_dtype: str, group_size: int, scale_error: float) -> Array:
    """A level goes the other way if this relative error in its scale could take it past a tie."""
    scales = _scales(weight, _TOP_LEVELS[weight_dtype], group_size)
    ops.require(np.all(scales > 0), "a weight other than zero in each group")
    exact = _grouped(weight, group_size) / scales
    return np.reshape(_rounded(exact, np.abs(exact) * scale_error) * scales, weight.shape)


def _other_round_trip(weight: Array, weight_dtype: str, group_size: int, dtype: DType) -> Array:
    is_lossless = _is_lossless(weight, weight_dtype, group_size)
    return _round_trip(
        weight, weight_dtype, group_size, 0 if is_lossless else ops.FORMATS[dtype].eps
    )


def _round_trip_error(weight: Array, weight_dtype: str, group_size: int) -> Array:
    """Two levels are added, since the other side of a tie is judged with the same tolerance."""
    scales = _scales(weight, _TOP_LEVELS[weight_dtype], group_size)
    return np.reshape(np.abs(_grouped(weight, group_size)) + 2 * scales, weight.shape)


_ROUNDED_SCALES = ops.Budget(
    ulps=1,
    scale=_round_trip_error,
    one_sided=True,
    reason="a scale is stored in the dtype, and its whole group shares that rounding",
)


def _weight_dequantize(weight: Array, weight_dtype: str = "int8", group_size: int = -1) -> Array:
    return _round_trip(weight, weight_dtype, group_size, 0)


def _weight_only_linear(
    x: Array,
    weight: Array,
    bias: Array | None = None,
    weight_dtype: str = "int8",
    group_size: int = -1,
) -> Array:
    ops.require(x.ndim > 1, "rows")
    ops.require(bias is None or bias.shape == weight.shape[1:], "a bias for each column")
    ops.require(
        _is_lossless(weight, weight_dtype, group_size), "weights that quantize without loss"
    )
    product = x @ weight
    return np.asarray(product if bias is None else product + bias)


def _int8_matmul(x: Array, y: Array, transpose_x: bool = False, transpose_y: bool = False) -> Array:
    ops.require(x.ndim == y.ndim == 2, "two matrices")
    # float64 holds every such sum, and multiplies much faster than integers do.
    product = (x.T if transpose_x else x).astype(float) @ (y.T if transpose_y else y)
    return np.asarray(product.astype(np.int32))


def _quantize_samples() -> Samples:
    yield smoke(x=normal[64, 16], algo="llm.int8")
    for filling in (ops.uniform(-4, -1), ops.planted(normal, -60, -1), ops.steps(0.5, 127)):
        yield core(x=filling[128, 32], algo="llm.int8")
    for row in ops.pairwise(
        {"algo": [OMITTED, "weight_only_int4"], "group_size": [OMITTED, 64, 128]}
    ):
        yield core(x=normal[256, 16], **row)
    yield broad(x=normal[1024, 48], algo="llm.int8")
    yield ops.invalid(x=normal[64], algo="llm.int8")


def _weights() -> Iterator[tuple[ops.Tier, dict[str, Any]]]:
    for tier, rows, columns, weight_dtype, group_size in (
        (smoke, 64, 16, "int8", -1),
        (core, 64, 32, "int4", -1),
        (core, 128, 16, "int8", 64),
        (core, 256, 32, "int4", 128),
        (broad, 256, 48, "int8", 128),
        (broad, 192, 64, "int4", 64),
        (broad, 2048, 16, "int8", -1),
        (ops.thorough, 1024, 1024, "int8", -1),
    ):
        call = {
            "weight": levels(_TOP_LEVELS[weight_dtype], group_size)[rows, columns],
            "weight_dtype": OMITTED if weight_dtype == "int8" else weight_dtype,
            "group_size": OMITTED if group_size == -1 else group_size,
        }
        yield tier, call


def _dequantize_samples() -> Samples:
    for tier, call in _weights():
        yield tier(**call)
        yield max(tier, core)(**call | {"weight": normal[call["weight"].shape]})


def _linear_samples(dtype: DType) -> Samples:
    """Kernels take another path for a few rows than for many."""
    for tier, call in _weights():
        terms, columns = call["weight"].shape
        # Few terms, since the budget of a dense sum in a half type would hide a wrong scale.
        x = addends(4 * terms, dtype)
        yield tier(x=x[3, terms], **call, bias=normal[columns])
        yield tier(x=x[1, terms], **call)
        yield max(tier, broad)(x=x[2, 9, terms], **call)


def _int8_samples() -> Samples:
    every = ops.integers(-128, 127)
    yield smoke(x=every[20, 32], y=every[32, 8])
    yield core(x=every[16, 20], y=every[16, 8], transpose_x=True)
    yield core(x=every[20, 16], y=every[8, 16], transpose_y=True)
    for m, k, n in ((1, 1, 1), (5, 37, 7), (1, 64, 128), (64, 128, 64), (33, 260, 20)):
        yield broad(x=every[m, k], y=every[k, n])
    # Pairs of products past int16, and sums past the whole numbers of float32.
    for filling in (ops.const(-128), ops.const(127), ops.integers(100, 127)):
        yield core(x=filling[2, 4100], y=filling[4100, 4])
    yield ops.thorough(x=every[257, 1024], y=every[1024, 256])


def _quantized(weight_dtype: str) -> str:
    algo = f"algo='weight_only_{weight_dtype}'"
    return f"{_QUANT}.weight_quantize(weight, {algo}, {_ARCH}, group_size=group_size)"


def _paddle_linear(weight_dtype: str) -> str:
    return (
        f"(lambda packed, scales: {_QUANT}.weight_only_linear(x, packed, bias=bias, "
        f"weight_scale=scales, weight_dtype=weight_dtype, {_ARCH}, group_size=group_size))"
        f"(*{_quantized(weight_dtype)})"
    )


def _torch_linear(x: Tensor, wrt: tuple[str, ...]) -> str | None:
    call = "torch._weight_int8pack_mm(x, (weight / scales).T.to(torch.int8).contiguous(), scales)"
    return None if wrt or x.ndim != 2 else f"(lambda scales: {call})(weight.abs().amax(0) / 127)"


def _onnx_linear(weight: Tensor, weight_dtype: str, group_size: int) -> str | None:
    """ONNX Runtime's own operator. It takes each column in blocks of unsigned levels."""
    (terms, columns), bits = weight.shape, int(weight_dtype[-1])
    block = terms if group_size == -1 else group_size
    if block not in (64, 128, 256):
        return None
    blocks = f"op.Reshape(op.Transpose(op.Cast(weight, to=1)), np.array([{columns}, -1, {block}]))"
    top = f"np.float32({_TOP_LEVELS[weight_dtype]})"
    scales = f"op.Div(op.ReduceMax(op.Abs({blocks}), np.array([2])), {top})"
    packed = f"op.Add(op.Div({blocks}, {scales}), np.float32({2 ** (bits - 1)}))"
    if bits == 4:
        pairs = f"op.Reshape({packed}, np.array([0, 0, -1, 2]))"
        packed = f"op.MatMul({pairs}, np.float32([1, 16]))"
    return (
        f"op.MatMulNBits(x, op.Cast({packed}, to=2), op.Cast(op.Flatten({scales}), to=dtype), "
        f"None, None, bias, K={terms}, N={columns}, bits={bits}, block_size={block}, "
        "domain='com.microsoft')"
    )


def _onnx_int8(transpose_x: bool, transpose_y: bool) -> str | None:
    return None if transpose_x or transpose_y else "op.MatMulInteger(x, y)"


def _linear_sizes(x: Array, weight: Array, bias: Array | None) -> Array:
    return np.asarray(np.abs(x) @ np.abs(weight) + (0 if bias is None else np.abs(bias)))


OPS = without_lite(
    ops.Op(
        "weight_quantize",
        _weight_quantize,
        _quantize_samples,
        dtypes=ops.HALVES,
        result=lambda algo: [None, DType.FLOAT32] if algo == "llm.int8" else None,
        conventions=[
            ops.Convention(
                _TIES,
                also=lambda x, algo, group_size: _quantize(x, algo, group_size, _NEAR_A_TIE),
            ),
        ],
        paddle=lambda algo: (
            f"{_QUANT}.weight_quantize(x, algo=algo, {_ARCH}, group_size=group_size)"
            + "[1:]" * (algo != "llm.int8")
        ),
    ),
    ops.Op(
        "weight_dequantize",
        _weight_dequantize,
        _dequantize_samples,
        dtypes=ops.HALVES,
        budget=lambda weight, weight_dtype, group_size: (
            ops.SAME_VALUE if _is_lossless(weight, weight_dtype, group_size) else _ROUNDED_SCALES
        ),
        conventions=[ops.Convention(_TIES, also=_other_round_trip)],
        paddle=lambda weight_dtype: (
            f"{_QUANT}.weight_dequantize(*{_quantized(weight_dtype)}, "
            f"algo='weight_only_{weight_dtype}', group_size=group_size)"
        ),
        kernels=("weight_dequantize", "weight_quantize"),
    ),
    ops.Op(
        "weight_only_linear",
        _weight_only_linear,
        _linear_samples,
        dtypes=ops.HALVES,
        budget=ops.Budget(ulps=1, sums=True, magnitudes=_linear_sizes, terms=lambda x: x.shape[-1]),
        gradient={"x": lambda dy, weight: dy @ weight.T},
        conventions=[
            ops.refused(
                "Paddle has no gradient for groups",
                "paddle",
                lambda wrt, group_size: wrt and group_size != -1,
            ),
            ops.Convention(
                "torch wants contiguous rows", on="torch", when=lambda x: x.view, may_raise=True
            ),
        ],
        paddle=_paddle_linear,
        torch=_torch_linear,
        onnx=_onnx_linear,
    ),
    ops.Op(
        "int8_matmul",
        _int8_matmul,
        _int8_samples,
        dtypes=(DType.INT8,),
        budget=ops.EXACT,
        conventions=[
            may_refuse(
                "int8 kernels may want sizes that are multiples of 4",
                lambda x, y: any(size % 4 for size in (*x.shape, *y.shape)),
            )
        ],
        paddle="paddle.matmul(x, y, transpose_x=transpose_x, transpose_y=transpose_y)",
        # In a list it gets no `out=` cases, most of which torch refuses on purpose.
        torch=lambda transpose_x, transpose_y: (
            f"[torch._int_mm(x{'.T' * transpose_x}, y{'.T' * transpose_y})]"
        ),
        onnx=_onnx_int8,
        kernels=("matmul",),
    ),
)
