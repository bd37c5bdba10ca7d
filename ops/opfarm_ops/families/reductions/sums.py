"""Sums, means and products."""

from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.axes import (
    Axis,
    aligned,
    as_rows,
    folded,
    from_rows,
    length_of,
    onnx_call,
    products_of_others,
    torch_axes,
    torch_call,
)
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.reductions.accumulators import accumulated, widening, wider_results
from opfarm_ops.families.slice_domains import factors, to_add, to_exponentiate, to_multiply
from opfarm_ops.families.slices import Slices, along_axes, roundings
from opfarm_ops.families.tiling import addends, few_addends, huge, large

# In eps. Near the smallest normal number `exp` may stop or flush to zero, and `dy` scales that.
EXP_FLOOR = {dtype: 4 * ops.FORMATS[dtype].tiny / ops.FORMATS[dtype].eps for dtype in ops.FLOATS}


def _accumulating(fold: ops.Formula) -> ops.Formula:
    return lambda x, axis=None, keepdim=False, to=None: folded(
        fold, accumulated(x, to), axis, keepdim
    )


def _sum_of_sizes(x: Array, axis: Axis, keepdim: bool) -> Array:
    return folded(np.nansum, np.abs(x * 1.0), axis, keepdim)


def _mean_of_sizes(x: Array, axis: Axis, keepdim: bool) -> Array:
    return _sum_of_sizes(x, axis, keepdim) / folded(np.sum, x == x, axis, keepdim)


def _may_overflow(x: Array, axis: Axis, keepdim: bool, dtype: DType) -> Any:
    return _sum_of_sizes(x, axis, keepdim) >= ops.LIMITS[dtype][1]


def _nonzero_terms(x: Array, axis: Axis, keepdim: bool) -> Array:
    """Adding a zero rounds nothing."""
    return folded(np.sum, x != 0, axis, keepdim)


def few_exponents(length: int, dtype: DType) -> ops.Values:
    return few_addends(length, dtype, -30)


_sums = partial(Slices, tiled=addends)
_SUM = ops.Budget(ulps=1, sums=True, magnitudes=_sum_of_sizes, terms=_nonzero_terms)
_MEAN = ops.Budget(ulps=2, sums=True, magnitudes=_mean_of_sizes, terms=_nonzero_terms)


def _skipping_nan(dtype: DType) -> Samples:
    yield from wider_results(normal, axis=1)(dtype)
    for axis in (0, OMITTED):
        yield core(x=ops.sprinkled(normal, np.nan)[5, 9], axis=axis).gradient_only


def _mean(x: Array, axis: Axis = None, keepdim: bool = False, to: DType | None = None) -> Any:
    """The mean of integers is cut toward zero."""
    total, length = folded(np.sum, accumulated(x, to), axis, keepdim), length_of(x, axis)
    if total.dtype.kind != "i":
        return total / np.float64(length)
    return (total - np.fmod(total, length)) // length


def _nanmean(x: Array, axis: Axis = None, keepdim: bool = False, to: DType | None = None) -> Any:
    return folded(np.nansum, x, axis, keepdim) / folded(np.sum, x == x, axis, keepdim)


def _prod_gradient(dy: Array, x: Array, axis: Axis) -> Any:
    return aligned(dy, x, axis) * from_rows(products_of_others(as_rows(x, axis)), x, axis).conj()


def _torch_prod(axis: Axis, keepdim: bool) -> str | None:
    if isinstance(axis, int):
        return torch_call("prod", "dtype=to")
    return "torch.prod(x, dtype=to)" if axis is None and not keepdim else None


def _logsumexp(x: Array, axis: Axis = None, keepdim: bool = False) -> Any:
    peak = np.nan_to_num(folded(_peak, x, axis), nan=0, posinf=0, neginf=0)
    logs = np.log(folded(np.sum, np.exp(x - peak), axis, keepdim))
    return logs + peak.reshape(logs.shape)


def _peak(x: Array, **how: Any) -> Any:
    return np.max(x, initial=-np.inf, **how)


def _logsumexp_error(x: Array, axis: Axis, out: Array, dtype: DType) -> Any:
    dtype = dtype if dtype in ops.FLOATS else DType.FLOAT32
    length = length_of(x, axis)
    return np.abs(out) / 2 + 2 * np.log1p(length) + roundings(length, dtype)


