"""The elementwise activation functions."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import COMPOSITE, OMITTED, SAME_VALUE, Array, cancellation_budget, normal

_SELU_SCALE, _SELU_ALPHA = 1.0507009873554805, 1.6732632423543772
_GELU_CUBIC, _GELU_RATE = 0.044715, math.sqrt(8 / math.pi)


def activation(
    name: str,
    reference: ops.Formula,
    derivative: ops.Formula,
    options: Any = None,
    odd: Any = None,
    **more: Any,
) -> ops.Op:
    """`options` are tried in pairs and on every range. Each of the `odd` ones is tried alone."""
    extra = ops.odd_attributes(normal(0, 2), **odd or {})
    usual = {"budget": COMPOSITE, "gradient_budget": ops.DERIVATIVE, "kinks": True, "extra": extra}
    return ops.unary(name, reference, normal(0, 2), derivative, attributes=options, **usual | more)


def sigmoid(x: Array) -> Any:
    """scipy's is zero once exp(-x) overflows, though the result is then a subnormal."""
    return np.where(x < -700, np.exp(np.minimum(x, 0)), scipy.special.expit(x))


def _softplus(x: Array, beta: float = 1, threshold: float = 20) -> Any:
    return np.where(beta * x > threshold, x, np.logaddexp(0, beta * x) / beta)


def _gelu(x: Array, approximate: bool = False) -> Any:
    if approximate:
        return x * sigmoid(_GELU_RATE * (x + _GELU_CUBIC * x**3))
    return x * scipy.special.ndtr(x)


def _gelu_slope(x: Array, approximate: bool) -> Any:
    x = np.clip(x, -40, 40)
    if not approximate:
        return scipy.special.ndtr(x) + x * np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    inner = _GELU_RATE * (x + _GELU_CUBIC * x**3)
    return sigmoid(inner) * (1 + x * sigmoid(-inner) * _GELU_RATE * (1 + 3 * _GELU_CUBIC * x * x))


def _mish_slope(x: Array) -> Any:
    gate = np.tanh(np.logaddexp(0, x))
    return gate + x * sigmoid(x) / np.cosh(np.logaddexp(0, x)) ** 2


