"""Products with a bias, an activation or an accumulator fused in, and a bias with an activation."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.tiling import addends, large
from opfarm_ops.families.transformer.family import (
    INCUBATE,
    KERNEL_FLOATS,
    may_refuse,
    without_lite,
)

# No activation here is steeper.
_STEEPEST = 1.13
_ACTIVATED = "the activation's input is a rounded sum, and 1 + erf(x) cancels in gelu's tail"


def _gelu(x: Array) -> Array:
    return np.asarray(x * special.ndtr(x))


def _tanh_gelu(x: Array) -> Array:
    return np.asarray(x * special.expit(np.sqrt(8 / np.pi) * (x + 0.044715 * x**3)))


def _tail_error(x: Array, dtype: DType) -> Array:
    """What an activation may lose where it is worked out from a number near 1, in float32."""
    return np.asarray(3 * np.minimum(np.abs(x), 10) * ops.accumulator(dtype))


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def _matmul_bias(
    x: Array, y: Array, bias: Array, transpose_x: bool = False, transpose_y: bool = False
) -> Array:
    ops.require(y.ndim == 2 and (x.ndim == 2 or (x.ndim > 2 and not transpose_x)), "matrices")
    product = (x.T if transpose_x else x) @ (y.T if transpose_y else y)
    ops.require(bias.shape == product.shape[-1:], "a bias for each column")
    return np.asarray(product + bias)


def _x_gradient(dy: Array, y: Array, transpose_x: bool, transpose_y: bool) -> Array:
    gradient = dy @ (y if transpose_y else y.T)
    return np.asarray(gradient.T if transpose_x else gradient)


def _y_gradient(dy: Array, x: Array, transpose_x: bool, transpose_y: bool) -> Array:
    gradient = (x if transpose_x else _rows(x).T) @ _rows(dy)
    return np.asarray(gradient.T if transpose_y else gradient)


def _linear_activation(
    x: Array,
    y: Array,
    bias: Array,
    trans_x: bool = False,
    trans_y: bool = False,
    activation: str | None = None,
) -> Array:
    linear = _matmul_bias(x, y, bias, trans_x, trans_y)
    return {None: linear, "relu": np.maximum(linear, 0), "gelu": _gelu(linear)}[activation]


def _linear_activation_error(
    x: Array, y: Array, bias: Array, trans_x: bool, trans_y: bool, activation: str, dtype: DType
) -> Array:
    """The sum is held in float32, and may be rounded before its bias and after it."""
    linear = _matmul_bias(x, y, bias, trans_x, trans_y)
    sizes = _matmul_bias(np.abs(x), np.abs(y), np.abs(bias), trans_x, trans_y)
    count = y.shape[trans_y]
    summing = 2 * sizes + (np.sqrt(count) * sizes + count * np.abs(linear)) / 4
    error = np.abs(linear - bias) + np.abs(linear) + ops.accumulator(dtype) * summing
    is_gelu = activation == "gelu"
    return np.asarray(_STEEPEST * error + _tail_error(linear, dtype) if is_gelu else error)


def _product_sizes(dtype: DType) -> Iterator[tuple[ops.Tier, int, int, int]]:
    """Rows, terms and columns."""
    yield from ((broad, *sizes) for sizes in ((1, 1, 1), (16, 16, 16), (33, 31, 15), (1, 65, 129)))
    yield from ((large(dtype), *sizes) for sizes in ((64, 128, 128), (2, 4096, 8), (4100, 2, 8)))
    yield from ((ops.thorough, *sizes) for sizes in ((129, 513, 257), (2, ops.LONG, 8)))


def _product(
    m: int, k: int, n: int, dtype: DType, flips: tuple[bool, bool] = (False, False)
) -> dict[str, Any]:
    x = addends(k, dtype) if k > 256 else normal
    return {
        "x": x[(k, m) if flips[0] else (m, k)],
        "y": normal[(n, k) if flips[1] else (k, n)],
        "bias": normal[n],
    }


def _matmul_bias_samples(dtype: DType) -> Samples:
    yield smoke(**_product(5, 9, 7, dtype))
    for flips in ((True, False), (False, True), (True, True)):
        yield core(**_product(3, 5, 4, dtype, flips), transpose_x=flips[0], transpose_y=flips[1])
    yield core(**_product(3, 5, 4, dtype) | {"x": normal[2, 3, 5]})
    yield from (tier(**_product(m, k, n, dtype)) for tier, m, k, n in _product_sizes(dtype))
    yield ops.invalid(**_product(3, 5, 4, dtype) | {"y": normal[6, 4]})


def _linear_activation_samples(dtype: DType) -> Samples:
    yield smoke(**_product(3, 5, 128, dtype), activation="relu")
    options = {
        "activation": ["gelu", "relu", OMITTED],
        "trans_x": [False, True],
        "trans_y": [False, True],
    }
    for row in ops.pairwise(options):
        yield core(**_product(3, 5, 128, dtype, (row["trans_x"], row["trans_y"])), **row)
    yield core(**_product(3, 5, 8, dtype) | {"x": normal[2, 3, 5]}, activation="gelu")
    for at, (tier, m, k, n) in enumerate(_product_sizes(dtype)):
        yield tier(**_product(m, k, n, dtype), activation=("relu", "gelu")[at % 2])


def _paddle_activation(activation: str | None, target: ops.Target) -> str:
    """The eager function goes through an old operator, which the wheel for plug-ins lacks."""
    if ops.mode_named(target.mode).has_eager_tensors:
        name = repr(activation or "none")
        return f"paddle._C_ops.fused_gemm_epilogue(x, y, bias, trans_x, trans_y, {name})[0]"
    flips = "trans_x=trans_x, trans_y=trans_y"
    return f"{INCUBATE}.fused_linear_activation(x, y, bias, {flips}, activation=activation)"


def _torch_matmul_bias(transpose_x: bool, transpose_y: bool) -> str:
    return f"F.linear(x{'.T' * transpose_x}, y{'.T' * (not transpose_y)}, bias)"


def _torch_activation(x: Tensor, trans_x: bool, trans_y: bool, activation: str) -> str | None:
    operands = f"bias, x{'.T' * trans_x}, y{'.T' * trans_y}"
    call = f"torch._addmm_activation({operands}, use_gelu={activation == 'gelu'})"
    return call if activation and x.ndim == 2 else None


def _onnx_gemm(x: Tensor, transpose_x: bool, transpose_y: bool) -> str | None:
    call = f"op.Gemm(x, y, bias, transA={int(transpose_x)}, transB={int(transpose_y)})"
    return call if x.ndim == 2 else None


def _onnx_activation(x: Tensor, trans_x: bool, trans_y: bool, activation: str) -> str | None:
    flips = f"transA={int(trans_x)}, transB={int(trans_y)}"
    call = f"op.FusedGemm(x, y, bias, {flips}, activation='Relu', domain='com.microsoft')"
    return call if activation == "relu" and x.ndim == 2 else None


def _param_grad_add(
    x: Array,
    dout: Array,
    dweight: Array | None,
    dbias: Array | None,
    multi_precision: bool,
    has_bias: bool,
) -> list[Array]:
    """The gradients of a linear layer's parameters, added to those so far."""
    ops.require(x.ndim > 1 and x.shape[:-1] == dout.shape[:-1], "a gradient for each row")
    totals = []
    for added, before in ((_rows(x).T @ _rows(dout), dweight), (_rows(dout).sum(0), dbias)):
        ops.require(before is None or before.shape == added.shape, "gradients of the same shape")
        totals.append(added if before is None else added + before)
    return totals[: 1 + has_bias]


