"""Medians and quantiles: a point between two neighbours in each sorted slice."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, nan
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal
from opfarm_ops.families.axes import Axis, as_rows, length_of, reduced_shape
from opfarm_ops.families.slice_domains import to_compare
from opfarm_ops.families.slices import Slices, along_axes
from opfarm_ops.families.sorting import ranks

_ROUNDINGS = {
    "linear": (np.floor, np.ceil),
    "midpoint": (np.floor, np.ceil),
    "lower": (np.floor, np.floor),
    "higher": (np.ceil, np.ceil),
    "nearest": (np.rint, np.rint),
}
_HALF_UP = "nearest, half up"
_MEAN_OF_THE_MIDDLE = "values == the mean of the middle elements"
_WITH_NAN = [core(x=ops.sprinkled(normal, nan)[5, 8], axis=at).gradient_only for at in (0, 1)]
_WITH_NAN.append(broad(x=ops.literal([[nan, nan], [1, nan]]), axis=1, mode="min"))


@dataclass(frozen=True)
class _Point:
    """In each row, `share` of the way from the element at place `low` to that at `high`."""

    rows: Array
    low: Array
    high: Array
    share: Array

    @property
    def ends(self) -> tuple[Array, Array]:
        return ranks.taken(self.rows, self.low), ranks.taken(self.rows, self.high)

    @property
    def value(self) -> Any:
        below, above = self.ends
        return np.where(self.share == 0, below, below * (1 - self.share) + above * self.share)

    @property
    def size(self) -> Any:
        return np.abs(self.ends[0] * 1.0) + np.abs(self.ends[1] * 1.0)

    def gradient(self, dy: Array, x: Array, axis: Axis) -> Any:
        dy = np.reshape(dy, self.share.shape) * (self.value == self.value)
        below = ranks.scattered(dy * (1 - self.share), self.low, x, axis)
        return below + ranks.scattered(dy * self.share, self.high, x, axis)


def _point(x: Array, axis: Axis, q: float, interpolation: str, skips_nan: bool) -> _Point:
    """NaN sorts last, so a slice whose NaN is not skipped takes its last element."""
    rows = as_rows(x, axis)
    last = np.maximum((rows == rows).sum(-1, keepdims=True) - 1, 0)
    has_nan = (rows != rows).any(-1, keepdims=True) & (not skips_nan)
    rank = np.where(has_nan, rows.shape[-1] - 1, q * last)
    if interpolation == _HALF_UP:
        rank, interpolation = rank + 0.5, "lower"
    low, high = (rounding(rank).astype(np.intp) for rounding in _ROUNDINGS[interpolation])
    share = rank - low if interpolation == "linear" else (high - low) / 2
    order = ranks.order_of(rows)
    return _Point(rows, ranks.taken(order, low), ranks.taken(order, high), share)


def _middle(x: Array, axis: Axis, mode: str, skips_nan: bool) -> _Point:
    return _point(x, axis, 0.5, "midpoint" if mode == "avg" else "lower", skips_nan)


def _verify_median(
    got: Any, out: Any, point: _Point, mode: str, dtype: DType
) -> Iterator[ops.Claim]:
    if mode == "avg" and got.dtype.kind == "i":
        yield _whole_mean_of_the_middle(got, point)
    elif mode == "avg":
        yield _mean_of_the_middle(got, point, dtype)
    elif not isinstance(out, list):
        yield ops.Claim("values == the lower middle element", got, out)
    else:
        yield ops.Claim("values == the lower middle element", got[0], out[0])
        # No document says where the median of nothing but NaN is, and Paddle gives -1.
        has_no_number = (point.rows != point.rows).all(-1, keepdims=True)
        places = got[1].reshape(point.low.shape)
        places = np.where(has_no_number & (places == -1), 0, places)
        yield from ranks.index_claims(point.rows, places, got[0])


def _median(name: str, skips_nan: bool) -> ops.Op:
    def reference(x: Array, axis: Axis = None, keepdim: bool = False, mode: str = "avg") -> Any:
        point, shape = _middle(x, axis, mode, skips_nan), reduced_shape(x, axis, keepdim)
        values = (point.value if mode == "avg" else point.ends[0]).reshape(shape)
        indexed = mode == "min" and isinstance(axis, int)
        return [values, point.low.reshape(shape)] if indexed else values

    def verify(
        got: Any, x: Array, axis: Axis, mode: str, out: Any, dtype: DType
    ) -> Iterator[ops.Claim]:
        return _verify_median(got, out, _middle(x, axis, mode, skips_nan), mode, dtype)

    def gradient(dy: Array, x: Array, axis: Axis, mode: str) -> Any:
        return _middle(x, axis, mode, skips_nan).gradient(dy, x, axis)

    def result(dtype: DType, mode: str) -> DType | None:
        if mode == "min":
            return None
        return dtype if skips_nan or dtype is DType.FLOAT64 else DType.FLOAT32

    def in_torch(axis: Axis, keepdim: bool, mode: str) -> str | None:
        if mode == "min" and isinstance(axis, int):
            return f"torch.{name}(x, axis, keepdim)"
        return f"torch.{name}(x)" if mode == "min" and axis is None and not keepdim else None

    return along_axes(
        name,
        reference,
        Slices(
            ranges=to_compare,
            long=(normal,),
            attributes={"mode": ["min", OMITTED]},
            several_axes=skips_nan,
            identity=False,
            extra=lambda dtype: [
                *(_WITH_NAN if skips_nan and dtype in ops.FLOATS else []),
                *ranks.odd_samples(dtype, axis=1),
            ],
        ),
        dtypes=ops.COMMON_REALS,
        result=result,
        verify=verify,
        gradient={"x": gradient},
        gradient_budget=ops.DERIVATIVE,
        conventions=[ranks.any_of_the_ties(ops.DERIVATIVE)],
        torch=in_torch,
    )


def _whole_mean_of_the_middle(got: Array, point: _Point) -> ops.Claim:
    """Rounded either way."""
    (low, high), got = point.ends, got.reshape(point.low.shape)
    floor = (low & high) + ((low ^ high) >> 1)
    return ops.Claim(_MEAN_OF_THE_MIDDLE, got, np.clip(got, floor, floor + ((low ^ high) & 1)))


def _mean_of_the_middle(got: Array, point: _Point, dtype: DType) -> ops.Claim:
    """Integers give float32. Two floats may overflow as they are added, as they do in numpy."""
    form = ops.FORMATS.get(dtype, ops.FORMATS[DType.FLOAT32])
    got = got.reshape(point.size.shape)
    close = np.abs(got - point.value) <= form.eps * point.size + form.tiny
    accepted = np.where(np.isfinite(point.value), close, False) | (
        (point.size > form.max) & (point.share > 0) & np.isfinite(point.value) & np.isinf(got)
    )
    return ops.Claim(_MEAN_OF_THE_MIDDLE, got, np.where(accepted, got, point.value))


def _more_quantiles(dtype: DType) -> Samples:
    """A `q` that is not a binary fraction is only for `linear`, where its rounding is harmless."""
    several = [[0, 0.375, 1], [0.75], ops.literal([0.875, 0.25]), ops.literal(0.125)]
    for row in ops.pairwise(
        {"q": several, "axis": [OMITTED, 1, [0, 2]], "keepdim": [OMITTED, True]}
    ):
        yield broad(x=normal[3, 6, 4], **row)
    ways = [OMITTED, *(way for way in _ROUNDINGS if way != "linear")]
    for q in (0, 0.125, 0.375, 0.625, 1):
        yield from (broad(x=normal[3, 5], q=q, axis=1, interpolation=way) for way in ways)
    yield from (core(x=normal[3, 8], q=q, axis=1).forward_only for q in (0.3, [0.1, 0.99]))
    yield from (invalid(x=normal[3], q=q) for q in (-0.5, 1.5))
    yield from ranks.odd_samples(dtype, q=[0.5], axis=1)
    if dtype is DType.FLOAT32:
        yield ops.undefined(x=normal[3, 4], q=nan, axis=1)


def _quantile(name: str, skips_nan: bool) -> ops.Op:
    def points(x: Array, q: Any, axis: Axis, interpolation: str) -> list[_Point]:
        return [_point(x, axis, each, interpolation, skips_nan) for each in np.ravel(q)]

    def reference(
        x: Array, q: Any, axis: Axis = None, keepdim: bool = False, interpolation: str = "linear"
    ) -> Array:
        values = [point.value for point in points(x, q, axis, interpolation)]
        return np.reshape(values, np.shape(q) + reduced_shape(x, axis, keepdim))

    def sizes(x: Array, q: Any, axis: Axis, interpolation: str, out: Array) -> Array:
        return np.reshape([point.size for point in points(x, q, axis, interpolation)], out.shape)

    def error(x: Array, q: Any, axis: Axis, interpolation: str, out: Array) -> Any:
        is_binary = np.all(np.asarray(q) * 64 % 1 == 0)
        return sizes(x, q, axis, interpolation, out) * (1 if is_binary else length_of(x, axis))

    def gradient(dy: Array, x: Array, q: Any, axis: Axis, interpolation: str) -> Any:
        pairs = zip(points(x, q, axis, interpolation), dy if np.ndim(q) else [dy], strict=True)
        return sum(point.gradient(weights, x, axis) for point, weights in pairs)

    def in_torch(q: Any, axis: Axis) -> str | None:
        points = "torch.tensor(q, dtype=dtype, device=device)" if isinstance(q, list) else "q"
        call = f"torch.{name}(x, {points}, axis, keepdim, interpolation=interpolation)"
        return None if isinstance(axis, list | tuple) else call

    def overflowing(result: float) -> ops.Convention:
        """The difference of the neighbours is infinite, and so NaN if one of them is."""

        def also(
            x: Array, q: Any, axis: Axis, interpolation: str, out: Array, dtype: DType
        ) -> Array:
            is_too_wide = sizes(x, q, axis, interpolation, out) > ops.FORMATS[dtype].max
            return np.where(is_too_wide & (np.isnan(result) | ~np.isinf(out)), result, out)

        return ops.Convention(
            "interpolating with an infinity, or across more than the dtype holds, may overflow",
            when=lambda interpolation: interpolation in ("linear", "midpoint"),
            also=also,
        )

    summed = ops.Budget(
        sums=True,
        magnitudes=lambda dy, x, q, axis, interpolation: (
            4 * gradient(np.abs(dy), x, q, axis, interpolation)
        ),
        terms=lambda q: np.size(q),
    )
    return along_axes(
        name,
        reference,
        Slices(
            ranges=to_compare,
            long=(normal,),
            attributes={"q": [0.3125], "interpolation": [OMITTED, "lower", "midpoint"]},
            identity=False,
            extra=_more_quantiles,
        ),
        dtypes=ops.WIDE_FLOATS,
        budget=ops.Budget(
            scale=error, reason="the two neighbours may cancel, and the rank is rounded"
        ),
        gradient={"x": gradient},
        gradient_budget=summed,
        conventions=[
            ranks.any_of_the_ties(summed),
            ops.Convention(
                "a rank half way between two was rounded up",
                on="paddle<3.1",
                when=lambda interpolation: interpolation == "nearest",
                reference=lambda x, q, axis, keepdim: reference(x, q, axis, keepdim, _HALF_UP),
                gradient={"x": lambda dy, x, q, axis: gradient(dy, x, q, axis, _HALF_UP)},
            ),
            *map(overflowing, (nan, inf, -inf)),
        ],
        torch=in_torch,
    )


OPS = ops.with_calls(
    _median("median", skips_nan=False),
    _median("nanmedian", skips_nan=True),
    _quantile("quantile", skips_nan=False),
    _quantile("nanquantile", skips_nan=True),
)
