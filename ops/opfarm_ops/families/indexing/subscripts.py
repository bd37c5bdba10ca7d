"""`x[key]` and `x[key] = value`, for listed keys and those of a grammar."""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, index, invalid, normal, smoke
from opfarm_ops.families.indexing import keys
from opfarm_ops.families.indexing.indices import indexing, negative_index, unique_index, written

_AT: Any = np.s_
_SHAPE = (4, 5, 6)
_ROWS = unique_index(4)[3]
_FLAGS = ops.literal([True, False, True, True, False], DType.BOOL)
# No key names a place twice, so each serves for writing too.
_KEYS = (
    _AT[1],
    _AT[-1, 2, -3],
    _AT[:, -1],
    _AT[1:3],
    _AT[..., 1::2],
    _AT[-3:100, :-1, -100:2],
    _AT[::-1],
    _AT[:, 3:0:-2, ::-4],
    _AT[2, ::-1, 4],
    _AT[:, 2:2],
    _AT[3:1],
    _AT[:, 1:3:-1],
    _AT[...],
    _AT[None, 1, ..., None, 2:],
    _AT[:, None, ::2],
    _AT[True],
    _AT[[2, 0]],
    _AT[:, [-1, 1], [0, 5]],
    _AT[_ROWS],
    _AT[index(4)[()]],
    _AT[:, unique_index(5)[4].of(DType.INT32)],
    _AT[..., negative_index(6)[4]],
    _AT[_ROWS, index(5)[3]],
    _AT[_ROWS, :, index(6)[3]],
    _AT[1:, unique_index(5, -2)[3, 1], unique_index(6)[2]],
    _AT[::2, unique_index(5)[2], 1::2],
    _AT[::-1, unique_index(5)[2]],
    _AT[_ROWS, None, 1:4],
    _AT[1, unique_index(5)[3]],
    _AT[index(4)[0]],
    _AT[ops.mask[_SHAPE]],
    _AT[ops.mask[4, 5]],
    _AT[ops.mask(0)[4]],
    _AT[:, _FLAGS],
    _AT[..., ops.mask[5, 6]],
    _AT[_ROWS, _FLAGS],
)
_ODD_KEYS: tuple[Any, ...] = (
    *(-4, 2**62, _AT[:: 2**62], _AT[..., ...], (None,) * 9, [], [[]], 1.5),
    *(_AT[[0, 1], [0, 1, 2]], ops.mask[5], ops.mask[3, 4, 2], normal[2].of(DType.FLOAT32)),
)
# How many generated keys run where programs are built, and how many have three parts or more.
_IN_EVERY_MODE, _OF_THREE, _OF_MORE = 40, 150, 400


def _subscripts() -> Iterator[tuple[ops.Tier, ops.Shape, Any]]:
    yield smoke, (5, 37), _AT[1:4, 2::3]
    yield from ((core, _SHAPE, key) for key in _KEYS)
    yield from ((core, (), key) for key in (..., None))
    yield from ((broad, (0, 3), key) for key in (_AT[:, 1], _AT[1:], _AT[:, [0, 2]]))
    yield from ((broad, shape, _AT[1, ..., ::2]) for shape in ops.HIGH_RANK[:2])
    yield from ((broad, (2, n + 2), _AT[:, 1:-1]) for n in ops.SIZES[::2])
    yield from ((broad, (n + 1,), unique_index(n + 1)[n]) for n in ops.SIZES[2::4])


def _generated(dtype: DType, repeats: bool) -> Iterator[tuple[ops.Tier, keys.Subscript]]:
    """Every order of up to two parts at the standard level, and of three at thorough.

    Reading a key is the same code for every dtype, so the others share float32's orders out.
    """
    short, three = keys.orders(1) + keys.orders(2), keys.orders(3)
    tiers = [(core, short[:_IN_EVERY_MODE]), (broad, short[_IN_EVERY_MODE:] + three[:_OF_THREE])]
    if dtype is DType.FLOAT32:
        tiers.append((ops.thorough, [*three[_OF_THREE:], *keys.long_orders(_OF_MORE)]))
    else:
        every = short + three[:_OF_THREE]
        tiers = [(broad, every[ops.ALL.index(dtype) :: len(ops.ALL)]), (ops.thorough, every)]
    for tier, orders in tiers:
        for order in orders:
            # Paddle crashes on most of these, and a device restarts slowly. _KEYS has one.
            own = ops.thorough if keys.picks_from_a_reversed_view(order) else tier
            if subscript := keys.subscript(order, repeats):
                yield own, subscript


def _reads(dtype: DType) -> Samples:
    yield from (tier(x=normal[shape], key=key) for tier, shape, key in _subscripts())
    for key in (index(4)[9], index(4)[2, 3], _AT[:, index(5)[7], index(6)[7]], [1, 1, 1]):
        yield core(x=normal[_SHAPE], key=key)
    yield from (invalid(x=normal[3, 4], key=key) for key in (3, _AT[0, 0, 0], _AT[::0]))
    yield from (tier(x=normal[each.shape], key=each.key) for tier, each in _generated(dtype, True))
    yield from (ops.undefined(x=normal[3, 4], key=key) for key in _ODD_KEYS)


