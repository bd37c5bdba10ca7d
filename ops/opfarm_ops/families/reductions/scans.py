"""Running sums, products and extremes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import NUMPY, Array, DType, core, normal
from opfarm_ops.families.axes import as_rows, from_rows, length_of, products_before
from opfarm_ops.families.reductions.accumulators import accumulated, widening, wider_results
from opfarm_ops.families.reductions.sums import EXP_FLOOR, few_exponents
from opfarm_ops.families.slice_domains import factors, to_compare, to_exponentiate, to_multiply
from opfarm_ops.families.slices import EXTREME_LAST, Slices, along_axes, roundings
from opfarm_ops.families.tiling import addends

Axis = int | None
_scans = partial(Slices, several_axes=False, keepdim=False)


def _scanned(scan: Callable[[Array], Array], x: Array, axis: Axis) -> Array:
    """`scan` works on rows. With no axis, the result stays flat."""
    rows = scan(as_rows(x, axis))
    return rows if axis is None else from_rows(rows, x, axis)


def _running(step: np.ufunc) -> ops.Formula:
    return lambda x, axis=None, to=None: _scanned(
        lambda rows: step.accumulate(rows, axis=-1), accumulated(x, to), axis
    )


def _from_the_end(step: np.ufunc, rows: Array) -> Array:
    return step.accumulate(rows[..., ::-1], axis=-1)[..., ::-1]


def _counts(x: Array, axis: Axis) -> Array:
    return _scanned(lambda rows: np.cumsum(rows, axis=-1), np.ones(x.shape), axis)


def _cumsum(
    x: Array,
    axis: Axis = None,
    to: DType | None = None,
    exclusive: bool = False,
    reverse: bool = False,
) -> Array:
    """Only ONNX can leave out each sum's last term, or start from the end."""
    if reverse:
        return np.flip(_cumsum(np.flip(x, axis), axis, to, exclusive), axis)

    def scan(rows: Array) -> Array:
        sums = np.cumsum(rows, axis=-1)
        return np.insert(sums, 0, 0, axis=-1)[..., :-1] if exclusive else sums

    return _scanned(scan, accumulated(x, to), axis)


def _more_cumsums(dtype: DType) -> ops.Samples:
    yield from wider_results(normal, axis=1)(dtype)
    for row in ops.pairwise(
        {"axis": [0, -1], "exclusive": [False, True], "reverse": [False, True]}
    ):
        if row["exclusive"] or row["reverse"]:
            yield core(x=normal[5, 35], **row).forward_only


def _onnx_cumsum(axis: Axis, exclusive: bool, reverse: bool) -> str | None:
    flags = f", exclusive={exclusive:d}, reverse={reverse:d}" * (exclusive or reverse)
    return None if axis is None else f"op.CumSum(x, np.array(axis, 'int64'){flags})"


def _cumprod_gradient(dy: Array, x: Array, axis: Axis) -> Array:
    """Solves `tail[i] = dy[i] + x[i + 1] * tail[i + 1]` by doubling, with no quotient."""
    rows = as_rows(x, axis).conj()
    tail, links, reach = as_rows(dy, axis).astype(rows.dtype), np.roll(rows, -1, axis=-1), 1
    while reach < rows.shape[-1]:
        tail[..., :-reach] += links[..., :-reach] * tail[..., reach:]
        links[..., :-reach] *= links[..., reach:].copy()
        reach *= 2
    return from_rows(products_before(rows) * tail, x, axis)


def _logcumsumexp_gradient(dy: Array, x: Array, axis: Axis, out: Array) -> Array:
    rows, logs, weights = (as_rows(each, axis) for each in (x, out, dy))
    gains, losses = (
        np.exp(rows + _from_the_end(np.logaddexp, np.log(np.maximum(part, 0)) - logs))
        for part in (weights, -weights)
    )
    return from_rows(gains - losses, x, axis)


def _logcumsumexp_error(x: Array, axis: Axis, out: Array, dtype: DType) -> Any:
    """Each step rounds the running logarithm, whose size may have been larger earlier on."""
    dtype = dtype if dtype in ops.FLOATS else DType.FLOAT32
    counts = _counts(x, axis)
    return (1 + np.abs(out) / 2 + np.log(counts)) * roundings(counts, dtype)


def _logcumsumexp_gradient_error(dy: Array, x: Array, axis: Axis, out: Array, dtype: DType) -> Any:
    steps = roundings(length_of(x, axis), dtype)
    weights = np.abs(dy) * (4 + np.abs(out) + np.abs(x).reshape(out.shape))
    return _logcumsumexp_gradient(weights, x, axis, out) * steps + EXP_FLOOR[dtype]


def _records(step: np.ufunc, rows: Array, last: bool) -> Array:
    """Where the running extreme was last met, or else first met."""
    best = step.accumulate(rows, axis=-1)
    met = (rows == best) | (rows != rows) if last else best != np.roll(best, 1, axis=-1)
    return np.maximum.accumulate(met * np.arange(rows.shape[-1]), axis=-1)


