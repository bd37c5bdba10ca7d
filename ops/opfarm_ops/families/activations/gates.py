"""The activations that work across channels: prelu, glu, swiglu and maxout."""

import math
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import layers, tiling
from opfarm_ops.families.activations.pointwise import sigmoid


def _slope_shape(
    x: Array | ops.Tensor, weight: Array | ops.Tensor, data_format: str
) -> tuple[int, ...]:
    if weight.size == 1:
        return ()
    return (weight.size,) + (1,) * (0 if layers.is_last(data_format) else x.ndim - 2)


def _prelu(x: Array, weight: Array, data_format: str = "NCHW") -> Array:
    channels = x.shape[-1 if layers.is_last(data_format) else 1] if weight.size > 1 else 1
    ops.require(weight.size == channels, "one slope, or one for each channel")
    return np.where(x > 0, x, x * weight.reshape(_slope_shape(x, weight, data_format)))


def _by_slope(terms: Array, x: Array, weight: Array, data_format: str) -> Array:
    return ops.unbroadcast(terms, _slope_shape(x, weight, data_format)).reshape(weight.shape)


def _prelu_slopes(x: Array, weight: Array, data_format: str, at_zero: bool = False) -> Array:
    slopes = weight.reshape(_slope_shape(x, weight, data_format))
    return np.where((x > 0) | (at_zero & (x == 0)), 1, slopes)


def _prelu_samples(dtype: DType) -> Samples:
    yield smoke(x=normal[2, 3, 4, 5], weight=ops.nonzero[3])
    for shape in ((), (5,), (2, 3, 17), (0, 3), ops.HIGH_RANK[1]):
        yield core(x=normal[shape], weight=ops.nonzero[1])
    yield core(x=normal[2, 3], weight=ops.nonzero[()])
    for extents in ((), (4,), (4, 4), (2, 3, 4)):
        for data_format in (
            layers.CHANNELS_FIRST[len(extents)],
            layers.CHANNELS_LAST[len(extents)],
        ):
            x = normal[layers.image(2, 4, extents, data_format)]
            yield core(x=x, weight=ops.sprinkled(ops.nonzero, 0)[4], data_format=data_format)
    yield core(x=normal[2, 3, 4, 5].strided, weight=ops.nonzero[3].strided)
    yield core(x=normal[0, 3, 2, 2], weight=ops.nonzero[3])
    for length in ops.LENGTHS[1:]:
        yield broad(x=normal[2, 3, 1, length], weight=ops.nonzero[3])
        yield broad(x=normal[2, 1, 2, length], weight=ops.nonzero[length], data_format="NHWC")
    yield broad(x=normal[ops.LONG], weight=ops.nonzero[1])
    for values in (ops.TIES, ops.edges, ops.specials):
        for weight in (ops.uniform(0.1, 0.9)[3], ops.const(-0.5)[1]):
            sample = core(x=values[2, 3, 2, 9], weight=weight)
            yield sample.forward_only if values is ops.edges else sample
    yield invalid(x=normal[2, 3, 4, 5], weight=ops.nonzero[2])
    for tier, channels, length in tiling.tiled_rows(dtype):
        yield tier(x=normal[1, channels, length], weight=ops.nonzero[channels])
    yield tiling.large(dtype)(x=normal[2, 4, 5, 256], weight=ops.nonzero[256], data_format="NHWC")
    yield tiling.huge(dtype)(x=normal[ops.MILLION], weight=ops.nonzero[1]).forward_only
    if dtype is DType.FLOAT32:
        for shape, slopes in (((2, 0, 3), 0), ((2, 3), 0), ((3,), 3), ((), 2)):
            yield ops.undefined(x=normal[shape], weight=normal[slopes])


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
    form = ops.FORMATS[dtype]
    return np.asarray(4 * sigmoid(gate) + 2 * form.tiny / form.eps)


