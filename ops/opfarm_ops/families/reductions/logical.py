"""Reductions that test their elements: all, any, and whether two tensors agree."""

from math import inf, nan
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, planted, smoke
from opfarm_ops.families.axes import Axis, folding, onnx_call, torch_axes
from opfarm_ops.families.odd_calls import odd_calls
from opfarm_ops.families.slice_domains import to_test
from opfarm_ops.families.slices import Slices, along_axes
from opfarm_ops.families.tiling import huge, large

_PATTERN = ops.given(1, 0, 3, 1, 2)


def _all_or_any(name: str, fold: ops.Formula, onnx: str, usual: int) -> ops.Op:
    """Most elements are `usual`, so that slices differ in their answer."""
    return along_axes(
        name,
        folding(fold),
        Slices(
            everyday=mostly(usual),
            ranges=to_test,
            long=(ops.const(usual), planted(ops.const(usual), 1 - usual, -1)),
            tiled=lambda length, _: one_in(length, usual),
        ),
        dtypes=ops.ALL,
        budget=ops.EXACT,
        onnx=onnx_call(onnx),
        aliases=(f"reduce_{name}",),
        kernels=(name, f"{name}_raw"),
    )


@ops.values(whole=True)
def mostly(draw: ops.Draw, truth: int) -> Array:
    """Zeros and ones. About one element in each stretch of the longest axis is not `truth`."""
    odd = draw.unit() < 0.7 / max(draw.shape, default=1)
    return np.where(odd, 1 - truth, truth)


@ops.values(whole=True)
def one_in(draw: ops.Draw, length: int, truth: int) -> Array:
    """`truth`, but for the last element and half of the slices of this length, on average."""
    odd = draw.unit() < 0.7 / length * (draw.size > length)
    odd[-1] = True
    return np.where(odd, 1 - truth, truth)


def _torch_count(x: ops.Tensor, axis: Axis, keepdim: bool) -> str | None:
    return None if keepdim else f"torch.count_nonzero(x, {torch_axes(x, axis)})"


def _alike(dtype: DType) -> Samples:
    """Equal tensors, and tensors that differ in one place."""
    yield smoke(x=_PATTERN[3, 37], y=_PATTERN[3, 37])
    yield smoke(x=_PATTERN[3, 37], y=planted(_PATTERN, 0, -1)[3, 37])
    for shape in ((), ops.EMPTY[1], ops.HIGH_RANK[0]):
        yield core(x=_PATTERN[shape], y=_PATTERN[shape])
    yield core(x=ops.const(1)[()], y=ops.const(0)[()])
    for n in ops.SIZES:
        yield broad(x=_PATTERN[n], y=_PATTERN[n])
        yield broad(x=ops.const(1)[n], y=planted(ops.const(1), 0, -1)[n])
    yield broad(x=planted(ops.const(1), 0, 0)[ops.LONG], y=ops.const(1)[ops.LONG])
    for tier, n in ((large(dtype), 8192), (large(dtype), 15 * 2048), (huge(dtype), ops.MILLION)):
        for position in (n // 2, -1):
            yield tier(x=ops.const(1)[n], y=planted(ops.const(1), 0, position)[n])
    yield large(dtype)(x=_PATTERN[65_536], y=_PATTERN[65_536])
    yield core(x=_PATTERN[6, 7].strided, y=_PATTERN[6, 7])
    for x, y in _close_pairs(dtype):
        yield core(x=ops.const(x)[1], y=ops.const(y)[1])
        yield broad(x=planted(_PATTERN, x, 17)[67], y=planted(_PATTERN, y, 17)[67])


def _close_pairs(dtype: DType) -> list[tuple[Any, Any]]:
    if dtype in ops.LIMITS:
        least, most = ops.LIMITS[dtype]
        return [(most, most - 1), (most, least), (most, most)]
    form = ops.FORMATS[dtype]
    finite = [(1, 1 + form.eps), (form.tiny, 0), (form.max, -form.max), (form.max, form.max)]
    return [*finite, (0.0, -0.0), (inf, inf), (inf, -inf), (1, inf), (nan, nan), (1, nan)]


def _equal_all_samples(dtype: DType) -> Samples:
    yield from _alike(dtype)
    for x, y in (((2, 3), (3, 2)), ((3,), (1, 3)), ((3,), (1,)), ((), (1,)), ((0,), (0, 3))):
        yield core(x=ops.const(1)[x], y=ops.const(1)[y])


def _allclose_samples(dtype: DType) -> Samples:
    yield from _alike(dtype)
    # `rtol` scales y alone, and the bound itself is close.
    pairs = [(3, 4), (4, 3), (-3, -4), (0.5, 0), (4, 5.5), (nan, nan), (inf, inf), (1, inf)]
    options = {
        "rtol": [OMITTED, 0.25, 0.0],
        "atol": [OMITTED, 0.5, 0.0],
        "equal_nan": [False, True],
    }
    for at, row in enumerate(ops.pairwise(options)):
        for place, (x, y) in enumerate(pairs):
            tier = core if place == at % len(pairs) else broad
            yield tier(x=planted(_PATTERN, x, 17)[35], y=planted(_PATTERN, y, 17)[35], **row)
    yield core(x=ops.const(nan)[3], y=ops.const(nan)[3], equal_nan=True)
    yield broad(x=ops.const(nan)[3], y=ops.const(1)[3], equal_nan=True)
    pair = {"x": _PATTERN[35], "y": _PATTERN[35]}
    yield from odd_calls(dtype, pair, rtol=[-1.0, nan], atol=[inf], y=[_PATTERN[2], _PATTERN[0]])


OPS = ops.with_calls(
    _all_or_any("all", np.all, "ReduceMin", usual=1),
    _all_or_any("any", np.any, "ReduceMax", usual=0),
    along_axes(
        "count_nonzero",
        folding(lambda x, **how: np.sum(x != 0, dtype=np.int64, **how)),
        Slices(everyday=ops.integers(-1, 1), ranges=to_test, long=(ops.nonzero,)),
        dtypes=(*ops.BOOL, *ops.COMMON_REALS),
        budget=ops.EXACT,
        torch=_torch_count,
    ),
    ops.Op(
        "equal_all",
        lambda x, y: np.array_equal(x, y),
        _equal_all_samples,
        dtypes=(*ops.BOOL, *ops.COMMON_REALS),
        budget=ops.EXACT,
        torch="torch.tensor(torch.equal(x, y), device=device)",
    ),
    ops.Op(
        "allclose",
        lambda x, y, rtol=1e-5, atol=1e-8, equal_nan=False: np.allclose(
            x, y, rtol, atol, equal_nan
        ),
        _allclose_samples,
        budget=ops.EXACT,
        torch="torch.tensor(torch.allclose(x, y, rtol, atol, equal_nan), device=device)",
    ),
    torch_keywords=True,
)
