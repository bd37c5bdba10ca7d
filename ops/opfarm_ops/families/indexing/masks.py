"""Ops that pick elements by a mask, or find where a mask holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.indexing.indices import indexing


def _masked() -> Iterator[tuple[ops.Tier, ops.Tensor, ops.Tensor]]:
    yield smoke, normal[3, 37], ops.mask[3, 37]
    for shape in ((), (1,), (5, 7)):
        yield from ((core, normal[shape], ops.mask(share)[shape]) for share in (0, 1))
    yield from (
        (core, normal[shape], ops.mask[shape]) for shape in (ops.EMPTY[1], ops.HIGH_RANK[1])
    )
    for at, (first, second) in enumerate((*ops.BROADCASTS, *ops.EMPTY_BROADCASTS)):
        tier = broad if at % 4 else core
        yield tier, normal[first], ops.mask(0.7)[second]
        yield tier, normal[second], ops.mask(0.7)[first]
    yield from ((broad, normal[n], ops.mask[n]) for n in ops.SIZES)
    yield broad, normal[1025], ops.mask(0.01)[1025]


def _selections() -> Samples:
    yield from (tier(x=x, mask=chosen) for tier, x, chosen in _masked())
    yield invalid(x=normal[2, 3], mask=ops.mask[2, 4])


def _masked_select(x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


def _fills(dtype: DType) -> Samples:
    numbers = ops.fill_values(dtype)
    for at, (tier, x, chosen) in enumerate(_masked()):
        yield tier(x=x, mask=chosen, value=normal[()] if at % 3 == 2 else numbers[0])
    yield core(x=normal[5, 7], mask=ops.mask[5, 7], value=normal[()])
    yield from (broad(x=normal[35], mask=ops.mask[35], value=number) for number in numbers)
    yield invalid(x=normal[2, 3], mask=ops.mask[2, 4], value=numbers[0])


def _onnx_fill(value: Any) -> str:
    filling = "value" if isinstance(value, ops.Tensor) else "op.CastLike(np.array(value), x)"
    return f"op.Where(mask, {filling}, x)"


def _searches(dtype: DType) -> Samples:
    some_zeros = ops.integers(-1, 1)
    yield smoke(x=some_zeros[3, 37])
    for shape in ((1,), (9,), (4, 1), (2, 3, 4), ops.HIGH_RANK[1], (0,), (2, 0, 3)):
        yield from (core(x=some_zeros[shape], as_tuple=split) for split in (OMITTED, True))
    yield from (core(x=ops.const(number)[shape]) for number in (0, 1) for shape in ((), (3, 4)))
    yield from (broad(x=some_zeros[n]) for n in ops.SIZES)
    yield from (broad(x=ops.planted(ops.const(0), 1, at)[3, 343]) for at in (0, -1))
    if dtype in ops.COMPLEX:
        yield core(x=ops.const(1j)[3])


def _nonzero(x: Array, as_tuple: bool = False) -> Any:
    ops.require(x.ndim or not as_tuple, "a tuple holds the indices along each axis")
    places = np.argwhere(x).astype(np.int64)
    return tuple(places.T) if as_tuple else places


OPS = ops.with_calls(
    indexing(
        "masked_select",
        _masked_select,
        _selections,
        gradient_budget=ops.SUMS,
        onnx=lambda x, mask: (
            "op.Compress(x, op.Reshape(mask, np.array([-1], 'int64')))"
            if x.shape == mask.shape and x.ndim and x.size
            else None
        ),
        large=lambda x: [{"x": x, "mask": ops.mask[x.shape]}],
    ),
    indexing(
        "masked_fill",
        lambda x, mask, value: np.where(mask, value, x),
        _fills,
        gradient={
            "x": lambda dy, mask: np.where(mask, 0, dy),
            "value": lambda dy, mask: np.where(mask, dy, 0),
        },
        onnx=_onnx_fill,
        large=lambda x, columns: [
            {"x": x, "mask": ops.mask[shape], "value": normal[()]} for shape in (x.shape, columns)
        ],
    ),
    indexing(
        "nonzero",
        _nonzero,
        _searches,
        gradient={},
        onnx=lambda x: "op.Transpose(op.NonZero(x))" if x.ndim else None,
        aliases=("where_index",),
        large=lambda x: [{"x": ops.integers(0, 1)[x.shape]}],
    ),
    torch_keywords=True,
)