def _softmax_error(x: Array, axis: Axis, out: Array, grad: Array, dtype: DType) -> Any:
    exponent = np.abs(x) + aligned(np.abs(out) + _logsumexp_error(x, axis, out, dtype), x, axis)
    return np.abs(grad) * (4 + exponent) + EXP_FLOOR[dtype]


def _trace(x: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    return np.trace(x, offset, axis1, axis2, dtype=x.dtype)


def _trace_gradient(dy: Array, x: Array, offset: int, axis1: int, axis2: int) -> Array:
    diagonal = np.eye(x.shape[axis1], x.shape[axis2], offset)
    return np.moveaxis(dy[..., None, None] * diagonal, (-2, -1), (axis1, axis2))


def _traces(dtype: DType) -> Samples:
    yield smoke(x=normal[5, 7])
    planes = [{}, {"axis1": 2, "axis2": 0}, {"axis1": -2, "axis2": -1}, {"axis1": 3, "axis2": 1}]
    for row in ops.pairwise({"offset": [OMITTED, 1, -2, 4, -7], "plane": planes}):
        tier = core if row["offset"] in (1, -7) else broad
        yield tier(x=normal[3, 4, 5, 2], offset=row["offset"], **row["plane"])
    matrices = ((1, 1), (1, 5), (5, 1), (33, 33), (257, 259))
    for shape in (*matrices, *ops.EMPTY[1:], (2, 3, 0), *ops.HIGH_RANK):
        yield broad(x=normal[shape])
    yield from (broad(x=filling[35, 35, 2]) for filling in to_add(dtype))
    yield from (large(dtype)(x=normal[shape]) for shape in ((256, 256), (2, 2, 40, 512)))
    yield ops.thorough(x=addends(1025, dtype)[1025, 1024], offset=-1)
    yield core(x=normal[4, 5, 3].strided, offset=1)
    yield from (broad(x=normal[3, 4], offset=sign * ops.INT32_MAX) for sign in (1, -1))
    yield from odd_calls(dtype, {"x": normal[3, 4]}, offset=[-(2**31), 2**63 - 1], axis1=[2**32])
    yield from (invalid(x=normal[3]), invalid(x=normal[3, 3], axis1=1, axis2=-1))


def _addends(dtype: DType) -> Samples:
    """Kernels add the first two apart from the rest, and the rest in groups."""
    yield smoke(inputs=[normal[3, 37]] * 3)
    yield from (core(inputs=[normal[2, 5]] * count) for count in (1, 2, 4, 9))
    yield broad(inputs=[ops.uniform(0.5, 1)[3]] * 67)
    yield from (core(inputs=[normal[shape]] * 2) for shape in ((), ops.EMPTY[1], ops.HIGH_RANK[0]))
    yield from (broad(inputs=[normal[n]] * 3) for n in (*ops.LENGTHS[2::3], ops.LONG))
    for at, size in enumerate(ops.TILE_MULTIPLES):
        yield (ops.thorough if at % 3 else large(dtype))(inputs=[normal[size]] * 3)
    yield huge(dtype)(inputs=[normal[ops.MILLION]] * 2).forward_only
    yield from (broad(inputs=[filling[67]] * 3) for filling in to_add(dtype))
    yield core(inputs=[normal[5, 7].strided, normal[5, 7], normal[5, 7].strided])
    if dtype in ops.FLOATS:
        yield core(inputs=[ops.const(0)[67], ops.specials[67]])
    yield from odd_calls(dtype, {}, inputs=[[normal[0], normal[3]], [normal[()], normal[3]]])
    yield invalid(inputs=[normal[2, 3], normal[4]])


OPS = ops.with_calls(
    along_axes(
        "sum",
        _accumulating(np.sum),
        _sums(extra=wider_results(normal, axis=1)),
        dtypes=ops.ALL,
        result=widening(DType.BOOL, DType.INT32),
        budget=_SUM,
        gradient={"x": lambda dy, x, axis: aligned(dy, x, axis)},
        gradient_budget=ops.Budget(ulps=1),
        conventions=[
            ops.Convention(
                "a sum that overflows is unspecified",
                on="onnxruntime",
                when=lambda dtype, to: (to or dtype) in ops.INTEGERS,
                unspecified=lambda x, axis, keepdim, dtype, to: _may_overflow(
                    x, axis, keepdim, to or dtype
                ),
            )
        ],
        onnx=onnx_call("ReduceSum"),
        aliases=("reduce_sum",),
        kernels=("sum", "sum_raw"),
    ),
    along_axes(
        "nansum",
        _accumulating(np.nansum),
        _sums(extra=_skipping_nan),
        dtypes=ops.COMMON_REALS,
        result=widening(DType.INT32),
        budget=_SUM,
        gradient={"x": lambda dy, x, axis: aligned(dy, x, axis) * (x == x)},
        gradient_budget=ops.Budget(ulps=1),
    ),
    along_axes(
        "mean",
        _mean,
        _sums(extra=wider_results(normal, axis=1)),
        dtypes=ops.COMMON_NUMBERS,
        result=widening(),
        budget=_MEAN,
        gradient={"x": lambda dy, x, axis: aligned(dy, x, axis) / np.float64(length_of(x, axis))},
        gradient_budget=ops.DERIVATIVE,
        conventions=[
            ops.Convention(
                "integers have no mean if there are none, or if their sum overflows",
                when=lambda dtype, to: dtype in ops.LIMITS and not to,
                unspecified=lambda x, axis, keepdim, dtype: (
                    _may_overflow(x, axis, keepdim, dtype) | (not x.size)
                ),
            ),
            ops.Convention(
                "the mean of nothing is undefined",
                on="onnxruntime",
                unspecified=lambda x: not x.size,
            ),
        ],
        onnx=onnx_call("ReduceMean"),
        aliases=("reduce_mean",),
        kernels=("mean", "mean_raw", "mean_all"),
    ),
    along_axes(
        "nanmean",
        _nanmean,
        _sums(extra=_skipping_nan),
        result=widening(),
        budget=_MEAN,
        gradient={
            "x": lambda dy, x, axis: aligned(dy, x, axis) * (x == x) / folded(np.sum, x == x, axis)
        },
        gradient_budget=ops.DERIVATIVE,
        paddle="paddle.nanmean(x, axis=axis, keepdim=keepdim)",
    ),
    along_axes(
        "prod",
        _accumulating(np.prod),
        Slices(
            everyday=factors,
            ranges=to_multiply,
            long=(factors,),
            extra=wider_results(factors, axis=1),
        ),
        dtypes=ops.COMMON_NUMBERS,
        result=widening(),
        budget=ops.Budget(sums=True, magnitudes=lambda out: out, terms=length_of),
        gradient={"x": _prod_gradient},
        gradient_budget=ops.Budget(sums=True, magnitudes=lambda grad: 2 * grad, terms=length_of),
        gradient_dtypes=ops.FLOATS_AND_COMPLEX64,
        torch=_torch_prod,
        onnx=onnx_call("ReduceProd"),
        aliases=("reduce_prod",),
        kernels=("prod", "prod_infer"),
    ),
    along_axes(
        "logsumexp",
        _logsumexp,
        Slices(ranges=to_exponentiate, tiled=few_exponents),
        dtypes=ops.REALS,
        promotes=True,
        budget=ops.Budget(
            scale=_logsumexp_error, reason="log makes the sum's relative error absolute"
        ),
        gradient={
            "x": lambda dy, x, axis, out: aligned(dy, x, axis) * np.exp(x - aligned(out, x, axis))
        },
        gradient_budget=ops.Budget(
            scale=_softmax_error, reason="exp amplifies the rounding of x - out"
        ),
        torch=lambda x, axis: f"torch.logsumexp(x, {torch_axes(x, axis)}, keepdim)",
        onnx=onnx_call("ReduceLogSumExp"),
    ),
    ops.Op(
        "trace",
        _trace,
        _traces,
        dtypes=ops.COMMON_NUMBERS,
        budget=ops.SUMS,
        gradient={"x": _trace_gradient},
        torch=lambda x: "torch.trace(x)" if x.ndim < 3 else None,
    ),
    ops.Op(
        "add_n",
        lambda inputs: np.sum(np.stack(inputs), axis=0, dtype=inputs[0].dtype),
        _addends,
        dtypes=ops.COMMON_NUMBERS,
        budget=ops.Budget(
            sums=True,
            scale=lambda inputs: np.sqrt(len(inputs)) / 2 * np.abs(inputs).sum(axis=0),
            reason="it is a chain of additions, each of which may round to the dtype",
        ),
        gradient={"inputs": lambda dy, inputs: [dy] * len(inputs)},
        torch=ops.NO_CALL,
        onnx="op.Sum(*inputs)",
    ),
    torch_keywords=True,
)