def _running_extreme(name: str, step: np.ufunc) -> ops.Op:
    def reference(x: Array, axis: Axis = None, to: DType = DType.INT64) -> tuple[Array, Array]:
        places = _scanned(lambda rows: _records(step, rows, last=True), x, axis)
        return _scanned(lambda rows: step.accumulate(rows, -1), x, axis), places.astype(NUMPY[to])

    def verify(got: list[Array], x: Array, axis: Axis, out: list[Array]) -> Iterator[ops.Claim]:
        yield ops.Claim("values == the running extremes", got[0], out[0])
        rows, places = as_rows(x, axis), as_rows(got[1], axis)
        passed = np.clip(places, 0, np.arange(rows.shape[-1]))
        yield ops.Claim("0 <= index <= position", places, passed)
        yield ops.Claim(
            "x[indices] == values", np.take_along_axis(rows, passed, -1), as_rows(out[0], axis)
        )

    def gradient(dy: Array, x: Array, axis: Axis, last: bool = True) -> Array:
        rows = as_rows(x, axis)
        sums = np.zeros(rows.shape)
        leading = np.indices(rows.shape, sparse=True)[:-1]
        np.add.at(sums, (*leading, _records(step, rows, last)), as_rows(dy, axis))
        return from_rows(sums, x, axis)

    return along_axes(
        name,
        reference,
        _scans(
            ranges=to_compare,
            long=EXTREME_LAST,
            extra=lambda _: [core(x=normal[3, 35], axis=1, to=DType.INT32)],
        ),
        dtypes=ops.COMMON_REALS,
        budget=ops.SAME_VALUE,
        verify=verify,
        gradient={"x": gradient},
        gradient_budget=ops.Budget(
            sums=True,
            magnitudes=lambda dy, x, axis: gradient(np.abs(dy), x, axis),
            terms=length_of,
        ),
        conventions=[
            ops.Convention(
                "a tie may go to the first or to the last",
                also_gradient={"x": lambda dy, x, axis: gradient(dy, x, axis, last=False)},
            )
        ],
        torch=_in_torch(name),
    )


def _in_torch(name: str, more: str = "") -> ops.Formula:
    flat, along = f"torch.{name}(x.flatten(), 0, {more})", f"torch.{name}(x, axis, {more})"
    return lambda axis: flat if axis is None else along


OPS = ops.with_calls(
    along_axes(
        "cumsum",
        _cumsum,
        _scans(tiled=addends, extra=_more_cumsums),
        dtypes=ops.NUMBERS,
        result=widening(*ops.INTEGERS),
        budget=ops.Budget(
            ulps=1,
            sums=True,
            magnitudes=lambda x, axis, reverse: _cumsum(np.abs(x * 1.0), axis, reverse=reverse),
            terms=lambda x, axis, reverse: _cumsum(1.0 * (x != 0), axis, reverse=reverse),
        ),
        gradient={
            "x": lambda dy, x, axis: from_rows(_from_the_end(np.add, as_rows(dy, axis)), x, axis)
        },
        paddle="paddle.cumsum(x, axis=axis, dtype=to)",
        torch=_in_torch("cumsum", "dtype=to"),
        onnx=_onnx_cumsum,
    ),
    along_axes(
        "cumprod",
        _running(np.multiply),
        _scans(
            everyday=factors,
            ranges=to_multiply,
            long=(factors,),
            longest_gradient=130,
            extra=wider_results(factors, axis=1),
        ),
        dtypes=ops.COMMON_NUMBERS,
        result=widening(),
        budget=ops.Budget(sums=True, magnitudes=lambda out: out, terms=_counts),
        gradient={"x": _cumprod_gradient},
        gradient_budget=ops.Budget(
            sums=True,
            magnitudes=lambda dy, x, axis: 2 * _cumprod_gradient(np.abs(dy), np.abs(x), axis),
            terms=length_of,
        ),
        gradient_dtypes=ops.FLOATS_AND_COMPLEX64,
        paddle="paddle.cumprod(x, dim=axis, dtype=to)",
        torch=_in_torch("cumprod", "dtype=to"),
    ),
    along_axes(
        "logcumsumexp",
        _running(np.logaddexp),
        _scans(
            ranges=to_exponentiate,
            tiled=few_exponents,
            extra=lambda _: [core(x=normal[3, 35], axis=1, to=DType.FLOAT64)],
        ),
        dtypes=ops.REALS,
        promotes=True,
        result=lambda to: to,
        budget=ops.Budget(scale=_logcumsumexp_error, reason="log makes relative errors absolute"),
        gradient={"x": _logcumsumexp_gradient},
        gradient_budget=ops.Budget(
            scale=_logcumsumexp_gradient_error, reason="exp amplifies the rounding of x - out"
        ),
        conventions=[
            ops.Convention(
                "the gradient rests on x - out, which even float64 loses here",
                unspecified_gradient=lambda x: np.abs(x) > 2.0**40,
            )
        ],
        torch=_in_torch("logcumsumexp"),
    ),
    _running_extreme("cummax", np.maximum),
    _running_extreme("cummin", np.minimum),
)
