"""layer_norm, rms_norm, group_norm, instance_norm and batch_norm."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Tensor
from opfarm_ops.families.layers import (
    is_last,
    layer_ops,
    onnx_format,
    reference_of,
    to_first,
    torch_format,
)
from opfarm_ops.families.mean_variance import Standardizing, norm_layer
from opfarm_ops.families.normalization import norm_samples


def _layer(
    x: Array,
    last: int,
    weight: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-5,
) -> Standardizing:
    """Over the `last` axes. The parameters are flat, as Paddle's are."""
    ops.require(x.ndim >= last, "enough axes")
    view = math.prod(x.shape[:-last]), math.prod(x.shape[-last:])
    return Standardizing(x, view, (1,), (1,), weight, bias, epsilon)


def _rms(x: Array, last: int, weight: Array | None = None, epsilon: float = 1e-5) -> Standardizing:
    return replace(_layer(x, last, weight, None, epsilon), centred=False)


def _planes(x: Array, data_format: str) -> tuple[int, int, int]:
    ops.require(x.ndim in (2, len(data_format)), "the rank that the format names")
    batch, channels, *extents = to_first(x, data_format).shape
    return batch, channels, math.prod(extents)


def _group(
    x: Array,
    num_groups: int,
    epsilon: float = 1e-5,
    weight: Array | None = None,
    bias: Array | None = None,
    data_format: str = "NCHW",
) -> Standardizing:
    batch, channels, pixels = _planes(x, data_format)
    view = batch, num_groups, channels // num_groups, pixels
    return Standardizing(x, view, (2, 3), (1, 2), weight, bias, epsilon, data_format)


def _instance(
    x: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
) -> Standardizing:
    view = _planes(x, data_format)
    ops.require(view[2] > 1, "more than one pixel")
    return Standardizing(
        x, view, (2,), (1,), weight, bias, epsilon, data_format, wide_parameters=True
    )


@dataclass(frozen=True, kw_only=True)
class _Tracking(Standardizing):
    """A batch norm that also gives its running mean and variance, as the call leaves them."""

    running: tuple[Array, Array]
    momentum: float
    unbiased: bool = False

    def output(self) -> list[Array]:
        moved = [
            self.momentum * old + (1 - self.momentum) * new
            for old, new in zip(self.running, self._seen(), strict=True)
        ]
        return [super().output(), *moved]

    def error(self, dtype: DType) -> list[Array]:
        # The statistics are at least float32, and the momentum is at most that.
        held = dtype if dtype is DType.FLOAT64 else DType.FLOAT32
        (mean, variance), (old_mean, old_variance) = self._seen(), self.running
        rounding = 2 + ops.single_precision(held)
        slack = 1 / ops.accumulator(dtype)
        centre = self.centre_error(dtype).ravel() * np.sqrt(variance + self.epsilon) * slack
        spread = 2 * self.spread_error(dtype).ravel() * variance * slack
        return [
            super().error(dtype),
            centre + rounding * (np.abs(old_mean) + np.abs(mean)),
            spread + rounding * (old_variance + variance),
        ]

    def _seen(self) -> tuple[Array, Array]:
        correction = self.count / (self.count - 1) if self.unbiased and not self.statistics else 1
        return self.mean.ravel(), self.variance.ravel() * correction


def _batch(
    x: Array,
    mean: Array,
    variance: Array,
    weight: Array | None = None,
    bias: Array | None = None,
    training: bool = False,
    momentum: float = 0.9,
    epsilon: float = 1e-5,
    data_format: str = "NCHW",
    use_global_stats: bool | None = None,
    updated: bool = False,
) -> Standardizing:
    """With `updated`, the call returns the running statistics too."""
    view = _planes(x, data_format)
    ops.require(mean.shape == variance.shape == view[1:2], "statistics for each channel")
    ops.require(view[0] * view[2] != 1, "more than one value in a channel")
    statistics = None if training and not use_global_stats else (mean, variance)
    fields = x, view, (0, 2), (1,), weight, bias, epsilon, data_format, statistics
    if updated:
        return _Tracking(*fields, running=(mean, variance), momentum=momentum)
    return Standardizing(*fields, wide_parameters=True)


def _unbiased(**given: Any) -> Standardizing:
    tracking = _batch(**given)
    assert isinstance(tracking, _Tracking)
    return replace(tracking, unbiased=True)


def _on_copies(call: str, updated: bool) -> str:
    """Training writes to the running statistics, and a call must leave its inputs alone."""
    outputs = f"[{call}, m, v]" if updated else call
    return f"(lambda m, v: {outputs})(mean.clone(), variance.clone())"


def _inference_operator(data_format: str) -> str:
    """As a saved model holds it. Only this form selects the kernel `batch_norm_infer`."""
    inputs = "{'X': x, 'Scale': weight, 'Bias': bias, 'Mean': m, 'Variance': v}"
    wanted = "{'Y': None, 'MeanOut': m, 'VarianceOut': v}"
    layout = "NHWC" if is_last(data_format) else "NCHW"
    attributes = f"is_test=True, epsilon=epsilon, data_layout={layout!r}"
    return f"legacy('batch_norm', {inputs}, {wanted}, {attributes})[0]"


