"""The losses over a class axis: cross_entropy and its relatives, and label_smooth."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Tensor, require
from opfarm_ops.families.layers import gradients_of, layer_ops, sum_scale
from opfarm_ops.families.logits import Softmax
from opfarm_ops.families.losses import class_samples
from opfarm_ops.families.losses.family import CONSTANT_LABELS, Losses, Rounded, loss


def _one_hot(input: Array, label: Array, axis: int, ignore_index: int) -> Array:
    """In the input's shape, with zeros for a label that is ignored."""
    label = label if label.ndim == input.ndim else np.expand_dims(label, axis)
    classes = np.arange(input.shape[axis]).reshape(_along(axis, input.ndim))
    targets = (label == classes) & (label != ignore_index)
    require(label.shape[axis] == 1 and targets.shape == input.shape, "a label for each row")
    require((targets.any(axis, keepdims=True) | (label == ignore_index)).all(), "known classes")
    return np.asarray(targets, np.float64)


def _along(axis: int, ndim: int) -> list[int]:
    return [-1 if at == axis % ndim else 1 for at in range(ndim)]


def _row_weights(targets: Array, weight: Array | None, axis: int) -> Array:
    require(weight is None or weight.shape == (targets.shape[axis],), "a weight for each class")
    by_class = 1 if weight is None else weight.reshape(_along(axis, targets.ndim))
    return np.asarray((targets * by_class).sum(axis, keepdims=True))


def _picked(logs: Rounded, targets: Array, rows: Array, axis: int) -> Rounded:
    """Each row's loss. A class that is not the target may well have a logarithm of -inf."""
    terms = np.where(targets == 0, 0, -targets * logs.values) * rows

    def error(dtype: DType) -> Array:
        carried = np.where(targets == 0, 0, targets * logs.error(dtype)) * rows
        if np.isin(targets, (0, 1)).all():
            return np.asarray(carried.sum(axis, keepdims=True))
        return np.asarray(carried.sum(axis, keepdims=True) + 2 * sum_scale(terms, axis, dtype))

    return Rounded(terms.sum(axis, keepdims=True), error)


def _cross_entropy(
    input: Array,
    label: Array,
    weight: Array | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
    soft_label: bool = False,
    axis: int = -1,
    use_softmax: bool = True,
    label_smoothing: float = 0.0,
) -> Losses:
    require(soft_label == (label.dtype.kind == "f"), "soft labels in floats, hard ones in integers")
    targets = label if soft_label else _one_hot(input, label, axis, ignore_index)
    require(targets.shape == input.shape, "a share for each class")
    live = targets.sum(axis, keepdims=True)
    require(np.isin(live, (0, 1)).all(), "shares that add up to one")
    targets = (1 - label_smoothing) * targets + label_smoothing / input.shape[axis] * live
    rows = _row_weights(targets, weight, axis)
    if use_softmax:
        softmax = Softmax(input, axis)
        logs = Rounded(softmax.logs, softmax.log_error)
        slopes = Rounded(
            np.where(live, rows * (softmax.shares - targets), 0),
            lambda dtype: rows * (softmax.share_error(dtype) + 4 * targets),
        )
    else:
        logs, slopes = Rounded(np.log(input)), Rounded(-rows * targets / input)
    shape = label.shape if label.ndim < input.ndim else None
    by_input = {"input": slopes, "label": Rounded((label_smoothing - 1) * logs.values, logs.error)}
    return Losses(_picked(logs, targets, rows, axis), by_input, reduction, rows, shape)


@dataclass(frozen=True, kw_only=True)
class _WithSoftmax(Losses):
    softmax: Softmax

    def output(self) -> list[Array]:
        return [super().output(), self.softmax.shares]

    def error(self, dtype: DType) -> list[Array]:
        return [super().error(dtype), self.softmax.share_error(dtype)]


def _fused(
    input: Array,
    label: Array,
    soft_label: bool = False,
    ignore_index: int = -100,
    return_softmax: bool = False,
    axis: int = -1,
    numeric_stable_mode: bool = True,
) -> Losses:
    require(label.ndim == input.ndim, "labels of the input's rank")
    losses = _cross_entropy(input, label, None, ignore_index, "none", soft_label, axis)
    if not return_softmax:
        return losses
    parts = {each.name: getattr(losses, each.name) for each in fields(losses)}
    return _WithSoftmax(**parts, softmax=Softmax(input, axis))


def _negative_log_likelihood(
    input: Array,
    label: Array,
    weight: Array | None = None,
    ignore_index: int = -100,
    reduction: str = "mean",
) -> Losses:
    require(label.ndim == input.ndim - 1 > 0, "a label for each row")
    targets = _one_hot(input, label, 1, ignore_index)
    rows = _row_weights(targets, weight, 1)
    each = _picked(Rounded(input), targets, rows, 1)
    return Losses(each, {"input": Rounded(-rows * targets)}, reduction, rows, label.shape)


def _over_all_rows(**given: Any) -> Losses:
    return replace(_cross_entropy(**given), counts=None)


