"""Histograms."""

from math import inf, nan
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.slice_domains import limits, past_floats
from opfarm_ops.families.tiling import huge, large


def _histogram(
    x: Array,
    bins: int = 100,
    low: float = 0,
    high: float = 0,
    weight: Array | None = None,
    density: bool = False,
) -> Any:
    if low == high == 0 and x.size:
        low, high = float(x.min()), float(x.max())
    if low == high:
        low, high = low - 1, high + 1
    inside = (x >= low) & (x <= high)
    places = np.minimum((x[inside] * 1.0 - low) * bins // (high - low), bins - 1).astype(np.intp)
    counts = np.bincount(places, None if weight is None else weight[inside] * 1.0, bins)
    return counts / counts.sum() * bins / (high - low) if density else counts


def _histograms(dtype: DType) -> Samples:
    """A value lies on a bin's edge only if the edge is exact: rounding may go either way."""
    grid = ops.steps(0.25, 4)
    yield smoke(x=grid[3, 37], bins=8, low=-4, high=4)
    yield core(x=ops.among(*range(8))[35])
    options: dict[str, list[Any]] = {
        "bins": [1, 4, 7, 64],
        "span": [{}, {"low": -2, "high": 2}, {"low": 0, "high": 8}, {"low": -3.5, "high": 0.5}],
        "weight": [OMITTED, ops.positive[67]],
        "density": [OMITTED, True],
    }
    for row in ops.pairwise(options):
        span = row.pop("span")
        yield core(x=grid[67], **span, **row)
    bounded = {"bins": 8, "low": -2, "high": 2}
    vectors = [(n,) for n in (*ops.LENGTHS[2::3], ops.LONG)]
    for shape in ((), *ops.EMPTY[:2], *ops.HIGH_RANK, *vectors):
        yield broad(x=grid[shape], **bounded)
    yield from (large(dtype)(x=grid[n], **bounded) for n in ops.TILE_MULTIPLES[3::2])
    yield huge(dtype)(x=grid[ops.MILLION], **bounded)
    yield large(dtype)(x=grid[4096], bins=2**17, low=-4, high=4)
    yield core(x=grid[6, 7].strided, weight=ops.positive[6, 7], **bounded)
    yield from (core(x=ops.const(number)[5], bins=3) for number in (0, 5))
    yield from (broad(x=ops.const(number)[ops.LONG], **bounded) for number in (1, 9))
    yield core(x=limits[67], bins=1, low=-3, high=3)
    if dtype in ops.FLOATS:
        yield core(x=ops.sprinkled(grid, nan, inf, -inf)[67], **bounded)
    yield from odd_calls(
        dtype, {"x": grid[35], **bounded}, bins=[0, -1], low=[-inf, nan], weight=[ops.positive[3]]
    )
    yield from odd_calls(dtype, {"bins": 8}, x=[ops.specials[35], limits[67]])
    yield invalid(x=grid[5], bins=4, low=2, high=1)


def _torch_histogram(low: float, high: float, weight: Any, density: bool) -> str:
    if weight is None and not density:
        return "torch.histc(x, bins, low, high).long()"
    span = None if low == high == 0 else (low, high)
    return f"torch.histogram(x, bins, range={span}, weight=weight, density=density)[0].float()"


def _bincount(x: Array, weights: Array | None = None, minlength: int = 0) -> Array:
    return np.bincount(x, weights, minlength)


def _bincount_dtype(dtype: DType, weights: ops.Tensor | None) -> DType:
    if weights is None:
        return DType.INT64
    return DType.FLOAT32 if dtype is DType.FLOAT32 else DType.FLOAT64


def _bincounts(dtype: DType) -> Samples:
    """The cell's dtype is that of the weights. An integer cell also counts without them."""
    held = dtype if dtype in ops.INDICES else DType.INT64
    fillings = [None, normal] if dtype in ops.INDICES else [normal]

    def counted(top: int, n: int, filling: Any, **more: Any) -> dict[str, Any]:
        weights = filling[n] if filling else OMITTED
        return {"x": ops.integers(0, top)[n].of(held), "weights": weights, **more}

    yield smoke(**counted(9, 37, fillings[0]))
    for filling in fillings:
        yield from (core(**counted(9, 5, filling, minlength=n)) for n in (0, 3, 10, 40))
        yield from (core(**counted(9, 0, filling, minlength=n)) for n in (OMITTED, 3))
        yield from (broad(**counted(n, n, filling)) for n in (*ops.LENGTHS[::3], ops.LONG))
        yield broad(**counted(0, ops.LONG, filling))
    tier = broad if dtype in (DType.INT32, DType.FLOAT32) else ops.thorough
    for top, n in ((255, 8192), (4095, 15 * 2048), (4095, ops.MILLION)):
        yield tier(**counted(top, n, fillings[0]))
    yield core(x=ops.integers(0, 5)[35].of(DType.INT32).strided, weights=normal[35].strided)
    yield from (core(**counted(9, 5, ops.const(number))) for number in past_floats(dtype))
    if dtype in ops.FLOATS:
        yield core(**counted(9, 35, ops.sprinkled(normal, nan, inf, -inf)))
    indices = [ops.const(1)[shape].of(held) for shape in ((), (5, 1))]
    yield from odd_calls(dtype, counted(9, 5, normal), minlength=[-1], x=indices)
    yield invalid(x=ops.among(1, -1)[4].of(held))
    yield invalid(x=ops.const(1)[4].of(held), weights=normal[3])


OPS = ops.with_calls(
    ops.Op(
        "histogram",
        _histogram,
        _histograms,
        dtypes=(*ops.INDICES, *ops.WIDE_FLOATS),
        result=lambda weight, density: DType.FLOAT32 if weight or density else DType.INT64,
        budget=ops.Budget(sums=True, magnitudes=lambda out: 2 * out, terms=lambda x: x.size),
        paddle="paddle.histogram(x, bins=bins, min=low, max=high, weight=weight, density=density)",
        torch=_torch_histogram,
    ),
    ops.Op(
        "bincount",
        _bincount,
        _bincounts,
        dtypes=(*ops.INDICES, *ops.WIDE_FLOATS),
        result=_bincount_dtype,
        budget=ops.SUMS,
    ),
)
