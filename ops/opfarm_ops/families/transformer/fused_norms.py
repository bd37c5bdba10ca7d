"""Norms that first add a bias and a residual. With a residual, they give that sum back too."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, Tensor, broad, core, normal, smoke
from opfarm_ops.families.layers import model_op
from opfarm_ops.families.mean_variance import Standardizing
from opfarm_ops.families.tiling import few_addends, large
from opfarm_ops.families.transformer.family import INCUBATE, KERNEL_FLOATS, without_lite

_PARAMETERS = {"x": "x", "norm_weight": "weight", "norm_bias": "bias"}
_REASON = "the input is a rounded sum, the statistics are sums, and subtracting the mean cancels"


@dataclass(frozen=True)
class _ResidualNorm:
    """`sum_error` is that of the norm's input, and None if nothing was added to `x`."""

    norm: Standardizing
    sum_error: Array | None

    @property
    def _only_adds(self) -> bool:
        return self.norm.weight is None and self.norm.bias is None

    def output(self) -> Any:
        if self._only_adds:
            return self.norm.x
        return self.norm.output() if self.sum_error is None else [self.norm.output(), self.norm.x]

    def error(self, dtype: DType) -> Any:
        norm = self.norm
        if self.sum_error is None:
            return norm.error(dtype)
        if self._only_adds:
            return self.sum_error
        spread = np.sqrt(norm.variance + norm.epsilon)
        errors = self.sum_error.reshape(norm.view) / spread
        sizes = np.abs(norm.x.reshape(norm.view) - norm.mean) / spread
        moved = errors + errors.mean(1, keepdims=True) * norm.centred
        moved += sizes * (sizes * errors).mean(1, keepdims=True)
        gain = 1 if norm.weight is None else np.abs(norm.weight)
        return [norm.error(dtype) + (moved * gain).reshape(norm.x.shape), self.sum_error]

    def gradient(self, wrt: str, dy: Array) -> Array:
        ops.require(self.sum_error is None, "no residual, since Paddle has no gradient for it")
        return self.norm.gradient(_PARAMETERS[wrt], dy)

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        return self.norm.gradient_error(_PARAMETERS[wrt], dy, dtype)


def _residual_norm(
    x: Array,
    weight: Array | None,
    shift: Array | None,
    epsilon: float,
    axis: int,
    bias: Array | None,
    residual: Array | None,
    centred: bool,
) -> _ResidualNorm:
    ops.require(0 < abs(axis) < x.ndim, "axes on both sides of begin_norm_axis")
    view = math.prod(x.shape[:axis]), math.prod(x.shape[axis:])
    vectors = [each for each in (weight, shift) if each is not None]
    ops.require(all(each.shape == view[1:] for each in vectors), "parameters for each feature")
    sum_error = None
    if residual is None:
        ops.require(bias is None and vectors, "a residual, without which kernels add nothing")
    else:
        ops.require(residual.shape == x.shape, "a residual of the input's shape")
        ops.require(bias is None or bias.shape == x.shape[axis:], "a bias of the normalized shape")
        terms = [x, residual] if bias is None else [x, residual, bias]
        x, sum_error = np.asarray(sum(terms)), np.asarray(sum(map(np.abs, terms)))
    norm = Standardizing(x, view, (1,), (1,), weight, shift, epsilon, centred=centred)
    return _ResidualNorm(norm, sum_error)


def _rms(
    x: Array,
    norm_weight: Array,
    norm_bias: Array | None,
    epsilon: float,
    begin_norm_axis: int = 1,
    bias: Array | None = None,
    residual: Array | None = None,
) -> _ResidualNorm:
    return _residual_norm(
        x, norm_weight, norm_bias, epsilon, begin_norm_axis, bias, residual, False
    )


def _layer(
    x: Array,
    norm_weight: Array | None,
    norm_bias: Array | None,
    epsilon: float,
    residual_alpha: float = 1.0,
    begin_norm_axis: int = 1,
    bias: Array | None = None,
    residual: Array | None = None,
) -> _ResidualNorm:
    scaled = None if residual is None else residual_alpha * residual
    return _residual_norm(x, norm_weight, norm_bias, epsilon, begin_norm_axis, bias, scaled, True)