def _nothing_counts(label: Array, ignore_index: int, reduction: str, weight: Array | None) -> bool:
    counted = label[label != ignore_index]
    return reduction == "mean" and not (counted.size if weight is None else weight[counted].any())


def _torch_cross_entropy(input: Tensor, label: Tensor, axis: int, **given: Any) -> str | None:
    spread = given["soft_label"] or given["label_smoothing"]
    # Paddle weighs a row of soft labels as a whole, and torch each of its classes.
    if (given["weight"] and spread) or (spread and not given["use_softmax"]):
        return None
    kept = label.ndim == input.ndim
    scores = f"input.movedim(axis, {min(input.ndim - 1, 1)})"
    labels = f"label{'.squeeze(axis)' * kept}.long()"
    if given["soft_label"]:
        labels = scores.replace("input", "label")
    settings = "weight, ignore_index=ignore_index, reduction=reduction"
    call = f"F.cross_entropy({scores}, {labels}, {settings}, label_smoothing=label_smoothing)"
    if not given["use_softmax"]:
        call = f"F.nll_loss({scores}.log(), {labels}, {settings})"
    return call + ".unsqueeze(axis)" * (kept and given["reduction"] == "none")


def _torch_fused(
    input: Tensor, label: Tensor, axis: int, return_softmax: bool, **given: Any
) -> str:
    plain = {"weight": None, "label_smoothing": 0, "use_softmax": True, "reduction": "none"}
    call = str(_torch_cross_entropy(input, label, axis, **given, **plain))
    call = f"(lambda weight, reduction, label_smoothing: {call})(None, 'none', 0.0)"
    return f"[{call}, F.softmax(input, axis)]" if return_softmax else call


def _onnx_cross_entropy(input: Tensor, label: Tensor, axis: int) -> str | None:
    if input.ndim < 2 or axis % input.ndim != 1 or label.ndim == input.ndim:
        return None
    return f"op.SoftmaxCrossEntropyLoss({_ONNX_ARGUMENTS})"


def _label_smooth(label: Array, prior_dist: Array | None = None, epsilon: float = 0.1) -> Array:
    prior = (
        1 / np.float64(label.shape[-1])
        if prior_dist is None
        else prior_dist.reshape(label.shape[-1])
    )
    return np.asarray((1 - epsilon) * label + epsilon * prior)


_ONNX_ARGUMENTS = "input, label, weight, ignore_index=ignore_index, reduction=reduction"
_EMPTY_MEAN = ops.Convention(
    "a mean over no weight at all is zero in Paddle, and NaN elsewhere",
    on="torch onnxruntime",
    when=lambda label: label.dtype is not None,
    also=lambda out, label, ignore_index, reduction, weight: np.where(
        _nothing_counts(label, ignore_index, reduction, weight), np.nan, out
    ),
    unspecified_gradient=_nothing_counts,
)
_FLOAT32_EPSILON = "epsilon is a float32 attribute"

OPS = layer_ops(
    loss(
        "cross_entropy",
        _cross_entropy,
        class_samples.cross_entropy,
        on_request=("label",),
        conventions=[
            CONSTANT_LABELS,
            _EMPTY_MEAN,
            ops.Convention(
                "Paddle documents that a negative ignore_index takes no row out of the mean",
                on="paddle",
                when=lambda ignore_index, weight: ignore_index < 0 and not weight,
                also=lambda **given: _over_all_rows(**given).output(),
                also_gradient=gradients_of(_over_all_rows, ("input",)),
            ),
        ],
        torch=_torch_cross_entropy,
        onnx=_onnx_cross_entropy,
        kernels=("cross_entropy_with_softmax",),
    ),
    loss(
        "softmax_with_cross_entropy",
        _fused,
        class_samples.fused,
        torch=_torch_fused,
        kernels=("cross_entropy_with_softmax",),
        aliases=("cross_entropy_with_softmax",),
    ),
    loss(
        "nll_loss",
        _negative_log_likelihood,
        class_samples.likelihoods,
        conventions=[_EMPTY_MEAN],
        paddle="F.nll_loss(input, label, weight, ignore_index=ignore_index, reduction=reduction)",
        torch="F.nll_loss(input, label, weight, ignore_index=ignore_index, reduction=reduction)",
        onnx=f"op.NegativeLogLikelihoodLoss({_ONNX_ARGUMENTS})",
    ),
    ops.Op(
        "label_smooth",
        _label_smooth,
        class_samples.smoothings,
        budget=ops.Budget(
            scale=lambda label, out, dtype: ops.single_precision(dtype) * (label + out),
            reason=_FLOAT32_EPSILON,
        ),
        gradient={"label": lambda dy, epsilon: (1 - epsilon) * dy},
        gradient_budget=ops.Budget(
            scale=lambda dy, dtype: ops.single_precision(dtype) * dy, reason=_FLOAT32_EPSILON
        ),
        torch=ops.NO_CALL,
    ),
)