def _paddle_batch(target: ops.Target, wrt: tuple[str, ...], updated: bool, **given: Any) -> str:
    is_saved_model = not (wrt or updated or given["training"]) and given["weight"] and given["bias"]
    if is_saved_model and target.runtime == "paddle" and target.mode == "legacy":
        return _on_copies(_inference_operator(given["data_format"]), updated)
    call = (
        "F.batch_norm(x, m, v, weight=weight, bias=bias, training=training, momentum=momentum, "
        "epsilon=epsilon, data_format=data_format, use_global_stats=use_global_stats)"
    )
    return _on_copies(call, updated)


def _torch_batch(training: bool, use_global_stats: bool, data_format: str, updated: bool) -> str:
    learning = training and not use_global_stats
    call = f"F.batch_norm({{x}}, m, v, weight, bias, {learning}, 1 - momentum, epsilon)"
    return _on_copies(torch_format(call, data_format), updated)


def _onnx_batch(x: Tensor, weight: Tensor | None, bias: Tensor | None, **given: Any) -> str | None:
    if not (weight and bias):
        return None
    # ONNX Runtime trains the statistics in place too, and would optimize an Identity away.
    copies = "op.Neg(op.Neg(mean)), op.Neg(op.Neg(variance))"
    call = f"op.BatchNormalization({{x}}, weight, bias, {copies}, epsilon=epsilon"
    if not given["training"] or given["use_global_stats"]:
        return None if given["updated"] else onnx_format(call + ")", x.ndim, given["data_format"])
    call += ", momentum=momentum, training_mode=1, outputs=3)"
    if not given["updated"]:
        return onnx_format(call + "[0]", x.ndim, given["data_format"])
    return None if is_last(given["data_format"]) else call.format(x="x")


def _onnx_planes(
    call: str, x: Tensor, weight: Tensor, bias: Tensor, data_format: str
) -> str | None:
    return onnx_format(call, x.ndim, data_format) if weight and bias else None


def _onnx_group(
    x: Tensor, weight: Tensor, bias: Tensor, data_format: str, dtype: DType
) -> str | None:
    # By default ONNX takes the statistics in float32, even of a float64 input.
    stash = ", stash_type=dtype" * (dtype is DType.FLOAT64)
    call = (
        f"op.GroupNormalization({{x}}, weight, bias, num_groups=num_groups, epsilon=epsilon{stash})"
    )
    return _onnx_planes(call, x, weight, bias, data_format)


def _shaped(name: str, x: Tensor, last: int, parameter: Tensor | None) -> str:
    """torch's parameters have the shape of the normalized axes. One that misfits is left flat."""
    fits = parameter and last > 1 and parameter.size == math.prod(x.shape[-last:])
    return f"{name}.reshape({list(x.shape[-last:])})" if fits else name


def _onnx_last_axes(
    node: str, x: Tensor, last: int, weight: Tensor, bias: Tensor | None = None
) -> str | None:
    if not weight:
        return None
    names = ["weight", "bias"] if bias else ["weight"]
    if last > 1:
        names = [f"op.Reshape({name}, np.array({list(x.shape[-last:])}))" for name in names]
    return f"op.{node}(x, {', '.join(names)}, axis={-last}, epsilon=epsilon)"


OPS = layer_ops(
    norm_layer(
        "layer_norm",
        _layer,
        partial(norm_samples.over_last_axes, True),
        paddle=lambda x, last: (
            f"F.layer_norm(x, {list(x.shape[-last:])}, weight=weight, bias=bias, epsilon=epsilon)"
        ),
        torch=lambda x, last, weight, bias: (
            f"F.layer_norm(x, {list(x.shape[-last:])}, {_shaped('weight', x, last, weight)}, "
            f"{_shaped('bias', x, last, bias)}, epsilon)"
        ),
        onnx=partial(_onnx_last_axes, "LayerNormalization"),
    ),
    norm_layer(
        "rms_norm",
        _rms,
        partial(norm_samples.over_last_axes, False),
        paddle=lambda x, last: (
            f"F.rms_norm(x, {list(x.shape[-last:])}, weight=weight, eps=epsilon)[0]"
            if last == 1
            else None
        ),
        torch=lambda x, last, weight: (
            f"F.rms_norm(x, {list(x.shape[-last:])}, {_shaped('weight', x, last, weight)}, epsilon)"
        ),
        onnx=partial(_onnx_last_axes, "RMSNormalization"),
    ),
    norm_layer(
        "group_norm",
        _group,
        norm_samples.groups,
        torch=partial(torch_format, "F.group_norm({x}, num_groups, weight, bias, epsilon)"),
        onnx=_onnx_group,
    ),
    norm_layer(
        "instance_norm",
        _instance,
        norm_samples.instances,
        paddle="F.instance_norm(x, weight=weight, bias=bias, eps=epsilon, data_format=data_format)",
        torch=partial(torch_format, "F.instance_norm({x}, weight=weight, bias=bias, eps=epsilon)"),
        onnx=partial(
            _onnx_planes,
            "op.InstanceNormalization({x}, op.CastLike(weight, x), op.CastLike(bias, x), "
            "epsilon=epsilon)",
        ),
    ),
    norm_layer(
        "batch_norm",
        _batch,
        norm_samples.batches,
        result=lambda mean, updated: [None, mean.dtype, mean.dtype] if updated else None,
        conventions=[
            ops.Convention(
                "torch keeps the unbiased variance",
                on="torch",
                when=lambda updated: updated,
                reference=reference_of(_unbiased),
            )
        ],
        paddle=_paddle_batch,
        torch=_torch_batch,
        onnx=_onnx_batch,
        kernels=("batch_norm", "batch_norm_infer"),
    ),
)
