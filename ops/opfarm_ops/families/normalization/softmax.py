"""softmax and log_softmax."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from opfarm_ops.arguments import Values
from opfarm_ops.budgets import Budget
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import among, const, integers, normal, planted, sprinkled, uniform
from opfarm_ops.dtypes import FORMATS, HALVES, Array
from opfarm_ops.families.layers import layer_ops, sum_scale
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, smoke, thorough
from opfarm_ops.shapes import EMPTY, HIGH_RANK, LENGTHS, LONG
from opfarm_ops.vocabulary import DType

# Paddle stops the exponents at -64.
SHARE_FLOOR = 2 * math.exp(-64)


@dataclass(frozen=True)
class Softmax:
    """Errors are in units of the dtype's eps."""

    x: Array
    axis: int

    @property
    def axes(self) -> int | None:
        return self.axis if self.x.ndim else None

    @cached_property
    def shifted(self) -> Array:
        return np.asarray(self.x - self.x.max(self.axes, keepdims=True, initial=-np.inf))

    @cached_property
    def logs(self) -> Array:
        return np.asarray(self.shifted - np.log(self.total(np.exp(self.shifted))))

    @cached_property
    def shares(self) -> Array:
        return np.asarray(np.exp(self.logs))

    def total(self, terms: Array) -> Array:
        return np.asarray(terms.sum(self.axes, keepdims=True))

    def log_error(self, dtype: DType) -> Array:
        """The absolute error of each logarithm, which is the relative error of each share."""
        depth = np.where(np.isfinite(self.logs), -self.logs, 0)
        own = depth + 2
        return np.asarray(
            own + self.total(self.shares * own) + sum_scale(self.shares, self.axes, dtype)
        )

    def share_error(self, dtype: DType, floor: float = 0) -> Array:
        """Any share may also be off by `floor`."""
        form = FORMATS[dtype]
        # Vector exponentials lose the precision of subnormal results, or flush them.
        underflow = form.smallest if dtype is DType.FLOAT16 else form.tiny
        return np.asarray(self.shares * self.log_error(dtype) + (underflow + floor) / form.eps)


def logit_ranges(dtype: DType) -> list[Values]:
    """Finite logits that the textbook formula gets wrong: exp overflows, or underflows."""
    far = FORMATS[dtype].max / 4
    return [
        uniform(-60, 60),
        normal(1000, 1),
        normal(-1000, 1),
        uniform(-1000, 1000),
        planted(normal, 30, -1),
        integers(0, 1),
        const(0),
        among(-far, -1, 0, far),
        const(-far),
    ]


def _samples(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[3, 37])
    yield from (core(x=normal[3, 4, 5], axis=axis) for axis in (0, 1, 2, -2))
    yield from (core(x=normal[shape]) for shape in ((), (1,), (5, 1), EMPTY[1], EMPTY[3]))
    yield from (broad(x=normal[shape], axis=0) for shape in ((), (1, 5), *EMPTY))
    for shape in HIGH_RANK:
        yield from (broad(x=normal[shape], axis=axis) for axis in (2, -1))
    for axis in (OMITTED, 0):
        yield core(x=normal[5, 7].strided, axis=axis)
    for length in LENGTHS:
        yield broad(x=normal(0, 3)[2, length])
        yield broad(x=normal(0, 3)[2, 3, length], axis=1)
    # This row's sum is past float16. Wider dtypes wait, since some kernels are quadratic in it.
    yield (broad if dtype in HALVES else thorough)(x=normal(0, 0.01)[LONG + 4096])
    yield broad(x=normal(0, 0.01)[5003])
    yield broad(x=normal[300, 229])
    yield broad(x=normal(0, 0.01)[5000, 3], axis=0)
    yield broad(x=normal[5000, 3])
    masked = sprinkled(normal, -math.inf)
    poisoned = [planted(normal, number, 1) for number in (math.nan, math.inf)]
    for at, values in enumerate([masked, *logit_ranges(dtype), *poisoned, const(-math.inf)]):
        yield (core if at < 5 else broad)(x=values[3, 37])
        yield broad(x=values[4, 2])
        yield broad(x=values[5, 19], axis=0)
    yield core(x=masked[3, 37]).gradient_only
    if dtype in (*HALVES, DType.FLOAT64):
        yield core(x=normal[3, 37], to=DType.FLOAT32).forward_only
    yield invalid(x=normal[2, 3], axis=2)


