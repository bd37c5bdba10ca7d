"""The activations that work across channels: prelu, glu, swiglu and maxout."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor
from opfarm_ops.budgets import SAME_VALUE, Budget
from opfarm_ops.declaration import Convention, Op, require
from opfarm_ops.domains import (
    TIES,
    const,
    distinct,
    edges,
    integers,
    magnitudes,
    nonzero,
    normal,
    specials,
    sprinkled,
    uniform,
)
from opfarm_ops.dtypes import FORMATS, Array
from opfarm_ops.families.activations.pointwise import sigmoid
from opfarm_ops.families.conventions import since
from opfarm_ops.families.layers import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    image,
    is_last,
    layer_ops,
    torch_format,
)
from opfarm_ops.gradients import unbroadcast
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, smoke
from opfarm_ops.shapes import HIGH_RANK, LENGTHS, LONG
from opfarm_ops.targets import Target, selects
from opfarm_ops.vocabulary import DType


def _slope_shape(x: Array | Tensor, weight: Array | Tensor, data_format: str) -> tuple[int, ...]:
    if weight.size == 1:
        return ()
    return (weight.size,) + (1,) * (0 if is_last(data_format) else x.ndim - 2)


def _prelu(x: Array, weight: Array, data_format: str = "NCHW") -> Array:
    channels = x.shape[-1 if is_last(data_format) else 1] if weight.size > 1 else 1
    require(weight.size == channels, "one slope, or one for each channel")
    return np.where(x > 0, x, x * weight.reshape(_slope_shape(x, weight, data_format)))


def _by_slope(terms: Array, x: Array, weight: Array, data_format: str) -> Array:
    return unbroadcast(terms, _slope_shape(x, weight, data_format)).reshape(weight.shape)


def _prelu_slopes(x: Array, weight: Array, data_format: str, at_zero: bool = False) -> Array:
    slopes = weight.reshape(_slope_shape(x, weight, data_format))
    return np.where((x > 0) | (at_zero & (x == 0)), 1, slopes)


def _prelu_samples() -> Iterator[Sample]:
    yield smoke(x=normal[2, 3, 4, 5], weight=nonzero[3])
    for shape in ((), (5,), (2, 3, 17), (0, 3), HIGH_RANK[1]):
        yield core(x=normal[shape], weight=nonzero[1])
    yield core(x=normal[2, 3], weight=nonzero[()])
    for extents in ((), (4,), (4, 4), (2, 3, 4)):
        for data_format in (CHANNELS_FIRST[len(extents)], CHANNELS_LAST[len(extents)]):
            x = normal[image(2, 4, extents, data_format)]
            yield core(x=x, weight=sprinkled(nonzero, 0)[4], data_format=data_format)
    yield core(x=normal[2, 3, 4, 5].strided, weight=nonzero[3].strided)
    yield core(x=normal[0, 3, 2, 2], weight=nonzero[3])
    for length in LENGTHS[1:]:
        yield broad(x=normal[2, 3, 1, length], weight=nonzero[3])
        yield broad(x=normal[2, 1, 2, length], weight=nonzero[length], data_format="NHWC")
    yield broad(x=normal[LONG], weight=nonzero[1])
    for values in (TIES, edges, specials):
        for weight in (uniform(0.1, 0.9)[3], const(-0.5)[1]):
            sample = core(x=values[2, 3, 2, 9], weight=weight)
            yield sample.forward_only if values is edges else sample
    yield invalid(x=normal[2, 3, 4, 5], weight=nonzero[2])


def _halves(x: Array, axis: int) -> list[Array]:
    return np.split(x, 2, axis)


def _glu(x: Array, axis: int = -1) -> Array:
    value, gate = _halves(x, axis)
    return np.asarray(value * sigmoid(gate))


def _glu_gradient(x: Array, axis: int, dy: Array) -> Array:
    value, gate = _halves(x, axis)
    return np.concatenate([dy * sigmoid(gate), dy * value * sigmoid(gate) * sigmoid(-gate)], axis)


def _gate_error(gate: Array, dtype: DType) -> Array:
    """Of a sigmoid, in units of eps. It may underflow before it is multiplied."""
    form = FORMATS[dtype]
    return np.asarray(4 * sigmoid(gate) + 2 * form.tiny / form.eps)


def _glu_error(x: Array, axis: int, dtype: DType) -> Array:
    value, gate = _halves(x, axis)
    return np.asarray(value * _gate_error(gate, dtype))


def _glu_gradient_error(x: Array, axis: int, dy: Array, dtype: DType) -> Array:
    value, gate = _halves(x, axis)
    error = dy * _gate_error(gate, dtype)
    return np.concatenate([error, error * value], axis)


def _gated_ranges() -> tuple[Any, ...]:
    return uniform(-20, 20), uniform(-120, 120), TIES, magnitudes(-14, 7), specials


def _glu_samples() -> Iterator[Sample]:
    yield smoke(x=normal[3, 38])
    yield from (core(x=normal[4, 6, 2], axis=axis) for axis in (0, 1, 2, -2))
    yield from (core(x=normal[shape]) for shape in ((2,), (0, 4), HIGH_RANK[0]))
    yield core(x=normal[5, 8].strided)
    yield from (broad(x=normal[2, 2 * length]) for length in (*LENGTHS, LONG // 4))
    yield from (core(x=values[3, 134]) for values in _gated_ranges())
    yield invalid(x=normal[2, 5])


def _swiglu_inputs(x: Array, y: Array | None) -> list[Array]:
    require(y is None or y.shape == x.shape, "equal shapes")
    return _halves(x, -1) if y is None else [x, y]


def _swiglu(x: Array, y: Array | None = None) -> Array:
    gate, value = _swiglu_inputs(x, y)
    return np.asarray(gate * sigmoid(gate) * value)


def _for_input(wrt: str, y: Array | None, for_gate: Array, for_value: Array) -> Array:
    if y is None:
        return np.concatenate([for_gate, for_value], -1)
    return for_gate if wrt == "x" else for_value


def _swiglu_gradient(wrt: str, x: Array, y: Array | None, dy: Array) -> Array:
    gate, value = _swiglu_inputs(x, y)
    opened = dy * sigmoid(gate)
    return _for_input(wrt, y, opened * value * (1 + gate * sigmoid(-gate)), opened * gate)


def _swiglu_error(x: Array, y: Array | None, dtype: DType) -> Array:
    gate, value = _swiglu_inputs(x, y)
    return np.asarray(gate * value * _gate_error(gate, dtype))


def _swiglu_gradient_error(wrt: str, x: Array, y: Array | None, dy: Array, dtype: DType) -> Array:
    gate, value = _swiglu_inputs(x, y)
    error = dy * _gate_error(gate, dtype) * (1 + np.abs(gate))
    return _for_input(wrt, y, error * value, error)


def _swiglu_samples() -> Iterator[Sample]:
    yield smoke(x=normal[3, 37], y=normal[3, 37])
    for shape in ((3, 38), (2,), (0, 4), (2, 3, 4), HIGH_RANK[0]):
        yield core(x=normal[shape])
        yield core(x=normal[shape], y=normal[shape])
    yield core(x=normal[5, 8].strided)
    yield core(x=normal[5, 8].strided, y=normal[5, 8].strided)
    yield from (broad(x=normal[2, 2 * length]) for length in (*LENGTHS, LONG // 4))
    yield from (core(x=values[3, 67], y=values[3, 67]) for values in _gated_ranges())
    yield invalid(x=normal[2, 5])


def _paddle_swiglu(target: Target) -> str:
    older = selects("paddle<3.3", target)
    return f"{'paddle.incubate.nn.functional' if older else 'F'}.swiglu(x, y=y)"


def _grouped(x: Array, groups: int, axis: int) -> Array:
    """Each output channel's `groups` inputs, on a new last axis."""
    require(x.ndim == 4, "a batch of images")
    x = np.moveaxis(x, axis, -1)
    return x.reshape(*x.shape[:-1], x.shape[-1] // groups, groups)


def _maxout(x: Array, groups: int, axis: int = 1) -> Array:
    return np.asarray(np.moveaxis(_grouped(x, groups, axis).max(-1), -1, axis))


def _maxout_gradient(x: Array, groups: int, axis: int, dy: Array, order: int = 1) -> Array:
    """To the first of equal values, or with an `order` of -1 to the last."""
    wins = _grouped(x, groups, axis)[..., ::order].argmax(-1)[..., None] == np.arange(groups)
    spread = wins[..., ::order] * np.moveaxis(dy, axis, -1)[..., None]
    return np.asarray(np.moveaxis(spread.reshape(np.moveaxis(x, axis, -1).shape), -1, axis))


def _maxout_samples(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=distinct[2, 6, 3, 5], groups=2)
    for axis in (OMITTED, 3, -1):
        yield from (core(x=distinct[2, 6, 3, 6], groups=groups, axis=axis) for groups in (2, 3, 6))
        yield from (
            broad(x=normal[shape], groups=2, axis=axis) for shape in ((1, 2, 1, 34), (3, 34, 9, 2))
        )
    yield core(x=normal[0, 4, 2, 2], groups=2)
    yield core(x=distinct[2, 4, 3, 5].strided, groups=2)
    for values in (
        uniform(-9, -1),
        integers(0, 1),
        edges,
        const(-FORMATS[dtype].max),
        specials,
        const(-math.inf),
    ):
        yield core(x=values[2, 6, 2, 9], groups=3)
    yield invalid(x=normal[2, 5, 3, 3], groups=2)


_SLOPE_SUMS = Budget(
    sums=True,
    magnitudes=lambda dy, x, **given: _by_slope(np.abs(dy * np.minimum(x, 0)), x, **given),
    terms=lambda x, weight: x.size / weight.size,
)
_GATED = "a sigmoid is rounded, or underflows, before it is multiplied; 1 - sigmoid cancels"
OPS = layer_ops(
    Op(
        "prelu",
        _prelu,
        _prelu_samples,
        gradient={
            "x": lambda dy, **given: dy * _prelu_slopes(**given),
            "weight": lambda dy, x, **given: _by_slope(dy * np.minimum(x, 0), x, **given),
        },
        gradient_budget=lambda wrt: _SLOPE_SUMS if wrt == "weight" else Budget(),
        conventions=[
            Convention(
                "either slope is right at the kink",
                also_gradient={"x": lambda dy, **given: dy * _prelu_slopes(**given, at_zero=True)},
            )
        ],
        paddle="F.prelu(x, weight, data_format=data_format)",
        torch=lambda data_format: torch_format("F.prelu({x}, weight)", data_format),
        onnx=lambda x, weight, data_format: (
            "op.PRelu(x, op.Reshape(weight, "
            f"np.array({_slope_shape(x, weight, data_format)}, 'int64')))"
        ),
    ),
    Op(
        "glu",
        _glu,
        _glu_samples,
        budget=Budget(scale=_glu_error, reason=_GATED),
        gradient={"x": _glu_gradient},
        gradient_budget=Budget(scale=_glu_gradient_error, reason=_GATED),
        paddle="F.glu(x, axis=axis)",
        torch="F.glu(x, axis)",
        kernels=("split_with_num", "sigmoid", "multiply"),
    ),
    Op(
        "swiglu",
        _swiglu,
        _swiglu_samples,
        budget=Budget(scale=_swiglu_error, reason=_GATED),
        gradient=dict.fromkeys(("x", "y"), _swiglu_gradient),
        gradient_budget=Budget(scale=_swiglu_gradient_error, reason=_GATED),
        conventions=[since("3.0", "swiglu")],
        paddle=_paddle_swiglu,
        torch=lambda y: "F.silu(x) * y" if y else "F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1]",
    ),
    Op(
        "maxout",
        _maxout,
        _maxout_samples,
        budget=SAME_VALUE,
        gradient={"x": _maxout_gradient},
        gradient_budget=SAME_VALUE,
        conventions=[
            Convention(
                "either end of a tie may win",
                also_gradient={"x": lambda dy, **given: _maxout_gradient(dy=dy, order=-1, **given)},
            )
        ],
        paddle="F.maxout(x, groups, axis=axis)",
        torch="x.unflatten(axis, (x.shape[axis] // groups, groups)).max(axis % 4 + 1).values",
    ),
)
