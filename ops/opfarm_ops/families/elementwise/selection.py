"""Ops that choose among their operands, or blend them."""

import math
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, normal
from opfarm_ops.families.elementwise.operands import by_operands
from opfarm_ops.families.elementwise.promotion import promoting


def _extreme(name: str, reference: ops.Formula, wins: ops.Formula, **more: Any) -> ops.Op:
    return promoting(
        name,
        reference,
        derivatives=(lambda x, y: 1.0 * wins(x, y), lambda x, y: 1.0 * wins(y, x)),
        kinks=True,
        dtypes=ops.REALS,
        paddle_takes_0d=False,
        budget=ops.SAME_VALUE,
        gradient_budget=ops.DERIVATIVE,
        **more,
    )


def _clip(x: Array, min: Any = None, max: Any = None) -> Any:
    raised = x if min is None else np.maximum(x, min)
    return raised if max is None else np.minimum(raised, max)


def _clip_slope(x: Array, min: Any, max: Any) -> Any:
    return 1.0 * (
        (x >= (-np.inf if min is None else min)) & (x <= (np.inf if max is None else max))
    )


def _clip_bounds(dtype: DType) -> dict[str, list[Any]]:
    if dtype not in ops.LIMITS:
        return {"min": [-0.5, OMITTED, 0], "max": [1.5, OMITTED, 1 / 3, 2]}
    past_floats = 2 ** (24 if dtype is DType.INT32 else 53) + 1
    return {"min": [-3, OMITTED, 0], "max": [4, OMITTED, past_floats]}


def _tensor_bounds(dtype: DType) -> Samples:
    for bounds in ({"min": ops.const(-1)[()], "max": ops.const(2)[()]}, {"min": ops.const(1)[()]}):
        yield core(x=normal(0, 2)[35], **bounds)
        # The gradient of x alone comes a tier later, and is the only one that Paddle has.
        yield ops.smoke(x=normal(0, 2)[35], **bounds).gradient_only
    yield core(x=normal(0, 2)[35], min=1, max=1)
    yield broad(x=normal(0, 2)[35], max=ops.const(1)[()])
    # The documented formula gives `max` where the bounds cross, and Paddle's kernel refuses them.
    yield broad(x=normal(0, 2)[35], min=2, max=-1).forward_only
    for shape in ((5, 7), (7,), (5, 1)):
        low, high = ops.uniform(-3, -1)[shape], ops.uniform(1, 3)[shape]
        yield broad(x=normal(0, 2)[5, 7], min=low, max=high)
        yield broad(x=normal(0, 2)[5, 7], min=low)
    if dtype in ops.LIMITS:
        least, most = ops.LIMITS[dtype]
        yield broad(x=ops.edges[67], min=least + 1, max=most - 1)
    else:
        largest = ops.FORMATS[dtype].max
        for lower, upper in ((-largest, largest), (-math.inf, math.inf), (0, math.inf)):
            yield broad(x=ops.specials[67], min=lower, max=upper)


def _onnx_clip(min: Any, max: Any) -> str | None:
    if np.ndim(min) or np.ndim(max):
        return None

    def bound(name: str, value: Any) -> str:
        plain = value is not None and not isinstance(value, ops.Tensor)
        return f"op.CastLike(np.array({name}), x)" if plain else name

    return f"op.Clip(x, {bound('min', min)}, {bound('max', max)})"


def _scale(
    x: Array,
    scale: Any = 1.0,
    bias: Any = 0.0,
    bias_after_scale: bool = True,
    act: str | None = None,
) -> Any:
    if x.dtype.kind in "iu":
        scale, bias = (np.array(int(number)).astype(x.dtype) for number in (scale, bias))
    scaled = x * scale + bias if bias_after_scale else (x + bias) * scale
    return _ACTIVATIONS[act][0](scaled)


# Each with its slope, from its result.
_ACTIVATIONS: dict[str | None, tuple[ops.Formula, ops.Formula]] = {
    None: (lambda x: x, lambda out: 1),
    "relu": (lambda x: np.maximum(x, 0), lambda out: out > 0),
    "tanh": (np.tanh, lambda out: 1 - out * out),
}


def _odd_scalings(dtype: DType) -> Samples:
    yield from ops.odd_attributes(scale=[0.0, 2.0**40, 2.0**-40], bias=[2.0**40, math.inf])(dtype)
    yield core(x=normal[35], scale=ops.const(3)[()].of(DType.FLOAT32), bias=2.0)
    if dtype is DType.FLOAT32:
        for act in filter(None, _ACTIVATIONS):
            yield core(x=ops.uniform(-1, 1)[35], scale=0.5, bias=0.25, act=act)