def _glu_error(x: Array, axis: int, dtype: DType) -> Array:
    value, gate = _halves(x, axis)
    return np.asarray(value * _gate_error(gate, dtype))


def _glu_gradient_error(x: Array, axis: int, dy: Array, dtype: DType) -> Array:
    value, gate = _halves(x, axis)
    error = dy * _gate_error(gate, dtype)
    return np.concatenate([error, error * value], axis)


def _gated_ranges() -> tuple[Any, ...]:
    return (
        ops.uniform(-20, 20),
        ops.uniform(-120, 120),
        ops.TIES,
        ops.magnitudes(-14, 7),
        ops.specials,
    )


def _tiled_halves(dtype: DType) -> Samples:
    yield from (tier(x=normal[rows, 2 * n]) for tier, rows, n in tiling.tiled_rows(dtype))
    if dtype is DType.FLOAT32:
        yield from (ops.undefined(x=normal[shape]) for shape in ((), (3, 0)))


def _glu_samples(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 38])
    yield from (core(x=normal[4, 6, 2], axis=axis) for axis in (0, 1, 2, -2))
    yield from (core(x=normal[shape]) for shape in ((2,), (0, 4), ops.HIGH_RANK[0]))
    yield core(x=normal[5, 8].strided)
    yield from (broad(x=normal[2, 2 * length]) for length in (*ops.LENGTHS, ops.LONG // 4))
    yield from (core(x=values[3, 134]) for values in _gated_ranges())
    yield invalid(x=normal[2, 5])
    yield from _tiled_halves(dtype)
    yield from (invalid(x=normal[2, 4], axis=axis) for axis in (2, -3))


def _swiglu_inputs(x: Array, y: Array | None) -> list[Array]:
    ops.require(y is None or y.shape == x.shape, "equal shapes")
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


def _swiglu_samples(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37], y=normal[3, 37])
    for shape in ((3, 38), (2,), (0, 4), (2, 3, 4), ops.HIGH_RANK[0]):
        yield core(x=normal[shape])
        yield core(x=normal[shape], y=normal[shape])
    yield core(x=normal[5, 8].strided)
    yield core(x=normal[5, 8].strided, y=normal[5, 8].strided)
    yield from (broad(x=normal[2, 2 * length]) for length in (*ops.LENGTHS, ops.LONG // 4))
    yield from (core(x=values[3, 67], y=values[3, 67]) for values in _gated_ranges())
    yield invalid(x=normal[2, 5])
    yield from _tiled_halves(dtype)
    if dtype is DType.FLOAT32:
        yield ops.undefined(x=normal[2, 4], y=normal[3])


def _grouped(x: Array, groups: int, axis: int) -> Array:
    """Each output channel's `groups` inputs, on a new last axis."""
    ops.require(x.ndim == 4, "a batch of images")
    x = np.moveaxis(x, axis, -1)
    return x.reshape(*x.shape[:-1], x.shape[-1] // groups, groups)


def _maxout(x: Array, groups: int, axis: int = 1) -> Array:
    return np.asarray(np.moveaxis(_grouped(x, groups, axis).max(-1), -1, axis))


def _maxout_gradient(x: Array, groups: int, axis: int, dy: Array, order: int = 1) -> Array:
    """To the first of equal values, or with an `order` of -1 to the last."""
    wins = _grouped(x, groups, axis)[..., ::order].argmax(-1)[..., None] == np.arange(groups)
    spread = wins[..., ::order] * np.moveaxis(dy, axis, -1)[..., None]
    return np.asarray(np.moveaxis(spread.reshape(np.moveaxis(x, axis, -1).shape), -1, axis))


def _maxout_samples(dtype: DType) -> Samples:
    yield smoke(x=ops.distinct[2, 6, 3, 5], groups=2)
    for axis in (OMITTED, 3, -1):
        yield from (
            core(x=ops.distinct[2, 6, 3, 6], groups=groups, axis=axis) for groups in (2, 3, 6)
        )
        yield from (
            broad(x=normal[shape], groups=2, axis=axis) for shape in ((1, 2, 1, 34), (3, 34, 9, 2))
        )
    yield core(x=normal[0, 4, 2, 2], groups=2)
    yield core(x=ops.distinct[2, 4, 3, 5].strided, groups=2)
    for values in (
        ops.uniform(-9, -1),
        ops.integers(0, 1),
        ops.edges,
        ops.const(-ops.FORMATS[dtype].max),
        ops.specials,
        ops.const(-math.inf),
    ):
        yield core(x=values[2, 6, 2, 9], groups=3)
    yield invalid(x=normal[2, 5, 3, 3], groups=2)
    for shape in ((2, 64, 16, 16), (1, 2, 2, ops.LONG // 2), (1, 2 * ops.LONG, 1, 1)):
        yield tiling.large(dtype)(x=normal[shape], groups=2)
    if dtype is DType.FLOAT32:
        yield from (ops.undefined(x=normal[2, 4, 3, 3], groups=n) for n in (0, -2, 2**31))
        yield from (ops.undefined(x=normal[shape], groups=2) for shape in ((2, 0, 3, 3), (4,)))


_SLOPE_SUMS = ops.Budget(
    sums=True,
    magnitudes=lambda dy, x, **given: _by_slope(np.abs(dy * np.minimum(x, 0)), x, **given),
    terms=lambda x, weight: x.size / weight.size,
)
_GATED = "a sigmoid is rounded, or underflows, before it is multiplied; 1 - sigmoid cancels"
OPS = layers.layer_ops(
    ops.Op(
        "prelu",
        _prelu,
        _prelu_samples,
        gradient={
            "x": lambda dy, **given: dy * _prelu_slopes(**given),
            "weight": lambda dy, x, **given: _by_slope(dy * np.minimum(x, 0), x, **given),
        },
        gradient_budget=lambda wrt: _SLOPE_SUMS if wrt == "weight" else ops.Budget(),
        conventions=[
            ops.Convention(
                "either slope is right at the kink",
                also_gradient={"x": lambda dy, **given: dy * _prelu_slopes(**given, at_zero=True)},
            )
        ],
        torch=lambda data_format: layers.torch_format("F.prelu({x}, weight)", data_format),
        onnx=lambda x, weight, data_format: (
            "op.PRelu(x, op.Reshape(weight, "
            f"np.array({_slope_shape(x, weight, data_format)}, 'int64')))"
        ),
    ),
    ops.Op(
        "glu",
        _glu,
        _glu_samples,
        budget=ops.Budget(scale=_glu_error, reason=_GATED),
        gradient={"x": _glu_gradient},
        gradient_budget=ops.Budget(scale=_glu_gradient_error, reason=_GATED),
        kernels=("split_with_num", "sigmoid", "multiply"),
    ),
    ops.Op(
        "swiglu",
        _swiglu,
        _swiglu_samples,
        budget=ops.Budget(scale=_swiglu_error, reason=_GATED),
        gradient=dict.fromkeys(("x", "y"), _swiglu_gradient),
        gradient_budget=ops.Budget(scale=_swiglu_gradient_error, reason=_GATED),
        torch=lambda y: "F.silu(x) * y" if y else "F.silu(x.chunk(2, -1)[0]) * x.chunk(2, -1)[1]",
    ),
    ops.Op(
        "maxout",
        _maxout,
        _maxout_samples,
        budget=ops.SAME_VALUE,
        gradient={"x": _maxout_gradient},
        gradient_budget=ops.SAME_VALUE,
        conventions=[
            ops.Convention(
                "either end of a tie may win",
                also_gradient={"x": lambda dy, **given: _maxout_gradient(dy=dy, order=-1, **given)},
            )
        ],
        torch="x.unflatten(axis, (x.shape[axis] // groups, groups)).max(axis % 4 + 1).values",
    ),
)