def _rrelu(x: Array, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Any:
    ops.require(not training or lower == upper, "slopes that are not random")
    return np.where(x > 0, x, (lower + upper) / 2 * x)


def _more_rrelus(dtype: ops.DType) -> ops.Samples:
    """Training has a kernel of its own. Its slopes are known only if the two bounds are equal."""
    yield from ops.odd_attributes(normal(0, 2), lower=[0.0], upper=[1.0])(dtype)
    training = {"lower": 0.25, "upper": 0.25, "training": True}
    yield ops.core(x=normal(0, 2)[3, 37], **training)
    yield from (ops.broad(x=normal(0, 2)[shape], **training) for shape in ((), (0, 3), ops.LONG))


def _elu(x: Array, alpha: float = 1.0) -> Any:
    return np.where(x > 0, x, alpha * np.expm1(x))


def _elu_slope(x: Array, alpha: float) -> Any:
    return np.where(x > 0, 1, alpha * np.exp(x))


def _exp_minus_one(size: ops.Formula) -> ops.Budget:
    return cancellation_budget(size, "exp(x) - 1, as the frameworks define it, cancels near zero")


_GATED = replace(COMPOSITE, floor=1000, reason="the gate underflows before its product with x does")
_GATED_SLOPE = ops.slope_cancellation_budget(
    lambda dy, x: 4 * dy * (1 + np.minimum(np.abs(x), 20)),
    "the slope holds x * (1 - gate), where the gate is rounded near 1",
)
_GELU_SLOPE = ops.slope_cancellation_budget(
    lambda dy, x: 4 * dy * (1 + np.minimum(np.abs(x), 6) ** 2),
    "as for any gate, and the tanh form multiplies by a cubic's slope",
)
_ZERO_TIMES_INFINITY = ops.Convention(
    "the limit at minus infinity is zero, and the formula there is NaN",
    also=lambda x, out: np.where(x == -np.inf, 0, out),
)


_NO_DEAD_ZONE = ops.Convention(
    "with a threshold of zero the slope at zero is 1, or the 0 that it is with any other",
    when=lambda threshold: not threshold,
    also_gradient={"x": lambda dy: dy},
)
_SIGMOID_BY_TANH = "ONNX Runtime takes the sigmoid as one half plus an odd function"
_PLAIN_LOGARITHM = "Paddle takes log(1 + exp(x)) without log1p"


def _in_float32(dtype: ops.DType) -> float:
    """The rounding of 1 + exp(x), which no half type may take at its own precision."""
    return 2 * ops.accumulator(dtype)


def _gate_size(x: Array) -> Any:
    return 2 * np.minimum(np.abs(x), 40)


def _sigmoid_weighted(name: str) -> ops.Op:
    return activation(
        name,
        lambda x: x * sigmoid(x),
        lambda x: sigmoid(x) * (1 + x * sigmoid(-x)),
        budget=_GATED,
        gradient_budget=_GATED_SLOPE,
        conventions=[
            _ZERO_TIMES_INFINITY,
            ops.absolute_tolerance("onnxruntime@cpu", _gate_size, _SIGMOID_BY_TANH),
        ],
        torch="F.silu(x)",
        onnx="op.Mul(x, op.Sigmoid(x))",
    )


def _other_slope_at_the_ends(
    dy: Array, x: Array, slope: float, offset: float, dtype: ops.DType
) -> Any:
    beyond = np.abs(slope * x + offset - 0.5) - 0.5
    return dy * slope * ((beyond < 0) ^ (np.abs(beyond) <= ops.FORMATS[dtype].eps))


_ROUNDED_AT_THE_ENDS = ops.Convention(
    "slope * x + offset is rounded before it is compared with 0 and 1",
    also_gradient={"x": _other_slope_at_the_ends},
)

OPS = ops.with_calls(
    activation(
        "relu",
        lambda x: np.maximum(x, 0),
        lambda x: 1.0 * (x > 0),
        dtypes=ops.COMMON_REALS,
        budget=SAME_VALUE,
        onnx="op.Relu(x)",
    ),
    activation(
        "relu6", lambda x: np.clip(x, 0, 6), lambda x: 1.0 * ((x > 0) & (x < 6)), budget=SAME_VALUE
    ),
    activation(
        "leaky_relu",
        lambda x, negative_slope=0.01: np.where(x > 0, x, negative_slope * x),
        lambda x, negative_slope: np.where(x > 0, 1, negative_slope),
        {"negative_slope": [0.25, OMITTED, 1.5, -0.3]},
        {"negative_slope": [0.0, 1.0, 2.0**40]},
        onnx="op.LeakyRelu(x, alpha=negative_slope)",
    ),
    activation(
        "rrelu",
        _rrelu,
        lambda x, lower, upper: np.where(x > 0, 1, (lower + upper) / 2),
        {"lower": [0.25, OMITTED], "upper": [0.5, OMITTED]},
        extra=_more_rrelus,
        # Paddle trains by default, so `training` is always spelled out.
        paddle=lambda training: f"F.rrelu(x, lower=lower, upper=upper, training={training})",
    ),
    activation(
        "elu",
        _elu,
        _elu_slope,
        {"alpha": [OMITTED, 0.3, 2.0, -0.5]},
        {"alpha": [0.0, 2.0**-40]},
        budget=_exp_minus_one(lambda x, alpha: 2 * alpha * (x < 0)),
        gradient_budget=ops.SLOPE_FROM_RESULT,
        onnx="op.Elu(x, alpha=alpha)",
    ),
    activation(
        "celu",
        lambda x, alpha=1.0: np.where(x > 0, x, alpha * np.expm1(x / alpha)),
        lambda x, alpha: np.where(x > 0, 1, np.exp(x / alpha)),
        {"alpha": [OMITTED, 0.3, 2.0]},
        {"alpha": [-2.0, 2.0**-6]},
        budget=_exp_minus_one(lambda x, alpha: 2 * alpha * (x < 0)),
        gradient_budget=ops.SLOPE_FROM_RESULT,
        onnx="op.Celu(x, alpha=alpha)",
    ),
    activation(
        "selu",
        lambda x, scale=_SELU_SCALE, alpha=_SELU_ALPHA: scale * _elu(x, alpha),
        lambda x, scale, alpha: scale * _elu_slope(x, alpha),
        {"scale": [OMITTED, 1.5], "alpha": [OMITTED, 0.5]},
        {"alpha": [0.0]},
        budget=_exp_minus_one(lambda x, scale, alpha: 2 * scale * alpha * (x < 0)),
        gradient_budget=ops.SLOPE_FROM_RESULT,
        torch="F.selu(x)",
        onnx="op.Selu(x, alpha=alpha, gamma=scale)",
    ),
    activation(
        "gelu",
        _gelu,
        _gelu_slope,
        {"approximate": [OMITTED, True]},
        # On AVX-512, torch's erf is a polynomial that is off by up to 2.8 eps * |x| there.
        budget=cancellation_budget(
            lambda x: 3 * np.minimum(np.abs(x), 10), "1 + erf(x) cancels in the negative tail"
        ),
        torch=lambda approximate: f"F.gelu(x, approximate='{'tanh' if approximate else 'none'}')",
        onnx=lambda approximate: f"op.Gelu(x, approximate='{'tanh' if approximate else 'none'}')",
        gradient_budget=_GELU_SLOPE,
        conventions=[
            _ZERO_TIMES_INFINITY,
            replace(ops.SQUARES_LARGE_X, when=lambda approximate: approximate),
        ],
    ),
    activation(
        "sigmoid",
        sigmoid,
        lambda x: sigmoid(x) * sigmoid(-x),
        gradient_budget=ops.slope_cancellation_budget(
            lambda dy, out: 4 * dy * out, "the slope is out * (1 - out), where out may be near 1"
        ),
        torch="torch.sigmoid",
        onnx="op.Sigmoid(x)",
        conventions=[ops.absolute_tolerance("onnxruntime@cpu", lambda: 2, _SIGMOID_BY_TANH)],
    ),
    activation(
        "log_sigmoid",
        lambda x: -np.logaddexp(0, -x),
        lambda x: sigmoid(-x),
        gradient_budget=ops.SLOPE_FROM_RESULT,
        torch="F.logsigmoid",
        aliases=("logsigmoid",),
        kernels=("logsigmoid",),
        conventions=[ops.absolute_tolerance("paddle@cpu", _in_float32, _PLAIN_LOGARITHM)],
    ),
    _sigmoid_weighted("silu"),
    _sigmoid_weighted("swish"),
    activation(
        "mish",
        lambda x: x * np.tanh(np.logaddexp(0, x)),
        _mish_slope,
        gradient_budget=_GATED_SLOPE,
        onnx="op.Mish(x)",
        conventions=[
            _ZERO_TIMES_INFINITY,
            ops.absolute_tolerance("paddle@cpu", _gate_size, _PLAIN_LOGARITHM),
        ],
        budget=replace(
            _GATED, ulps=10, reason="three functions in a row, of which the first may underflow"
        ),
    ),
    activation(
        "softplus",
        _softplus,
        lambda x, beta, threshold: np.where(beta * x > threshold, 1, sigmoid(beta * x)),
        {"beta": [OMITTED, 2.0, 0.25], "threshold": [OMITTED, 3.0]},
        {"beta": [-1.0, 64.0, 2.0**-10], "threshold": [0.0, -1.0, 1024.0]},
        gradient_budget=ops.SLOPE_FROM_RESULT,
        onnx="op.Softplus(x)",
        conventions=[
            ops.absolute_tolerance(
                "paddle@cpu", lambda beta, dtype: _in_float32(dtype) / beta, _PLAIN_LOGARITHM
            )
        ],
    ),
    activation(
        "softsign",
        lambda x: x / (1 + np.abs(x)),
        lambda x: (1 + np.abs(x)) ** -2,
        gradient_budget=ops.SLOPE_FROM_RESULT,
        onnx="op.Softsign(x)",
        conventions=[
            ops.Convention(
                "the limit at infinity is 1, and the formula there is NaN",
                also=lambda x, out: np.where(np.isinf(x), np.sign(x), out),
            )
        ],
    ),
    activation(
        "hardsigmoid",
        lambda x, slope=0.1666667, offset=0.5: np.clip(slope * x + offset, 0, 1),
        lambda x, slope, offset: slope * (np.abs(slope * x + offset - 0.5) < 0.5),
        {"slope": [OMITTED, 0.25], "offset": [OMITTED, 0.25]},
        {"slope": [0.0, -0.25, 8.0], "offset": [0.0, 2.0]},
        budget=cancellation_budget(lambda offset: 2 * offset, "slope * x cancels the offset"),
        conventions=[_ROUNDED_AT_THE_ENDS],
        torch="F.hardsigmoid(x)",
        onnx="op.HardSigmoid(x, alpha=slope, beta=offset)",
        aliases=("hard_sigmoid",),
    ),
    activation(
        "hardswish",
        lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
        lambda x: np.where(np.abs(x) < 3, x / 3 + 0.5, x > 0),
        budget=cancellation_budget(
            lambda x: x * (np.abs(x) <= 3), "x / 6 cancels one half near -3"
        ),
        gradient_budget=ops.SLOPE_FROM_RESULT,
        conventions=[_ZERO_TIMES_INFINITY],
        onnx="op.HardSwish(x)",
        aliases=("hard_swish",),
    ),
    activation(
        "hardtanh",
        lambda x, min=-1.0, max=1.0: np.clip(x, min, max),
        lambda x, min, max: 1.0 * ((x > min) & (x < max)),
        {"min": [OMITTED, -0.3], "max": [OMITTED, 2.5]},
        {"min": [1.0, 0.0, -math.inf], "max": [0.0, 2.0**40, math.inf]},
        budget=SAME_VALUE,
        aliases=("hard_tanh", "brelu"),
    ),
    activation(
        "hardshrink",
        lambda x, threshold=0.5: np.where(np.abs(x) <= threshold, 0, x),
        lambda x, threshold: 1.0 * (np.abs(x) > threshold),
        {"threshold": [OMITTED, 1.25, 0.125]},
        {"threshold": [0.0, 2.0**40]},
        conventions=[_NO_DEAD_ZONE],
        budget=SAME_VALUE,
        onnx="op.Shrink(x, lambd=threshold)",
        aliases=("hard_shrink",),
        kernels=("hard_shrink",),
    ),
    activation(
        "softshrink",
        lambda x, threshold=0.5: x - np.clip(x, -threshold, threshold),
        lambda x, threshold: 1.0 * (np.abs(x) > threshold),
        {"threshold": [OMITTED, 1.25, 0.125]},
        {"threshold": [0.0, 2.0**40]},
        conventions=[_NO_DEAD_ZONE],
        onnx="op.Shrink(x, bias=threshold, lambd=threshold)",
    ),
    activation(
        "tanhshrink",
        lambda x: x - np.tanh(x),
        lambda x: np.tanh(x) ** 2,
        budget=cancellation_budget(lambda x: 4 * np.tanh(x), "x - tanh(x) cancels near zero"),
        gradient_budget=ops.SLOPE_FROM_RESULT,
        aliases=("tanh_shrink",),
        kernels=("tanh_shrink",),
    ),
    activation(
        "thresholded_relu",
        lambda x, threshold=1.0, value=0.0: np.where(x > threshold, x, value),
        lambda x, threshold: 1.0 * (x > threshold),
        {"threshold": [OMITTED, -0.5], "value": [OMITTED, 2.0]},
        {"threshold": [0.0, 2.0**40, -math.inf], "value": [-3.0, math.inf]},
        budget=SAME_VALUE,
        conventions=[
            ops.Convention(
                "NaN is not above the threshold, nor below it",
                also=lambda x, out: np.where(np.isnan(x), x, out),
            )
        ],
        torch="F.threshold",
        onnx="op.ThresholdedRelu(x, alpha=threshold)",
    ),
    paddle="F",
    torch="F",
)
