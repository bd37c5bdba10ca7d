"""torch's calls that an op's own spelling does not show, because it computes their arguments."""

from collections.abc import Iterator
from typing import Any

from opfarm_cli.tracing.operands import with_axes_swapped
from opfarm_cli.tracing.readings import Reading, reading
from opfarm_ops.families.layers import CHANNELS_FIRST
from opfarm_runner.tracing.records import HOST, TensorInfo

_SAME_IN_TORCH = {
    "absolute": "abs",
    "clip": "clamp",
    "concat": "cat",
    "concatenate": "cat",
    "divide": "div",
    "true_divide": "div",
    "multiply": "mul",
    "subtract": "sub",
    "negative": "neg",
    "movedim": "moveaxis",
    "swapaxes": "transpose",
    "mm": "matmul",
    "inverse": "linalg.inv",
    "__eq__": "eq",
    "__and__": "bitwise_and",
    "__or__": "bitwise_or",
    "__xor__": "bitwise_xor",
    "__invert__": "bitwise_not",
    "__floordiv__": "floor_divide",
    "__matmul__": "matmul",
}
SYNONYMS = {
    **{f"torch.{name}": f"torch.{other}" for name, other in _SAME_IN_TORCH.items()},
    **{f"torch.{name}": f"F.{name}" for name in ("relu", "softmax", "log_softmax")},
    **{f"torch.{name}": f"torch.special.{name}" for name in ("erfc", "exp2", "i0", "xlogy")},
}
_CASTS = ("float", "double", "half", "bfloat16", "long", "int", "short", "char", "byte", "bool")
# The recorder leaves the rate out. With this one, a parameter's rounding hides little of an update.
_RATE = 0.375


def _swapped(x: TensorInfo, one: int, other: int) -> list[int]:
    axes = list(range(len(x.shape)))
    axes[one], axes[other] = axes[other], axes[one]
    return axes


def _sections(x: TensorInfo, size: Any, axis: int) -> Any:
    if not isinstance(size, int):
        return size
    extent = x.shape[axis]
    return [min(size, extent - start) for start in range(0, extent, size)]


def _rms_epsilon(x: TensorInfo, epsilon: float | None) -> float:
    """By default, that of the dtype in which torch computes."""
    if epsilon is not None:
        return epsilon
    return 2.0**-52 if x.dtype == "float64" else 2.0**-23


def _channels_first(x: TensorInfo) -> str:
    return CHANNELS_FIRST[len(x.shape) - 2]


def _padding(padding: Any) -> Any:
    return padding.upper() if isinstance(padding, str) else _extents(padding)


def _extents(extents: Any) -> Any:
    """In torch, a list of one extent holds for every axis."""
    return extents[0] if isinstance(extents, list | tuple) and len(extents) == 1 else extents


def _layers(axes: int) -> Iterator[Reading]:
    steps = {
        "stride": lambda stride: _extents(stride),
        "padding": lambda padding: _padding(padding),
        "dilation": lambda dilation: _extents(dilation),
    }
    window = {
        "stride": lambda stride: _extents(stride) or None,
        "padding": steps["padding"],
        "kernel_size": lambda kernel_size: _extents(kernel_size),
    }

    def is_batch(x: TensorInfo) -> bool:
        return len(x.shape) == axes + 2

    yield Reading(
        f"F.conv{axes}d(x, weight, bias, stride, padding, dilation, groups)",
        f"conv{axes}d",
        is_batch,
        steps,
    )
    yield Reading(
        f"F.conv_transpose{axes}d(x, weight, bias, stride, padding, output_padding, groups,"
        " dilation)",
        f"conv{axes}d_transpose",
        is_batch,
        steps | {"output_padding": lambda output_padding: _extents(output_padding)},
    )
    for form in ("", "_with_indices"):
        yield Reading(
            f"F.max_pool{axes}d{form}(x, kernel_size, stride=stride, padding=padding,"
            " dilation=dilation, ceil_mode=ceil_mode, return_indices=return_mask)",
            f"max_pool{axes}d",
            is_batch,
            window | {"dilation": steps["dilation"]},
        )
        yield reading(
            f"F.adaptive_max_pool{axes}d{form}(x, output_size, return_indices=return_mask)",
            f"adaptive_max_pool{axes}d",
        )
    yield reading(f"F.dropout{axes}d(x, p, training)", "dropout_nd", is_batch, axis=[0, 1])
    yield Reading(
        f"F.avg_pool{axes}d(x, kernel_size, stride, padding, ceil_mode, counts_padding)",
        f"avg_pool{axes}d",
        is_batch,
        window | {"exclusive": lambda counts_padding: not counts_padding},
    )


