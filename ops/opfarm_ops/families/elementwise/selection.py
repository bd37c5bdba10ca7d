"""Ops that choose among their operands, or blend them."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor
from opfarm_ops.binding import Formula
from opfarm_ops.budgets import DERIVATIVE, EXACT, SAME_VALUE
from opfarm_ops.declaration import Convention, Op, refused
from opfarm_ops.domains import const, mask, normal, uniform
from opfarm_ops.dtypes import ALL, COMMON_REALS, FLOATS, FORMATS, HALVES, LIMITS, REALS, Array
from opfarm_ops.families.elementwise.family import binary, elementwise, unary
from opfarm_ops.families.elementwise.tolerances import cancelling
from opfarm_ops.samples import OMITTED, Sample, core
from opfarm_ops.vocabulary import DType


def _extreme(name: str, reference: Formula, wins: Formula, **more: Any) -> Op:
    return binary(
        name,
        reference,
        derivatives=(lambda x, y: 1.0 * wins(x, y), lambda x, y: 1.0 * wins(y, x)),
        kinks=True,
        dtypes=REALS,
        budget=SAME_VALUE,
        gradient_budget=DERIVATIVE,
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
    if dtype not in LIMITS:
        return {"min": [-0.5, OMITTED, 0], "max": [1.5, OMITTED, 1 / 3, 2]}
    past_floats = 2 ** (24 if dtype is DType.INT32 else 53) + 1
    return {"min": [-3, OMITTED, 0], "max": [4, OMITTED, past_floats]}


def _tensor_bounds(dtype: DType) -> Iterator[Sample]:
    yield core(x=normal(0, 2)[35], min=const(-1)[()], max=const(2)[()])
    yield core(x=normal(0, 2)[35], min=const(1)[()])
    yield core(x=normal(0, 2)[35], min=1, max=1)


def _onnx_clip(min: Any, max: Any) -> str:
    def bound(name: str, value: Any) -> str:
        plain = value is not None and not isinstance(value, Tensor)
        return f"op.CastLike(np.array({name}), x)" if plain else name

    return f"op.Clip(x, {bound('min', min)}, {bound('max', max)})"


def _scale(x: Array, scale: Any = 1.0, bias: Any = 0.0, bias_after_scale: bool = True) -> Any:
    if x.dtype.kind in "iu":
        scale, bias = (np.array(int(number)).astype(x.dtype) for number in (scale, bias))
    return x * scale + bias if bias_after_scale else (x + bias) * scale


def _scalings(dtype: DType) -> dict[str, list[Any]]:
    scales, biases = ([2.0, -3.0], [5.0]) if dtype in LIMITS else ([-2.0, 1 / 3], [0.75, 0.7])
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
    most = FORMATS[dtype].max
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
    return ~has_nan & ~(_lerp_terms(x, y, weight) <= FORMATS[dtype].max)


OPS = [
    _extreme("maximum", np.maximum, np.greater, onnx="op.Max(x, y)", aliases=("elementwise_max",)),
    _extreme("minimum", np.minimum, np.less, onnx="op.Min(x, y)", aliases=("elementwise_min",)),
    _extreme("fmax", np.fmax, np.greater),
    _extreme("fmin", np.fmin, np.less),
    binary(
        "heaviside",
        lambda x, y: np.where(x == 0, y, x > 0),
        derivatives=(lambda: 0, lambda x: 1.0 * (x == 0)),
        dtypes=COMMON_REALS,
        budget=SAME_VALUE,
        gradient_budget=DERIVATIVE,
        aliases=("elementwise_heaviside",),
        conventions=[
            refused("torch has no derivative", "torch", lambda wrt: wrt),
            Convention(
                "the step of NaN is undocumented: 0 in the frameworks' kernels, NaN in numpy",
                also=lambda x, out: np.where(np.isnan(x), x, out),
            ),
        ],
    ),
    elementwise(
        "where",
        lambda condition, x, y: np.where(condition, x, y),
        {"condition": mask, "x": normal, "y": normal},
        derivatives={
            "x": lambda condition: 1.0 * condition,
            "y": lambda condition: 1.0 * ~condition,
        },
        scalars=("y",),
        dtypes=ALL,
        budget=EXACT,
        gradient_budget=DERIVATIVE,
        paddle="paddle.where(condition, x, y)",
        torch="torch.where(condition, x, y)",
        onnx=lambda y: "op.Where(condition, x, y)" if isinstance(y, Tensor) else None,
        conventions=[
            refused(
                "Paddle makes a Python int an int64 tensor, which it does not promote",
                "paddle",
                lambda y, dtype: type(y) is int and dtype is not DType.INT64,
            )
        ],
    ),
    elementwise(
        "clip",
        _clip,
        {"x": normal},
        derivatives={"x": _clip_slope},
        attributes=_clip_bounds,
        extra=_tensor_bounds,
        kinks=True,
        dtypes=COMMON_REALS,
        budget=SAME_VALUE,
        gradient_budget=DERIVATIVE,
        conventions=[
            refused("torch needs a bound", "torch", lambda min, max: min is None and max is None),
            Convention(
                "ONNX documents that a missing bound is the largest finite value",
                on="onnxruntime",
                when=lambda dtype: dtype in FLOATS,
                also=lambda out, dtype: np.clip(out, -FORMATS[dtype].max, FORMATS[dtype].max),
            ),
        ],
        paddle="paddle.clip(x, min=min, max=max)",
        torch="torch.clamp(x, min, max)",
        onnx=_onnx_clip,
        aliases=("clamp",),
    ),
    elementwise(
        "lerp",
        lambda x, y, weight: x + weight * (y - x),
        {"x": normal, "y": normal, "weight": uniform(-0.25, 1.25)},
        derivatives={
            "x": lambda weight: 1 - weight,
            "y": lambda weight: weight,
            "weight": lambda x, y: y - x,
        },
        scalars=("weight",),
        budget=cancelling(_lerp_terms, "x may cancel weight * (y - x)"),
        paddle="paddle.lerp(x, y, weight)",
        torch="torch.lerp(x, y, weight)",
        conventions=[
            refused(
                "Paddle documents a float weight", "paddle", lambda weight: type(weight) is int
            ),
            refused("Paddle's kernel states a limit of 6 axes", "paddle", lambda x: x.ndim > 6),
            Convention(
                "Paddle has no gradient for the weight",
                "paddle",
                unspecified_gradient=lambda wrt: wrt == "weight",
            ),
            Convention(
                "y - x may overflow, and which terms make infinity or NaN depends on the formula",
                unspecified=_lerp_overflows,
            ),
        ],
    ),
    unary(
        "scale",
        _scale,
        derivative=lambda scale: scale,
        attributes=_scalings,
        dtypes=REALS,
        budget=cancelling(
            lambda bias, scale: bias * (1 + abs(scale)), "x * scale may cancel the bias"
        ),
        paddle="paddle.scale(x, scale=scale, bias=bias, bias_after_scale=bias_after_scale)",
    ),
    unary(
        "nan_to_num",
        _nan_to_num,
        derivative=lambda: 1,
        attributes={"nan": [OMITTED, 0.1], "posinf": [OMITTED, 7.0], "neginf": [OMITTED, -5.0]},
        budget=EXACT,
        paddle="paddle.nan_to_num(x, nan=nan, posinf=posinf, neginf=neginf)",
        torch="torch.nan_to_num(x, nan, posinf, neginf)",
        conventions=[
            refused(
                "Paddle documents float32 and float64 only", "paddle", lambda dtype: dtype in HALVES
            )
        ],
    ),
]
