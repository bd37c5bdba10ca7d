"""Ops that pick elements by a mask, or find where a mask holds."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops.arguments import Tensor
from opfarm_ops.budgets import SUMS
from opfarm_ops.declaration import Convention, refused, require
from opfarm_ops.domains import const, integers, mask, normal, planted
from opfarm_ops.dtypes import COMPLEX, Array
from opfarm_ops.families.copy_samples import fill_values
from opfarm_ops.families.layout.family import copying
from opfarm_ops.samples import OMITTED, Sample, Tier, broad, core, invalid, smoke
from opfarm_ops.shapes import BROADCASTS, EMPTY, EMPTY_BROADCASTS, HIGH_RANK, SIZES
from opfarm_ops.vocabulary import DType


def _masked() -> Iterator[tuple[Tier, Tensor, Tensor]]:
    yield smoke, normal[3, 37], mask[3, 37]
    for shape in ((), (1,), (5, 7)):
        yield from ((core, normal[shape], mask(share)[shape]) for share in (0, 1))
    yield from ((core, normal[shape], mask[shape]) for shape in (EMPTY[1], HIGH_RANK[1]))
    for at, (first, second) in enumerate((*BROADCASTS, *EMPTY_BROADCASTS)):
        tier = broad if at % 4 else core
        yield tier, normal[first], mask(0.7)[second]
        yield tier, normal[second], mask(0.7)[first]
    yield from ((broad, normal[n], mask[n]) for n in SIZES)
    yield broad, normal[1025], mask(0.01)[1025]


def _selections() -> Iterator[Sample]:
    yield from (tier(x=x, mask=chosen) for tier, x, chosen in _masked())
    yield invalid(x=normal[2, 3], mask=mask[2, 4])


def _masked_select(x: Array, mask: Array) -> Array:
    x, mask = np.broadcast_arrays(x, mask)
    return x[mask]


def _fills(dtype: DType) -> Iterator[Sample]:
    numbers = fill_values(dtype)
    for at, (tier, x, chosen) in enumerate(_masked()):
        yield tier(x=x, mask=chosen, value=normal[()] if at % 3 == 2 else numbers[0])
    yield core(x=normal[5, 7], mask=mask[5, 7], value=normal[()])
    yield from (broad(x=normal[35], mask=mask[35], value=number) for number in numbers)
    yield invalid(x=normal[2, 3], mask=mask[2, 4], value=numbers[0])


def _onnx_fill(value: Any) -> str:
    filling = "value" if isinstance(value, Tensor) else "op.CastLike(np.array(value), x)"
    return f"op.Where(mask, {filling}, x)"


def _searches(dtype: DType) -> Iterator[Sample]:
    some_zeros = integers(-1, 1)
    yield smoke(x=some_zeros[3, 37])
    for shape in ((1,), (9,), (4, 1), (2, 3, 4), HIGH_RANK[1], (0,), (2, 0, 3)):
        yield from (core(x=some_zeros[shape], as_tuple=split) for split in (OMITTED, True))
    yield from (core(x=const(number)[shape]) for number in (0, 1) for shape in ((), (3, 4)))
    yield from (broad(x=some_zeros[n]) for n in SIZES)
    yield from (broad(x=planted(const(0), 1, at)[3, 343]) for at in (0, -1))
    if dtype in COMPLEX:
        yield core(x=const(1j)[3])


def _nonzero(x: Array, as_tuple: bool = False) -> Any:
    require(x.ndim or not as_tuple, "a tuple holds the indices along each axis")
    places = np.argwhere(x).astype(np.int64)
    return tuple(places.T) if as_tuple else places


OPS = [
    copying(
        "masked_select",
        _masked_select,
        _selections,
        gradient_budget=SUMS,
        paddle="paddle.masked_select(x, mask)",
        torch="torch.masked_select(x, mask)",
        onnx=lambda x, mask: (
            "op.Compress(x, op.Reshape(mask, np.array([-1], 'int64')))"
            if x.shape == mask.shape and x.ndim and x.size
            else None
        ),
    ),
    copying(
        "masked_fill",
        lambda x, mask, value: np.where(mask, value, x),
        _fills,
        gradient={
            "x": lambda dy, mask: np.where(mask, 0, dy),
            "value": lambda dy, mask: np.where(mask, dy, 0),
        },
        paddle="paddle.masked_fill(x, mask, value)",
        torch="torch.masked_fill(x, mask, value)",
        onnx=_onnx_fill,
    ),
    copying(
        "nonzero",
        _nonzero,
        _searches,
        gradient={},
        conventions=[
            refused("the input needs an axis", "paddle", lambda x: not x.ndim),
            Convention(
                "the tuple held columns",
                on="paddle<3.1",
                when=lambda as_tuple: as_tuple,
                reference=lambda x: tuple(each[:, None] for each in _nonzero(x, True)),
            ),
        ],
        paddle="paddle.nonzero(x, as_tuple=as_tuple)",
        torch="torch.nonzero(x, as_tuple=as_tuple)",
        onnx=lambda x: "op.Transpose(op.NonZero(x))" if x.ndim else None,
        aliases=("where_index",),
    ),
]
