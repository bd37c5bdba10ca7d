"""Ops that turn integers into masks, or into other integers."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor
from opfarm_ops.budgets import EXACT
from opfarm_ops.declaration import Op, require
from opfarm_ops.domains import const, integers, literal
from opfarm_ops.dtypes import INDICES, LIMITS, NUMPY, Array
from opfarm_ops.families.layout.family import INT32_MAX
from opfarm_ops.samples import OMITTED, Sample, broad, core, invalid, pairwise, smoke
from opfarm_ops.shapes import HIGH_RANK, LENGTHS, LONG, SIZES
from opfarm_ops.vocabulary import DType

_SHAPES = ((), (1,), (5, 1), (2, 3, 4), HIGH_RANK[0])


def _one_hots() -> Iterator[Sample]:
    yield smoke(x=integers(0, 6)[37], num_classes=7)
    for shape, classes in itertools.product(_SHAPES, (OMITTED, 6)):
        yield core(x=integers(0, 3)[shape], num_classes=classes)
    yield core(x=const(0)[3], num_classes=1)
    yield from (core(x=const(0)[shape], num_classes=4) for shape in ((0,), (2, 0)))
    yield core(x=integers(0, 3)[5], num_classes=literal(4, DType.INT32))
    yield core(x=integers(0, 3)[5, 7].strided, num_classes=4)
    yield from (broad(x=integers(0, 2)[n], num_classes=3) for n in SIZES)
    yield from (broad(x=literal([0, n - 1, n // 2]), num_classes=n) for n in SIZES)


def _one_hot(x: Array, num_classes: Any = -1) -> Array:
    classes = x.max() + 1 if num_classes == -1 else int(num_classes)
    require(np.all(x < classes), "every label is a class")
    return np.asarray(x[..., None] == np.arange(classes), float)


def _onnx_one_hot(x: Tensor, num_classes: Any) -> str | None:
    if not x.ndim or isinstance(num_classes, Tensor) or num_classes == -1:
        return None
    return "op.OneHot(x, np.array(num_classes, 'int64'), np.array([0, 1], 'float32'))"


def _sequence_masks() -> Iterator[Sample]:
    yield smoke(x=integers(0, 7)[37], maxlen=7)
    options: dict[str, list[Any]] = {
        "x": [integers(1, 5)[shape] for shape in _SHAPES[1:]],
        "maxlen": [OMITTED, 5, 9, literal(6, DType.INT32)],
        "to": [OMITTED, DType.BOOL, DType.INT32, DType.FLOAT32, DType.FLOAT64],
    }
    yield from (core(**row) for row in pairwise(options))
    yield from (core(x=const(0)[3], maxlen=maxlen) for maxlen in (OMITTED, 2))
    yield core(x=const(0)[0], maxlen=3)
    yield core(x=integers(0, 5)[5, 7].strided)
    yield from (broad(x=literal([0, n, n // 2, n - 1])) for n in SIZES)
    yield from (broad(x=integers(0, 3)[n], maxlen=3) for n in (*LENGTHS[::3], LONG))


def _sequence_mask(x: Array, maxlen: Any = None, to: DType = DType.INT64) -> Array:
    inside = np.arange(x.max() if maxlen is None else maxlen) < x[..., None]
    return np.asarray(inside, NUMPY[to] if to in LIMITS else float)


def _shardings() -> Iterator[Sample]:
    yield smoke(x=integers(0, 19)[37, 1], index_num=20, nshards=3, shard_id=1)
    for (total, shards), ignored in itertools.product(((20, 1), (20, 4), (7, 5)), (OMITTED, -9)):
        for shard in sorted({0, shards - 1}):
            x = integers(0, total - 1)[67, 1]
            yield core(x=x, index_num=total, nshards=shards, shard_id=shard, ignore_value=ignored)
    for total in (2**24 + 3, INT32_MAX):
        x = literal([[0], [total // 2], [total // 2 + 1], [total - 1]])
        yield core(x=x, index_num=total, nshards=2, shard_id=1)
    for shape in ((1, 1), (0, 1), (2, 3, 1)):
        yield core(x=integers(0, 9)[shape], index_num=10, nshards=2, shard_id=0)
    yield from (broad(x=integers(0, 9)[n, 1], index_num=10, nshards=2, shard_id=1) for n in SIZES)
    yield invalid(x=integers(0, 9)[3, 1], index_num=10, nshards=2, shard_id=2)


def _shard_index(
    x: Array, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Array:
    require(x.ndim > 1 and x.shape[-1] == 1, "the indices stand in a column")
    require(shard_id < nshards, "the shard exists")
    shard, within = np.divmod(x, -(-index_num // nshards))
    return np.where(shard == shard_id, within, ignore_value).astype(x.dtype)


OPS = [
    Op(
        "one_hot",
        _one_hot,
        _one_hots,
        dtypes=INDICES,
        budget=EXACT,
        paddle="F.one_hot(x, num_classes=num_classes)",
        torch=lambda num_classes, dtype: (
            "F.one_hot(x, num_classes).float()" if dtype is DType.INT64 else None
        ),
        onnx=_onnx_one_hot,
        aliases=("one_hot_v2",),
        kernels=("one_hot", "one_hot_raw"),
    ),
    Op(
        "sequence_mask",
        _sequence_mask,
        _sequence_masks,
        dtypes=INDICES,
        result=lambda to: to,
        budget=EXACT,
        paddle="F.sequence_mask(x, maxlen=maxlen, dtype=to)",
        kernels=("sequence_mask", "sequence_mask_scalar"),
    ),
    Op(
        "shard_index",
        _shard_index,
        _shardings,
        dtypes=INDICES,
        budget=EXACT,
        paddle="paddle.shard_index(x, index_num, nshards, shard_id, ignore_value=ignore_value)",
    ),
]
