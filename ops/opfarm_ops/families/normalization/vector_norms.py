"""The ops that divide by a length: normalize, cosine_similarity and local_response_norm."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families import layers
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.tiling import few_addends, large, tiled_rows


@dataclass(frozen=True)
class Direction:
    """`x` over its p-norm, or over `epsilon` if that is more. Errors are in units of eps."""

    x: Array
    p: float = 2
    axis: int = 1
    epsilon: float = 1e-12

    @cached_property
    def length(self) -> Array:
        norm = np.linalg.norm(self.x, self.p, self.axis, keepdims=True)
        return np.asarray(np.maximum(norm, self.epsilon))

    def output(self) -> Array:
        return np.asarray(self.x / self.length)

    def error(self, dtype: DType) -> Array:
        return np.asarray(self.output() * self.relative_error(dtype))

    def gradient(self, wrt: str, dy: Array) -> Array:
        along = (dy * self.output()).sum(self.axis, keepdims=True)
        return np.asarray((dy - self.slopes() * along) / self.length)

    def relative_error(self, dtype: DType) -> Array:
        """A root by a rounded 1 / p is off in proportion to its logarithm."""
        summing = layers.sum_scale(np.abs(self.output()) ** min(self.p, 8), self.axis, dtype)
        root = np.abs(np.log(self.length)) * (self.p not in (1, 2))
        floored = (self.length == self.epsilon) * ops.single_precision(dtype)
        return np.asarray(3 + summing + root + floored)

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        along = np.abs(dy * self.output()).sum(self.axis, keepdims=True)
        sizes = np.abs(dy) + np.abs(self.slopes()) * along * min(self.p + 1, 5)
        return np.asarray(sizes * self.relative_error(dtype) / self.length)

    def slopes(self) -> Array:
        slopes = np.sign(self.x) * np.abs(self.output()) ** (self.p - 1)
        return np.where(self.length > self.epsilon, slopes, 0)


def _guarded_gradient_error(dy: Array, dtype: DType, **given: Any) -> Array:
    direction = Direction(**given)
    along = np.abs(dy).sum(direction.axis, keepdims=True) / direction.length
    guard = np.where(direction.length > 1e-12, 2e-12 / direction.length ** (direction.p - 1), 0)
    return np.asarray(
        direction.gradient_error("x", dy, dtype) + along * guard / ops.FORMATS[dtype].eps
    )


def _tiles(dtype: DType) -> Iterator[tuple[ops.Tier, ops.Tensor, int]]:
    for at, (tier, count, length) in enumerate(tiled_rows(dtype)):
        x = few_addends(length, dtype)
        yield tier, x[count, length], 1
        yield ops.thorough if at % 3 else tier, x[length, count], 0


def _normalize_samples(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37])
    for p in (OMITTED, 1, 3, 1.5):
        yield from (core(x=normal[3, 4, 5], p=p, axis=axis) for axis in (0, OMITTED, -1))
        yield broad(x=ops.sprinkled(normal, 0)[3, 37], p=p)
        yield broad(x=normal(0, 0.2)[9, 5], p=p, epsilon=0.53125)
    yield core(x=normal[4, 9], p=math.inf).forward_only
    yield from (
        core(x=ops.nonzero[shape], axis=-1) for shape in ((5,), (3, 1), (0, 3), ops.HIGH_RANK[1])
    )
    yield core(x=normal[5, 7].strided)
    yield from (broad(x=ops.nonzero[2, length]) for length in ops.LENGTHS)
    yield from (
        broad(x=ops.positive[shape], axis=at) for at, shape in enumerate(((5000, 2), (2, 5000)))
    )
    yield from (tier(x=x, axis=axis) for tier, x, axis in _tiles(dtype))
    yield core(x=ops.const(0)[2, 5], epsilon=2**-10)
    yield from (broad(x=normal(0, spread)[3, 37]) for spread in (0.001, 500))
    if dtype is not DType.FLOAT16:
        yield from (broad(x=values[3, 37]) for values in (ops.const(0), normal(0, 1e-8)))
    yield from (broad(x=ops.planted(normal, number, 1)[3, 37]) for number in (math.nan, math.inf))
    yield from odd_calls(dtype, {"x": normal[2, 3]}, p=[0, -1, math.nan], x=[normal[2, 0]])
    yield invalid(x=normal[2, 3], axis=2)


@dataclass(frozen=True)
class _Cosine:
    sides: dict[str, Direction]
    shapes: dict[str, tuple[int, ...]]
    axis: int

    def output(self) -> Array:
        return np.asarray(self._products().sum(self.axis))

    def error(self, dtype: DType) -> Array:
        sizes = np.abs(self._products()).sum(self.axis, keepdims=True)
        return np.asarray(np.squeeze(sizes * self._relative_error(dtype), self.axis))

    def gradient(self, wrt: str, dy: Array) -> Array:
        return ops.unbroadcast(
            self.sides[wrt].gradient(wrt, self._side_gradient(wrt, dy)), self.shapes[wrt]
        )

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        errors = self.sides[wrt].gradient_error(wrt, self._side_gradient(wrt, dy), dtype)
        return ops.unbroadcast(2 * errors, self.shapes[wrt])

    def _side_gradient(self, wrt: str, dy: Array) -> Array:
        other = self.sides["x2" if wrt == "x1" else "x1"]
        return np.asarray(np.expand_dims(dy, self.axis) * other.output())

    def _products(self) -> Array:
        return np.asarray(self.sides["x1"].output() * self.sides["x2"].output())

    def _relative_error(self, dtype: DType) -> Array:
        return np.asarray(sum(side.relative_error(dtype) for side in self.sides.values()))


def _cosine(x1: Array, x2: Array, axis: int = 1, eps: float = 1e-8) -> _Cosine:
    ops.require(x1.ndim == x2.ndim, "equal ranks")
    both = zip(("x1", "x2"), np.broadcast_arrays(x1, x2), strict=True)
    sides = {name: Direction(x, 2, axis, eps) for name, x in both}
    return _Cosine(sides, {"x1": x1.shape, "x2": x2.shape}, axis)


def _cosine_samples(dtype: DType) -> Samples:
    yield smoke(x1=normal[3, 37], x2=normal[3, 37])
    yield from (core(x1=normal[3, 4, 5], x2=normal[3, 4, 5], axis=axis) for axis in (0, 1, -1))
    for shape in ((5,), (3, 1), (0, 3), ops.HIGH_RANK[1]):
        yield core(x1=ops.nonzero[shape], x2=ops.nonzero[shape], axis=-1)
    for left, right in (((3, 4), (1, 4)), ((2, 4, 1), (1, 4, 3)), ((3, 1), (3, 4))):
        yield core(x1=ops.nonzero[left], x2=ops.nonzero[right])
    yield core(x1=normal[5, 7].strided, x2=normal[5, 7])
    yield from (
        broad(x1=ops.nonzero[2, length], x2=ops.nonzero[2, length]) for length in ops.LENGTHS
    )
    # Many cosines far from zero: only those show the output's scale in a half type.
    yield core(x1=ops.positive[131, 5], x2=ops.positive[131, 5])
    yield broad(x1=ops.positive[2, 5000], x2=ops.positive[2, 5000])
    yield from (tier(x1=x, x2=ops.nonzero[x.shape], axis=axis) for tier, x, axis in _tiles(dtype))
    yield core(x1=ops.const(0)[2, 5], x2=normal[2, 5], eps=2**-6).forward_only
    spreads = (0.01, 50) if dtype is DType.FLOAT16 else (0.01, 50, 1e-6, 1e12)
    yield from (broad(x1=normal(0, s)[3, 37], x2=normal(0, s)[3, 37]) for s in spreads)
    yield broad(x1=ops.planted(normal, math.nan, 1)[3, 37], x2=normal[3, 37])
    pair = {"x1": normal[2, 3], "x2": normal[2, 3]}
    yield from odd_calls(dtype, pair, axis=[2], eps=[-1.0], x1=[normal[2, 0], normal[()]])
    yield invalid(x1=normal[2, 3], x2=normal[2, 4])


def _is_below_eps(x1: Array, x2: Array, axis: int, eps: float) -> Array:
    x1, x2 = (np.linalg.norm(x, axis=axis) for x in np.broadcast_arrays(x1, x2))
    return np.asarray(x1 * x2 <= eps)


def _over_eps(x1: Array, x2: Array, axis: int, eps: float, out: Array) -> Array:
    return np.where(_is_below_eps(x1, x2, axis, eps), (x1 * x2).sum(axis) / eps, out)


def _over_eps_gradient(dy: Array, x1: Array, x2: Array, axis: int, eps: float, wrt: str) -> Array:
    own, other = (x1, x2) if wrt == "x1" else (x2, x1)
    is_below = _is_below_eps(x1, x2, axis, eps)
    below = np.expand_dims(dy * is_below, axis) * other / eps + np.zeros(own.shape)
    usual = _cosine(x1, x2, axis, eps).gradient(wrt, dy * ~is_below)
    return np.asarray(usual + ops.unbroadcast(below, own.shape))


@dataclass(frozen=True)
class _Response:
    x: Array
    size: int
    alpha: float = 1e-4
    beta: float = 0.75
    k: float = 1.0
    data_format: str = "NCHW"

    @cached_property
    def band(self) -> Array:
        """The matrix that averages each channel's neighbours."""
        ops.require(self.x.ndim == len(self.data_format), "the rank that the format names")
        channels = np.arange(layers.to_first(self.x, self.data_format).shape[1])
        offsets = channels - channels[:, None]
        near = (offsets >= -(self.size // 2)) & (offsets <= (self.size - 1) // 2)
        return np.asarray(near / self.size)

    def output(self) -> Array:
        return np.asarray(self.x * self._base() ** -self.beta)

    def error(self, dtype: DType) -> Array:
        return np.asarray(self.output() * self.relative_error(dtype))

    def gradient_error(self, wrt: str, dy: Array, dtype: DType) -> Array:
        sizes = replace(self, x=np.abs(self.x))
        return sizes.gradient(wrt, np.abs(dy) * sizes.relative_error(dtype), sign=1)

    def gradient(self, wrt: str, dy: Array, sign: int = -1) -> Array:
        """With a `sign` of 1 and absolute values, the sizes of its terms."""
        along = self._across(self.band.T, dy * self.output() / self._base())
        direct = dy * self._base() ** -self.beta
        return np.asarray(direct + sign * 2 * self.alpha * self.beta * self.x * along)

    def relative_error(self, dtype: DType) -> Array:
        """`alpha` is a float32 attribute."""
        base = self._base()
        return np.asarray(
            8 + np.abs(np.log(base)) + ops.single_precision(dtype) * (1 - self.k / base)
        )

    def _base(self) -> Array:
        return self.k + self.alpha * self._across(self.band, np.square(self.x))

    def _across(self, matrix: Array, images: Array) -> Array:
        mixed = np.einsum("ij,nj...->ni...", matrix, layers.to_first(images, self.data_format))
        return layers.from_first(mixed, self.data_format)


def _response_samples(dtype: DType) -> Samples:
    yield smoke(x=normal(0, 20)[2, 7, 3, 4], size=5)
    for extents in ((5,), (3, 4), (2, 3, 4)):
        for data_format in (
            layers.CHANNELS_FIRST[len(extents)],
            layers.CHANNELS_LAST[len(extents)],
        ):
            x = normal[layers.image(2, 6, extents, data_format)]
            yield core(x=x, size=3, alpha=0.5, k=2.0, data_format=data_format)
            yield broad(x=x, size=4, alpha=2.0, beta=0.5, data_format=data_format)
    for shape, size in (
        ((1, 1, 1, 1), 1),
        ((2, 2, 3, 3), 7),
        ((1, 33, 1, 17), 5),
        ((0, 3, 2, 2), 3),
    ):
        yield core(x=normal[shape], size=size, alpha=1.0, beta=1.5)
    for shape in ((2, 96, 8, 8), (1, 3, 2, 8192)):
        yield large(dtype)(x=normal[shape], size=5, alpha=1.0)
    yield ops.thorough(x=normal[1, 16, 1, ops.LONG], size=5, alpha=1.0)
    yield core(x=normal[2, 5, 3, 4].strided, size=3, alpha=1.0)
    yield broad(x=ops.planted(normal, 200, 0)[1, 9, 1, 2], size=3, alpha=1.0)
    call = {"x": normal[2, 5, 3, 4], "size": 3}
    yield from (broad(**call, alpha=1.0, beta=beta) for beta in (0.0, -0.5))
    yield from odd_calls(dtype, call, size=[0, -1], x=[normal[2, 0, 3, 4]])


_DIVIDED = "the divisor is a root of a sum"
OPS = layers.layer_ops(
    layers.model_op(
        "normalize",
        Direction,
        _normalize_samples,
        ("x",),
        _DIVIDED,
        conventions=[
            ops.Convention(
                "Paddle's p-norm gradient adds 1e-12 to the power of the length that it divides by",
                on="paddle",
                gradient_budget=ops.Budget(scale=_guarded_gradient_error, reason=_DIVIDED),
            ),
        ],
        settings=("p", "epsilon"),
        onnx=lambda p: "op.LpNormalization(x, p=p, axis=axis)" if p in (1, 2) else None,
        kernels=("p_norm", "maximum", "divide"),
        aliases=("l2_normalize",),
    ),
    layers.model_op(
        "cosine_similarity",
        _cosine,
        _cosine_samples,
        ("x1", "x2"),
        _DIVIDED,
        conventions=[
            ops.Convention(
                "Paddle compares eps with the product of the lengths, and torch with each",
                on="paddle",
                also=_over_eps,
                also_gradient=dict.fromkeys(("x1", "x2"), _over_eps_gradient),
            )
        ],
        kernels=("multiply", "sum", "clip", "sqrt", "divide"),
    ),
    layers.model_op(
        "local_response_norm",
        _Response,
        _response_samples,
        ("x",),
        _DIVIDED,
        torch=partial(layers.torch_format, "F.local_response_norm({x}, size, alpha, beta, k)"),
        # ONNX puts an even window's spare channel on the other side.
        # The runtime takes only images, and a positive beta.
        onnx=lambda x, size, beta, data_format: (
            layers.onnx_format(
                "op.LRN({x}, size=size, alpha=alpha, beta=beta, bias=k)", 4, data_format
            )
            if size % 2 and x.ndim == 4 and beta > 0
            else None
        ),
        kernels=("pool2d", "pool3d", "pad3d"),
        aliases=("lrn",),
    ),
)