def _samples(is_layer_norm: bool, dtype: DType) -> Samples:
    """A layer norm's parameters are float32, whatever its input is."""
    held = DType.FLOAT32 if is_layer_norm and dtype in ops.HALVES else None

    def call(shape: ops.Shape, axis: int = 1, filling: ops.Values = normal) -> dict[str, Any]:
        width = math.prod(shape[axis:])
        return {
            "x": filling[shape],
            "norm_weight": ops.nonzero[width].of(held),
            "norm_bias": normal[width].of(held),
            "epsilon": 1e-5,
            "begin_norm_axis": OMITTED if axis == 1 else axis,
        }

    def with_residual(tier: ops.Tier, shape: ops.Shape, axis: int = 1, **more: Any) -> ops.Sample:
        return tier(**call(shape, axis) | {"residual": normal[shape]} | more).forward_only

    yield smoke(**call((3, 37)))
    yield with_residual(smoke, (3, 37), bias=normal[37], norm_bias=None)
    yield with_residual(core, (2, 3, 16), 2)
    yield with_residual(core, (2, 3, 4), bias=normal[3, 4])
    yield core(**call((4, 8), filling=normal(0, 0.05)) | {"epsilon": 2**-10, "norm_bias": None})
    # A large mean with a small spread, no spread at all, and squares past float16.
    for filling in (normal(30 if dtype in ops.HALVES else 3000, 1), ops.const(0), normal(0, 500)):
        yield broad(**call((3, 37), filling=filling))
    yield from (with_residual(broad, (2, n), norm_bias=None) for n in (1, 64, 129))
    for rows, width in ((2, 4096), (3, 5121), (300, 8)):
        yield large(dtype)(**call((rows, width), filling=few_addends(width, dtype)))
    yield ops.thorough(**call((ops.LONG, 2)))
    if is_layer_norm:
        yield with_residual(core, (3, 37), residual_alpha=0.75)
        only_adds = {"norm_weight": None, "norm_bias": None, "residual_alpha": -1.5}
        yield with_residual(core, (3, 37), 1, bias=normal[37], **only_adds)
    else:
        yield broad(**call((2, 3, 16), -1))


def _results(residual: Tensor | None, norm_weight: Tensor | None, norm_bias: Tensor | None) -> str:
    return "[:2]" if residual and (norm_weight or norm_bias) else "[0]"


def _paddle(function: str, more: str, **given: Any) -> str:
    return (
        f"{INCUBATE}.{function}(x, norm_weight, norm_bias, epsilon, {more}, "
        "bias=bias, residual=residual)"
    ) + _results(given["residual"], given["norm_weight"], given["norm_bias"])


def _onnx(is_layer_norm: bool, x: Tensor, begin_norm_axis: int, **given: Any) -> str | None:
    """ONNX Runtime's own operators. They need a residual, and normalize the last axis."""
    shift, is_last = given["norm_bias"], begin_norm_axis == x.ndim - 1
    is_plain = given.get("residual_alpha", 1) == 1 and (is_layer_norm or not shift)
    if not (given["residual"] and given["norm_weight"] and is_last and is_plain):
        return None
    node, inputs = "SkipSimplifiedLayerNormalization", "norm_weight"
    if is_layer_norm:
        node = "SkipLayerNormalization"
        inputs = f"op.CastLike(norm_weight, x), {'op.CastLike(norm_bias, x)' if shift else None}"
    more = "epsilon=epsilon, domain='com.microsoft', outputs=4"
    return f"op.{node}(x, residual, {inputs}, bias, {more})[::3]"


_fused_norm = partial(model_op, reason=_REASON, dtypes=KERNEL_FLOATS)

OPS = without_lite(
    _fused_norm(
        "fused_rms_norm",
        _rms,
        partial(_samples, False),
        tuple(_PARAMETERS),
        conventions=[
            ops.refused(
                "a negative axis came with Paddle 3.3",
                "paddle<3.3",
                lambda begin_norm_axis: begin_norm_axis < 0,
            )
        ],
        paddle=partial(_paddle, "fused_rms_norm", "begin_norm_axis"),
        onnx=partial(_onnx, False),
        aliases=("fused_rms_norm_quant",),
        # Before Paddle 3.3, the kernel was called rms_norm.
        kernels=("fused_rms_norm_quant", "rms_norm"),
    ),
    _fused_norm(
        "fused_layer_norm",
        _layer,
        partial(_samples, True),
        (),
        paddle=partial(
            _paddle,
            "fused_layer_norm",
            "residual_alpha=residual_alpha, begin_norm_axis=begin_norm_axis",
        ),
        onnx=partial(_onnx, True),
        aliases=("fused_bias_residual_layernorm",),
        kernels=("fused_bias_residual_layernorm",),
    ),
)
