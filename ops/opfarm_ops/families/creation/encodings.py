"""Ops that turn integers into masks, or into other integers."""

import itertools
from functools import partial
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, smoke

_SHAPES = ((), (1,), (5, 1), (2, 3, 4), ops.HIGH_RANK[0])
# Rows of the result, and their length.
_TILED = ((40, 512), (960, 64), (1025, 1024))


def _one_hots() -> Samples:
    yield smoke(x=ops.integers(0, 6)[37], num_classes=7)
    for shape, classes in itertools.product(_SHAPES, (OMITTED, 6)):
        yield core(x=ops.integers(0, 3)[shape], num_classes=classes)
    yield core(x=ops.const(0)[3], num_classes=1)
    yield from (core(x=ops.const(0)[shape], num_classes=4) for shape in ((0,), (2, 0)))
    yield core(x=ops.integers(0, 3)[5], num_classes=ops.literal(4, DType.INT32))
    yield core(x=ops.integers(0, 3)[5, 7].strided, num_classes=4)
    yield from (broad(x=ops.integers(0, 2)[n], num_classes=3) for n in ops.SIZES)
    yield from (broad(x=ops.literal([0, n - 1, n // 2]), num_classes=n) for n in ops.SIZES)
    yield from (broad(x=ops.integers(0, n - 1)[rows], num_classes=n) for rows, n in _TILED)
    yield from (ops.undefined(x=ops.const(0)[3], num_classes=n) for n in (0, -2))
    yield ops.undefined(x=ops.const(0)[0])


def _one_hot(x: Array, num_classes: Any = -1) -> Array:
    classes = x.max() + 1 if num_classes == -1 else int(num_classes)
    ops.require(np.all(x < classes), "every label is a class")
    return np.asarray(x[..., None] == np.arange(classes), float)


def _onnx_one_hot(x: ops.Tensor, num_classes: Any) -> str | None:
    if not x.ndim or isinstance(num_classes, ops.Tensor) or num_classes == -1:
        return None
    return "op.OneHot(x, np.array(num_classes, 'int64'), np.array([0, 1], 'float32'))"


def _sequence_masks() -> Samples:
    yield smoke(x=ops.integers(0, 7)[37], maxlen=7)
    options: dict[str, list[Any]] = {
        "x": [ops.integers(1, 5)[shape] for shape in _SHAPES[1:]],
        "maxlen": [OMITTED, 5, 9, ops.literal(6, DType.INT32)],
        "to": [OMITTED, DType.BOOL, DType.INT32, DType.FLOAT32, DType.FLOAT64],
    }
    yield from (core(**row) for row in ops.pairwise(options))
    yield from (core(x=ops.const(0)[3], maxlen=maxlen) for maxlen in (OMITTED, 2))
    yield core(x=ops.const(0)[0], maxlen=3)
    yield core(x=ops.integers(0, 5)[5, 7].strided)
    yield from (broad(x=ops.literal([0, n, n // 2, n - 1])) for n in ops.SIZES)
    yield from (broad(x=ops.integers(0, 3)[n], maxlen=3) for n in (*ops.LENGTHS[::3], ops.LONG))
    yield from (broad(x=ops.integers(0, n)[rows], maxlen=n, to=DType.BOOL) for rows, n in _TILED)
    yield broad(x=ops.integers(0, 9)[35], maxlen=4)
    yield from (ops.undefined(x=ops.integers(0, 3)[5], maxlen=n) for n in (0, -2))
    yield from (ops.undefined(x=x) for x in (ops.const(0)[0], ops.const(-3)[2]))


def _sequence_mask(x: Array, maxlen: Any = None, to: DType = DType.INT64) -> Array:
    inside = np.arange(x.max() if maxlen is None else maxlen) < x[..., None]
    return np.asarray(inside, ops.NUMPY[to] if to in ops.LIMITS else float)


def _shardings() -> Samples:
    yield smoke(x=ops.integers(0, 19)[37, 1], index_num=20, nshards=3, shard_id=1)
    for (total, shards), ignored in itertools.product(((20, 1), (20, 4), (7, 5)), (OMITTED, -9)):
        for shard in sorted({0, shards - 1}):
            x = ops.integers(0, total - 1)[67, 1]
            yield core(x=x, index_num=total, nshards=shards, shard_id=shard, ignore_value=ignored)
    for total in (2**24 + 3, ops.INT32_MAX):
        x = ops.literal([[0], [total // 2], [total // 2 + 1], [total - 1]])
        yield core(x=x, index_num=total, nshards=2, shard_id=1)
    for shape in ((1, 1), (0, 1), (2, 3, 1)):
        yield core(x=ops.integers(0, 9)[shape], index_num=10, nshards=2, shard_id=0)
    yield from (
        broad(x=ops.integers(0, 9)[n, 1], index_num=10, nshards=2, shard_id=1) for n in ops.SIZES
    )
    yield invalid(x=ops.integers(0, 9)[3, 1], index_num=10, nshards=2, shard_id=2)
    for n in (8192, 15 * 2048, ops.MILLION):
        yield broad(x=ops.integers(0, 9)[n, 1], index_num=10, nshards=2, shard_id=1)
    for total, shards in ((0, 2), (10, 0), (-10, 2)):
        yield ops.undefined(x=ops.const(0)[3, 1], index_num=total, nshards=shards, shard_id=0)


def _shard_index(
    x: Array, index_num: int, nshards: int, shard_id: int, ignore_value: int = -1
) -> Array:
    ops.require(x.ndim > 1 and x.shape[-1] == 1, "the indices stand in a column")
    ops.require(shard_id < nshards, "the shard exists")
    shard, within = np.divmod(x, -(-index_num // nshards))
    return np.where(shard == shard_id, within, ignore_value).astype(x.dtype)


_encoding = partial(ops.Op, dtypes=ops.INDICES, budget=ops.EXACT)
OPS = ops.with_calls(
    _encoding(
        "one_hot",
        _one_hot,
        _one_hots,
        torch=lambda num_classes, dtype: (
            "F.one_hot(x, num_classes).float()" if dtype is DType.INT64 else None
        ),
        onnx=_onnx_one_hot,
        aliases=("one_hot_v2",),
        kernels=("one_hot", "one_hot_raw"),
    ),
    _encoding(
        "sequence_mask",
        _sequence_mask,
        _sequence_masks,
        result=lambda to: to,
        torch=ops.NO_CALL,
        kernels=("sequence_mask", "sequence_mask_scalar"),
    ),
    _encoding(
        "shard_index",
        _shard_index,
        _shardings,
        paddle="paddle.shard_index",
        torch=ops.NO_CALL,
    ),
    paddle="F",
)
