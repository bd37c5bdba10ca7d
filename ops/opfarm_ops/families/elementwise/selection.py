"""Ops that choose among their operands, or blend them."""

from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, core, normal


def _extreme(name: str, reference: ops.Formula, wins: ops.Formula, **more: Any) -> ops.Op:
    return ops.binary(
        name,
        reference,
        derivatives=(lambda x, y: 1.0 * wins(x, y), lambda x, y: 1.0 * wins(y, x)),
        kinks=True,
        dtypes=ops.REALS,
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
    yield core(x=normal(0, 2)[35], min=ops.const(-1)[()], max=ops.const(2)[()])
    yield core(x=normal(0, 2)[35], min=ops.const(1)[()])
    yield core(x=normal(0, 2)[35], min=1, max=1)


def _onnx_clip(min: Any, max: Any) -> str:
    def bound(name: str, value: Any) -> str:
        plain = value is not None and not isinstance(value, ops.Tensor)
        return f"op.CastLike(np.array({name}), x)" if plain else name

    return f"op.Clip(x, {bound('min', min)}, {bound('max', max)})"


def _scale(x: Array, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: bool = True) -> Any:
    if x.dtype.kind in "iu":
        scale, bias = (np.array(int(number)).astype(x.dtype) for number in (scale, bias))
    return x * scale + bias if bias_after_scale else (x + bias) * scale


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
        scalars=("y",),
        dtypes=ops.ALL,
        budget=ops.EXACT,
        gradient_budget=ops.DERIVATIVE,
        onnx=lambda y: "op.Where(condition, x, y)" if isinstance(y, ops.Tensor) else None,
    ),
    ops.elementwise(
        "clip",
        _clip,
        {"x": normal},
        derivatives={"x": _clip_slope},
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
        derivative=lambda scale: scale,
        attributes=_scalings,
        dtypes=ops.REALS,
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
        budget=ops.EXACT,
        paddle="paddle.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)",
        torch="torch.nan_to_num(x, nan, posinf, neginf)",
    ),
)