def _param_grad_add_samples(dtype: DType) -> Samples:
    def call(rows: ops.Shape, k: int, n: int, is_wide: bool, adds: bool = True) -> dict[str, Any]:
        held = DType.FLOAT32 if is_wide and dtype in ops.HALVES else None
        x = addends(rows[0], dtype) if rows[0] > 256 else normal
        return {
            "x": x[(*rows, k)],
            "dout": normal[(*rows, n)],
            "dweight": normal[k, n].of(held) if adds else None,
            "dbias": normal[n].of(held) if adds else None,
            "multi_precision": is_wide,
            "has_bias": True,
        }

    yield smoke(**call((9,), 5, 7, False))
    for is_wide in (True, False):
        yield from (core(**call((2, 3), 4, 5, is_wide, adds)) for adds in (True, False))
        yield core(**call((3,), 4, 5, is_wide) | {"dbias": None, "has_bias": False})
    for at, (tier, m, k, n) in enumerate(_product_sizes(dtype)):
        yield tier(**call((k,), m, n, at % 2 == 0))


def _paddle_param_grad_add(dweight: Tensor | None, dbias: Tensor | None, has_bias: bool) -> str:
    """The kernel adds into the gradients that it is given, so it gets copies."""
    before = f"{'dweight.clone()' if dweight else None}, {'dbias.clone()' if dbias else None}"
    call = f"fused_linear_param_grad_add(x, dout, {before}, multi_precision, has_bias)"
    return f"paddle._C_ops.{call}[:{1 + has_bias}]"