def _picked(shape: ops.Shape, key: Any) -> ops.Shape | None:
    """The shape of `x[key]`, unless it depends on what a random mask holds."""
    parts = [part for part in ops.as_list(key) if isinstance(part, ops.Tensor)]
    if any(part.values.name == ops.mask.name for part in parts):
        return None
    drawn = ops.map_tensors("key", key, lambda name, part: part.draw(DType.INT64, name))
    return keys.places(shape, drawn).shape


@cache
def _assignments(each: keys.Subscript) -> list[Any]:
    """Values of the picked shape, and broadcast: with fewer axes, with an axis of 1, and 0-D."""
    picked = _picked(each.shape, each.key) or ()
    shapes = picked, picked[1:], (*picked[:-1], 1)[: len(picked)], ()
    return [normal[shape] for shape in shapes]


def _writes(dtype: DType) -> Samples:
    numbers = ops.fill_values(dtype)
    variations = broad if dtype is DType.FLOAT32 else ops.thorough
    for at, (tier, shape, key) in enumerate(_subscripts()):
        picked = _picked(shape, key) or ()
        yield tier(x=normal[shape], key=key, value=normal[picked])
        if shape == _SHAPE:
            yield variations(x=normal[shape], key=key, value=numbers[0])
            spread = picked[-1:] if at % 2 else (*picked[:-1], 1)[: len(picked)]
            yield variations(x=normal[shape], key=key, value=normal[spread])
    yield core(x=normal[4, 5], key=_AT[1:3], value=normal[5])
    yield core(x=normal[4, 5], key=1, value=normal[1, 1, 5])
    for number in numbers:
        yield core(x=normal[5], key=_AT[1:3], value=number)
        yield broad(x=normal[5], key=unique_index(5)[2], value=number)
    yield invalid(x=normal[4, 5], key=_AT[1:3], value=normal[3, 5])
    yield core(x=normal[4, 5], key=index(4)[9], value=numbers[0])
    yield broad(x=normal[4, 5], key=_AT[1:3], value=ops.positive[5].of(DType.INT16))
    if dtype in ops.INTEGERS:
        yield from (broad(x=normal[5], key=key, value=2.75) for key in (_AT[1:3], [3, 1]))
    for tier, each in _generated(dtype, False):
        same, *broadcast = _assignments(each)
        turn = sum(each.shape)
        values = [same, [numbers[0], *broadcast][turn // 2 % 4]]
        yield tier(x=normal[each.shape], key=each.key, value=values[turn % 2])
        yield ops.thorough(x=normal[each.shape], key=each.key, value=values[1 - turn % 2])
    yield from (ops.undefined(x=normal[3, 4], key=key, value=normal[()]) for key in _ODD_KEYS)


def _large_keys(rows: int, columns: int) -> list[tuple[Any, ops.Shape]]:
    """Each with the shape that it picks."""
    return [
        (_AT[:, 1:], (rows, columns - 1)),
        (unique_index(rows)[rows], (rows, columns)),
        (_AT[:, unique_index(columns)[columns]], (rows, columns)),
        (keys.chosen(rows * columns // 2)[rows, columns], (rows * columns // 2,)),
    ]


def _getitem(x: Array, key: Any) -> Array:
    return np.asarray(x.ravel()[keys.places(x.shape, key)])


def _setitem(x: Array, key: Any, value: Any) -> Array:
    return written(x.ravel(), keys.places(x.shape, key), value).reshape(x.shape)


# An assignment, as an expression that gives the changed copy.
_ASSIGNED = "(lambda copy: (copy.__setitem__(key, value), copy)[1])(x.clone())"


def _paddle_setitem(target: ops.Target) -> str:
    in_place = ops.mode_named(target.mode).has_eager_tensors
    return _ASSIGNED if in_place else "paddle.static.setitem(x.clone(), key, value)"


OPS = ops.with_calls(
    indexing(
        "getitem",
        _getitem,
        _reads,
        gradient_budget=ops.SCATTERED_SUMS,
        paddle="x[key]",
        torch="x[key]",
        kernels=("slice", "strided_slice", "gather_nd", "index_elementwise_get"),
        large=lambda x: [{"x": x, "key": key} for key, _ in _large_keys(*x.shape)],
    ),
    indexing(
        "setitem",
        _setitem,
        _writes,
        gradient={
            "x": lambda dy, key: _setitem(dy, key, 0),
            "value": lambda dy, key: _getitem(dy, key),
        },
        gradient_budget=ops.SUMS,
        paddle=_paddle_setitem,
        torch=_ASSIGNED,
        aliases=("set_value",),
        kernels=(
            "set_value",
            "set_value_with_tensor",
            "index_elementwise_put",
            "index_elementwise_put_with_tensor",
        ),
        large=lambda x: [
            {"x": x, "key": key, "value": normal[picked]} for key, picked in _large_keys(*x.shape)
        ],
    ),
)
