"""The ops that divide by a length: normalize, cosine_similarity and local_response_norm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from opfarm_ops.budgets import Budget, single_precision
from opfarm_ops.declaration import Convention, Op, require
from opfarm_ops.domains import const, nonzero, normal, planted, positive, sprinkled
from opfarm_ops.dtypes import FORMATS, Array
from opfarm_ops.families.layers import (
    CHANNELS_FIRST,
    CHANNELS_LAST,
    from_first,
    image,
    layer_ops,
    onnx_format,
    reference_of,
    sum_scale,
    to_first,
    torch_format,
)
from opfarm_ops.gradients import unbroadcast
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, smoke
from opfarm_ops.shapes import HIGH_RANK, LENGTHS
from opfarm_ops.vocabulary import DType


@dataclass(frozen=True)
class _Direction:
    """`x` over its p-norm, or over `epsilon` if that is more. Errors are in units of eps."""

    x: Array
    p: float
    axis: int
    epsilon: float

    @cached_property
    def length(self) -> Array:
        norm = np.linalg.norm(self.x, self.p, self.axis, keepdims=True)
        return np.asarray(np.maximum(norm, self.epsilon))

    def output(self) -> Array:
        return np.asarray(self.x / self.length)

    def gradient(self, dy: Array) -> Array:
        pull = (dy * self.output()).sum(self.axis, keepdims=True)
        return np.asarray((dy - self._slopes() * pull) / self.length)

    def relative_error(self, dtype: DType) -> Array:
        """A root by a rounded 1 / p is off in proportion to its logarithm."""
        summing = sum_scale(np.abs(self.output()) ** min(self.p, 8), self.axis, dtype)
        root = np.abs(np.log(self.length)) * (self.p not in (1, 2))
        floored = (self.length == self.epsilon) * single_precision(dtype)
        return np.asarray(3 + summing + root + floored)

    def gradient_error(self, dy: Array, dtype: DType) -> Array:
        pull = np.abs(dy * self.output()).sum(self.axis, keepdims=True)
        sizes = np.abs(dy) + np.abs(self._slopes()) * pull * min(self.p + 1, 5)
        return np.asarray(sizes * self.relative_error(dtype) / self.length)

    def _slopes(self) -> Array:
        slopes = np.sign(self.x) * np.abs(self.output()) ** (self.p - 1)
        return np.where(self.length > self.epsilon, slopes, 0)


def _normalize(x: Array, p: float = 2, axis: int = 1, epsilon: float = 1e-12) -> _Direction:
    return _Direction(x, p, axis, epsilon)


def _guarded_gradient_error(dy: Array, dtype: DType, **given: Any) -> Array:
    direction = _normalize(**given)
    pull = np.abs(dy).sum(direction.axis, keepdims=True) / direction.length
    guard = np.where(direction.length > 1e-12, 2e-12 / direction.length ** (direction.p - 1), 0)
    return np.asarray(direction.gradient_error(dy, dtype) + pull * guard / FORMATS[dtype].eps)


def _normalize_samples(dtype: DType) -> Iterator[Sample]:
    yield smoke(x=normal[3, 37])
    for p in (OMITTED, 1, 3, 1.5):
        yield from (core(x=normal[3, 4, 5], p=p, axis=axis) for axis in (0, OMITTED, -1))
        yield broad(x=sprinkled(normal, 0)[3, 37], p=p)
        yield broad(x=normal(0, 0.2)[9, 5], p=p, epsilon=0.53125)
    yield core(x=normal[4, 9], p=math.inf).forward_only
    yield from (core(x=nonzero[shape], axis=-1) for shape in ((5,), (3, 1), (0, 3), HIGH_RANK[1]))
    yield core(x=normal[5, 7].strided)
    yield from (broad(x=nonzero[2, length]) for length in LENGTHS)
    yield from (
        broad(x=positive[shape], axis=at) for at, shape in enumerate(((5000, 2), (2, 5000)))
    )
    yield core(x=const(0)[2, 5], epsilon=2**-10)
    yield from (broad(x=normal(0, spread)[3, 37]) for spread in (0.001, 500))
    if dtype is not DType.FLOAT16:
        yield from (broad(x=values[3, 37]) for values in (const(0), normal(0, 1e-8)))
    yield from (broad(x=planted(normal, number, 1)[3, 37]) for number in (math.nan, math.inf))
    yield invalid(x=normal[2, 3], axis=2)


@dataclass(frozen=True)
class _Cosine:
    sides: dict[str, _Direction]
    shapes: dict[str, tuple[int, ...]]
    axis: int

    def output(self) -> Array:
        return np.asarray(self._products().sum(self.axis))

    def error(self, dtype: DType) -> Array:
        sizes = np.abs(self._products()).sum(self.axis, keepdims=True)
        return np.asarray(np.squeeze(sizes * self._relative_error(dtype), self.axis))

    def gradient(self, wrt: str, dy: Array) -> Array:
        return unbroadcast(self.sides[wrt].gradient(self._pull(wrt, dy)), self.shapes[wrt])

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        errors = self.sides[wrt].gradient_error(self._pull(wrt, dy), dtype)
        return unbroadcast(2 * errors, self.shapes[wrt])

    def _pull(self, wrt: str, dy: Array) -> Array:
        other = self.sides["x2" if wrt == "x1" else "x1"]
        return np.asarray(np.expand_dims(dy, self.axis) * other.output())

    def _products(self) -> Array:
        return np.asarray(self.sides["x1"].output() * self.sides["x2"].output())

    def _relative_error(self, dtype: DType) -> Array:
        return np.asarray(sum(side.relative_error(dtype) for side in self.sides.values()))


def _cosine(x1: Array, x2: Array, axis: int = 1, eps: float = 1e-8) -> _Cosine:
    require(x1.ndim == x2.ndim, "equal ranks")
    both = zip(("x1", "x2"), np.broadcast_arrays(x1, x2), strict=True)
    sides = {name: _Direction(x, 2, axis, eps) for name, x in both}
    return _Cosine(sides, {"x1": x1.shape, "x2": x2.shape}, axis)


def _cosine_samples(dtype: DType) -> Iterator[Sample]:
    yield smoke(x1=normal[3, 37], x2=normal[3, 37])
    yield from (core(x1=normal[3, 4, 5], x2=normal[3, 4, 5], axis=axis) for axis in (0, 1, -1))
    for shape in ((5,), (3, 1), (0, 3), HIGH_RANK[1]):
        yield core(x1=nonzero[shape], x2=nonzero[shape], axis=-1)
    for left, right in (((3, 4), (1, 4)), ((2, 4, 1), (1, 4, 3)), ((3, 1), (3, 4))):
        yield core(x1=nonzero[left], x2=nonzero[right])
    yield core(x1=normal[5, 7].strided, x2=normal[5, 7])
    yield from (broad(x1=nonzero[2, length], x2=nonzero[2, length]) for length in LENGTHS)
    yield broad(x1=positive[2, 5000], x2=positive[2, 5000])
    yield core(x1=const(0)[2, 5], x2=normal[2, 5], eps=2**-6).forward_only
    spreads = (0.01, 50) if dtype is DType.FLOAT16 else (0.01, 50, 1e-6, 1e12)
    yield from (broad(x1=normal(0, s)[3, 37], x2=normal(0, s)[3, 37]) for s in spreads)
    yield broad(x1=planted(normal, math.nan, 1)[3, 37], x2=normal[3, 37])
    yield invalid(x1=normal[2, 3], x2=normal[2, 4])


def _below_eps(x1: Array, x2: Array, axis: int, eps: float) -> Array:
    """Where Paddle divides by `eps`, and the result is not simply zero."""
    lengths = np.linalg.norm(x1, axis=axis) * np.linalg.norm(x2, axis=axis)
    return np.asarray((lengths > 0) & (lengths <= eps))


@dataclass(frozen=True)
class _Response:
    """`band` averages each channel's neighbours."""

    x: Array
    band: Array
    alpha: float
    beta: float
    k: float
    data_format: str

    def output(self) -> Array:
        return np.asarray(self.x * self._base() ** -self.beta)

    def gradient(self, dy: Array, sign: int = -1) -> Array:
        """With a `sign` of 1 and absolute values, the sizes of its terms."""
        pull = self._across(self.band.T, dy * self.output() / self._base())
        direct = dy * self._base() ** -self.beta
        return np.asarray(direct + sign * 2 * self.alpha * self.beta * self.x * pull)

    def relative_error(self, dtype: DType) -> Array:
        """`alpha` is a float32 attribute."""
        base = self._base()
        return np.asarray(8 + np.abs(np.log(base)) + single_precision(dtype) * (1 - self.k / base))

    def _base(self) -> Array:
        return self.k + self.alpha * self._across(self.band, np.square(self.x))

    def _across(self, matrix: Array, images: Array) -> Array:
        mixed = np.einsum("ij,nj...->ni...", matrix, to_first(images, self.data_format))
        return from_first(mixed, self.data_format)