def _optimizer(function: str, op: str, arguments: str, when: Any = None, **more: Any) -> Reading:
    common = (
        "params=param, grads=grad, implementation=implementation, maximize=maximize,"
        " has_sparse_grad=_sparse, has_complex=_complex, capturable=_capturable,"
        " differentiable=_differentiable, grad_scale=_scale, found_inf=_found"
    )
    return reading(
        f"torch.optim.{function}_({common}, {arguments})",
        op,
        lambda **given: (
            not (given["_differentiable"] or given["_scale"] or given["_found"])
            and (when is None or when(given))
        ),
        grads=lambda grad: [grad],
        learning_rate=_RATE,
        **more,
    )


_SGD = "weight_decay=l2_decay, momentum_buffer_list=velocity, momentum=mu, dampening=dampening"
_BETAS = "state_steps=step, beta1=beta1, beta2=beta2, eps=epsilon"
_ADAM = (
    f"{_BETAS}, exp_avgs=moment1, exp_avg_sqs=moment2, max_exp_avg_sqs=moment2_max, amsgrad=_ams,"
    " decoupled_weight_decay=decoupled"
)
_DECAYED = "state_steps=step, weight_decay=l2_decay, eps=epsilon"
_OPTIMIZERS = [
    _optimizer("sgd", "sgd", f"{_SGD}, nesterov=False", lambda given: not given["mu"]),
    _optimizer("sgd", "momentum", f"{_SGD}, nesterov=use_nesterov", lambda given: given["mu"]),
    _optimizer(
        "adam", "adam", f"{_ADAM}, weight_decay=l2_decay", lambda given: not given["decoupled"]
    ),
    _optimizer(
        "adam",
        "adamw",
        f"{_ADAM}, weight_decay=coeff",
        lambda given: given["decoupled"],
        with_decay=True,
    ),
    _optimizer("adagrad", "adagrad", f"{_DECAYED}, state_sums=moment, lr_decay=0"),
    _optimizer(
        "adadelta",
        "adadelta",
        f"{_DECAYED}, square_avgs=avg_squared_grad, acc_deltas=avg_squared_update, rho=rho",
    ),
    _optimizer(
        "rmsprop",
        "rmsprop",
        f"{_DECAYED}, square_avgs=mean_square, grad_avgs=mean_grad, momentum_buffer_list=moment,"
        " alpha=decay, momentum=momentum, centered=centered",
        # The catalog always passes this state, which torch reads only if it is in use.
        mean_grad=lambda mean_square: mean_square,
        moment=lambda mean_square: mean_square,
    ),
    _optimizer(
        "adamax", "adamax", f"{_BETAS}, exp_avgs=moment, exp_infs=inf_norm, weight_decay=l2_decay"
    ),
]


def _from_result(pattern: str, op: str, **more: Any) -> Reading:
    return reading(pattern, op, shape=lambda result: list(result.shape), **more)


def _like(result: TensorInfo) -> TensorInfo:
    return TensorInfo(result.shape, result.dtype)


