"""Dropout, and its gradient."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from opfarm_ops.authoring import (
    FORMATS,
    HALVES,
    MILLION,
    OMITTED,
    Array,
    DType,
    Samples,
    Target,
    Tensor,
    Trial,
    broad,
    core,
    given,
    invalid,
    nonzero,
    require,
    selects,
    smoke,
)
from opfarm_ops.families.random.claims import (
    Statistics,
    Trials,
    always,
    independent_draws,
    reproducible,
)
from opfarm_ops.families.random.declaring import MEDIUM, SHAPES, SHORT_LENGTHS, costly, random_op
from opfarm_ops.families.random.distributions import chance_error, coins

OTHER_MASK = "the gradient has another mask than the output"
_UPSCALE, _DOWNSCALE = "upscale_in_train", "downscale_in_infer"
_IN_THE_KERNEL = {_UPSCALE: _UPSCALE, _DOWNSCALE: "downgrade_in_infer"}
# A large input that a script can hold in a few lines.
_PERIODIC = given(1.5, -0.75, 3, 0.4375, -2.25, 1, -3.5)
# Nearly all is dropped, so a few elements that are always kept stand out.
_NEARLY_ALL = 1 - 2**-8

Axis = int | list[int] | None


def _axes(x: Array | Tensor, axis: Axis) -> list[int]:
    return list(range(x.ndim)) if axis is None else [axis] if isinstance(axis, int) else axis


def _scale(p: float, training: bool, mode: str) -> float:
    """Of an element that is kept."""
    if mode == _DOWNSCALE:
        return 1 if training else 1 - p
    return 1 / (1 - p) if training and p < 1 else 1


def _dropout(
    rng: Generator,
    x: Array,
    p: float = 0.5,
    axis: Axis = None,
    training: bool = True,
    mode: str = _UPSCALE,
) -> Array:
    axes = _axes(x, axis)
    require(0 <= p <= 1 and set(axes) <= set(range(x.ndim)), "p is a chance, and x has the axes")
    shows_mask = ((np.abs(x) > 2**-6) & (np.abs(x) < 2**6)).all()
    require(shows_mask, "abs(x) lies between 2^-6 and 2^6, as with `nonzero`, so the mask shows")
    levels = rng.random([extent if at in axes else 1 for at, extent in enumerate(x.shape)])
    return np.where(levels >= p * training, x * _scale(p, training, mode), 0)


def _samples(dtype: DType) -> Samples:
    yield smoke(x=nonzero[3, 1367], p=0.25)
    yield from (core(x=nonzero[shape]) for shape in SHAPES)
    for mode in (OMITTED, _DOWNSCALE):
        yield from (core(x=nonzero[5, 67], p=p, mode=mode) for p in (0.0, 1.0))
        yield core(x=nonzero[5, 67], p=0.3, training=False, mode=mode).forward_only
        for p in (0.0, 0.3, 1.0):
            yield broad(x=nonzero[5, 67], p=p, training=False, mode=mode)
    yield core(x=nonzero[33, 129], p=0.1, mode=_DOWNSCALE)
    yield from (broad(x=nonzero[length], p=_NEARLY_ALL).forward_only for length in SHORT_LENGTHS)
    yield from (broad(x=nonzero[length]).gradient_only for length in SHORT_LENGTHS)
    yield core(x=_PERIODIC[64, 1024])
    yield broad(x=_PERIODIC[MEDIUM], p=0.9).forward_only
    yield costly(dtype)(x=_PERIODIC[MILLION], p=0.1).forward_only
    yield invalid(x=nonzero[3], p=1.5)


def _samples_with_axes() -> Samples:
    yield smoke(x=nonzero[33, 65, 2, 3], p=0.25, axis=[0, 1])
    yield core(x=nonzero[3, 1025], p=0.75, axis=1, mode=_DOWNSCALE)
    for shape in ((9, 7, 5), (9, 7, 2, 3), (9, 7, 2, 1, 3)):
        yield core(x=nonzero[shape], p=0.375, axis=[0, 1])
        yield broad(x=nonzero[shape], axis=[0, 1], training=False).forward_only
    yield broad(x=nonzero[33, 3, 17], p=0.5, axis=[0, 2])
    yield broad(x=nonzero[9, 5, 3], p=1.0, axis=0)
    yield broad(x=nonzero[9, 5, 3], p=0.3, axis=0, training=False, mode=_DOWNSCALE)


def _scaled(
    cause: str, output: str, trials: Trials, right: Array, error: float, kept: float
) -> Statistics:
    """Each element is `right` if it is kept, and otherwise 0."""
    options = [f"(abs({output} - right) <= {error!r} * abs(right))"] * (kept > 0)
    options += [f"({output} == 0)"] * (kept < 1)
    rule = f", not {' or '.join(['the scaled input'] * (kept > 0) + ['0'] * (kept < 1))}"
    return always(cause, " | ".join(options), trials, output, rule, right=right)


def _statistics(
    trials: Trials, dtype: DType, dy: Array | None, x: Array, axis: Axis, **call: Any
) -> Statistics:
    p, training = call["p"], call["training"]
    scale, kept = _scale(p, training, call["mode"]), 1 - p * training
    # The chance of keeping, its reciprocal and the product are rounded. `p` is a float32.
    error = (1.5 if dtype in HALVES else 4) * FORMATS[dtype].eps
    if scale not in (0, 1):
        error += FORMATS[DType.FLOAT32].eps / (1 - p)
    yield from _scaled("wrong values", "{y}", trials, x * scale, error, kept)
    if dy is not None:
        holds, rule = "(dx == 0) == ({y} == 0)", ", and only one of it and the output is 0"
        yield from _scaled("wrong values in d/dx", "dx", [Trial.FIRST], dy * scale, error, kept)
        yield from always(OTHER_MASK, holds, trials, "dx", rule)
    if 0 < kept < 1:
        mask = "({y} != 0)"
        if axis is not None:
            index = (":" if at in _axes(x, axis) else ":1" for at in range(x.ndim))
            whole, mask = mask, f"{mask}[{', '.join(index)}]"
            rule = ", unlike the first of its slice"
            yield from always("drops part of a slice", f"{whole} == {mask}", trials, "{y}", rule)
        yield from reproducible(trials)
        yield from independent_draws(coins(kept, chance_error(dtype)), trials, mask)


def _paddle_call(target: Target, p: float, axis: Axis, mode: str) -> str:
    """The API returns its input if `p` is 0, and would never reach the kernel."""
    if p or axis is not None or selects("paddle<3", target):
        return "F.dropout(x, p=p, axis=axis, training=training, mode=mode)"
    name = _IN_THE_KERNEL[mode]
    if selects("paddle:legacy", target):
        attributes = f"dropout_prob=0.0, is_test=not training, dropout_implementation={name!r}"
        return f"legacy('dropout', {{'X': x}}, {attributes})"
    return f"paddle._C_ops.dropout(x, None, 0.0, not training, {name!r}, 0, False)"


def _torch_call(x: Tensor, axis: Axis) -> str | None:
    if axis == [0, 1] and 3 <= x.ndim <= 5:
        return f"F.dropout{x.ndim - 2}d(x, p, training)"
    return "F.dropout(x, p, training)" if axis is None else None


def _onnx_call(p: float) -> str | None:
    return "op.Dropout(x, np.float32(p), np.array(training), seed=seed)" if p < 1 else None


_declared = partial(
    random_op,
    reference=_dropout,
    statistics=_statistics,
    gradient={"x": lambda dy, x, out: dy * out / x},
    paddle=_paddle_call,
    torch=_torch_call,
)
OPS = [
    _declared("dropout", samples=_samples, onnx=_onnx_call),
    # With an axis, Paddle composes it of `uniform` and elementwise kernels.
    _declared("dropout_nd", samples=_samples_with_axes, aliases=("dropout2d", "dropout3d")),
]