def _gate_and_value(x: Array, act_method: str) -> list[Array]:
    return [x, np.ones(())] if act_method == "gelu" else np.split(x, 2, -1)


def _activated(gate: Array, act_method: str) -> Array:
    return np.asarray(gate * special.expit(gate) if act_method == "swiglu" else _gelu(gate))


def _bias_act(x: Array, bias: Array | None = None, act_method: str = "gelu") -> Array:
    ops.require(x.ndim > 1 and act_method in ("gelu", "geglu", "swiglu"), "rows, and an activation")
    ops.require(bias is None or bias.shape == x.shape[-1:], "a bias for each column")
    gate, value = _gate_and_value(x if bias is None else x + bias, act_method)
    return np.asarray(_activated(gate, act_method) * value)


def _bias_act_error(x: Array, bias: Array | None, act_method: str, dtype: DType) -> Array:
    gate, value = _gate_and_value(x if bias is None else x + bias, act_method)
    step = np.abs(gate) * ops.FORMATS[dtype].eps
    moved = _activated(gate + step, act_method) - _activated(gate - step, act_method)
    activated = np.abs(_activated(gate, act_method))
    rounding = np.abs(moved) / 2 + ops.ulp(activated, dtype)
    error = rounding / ops.FORMATS[dtype].eps + activated + _tail_error(gate, dtype)
    return np.asarray(error * np.abs(value))


def _bias_act_samples(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 48], bias=normal[48])
    for method in (OMITTED, "geglu", "swiglu"):
        yield core(x=normal(0, 3)[2, 3, 16], bias=normal[16], act_method=method)
        yield core(x=ops.uniform(-100, 100)[3, 32], act_method=method)
        yield from (broad(x=normal[2, n], bias=normal[n], act_method=method) for n in (2, 74, 8192))
        yield ops.thorough(x=normal[ops.LONG, 4], bias=normal[4], act_method=method)
    yield broad(x=normal[5, 37], bias=normal[37])
    yield ops.invalid(x=normal[3, 16], act_method="gelus")


def _onnx_bias_act(bias: Tensor | None, act_method: str) -> str | None:
    return "op.BiasGelu(x, bias, domain='com.microsoft')" if bias and act_method == "gelu" else None


OPS = without_lite(
    ops.Op(
        "fused_matmul_bias",
        _matmul_bias,
        _matmul_bias_samples,
        budget=ops.SUMS,
        gradient={"x": _x_gradient, "y": _y_gradient, "bias": lambda dy: _rows(dy).sum(0)},
        conventions=[
            ops.Convention(
                "older releases go through an old operator, which the wheel for plug-ins lacks",
                on="paddle:eager<3.2",
                may_raise=True,
            )
        ],
        paddle=(
            f"{INCUBATE}.fused_matmul_bias(x, y, bias, transpose_x=transpose_x, "
            "transpose_y=transpose_y)"
        ),
        torch=_torch_matmul_bias,
        onnx=_onnx_gemm,
        aliases=("fused_gemm_epilogue", "fused_linear"),
        kernels=("fused_gemm_epilogue",),
    ),
    ops.Op(
        "fused_linear_activation",
        _linear_activation,
        _linear_activation_samples,
        budget=ops.Budget(scale=_linear_activation_error, reason=_ACTIVATED),
        conventions=[
            ops.Convention(
                "no document says which gelu, and GEMM libraries have the one by tanh",
                when=lambda activation: activation == "gelu",
                also=lambda x, y, bias, trans_x, trans_y: _tanh_gelu(
                    _matmul_bias(x, y, bias, trans_x, trans_y)
                ),
            ),
            may_refuse(
                "relu needs a multiple of 128 columns, and gelu of 8",
                lambda bias, activation: bias.size % {"relu": 128, "gelu": 8}.get(activation, 1),
            ),
        ],
        paddle=_paddle_activation,
        torch=_torch_activation,
        onnx=_onnx_activation,
        kernels=("fused_gemm_epilogue",),
    ),
    ops.Op(
        "fused_linear_param_grad_add",
        _param_grad_add,
        _param_grad_add_samples,
        result=lambda dtype, multi_precision: (
            DType.FLOAT32 if multi_precision and dtype in ops.HALVES else dtype
        ),
        budget=ops.SUMS,
        paddle=_paddle_param_grad_add,
    ),
    ops.Op(
        "fused_bias_act",
        _bias_act,
        _bias_act_samples,
        dtypes=KERNEL_FLOATS,
        budget=ops.Budget(scale=_bias_act_error, reason=_ACTIVATED),
        paddle=f"{INCUBATE}.fused_bias_act(x, bias=bias, act_method=act_method)",
        onnx=_onnx_bias_act,
    ),
)