def _response(
    x: Array,
    size: int,
    alpha: float = 1e-4,
    beta: float = 0.75,
    k: float = 1.0,
    data_format: str = "NCHW",
) -> _Response:
    require(x.ndim == len(data_format), "the rank that the format names")
    channels = np.arange(to_first(x, data_format).shape[1])
    offsets = channels - channels[:, None]
    band = (offsets >= -(size // 2)) & (offsets <= (size - 1) // 2)
    return _Response(x, band / size, alpha, beta, k, data_format)


def _response_gradient_error(x: Array, dy: Array, dtype: DType, **given: Any) -> Array:
    response = _response(np.abs(x), **given)
    return response.gradient(np.abs(dy) * response.relative_error(dtype), sign=1)


def _response_samples() -> Iterator[Sample]:
    yield smoke(x=normal(0, 20)[2, 7, 3, 4], size=5)
    for extents in ((5,), (3, 4), (2, 3, 4)):
        for data_format in (CHANNELS_FIRST[len(extents)], CHANNELS_LAST[len(extents)]):
            x = normal[image(2, 6, extents, data_format)]
            yield core(x=x, size=3, alpha=0.5, k=2.0, data_format=data_format)
            yield broad(x=x, size=4, alpha=2.0, beta=0.5, data_format=data_format)
    for shape, size in (
        ((1, 1, 1, 1), 1),
        ((2, 2, 3, 3), 7),
        ((1, 33, 1, 17), 5),
        ((0, 3, 2, 2), 3),
    ):
        yield core(x=normal[shape], size=size, alpha=1.0, beta=1.5)
    yield core(x=normal[2, 5, 3, 4].strided, size=3, alpha=1.0)
    yield broad(x=planted(normal, 200, 0)[1, 9, 1, 2], size=3, alpha=1.0)


_DIVIDED = "the divisor is a root of a sum"
OPS = layer_ops(
    Op(
        "normalize",
        reference_of(_normalize),
        _normalize_samples,
        budget=Budget(
            scale=lambda out, dtype, **given: out * _normalize(**given).relative_error(dtype),
            reason=_DIVIDED,
        ),
        gradient={"x": lambda dy, **given: _normalize(**given).gradient(dy)},
        gradient_budget=Budget(
            scale=lambda dy, dtype, **given: _normalize(**given).gradient_error(dy, dtype),
            reason=_DIVIDED,
        ),
        conventions=[
            Convention(
                "Paddle's p-norm gradient adds 1e-12 to the power of the length that it divides by",
                on="paddle",
                gradient_budget=Budget(scale=_guarded_gradient_error, reason=_DIVIDED),
            ),
            Convention(
                "the length of zeros has no derivative",
                on="paddle:prim",
                unspecified_gradient=lambda x, axis: ~x.any(axis, keepdims=True),
            ),
        ],
        settings=("p", "epsilon"),
        paddle="F.normalize(x, p=p, axis=axis, epsilon=epsilon)",
        torch="F.normalize(x, p, axis, epsilon)",
        onnx=lambda p: "op.LpNormalization(x, p=p, axis=axis)" if p in (1, 2) else None,
        kernels=("p_norm", "maximum", "divide"),
        aliases=("l2_normalize",),
    ),
    Op(
        "cosine_similarity",
        reference_of(_cosine),
        _cosine_samples,
        budget=Budget(scale=lambda dtype, **given: _cosine(**given).error(dtype), reason=_DIVIDED),
        gradient=dict.fromkeys(
            ("x1", "x2"), lambda wrt, dy, **given: _cosine(**given).gradient(wrt, dy)
        ),
        gradient_budget=Budget(
            scale=lambda wrt, dy, dtype, **given: _cosine(**given).gradient_error(wrt, dy, dtype),
            reason=_DIVIDED,
        ),
        conventions=[
            Convention(
                "Paddle compares eps with the product of the lengths, and torch with each",
                on="paddle",
                unspecified=_below_eps,
                unspecified_gradient=lambda **given: _below_eps(**given).any(),
            )
        ],
        paddle="F.cosine_similarity(x1, x2, axis=axis, eps=eps)",
        torch="F.cosine_similarity(x1, x2, axis, eps)",
        kernels=("multiply", "sum", "clip", "sqrt", "divide"),
    ),
    Op(
        "local_response_norm",
        reference_of(_response),
        _response_samples,
        budget=Budget(
            scale=lambda out, dtype, **given: out * _response(**given).relative_error(dtype),
            reason=_DIVIDED,
        ),
        gradient={"x": lambda dy, **given: _response(**given).gradient(dy)},
        gradient_budget=Budget(scale=_response_gradient_error, reason=_DIVIDED),
        paddle=(
            "F.local_response_norm(x, size, alpha=alpha, beta=beta, k=k, data_format=data_format)"
        ),
        torch=lambda data_format: torch_format(
            "F.local_response_norm({x}, size, alpha, beta, k)", data_format
        ),
        # ONNX puts an even window's spare channel on the other side. The runtime takes only images.
        onnx=lambda x, size, data_format: (
            onnx_format("op.LRN({x}, size=size, alpha=alpha, beta=beta, bias=k)", 4, data_format)
            if size % 2 and x.ndim == 4
            else None
        ),
        kernels=("pool2d", "pool3d", "pad3d"),
        aliases=("lrn",),
    ),
)