def _scalings(dtype: DType) -> dict[str, list[Any]]:
    scales, biases = ([2.0, -3.0], [5.0]) if dtype in ops.LIMITS else ([-2.0, 1 / 3], [0.75, 0.7])
    return {
        "scale": [*scales, OMITTED],
        "bias": [*biases, OMITTED],
        "bias_after_scale": [OMITTED, False],
    }


def _nan_to_num(
    x: Array,
    dtype: DType,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> Any:
    most = ops.FORMATS[dtype].max
    return np.nan_to_num(
        x,
        nan=nan,
        posinf=most if posinf is None else posinf,
        neginf=-most if neginf is None else neginf,
    )


def _lerp_terms(x: Array, y: Array, weight: Any) -> Any:
    return 2 * (np.abs(x) + np.abs(y)) * (1 + np.abs(weight))


def _lerp_overflows(x: Array, y: Array, weight: Any, dtype: DType) -> Any:
    has_nan = np.isnan(x) | np.isnan(y) | np.isnan(weight)
    return ~has_nan & ~(_lerp_terms(x, y, weight) <= ops.FORMATS[dtype].max)


OPS = ops.with_calls(
    _extreme("maximum", np.maximum, np.greater, onnx="op.Max(x, y)", aliases=("elementwise_max",)),
    _extreme("minimum", np.minimum, np.less, onnx="op.Min(x, y)", aliases=("elementwise_min",)),
    _extreme("fmax", np.fmax, np.greater),
    _extreme("fmin", np.fmin, np.less),
    ops.binary(
        "heaviside",
        lambda x, y: np.where(x == 0, y, x > 0),
        derivatives=(lambda: 0, lambda x: 1.0 * (x == 0)),
        dtypes=ops.COMMON_REALS,
        budget=ops.SAME_VALUE,
        gradient_budget=ops.DERIVATIVE,
        aliases=("elementwise_heaviside",),
        conventions=[
            ops.Convention(
                "the step of NaN is undocumented: 0 in the frameworks' kernels, NaN in numpy",
                also=lambda x, out: np.where(np.isnan(x), x, out),
            )
        ],
    ),
    ops.elementwise(
        "where",
        lambda condition, x, y: np.where(condition, x, y),
        {"condition": ops.mask, "x": normal, "y": normal},
        derivatives={
            "x": lambda condition: 1.0 * condition,
            "y": lambda condition: 1.0 * ~condition,
        },
        scalars=("y", "x"),
        dtypes=ops.ALL,
        gradient_dtypes=ops.INEXACT,
        budget=ops.EXACT,
        gradient_budget=ops.DERIVATIVE,
        onnx=by_operands("op.Where(condition, x, y)"),
    ),
    ops.elementwise(
        "clip",
        _clip,
        {"x": normal},
        derivatives={
            "x": _clip_slope,
            "min": lambda x, min: 1.0 * (x < min),
            "max": lambda x, max: 1.0 * (x > max),
        },
        attributes=_clip_bounds,
        extra=_tensor_bounds,
        kinks=True,
        dtypes=ops.COMMON_REALS,
        budget=ops.SAME_VALUE,
        gradient_budget=ops.DERIVATIVE,
        torch="torch.clamp",
        onnx=_onnx_clip,
        aliases=("clamp",),
    ),
    ops.elementwise(
        "lerp",
        lambda x, y, weight: x + weight * (y - x),
        {"x": normal, "y": normal, "weight": ops.uniform(-0.25, 1.25)},
        derivatives={
            "x": lambda weight: 1 - weight,
            "y": lambda weight: weight,
            "weight": lambda x, y: y - x,
        },
        scalars=("weight",),
        budget=ops.cancellation_budget(_lerp_terms, "x may cancel weight * (y - x)"),
        conventions=[
            ops.Convention(
                "y - x may overflow, and which terms make infinity or NaN depends on the formula",
                unspecified=_lerp_overflows,
            )
        ],
    ),
    ops.unary(
        "scale",
        _scale,
        derivative=lambda scale, act, out: scale * _ACTIVATIONS[act][1](out),
        extra=_odd_scalings,
        attributes=_scalings,
        dtypes=ops.NUMBERS,
        budget=ops.cancellation_budget(
            lambda bias, scale: bias * (1 + abs(scale)), "x * scale may cancel the bias"
        ),
        torch=ops.NO_CALL,
    ),
    ops.unary(
        "nan_to_num",
        _nan_to_num,
        derivative=lambda: 1,
        attributes={"nan": [OMITTED, 0.1], "posinf": [OMITTED, 7.0], "neginf": [OMITTED, -5.0]},
        extra=ops.odd_attributes(
            ops.specials, nan=[math.inf, math.nan], posinf=[0.0, -math.inf], neginf=[0.0]
        ),
        budget=ops.EXACT,
        paddle="paddle.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)",
        torch="torch.nan_to_num(x, nan, posinf, neginf)",
    ),
)