def _softmax(x: Array, axis: int = -1, to: DType | None = None) -> Array:
    return Softmax(x, axis).shares


def _log_softmax(x: Array, axis: int = -1, to: DType | None = None) -> Array:
    return Softmax(x, axis).logs


def _gradient_error(softmax: Softmax, dy: Array, errors: Array, dtype: DType) -> Array:
    """Of `shares x (dy - mean)`, where the shares that weigh the mean have these errors."""
    weighted = softmax.shares * dy
    mean_error = softmax.total(errors * np.abs(dy)) + sum_scale(weighted, softmax.axes, dtype)
    sizes = np.abs(dy) + np.abs(softmax.total(weighted))
    return _through_the_peak(softmax, errors * sizes + softmax.shares * mean_error)


def _softmax_budgets(floor: float) -> tuple[Budget, Budget]:
    """Forward and backward, where any share may also be off by `floor`."""

    def errors(x: Array, axis: int, dtype: DType, to: DType | None) -> Array:
        return Softmax(x, axis).share_error(to or dtype, floor)

    def backward(x: Array, axis: int, dy: Array, dtype: DType) -> Array:
        return _gradient_error(Softmax(x, axis), dy, errors(x, axis, dtype, None), dtype)

    return Budget(scale=errors, reason=_SHIFTED), Budget(scale=backward, reason=_SHIFTED)


def _log_gradient(x: Array, axis: int, dy: Array) -> Array:
    softmax = Softmax(x, axis)
    return np.asarray(dy - softmax.shares * softmax.total(dy))


def _log_gradient_error(x: Array, axis: int, dy: Array, dtype: DType) -> Array:
    softmax = Softmax(x, axis)
    errors = softmax.share_error(dtype) * np.abs(softmax.total(dy))
    return _through_the_peak(softmax, errors + softmax.shares * sum_scale(dy, softmax.axes, dtype))


def _through_the_peak(softmax: Softmax, errors: Array) -> Array:
    """Differentiated step by step, the shift sends the largest logit a sum that is zero but for
    the errors of its terms."""
    return np.asarray(
        errors
        + (softmax.shifted == 0) * softmax.total(errors) / softmax.total(softmax.shifted == 0)
    )


def _onnx(node: str, x: Array, to: DType | None) -> str | None:
    source = "op.Cast(x, to=to)" if to else "x"
    return f"op.{node}({source}, axis=axis)" if x.ndim else None


_SHIFTED = "the exponents are rounded differences, and every result depends on their sum"
_FORWARD, _BACKWARD = _softmax_budgets(0)
_FLOORED_FORWARD, _FLOORED_BACKWARD = _softmax_budgets(SHARE_FLOOR)

OPS = layer_ops(
    Op(
        "softmax",
        _softmax,
        _samples,
        result=lambda to: to,
        budget=_FORWARD,
        gradient={"x": lambda x, axis, dy, out: out * (dy - Softmax(x, axis).total(out * dy))},
        gradient_budget=_BACKWARD,
        conventions=[
            Convention(
                "Paddle stops the exponents at -64, so no share is below 1.6e-28",
                on="paddle paddle-lite",
                budget=_FLOORED_FORWARD,
                gradient_budget=_FLOORED_BACKWARD,
            )
        ],
        paddle="F.softmax(x, axis=axis, dtype=to)",
        torch="F.softmax(x, axis, dtype=to)",
        onnx=lambda x, to: _onnx("Softmax", x, to),
    ),
    Op(
        "log_softmax",
        _log_softmax,
        _samples,
        result=lambda to: to,
        budget=Budget(
            scale=lambda x, axis, dtype, to: Softmax(x, axis).log_error(to or dtype),
            reason=_SHIFTED,
        ),
        gradient={"x": _log_gradient},
        gradient_budget=Budget(scale=_log_gradient_error, reason=_SHIFTED),
        paddle="F.log_softmax(x, axis=axis, dtype=to)",
        torch="F.log_softmax(x, axis, dtype=to)",
        onnx=lambda x, to: _onnx("LogSoftmax", x, to),
    ),
)
