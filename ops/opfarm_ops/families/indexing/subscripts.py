"""`x[key]` and `x[key] = value`, with numpy's rules for the key."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import DType, Samples, broad, core, index, invalid, normal, smoke
from opfarm_ops.families.indexing.indices import negative_index, unique_index, written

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


def _subscripts() -> Iterator[tuple[ops.Tier, ops.Shape, Any]]:
    yield smoke, (5, 37), _AT[1:4, 2::3]
    yield from ((core, _SHAPE, key) for key in _KEYS)
    yield from ((core, (), key) for key in (..., None))
    yield from ((broad, (0, 3), key) for key in (_AT[:, 1], _AT[1:], _AT[:, [0, 2]]))
    yield from ((broad, shape, _AT[1, ..., ::2]) for shape in ops.HIGH_RANK[:2])
    yield from ((broad, (2, n + 2), _AT[:, 1:-1]) for n in ops.SIZES[::2])
    yield from ((broad, (n + 1,), unique_index(n + 1)[n]) for n in ops.SIZES[2::4])


def _reads() -> Samples:
    yield from (tier(x=normal[shape], key=key) for tier, shape, key in _subscripts())
    for key in (index(4)[9], index(4)[2, 3], _AT[:, index(5)[7], index(6)[7]], [1, 1, 1]):
        yield core(x=normal[_SHAPE], key=key)
    yield from (invalid(x=normal[3, 4], key=key) for key in (3, _AT[0, 0, 0], _AT[::0]))


def _picked(shape: ops.Shape, key: Any) -> ops.Shape | None:
    """The shape of `x[key]`, unless it depends on what a random mask holds."""
    parts = [part for part in ops.as_list(key) if isinstance(part, ops.Tensor)]
    if any(part.values.name == ops.mask.name for part in parts):
        return None
    drawn = ops.map_tensors("key", key, lambda name, part: part.draw(DType.INT64, name))
    return tuple(np.broadcast_to(0, shape)[drawn].shape)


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


# An assignment, as an expression that gives the changed copy.
_ASSIGNED = "(lambda copy: (copy.__setitem__(key, value), copy)[1])(x.clone())"


def _paddle_setitem(target: ops.Target) -> str:
    in_place = ops.mode_named(target.mode).has_eager_tensors
    return _ASSIGNED if in_place else "paddle.static.setitem(x.clone(), key, value)"


OPS = ops.with_calls(
    ops.copying(
        "getitem",
        lambda x, key: np.asarray(x[key]),
        _reads,
        gradient_budget=ops.SCATTERED_SUMS,
        paddle="x[key]",
        torch="x[key]",
        kernels=("slice", "strided_slice", "gather_nd", "index_elementwise_get"),
    ),
    ops.copying(
        "setitem",
        written,
        _writes,
        gradient={"x": lambda dy, key: written(dy, key, 0), "value": lambda dy, key: dy[key]},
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
    ),
)
