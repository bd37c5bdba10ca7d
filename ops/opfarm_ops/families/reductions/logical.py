"""Reductions that test their elements: all, any, and whether two tensors agree."""

from collections.abc import Iterator
from math import inf, nan
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor, values
from opfarm_ops.binding import Formula
from opfarm_ops.budgets import EXACT
from opfarm_ops.declaration import Convention, Op, refused
from opfarm_ops.domains import const, given, integers, nonzero, planted
from opfarm_ops.dtypes import ALL, BOOL, COMMON_REALS, FORMATS, LIMITS, Array
from opfarm_ops.families.conventions import NO_EMPTY_INPUT, only_for
from opfarm_ops.families.reductions.axes import (
    Axis,
    folding,
    onnx_call,
    paddle_call,
    torch_axes,
    torch_call,
)
from opfarm_ops.families.reductions.domains import to_test
from opfarm_ops.families.reductions.family import Slices, along_axes
from opfarm_ops.rng import Draw
from opfarm_ops.samples import OMITTED, Sample, broad, core, pairwise, smoke
from opfarm_ops.shapes import EMPTY, HIGH_RANK, LONG, SIZES
from opfarm_ops.vocabulary import DType

_PATTERN = given(1, 0, 3, 1, 2)


def _truth(name: str, fold: Formula, onnx: str, usual: int) -> Op:
    """Most elements are `usual`, so that slices differ in their answer."""
    return along_axes(
        name,
        folding(fold),
        Slices(
            everyday=mostly(usual),
            ranges=to_test,
            long=(const(usual), planted(const(usual), 1 - usual, -1)),
        ),
        dtypes=ALL,
        budget=EXACT,
        conventions=[
            only_for(BOOL, on="onnxruntime"),
            Convention(
                "uint8 gives uint8",
                on="torch",
                when=lambda dtype: dtype is DType.UINT8,
                result=DType.UINT8,
            ),
            refused("an empty list means no axis", "torch", lambda axis: axis == []),
            refused("no bools have no extreme", "onnxruntime", lambda x: not x.size),
        ],
        paddle=paddle_call(name),
        torch=torch_call(name),
        onnx=onnx_call(onnx),
        aliases=(f"reduce_{name}",),
        kernels=(name, f"{name}_raw"),
    )


@values(whole=True)
def mostly(draw: Draw, truth: int) -> Array:
    """Zeros and ones. About one element in each stretch of the longest axis is not `truth`."""
    odd = draw.unit() < 0.7 / max(draw.shape, default=1)
    return np.where(odd, 1 - truth, truth)


def _torch_count(x: Tensor, axis: Axis, keepdim: bool) -> str | None:
    return None if keepdim else f"torch.count_nonzero(x, {torch_axes(x, axis)})"


def _alike(dtype: DType) -> Iterator[Sample]:
    """Equal tensors, and tensors that differ in one place."""
    yield smoke(x=_PATTERN[3, 37], y=_PATTERN[3, 37])
    yield smoke(x=_PATTERN[3, 37], y=planted(_PATTERN, 0, -1)[3, 37])
    for shape in ((), EMPTY[1], HIGH_RANK[0]):
        yield core(x=_PATTERN[shape], y=_PATTERN[shape])
    yield core(x=const(1)[()], y=const(0)[()])
    for n in SIZES:
        yield broad(x=_PATTERN[n], y=_PATTERN[n])
        yield broad(x=const(1)[n], y=planted(const(1), 0, -1)[n])
    yield broad(x=planted(const(1), 0, 0)[LONG], y=const(1)[LONG])
    yield core(x=_PATTERN[6, 7].strided, y=_PATTERN[6, 7])
    for x, y in _close_pairs(dtype):
        yield core(x=const(x)[1], y=const(y)[1])
        yield broad(x=planted(_PATTERN, x, 17)[67], y=planted(_PATTERN, y, 17)[67])


def _close_pairs(dtype: DType) -> list[tuple[Any, Any]]:
    if dtype in LIMITS:
        least, most = LIMITS[dtype]
        return [(most, most - 1), (most, least), (most, most)]
    form = FORMATS[dtype]
    finite = [(1, 1 + form.eps), (form.tiny, 0), (form.max, -form.max), (form.max, form.max)]
    return [*finite, (0.0, -0.0), (inf, inf), (inf, -inf), (1, inf), (nan, nan), (1, nan)]


def _equal_all_samples(dtype: DType) -> Iterator[Sample]:
    yield from _alike(dtype)
    for x, y in (((2, 3), (3, 2)), ((3,), (1, 3)), ((3,), (1,)), ((), (1,)), ((0,), (0, 3))):
        yield core(x=const(1)[x], y=const(1)[y])


def _allclose_samples(dtype: DType) -> Iterator[Sample]:
    yield from _alike(dtype)
    # `rtol` scales y alone, and the bound itself is close.
    pairs = [(3, 4), (4, 3), (-3, -4), (0.5, 0), (4, 5.5), (nan, nan), (inf, inf), (1, inf)]
    options = {
        "rtol": [OMITTED, 0.25, 0.0],
        "atol": [OMITTED, 0.5, 0.0],
        "equal_nan": [False, True],
    }
    for at, row in enumerate(pairwise(options)):
        for place, (x, y) in enumerate(pairs):
            tier = core if place == at % len(pairs) else broad
            yield tier(x=planted(_PATTERN, x, 17)[35], y=planted(_PATTERN, y, 17)[35], **row)
    yield core(x=const(nan)[3], y=const(nan)[3], equal_nan=True)
    yield broad(x=const(nan)[3], y=const(1)[3], equal_nan=True)


OPS = [
    _truth("all", np.all, "ReduceMin", usual=1),
    _truth("any", np.any, "ReduceMax", usual=0),
    along_axes(
        "count_nonzero",
        folding(lambda x, **how: np.sum(x != 0, dtype=np.int64, **how)),
        Slices(everyday=integers(-1, 1), ranges=to_test, long=(nonzero,)),
        dtypes=(*BOOL, *COMMON_REALS),
        budget=EXACT,
        paddle=paddle_call("count_nonzero"),
        torch=_torch_count,
    ),
    Op(
        "equal_all",
        lambda x, y: np.array_equal(x, y),
        _equal_all_samples,
        dtypes=(*BOOL, *COMMON_REALS),
        budget=EXACT,
        conventions=[NO_EMPTY_INPUT],
        paddle="paddle.equal_all(x, y)",
        torch="torch.tensor(torch.equal(x, y), device=device)",
        kernels=("equal_all",),
    ),
    Op(
        "allclose",
        lambda x, y, rtol=1e-5, atol=1e-8, equal_nan=False: np.allclose(
            x, y, rtol, atol, equal_nan
        ),
        _allclose_samples,
        budget=EXACT,
        conventions=[NO_EMPTY_INPUT],
        paddle="paddle.allclose(x, y, rtol=rtol, atol=atol, equal_nan=equal_nan)",
        torch="torch.tensor(torch.allclose(x, y, rtol, atol, equal_nan), device=device)",
        kernels=("allclose",),
    ),
]