_CREATION = [
    # Zeros have a kernel of their own, `zero_`. Every other number is written by `fill_`.
    reading("torch.zeros(_shape, dtype=dtype)", "zeros_like", x=_like),
    reading("_x.new_zeros(_shape, dtype=dtype)", "zeros_like", x=_like),
    reading("_x.zero_()", "zeros_like", lambda result: not result.strides, x=_like),
    _from_result("torch.ones(_shape, dtype=dtype)", "full", fill_value=1),
    _from_result("_x.new_ones(_shape, dtype=dtype)", "full", fill_value=1),
    _from_result("_x.new_full(_shape, fill_value, dtype=dtype)", "full"),
    _from_result("torch.randn(_shape, dtype=dtype)", "gaussian"),
    _from_result("torch.randn_like(_x, dtype=dtype)", "gaussian"),
    _from_result("_x.normal_(mean, std)", "gaussian"),
    _from_result("torch.rand(_shape, dtype=dtype)", "uniform", min=0.0, max=1.0),
    _from_result("torch.rand_like(_x, dtype=dtype)", "uniform", min=0.0, max=1.0),
    _from_result("_x.uniform_(min, max)", "uniform"),
    reading("torch.randint(high, shape, dtype=dtype)", "randint", low=0),
    reading("torch.arange(start, end, dtype=dtype)", "arange"),
    reading("torch.eye(num_rows, dtype=dtype)", "eye"),
    reading("torch.eye(num_rows, num_columns, dtype=dtype)", "eye"),
    *(
        reading(f"torch.{name}(x, dtype=dtype)", "assign_value", lambda x: x.kind == HOST)
        for name in ("tensor", "as_tensor")
    ),
]
_LAYOUTS = [
    reading("x.__getitem__(key)", "getitem"),
    reading("x.clone().__setitem__(key, value)", "setitem"),
    reading("x.clone().copy_(value)", "setitem", key=...),
    reading(
        "x.select(at, index)",
        "getitem",
        key=lambda x, at, index: (*[slice(None)] * range(len(x.shape))[at], index),
    ),
    reading("x.contiguous()", "contiguous", perm=lambda x: [*range(len(x.shape))], step=1),
    reading("x.transpose(one, other)", "transpose", perm=_swapped),
    *(
        reading(f"x.{name}()", "transpose", perm=lambda x: [*range(len(x.shape))][::-1])
        for name in "tT"
    ),
    reading("x.mT()", "transpose", perm=lambda x: _swapped(x, -1, -2)),
    reading("x.view_as(like)", "view", shape=lambda like: list(like.shape)),
    reading("x.reshape_as(like)", "reshape", shape=lambda like: list(like.shape)),
    reading("x.repeat(repeat_times)", "tile"),
    reading("torch.unsqueeze(x, axis)", "unsqueeze"),
    reading("torch.flip(x, axis)", "flip"),
    reading("torch.split(x, size, axis)", "split", num_or_sections=_sections),
    reading("torch.index_select(x, axis, index)", "index_select"),
    reading("torch.gather(x, axis, indices)", "take_along_axis", broadcast=False),
    reading("torch.scatter(x, axis, indices, values)", "put_along_axis", broadcast=False),
    reading(
        "F.pad(x, sides, 'constant', filling)",
        "pad",
        pad=lambda x, sides: [
            side
            for at in reversed(range(len(x.shape)))
            for side in sides[2 * at : 2 * at + 2] or (0, 0)
        ],
        value=lambda filling: filling or 0.0,
    ),
    *(reading(f"x.{name}()", "cast") for name in _CASTS),
    reading("x.type_as(_like)", "cast"),
    reading("x.type(variant)", "cast"),
    *(
        reading(f"x.to({each})", "cast", lambda x, result: x.dtype != result.dtype)
        for each in ("variant", "dtype=variant", "_device, variant", "_device, dtype=variant")
    ),
]
_ARITHMETIC = [
    reading("torch.add(x, y, alpha=alpha)", "add"),
    reading("torch.sub(x, y, alpha=alpha)", "subtract"),
    reading("torch.mul(x, y)", "multiply"),
    reading("torch.div(x, y, rounding_mode=rounding_mode)", "divide"),
    reading("torch.floor_divide(x, y)", "floor_divide"),
    reading("y.__rsub__(x)", "subtract"),
    reading("y.__rdiv__(x)", "divide"),
    reading("y.__rfloordiv__(x)", "floor_divide"),
    reading("torch.count_nonzero(x, axis)", "count_nonzero"),
    reading("torch.linalg.cross(x, y, dim=axis)", "cross"),
    reading("torch.nonzero(x)", "nonzero"),
    reading("y.__rpow__(x)", "pow"),
    reading("x.where(condition, y)", "where"),
    *(reading(f"torch.{op}(x)", op) for op in ("max", "min")),
    *(
        reading(f"torch.{op[:3]}(x, y)", op, lambda y: isinstance(y, TensorInfo))
        for op in ("maximum", "minimum")
    ),
    *(
        reading(
            f"torch.{op}(x, axis, correction=lost, keepdim=keepdim)",
            op,
            lambda lost: lost in (None, 0, 1),
            unbiased=lambda lost: lost != 0,
        )
        for op in ("var", "std")
    ),
    reading("torch.var(x, axis, correction=correction, keepdim=keepdim)", "var"),
    *(reading(f"torch.{op}(x, axis, unbiased, keepdim)", op) for op in ("var", "std")),
    reading("torch.logsumexp(x, axis, keepdim)", "logsumexp"),
    reading(
        "torch.norm(x, order, axis, keepdim)",
        "vector_norm",
        lambda order: order != "nuc",
        p=lambda order: 2 if order in ("fro", None) else order,
    ),
    reading("torch.outer(x, y)", "outer"),
    reading("torch.equal(x, y)", "equal_all"),
    reading("torch.allclose(x, y, rtol, atol, equal_nan)", "allclose"),
]
_LAYERS = [
    *(each for axes in (1, 2, 3) for each in _layers(axes)),
    reading(
        "F.linear(x, weight, bias)", "linear", weight=lambda weight: with_axes_swapped(weight, 0, 1)
    ),
    reading(
        "F.batch_norm(x, mean, variance, weight, bias, training, share, epsilon)",
        "batch_norm",
        momentum=lambda share: 1 - share,
        updated=lambda training: training,
        data_format=_channels_first,
    ),
    reading(
        "F.local_response_norm(x, size, alpha, beta, k)",
        "local_response_norm",
        data_format=_channels_first,
    ),
    reading("F.unfold(x, kernel_sizes, dilations, paddings, strides)", "unfold"),
    reading("F.fold(x, output_sizes, kernel_sizes, dilations, paddings, strides)", "fold"),
    reading("F.one_hot(x, _classes)", "one_hot", num_classes=lambda result: result.shape[-1]),
    reading(
        "F.layer_norm(x, shape, weight, bias, epsilon)",
        "layer_norm",
        lambda shape: len(shape) == 1,
        last=1,
    ),
    reading(
        "F.rms_norm(x, shape, weight, epsilon)",
        "rms_norm",
        lambda shape: len(shape) == 1,
        last=1,
        epsilon=_rms_epsilon,
    ),
    reading("F.gelu(x, approximate=form)", "gelu", approximate=lambda form: form == "tanh"),
    reading(
        "F.scaled_dot_product_attention(query, key, value, attn_mask, 0.0, is_causal, scale=scale,"
        " enable_gqa=_grouped)",
        "scaled_dot_product_attention",
        query=lambda query: with_axes_swapped(query, -3, -2),
        key=lambda key: with_axes_swapped(key, -3, -2),
        value=lambda value: with_axes_swapped(value, -3, -2),
    ),
    reading(
        "F.cross_entropy(input, label, weight, ignore_index=ignore_index, reduction=reduction,"
        " label_smoothing=label_smoothing)",
        "cross_entropy",
        axis=lambda input: 1 if len(input.shape) > 2 else -1,
        soft_label=lambda label: label.dtype != "int64",
    ),
]
READINGS = [*_CREATION, *_LAYOUTS, *_ARITHMETIC, *_LAYERS, *_OPTIMIZERS]
