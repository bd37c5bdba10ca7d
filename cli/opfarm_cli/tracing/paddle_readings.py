"""Paddle's calls that no op's spelling shows: operators, and kernels that are called directly."""

from collections.abc import Iterator
from typing import Any

from opfarm_cli.tracing.readings import Reading, reading

SYNONYMS = {
    "paddle.sigmoid": "F.sigmoid",
    "paddle.clone": "paddle.assign",
    "paddle.astype": "paddle.cast",
    "paddle.mod": "paddle.remainder",
}
_OPERATORS = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "div": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "pow",
    "matmul": "matmul",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
    "eq": "equal",
    "ne": "not_equal",
    "lt": "less_than",
    "le": "less_equal",
    "gt": "greater_than",
    "ge": "greater_equal",
}
_BINARY_KERNELS = ("add", "subtract", "multiply", "divide", "maximum", "minimum")
_ADAM = (
    "param, grad, learning_rate, moment1, moment2, moment2_max, beta1_pow, beta2_pow, master_param,"
    " skip_update, beta1, beta2, epsilon, {}lazy_mode, _rows, _is_mixed, use_global_beta_pow, _ams"
)
_RATE_AND_MASTER = "learning_rate, master_param"
# The arguments of each operator. A flag such as `_is_mixed` only says that an input is given.
_OPTIMIZERS = {
    "sgd": "param, learning_rate, grad, master_param, _is_mixed",
    "momentum": f"param, grad, velocity, {_RATE_AND_MASTER}, mu, use_nesterov,"
    " regularization_method, regularization_coeff, _is_mixed, rescale_grad",
    "adam": _ADAM.format(""),
    "adamw": _ADAM.format("lr_ratio, coeff, with_decay, "),
    "adagrad": f"param, grad, moment, {_RATE_AND_MASTER}, epsilon, _is_mixed",
    "adadelta": f"param, grad, avg_squared_grad, avg_squared_update, {_RATE_AND_MASTER}, rho,"
    " epsilon, _is_mixed",
    "rmsprop": "param, mean_square, grad, moment, learning_rate, mean_grad, master_param, epsilon,"
    " decay, momentum, centered, _is_mixed",
    "adamax": "param, grad, learning_rate, moment, inf_norm, beta1_pow, master_param, beta1, beta2,"
    " epsilon, _is_mixed",
    "lamb": "param, grad, learning_rate, moment1, moment2, beta1_pow, beta2_pow, master_param,"
    " skip_update, weight_decay, beta1, beta2, epsilon, always_adapt, _is_mixed",
}


def _kernel(call: str, op: str, when: Any = None, **computed: Any) -> Reading:
    return reading(f"paddle._C_ops.{call}", op, when, **computed)


def _optimizers() -> Iterator[Reading]:
    for op, arguments in _OPTIMIZERS.items():
        before_paddle_3 = arguments.replace(" moment2_max,", "").replace(", _ams", "")
        for each in dict.fromkeys((arguments, before_paddle_3)):
            yield _kernel(f"{op}_({each})", op, grads=lambda grad: [grad])


def _last_axes(shape: Any) -> int:
    return 1 if isinstance(shape, int) else len(shape)


def _uses_the_batch(is_test: bool, is_frozen: bool) -> bool:
    return not (is_test or is_frozen)


def _number(value: Any) -> Any:
    """Some callers pass a kernel's number as text."""
    return float(value) if isinstance(value, str) else value


_CONVOLUTION = "x, weight, stride, padding, 'EXPLICIT', {}, data_format"
READINGS = [
    *(reading(f"x.__{name}__(y)", op) for name, op in _OPERATORS.items()),
    *(reading(f"y.__r{name}__(x)", op) for name, op in _OPERATORS.items()),
    reading("x.__getitem__(key)", "getitem"),
    reading("x.clone().__setitem__(key, value)", "setitem"),
    reading("x.contiguous()", "contiguous", perm=lambda x: [*range(len(x.shape))], step=1),
    reading("x.clone()", "assign"),
    reading("x.astype(variant)", "cast"),
    reading("paddle.cast(x, variant)", "cast"),
    reading("paddle.topk(x, k, None, largest, ordered)", "topk"),
    reading("x.clone().zero_()", "fill", fill_value=0),
    reading("x.clone().exponential_(lam)", "exponential"),
    reading("paddle.increment(x, value)", "increment"),
    reading("paddle.arange(start, end, step, dtype)", "arange"),
    reading(
        "F.batch_norm(x, mean, variance, weight, bias, training, momentum, epsilon, data_format,"
        " use_global_stats)",
        "batch_norm",
        updated=lambda training, use_global_stats: bool(training and not use_global_stats),
    ),
    reading(
        "F.layer_norm(x, shape, weight, bias, epsilon)",
        "layer_norm",
        last=lambda shape: _last_axes(shape),
    ),
    reading(
        "F.rms_norm(x, shape, weight, epsilon)", "rms_norm", last=lambda shape: _last_axes(shape)
    ),
    *_optimizers(),
    *(_kernel(f"{op}(x, y)", op) for op in _BINARY_KERNELS),
    _kernel("matmul(x, y, transpose_x, transpose_y)", "matmul"),
    _kernel(f"conv2d({_CONVOLUTION.format('dilation, groups')})", "conv2d"),
    _kernel(f"depthwise_conv2d({_CONVOLUTION.format('groups, dilation')})", "conv2d"),
    _kernel(
        "batch_norm(x, mean, variance, weight, bias, is_test, momentum, epsilon, data_format,"
        " is_frozen, False)",
        "batch_norm",
        training=_uses_the_batch,
        updated=_uses_the_batch,
    ),
    _kernel("scale(x, scale, bias, bias_after_scale)", "scale"),
    _kernel("cast(x, variant)", "cast"),
    _kernel("assign(x)", "assign"),
    _kernel("assign_value_(_filled, _shape, dtype, x, _place)", "assign_value"),
    _kernel("transpose(x, perm)", "transpose"),
    _kernel("reshape(x, shape)", "reshape"),
    _kernel("expand(x, shape)", "expand"),
    _kernel("tile(x, repeat_times)", "tile"),
    _kernel("concat(x, axis)", "concat"),
    _kernel("split(x, num_or_sections, axis)", "split"),
    _kernel("split_with_num(x, num_or_sections, axis)", "split"),
    _kernel("softmax(x, axis)", "softmax"),
    _kernel("full(shape, value, dtype, _place)", "full", fill_value=lambda value: _number(value)),
    _kernel(
        "full_(_filled, shape, value, dtype, _place)",
        "full",
        fill_value=lambda value: _number(value),
    ),
    _kernel("full_like(x, fill_value, to, _place)", "full_like"),
    _kernel("gaussian(shape, mean, std, seed, dtype, _place)", "gaussian"),
    _kernel("uniform(shape, dtype, min, max, seed, _place)", "uniform"),
    _kernel(
        "truncated_gaussian_random(shape, mean, std, seed, a, b, dtype, _place)",
        "truncated_gaussian_random",
    ),
]
