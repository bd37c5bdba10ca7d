"""Tensor arrays, the lists of Paddle's programs. In eager mode a list is Python's, with no kernel.

Each call writes the tensors `x` into an array, and joins what is left of it along their first axis.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, core, normal, smoke

_ARRAY = "paddle.tensor.create_array(dtype, x)"
_FIVE = [normal[3, 7]] * 5
_RAGGED = [normal[rows, 7] for rows in (2, 1, 4, 3, 2)]
_ONE_SHAPE = ops.refused(
    "PIR joins only parts of one shape",
    "paddle:static",
    lambda x: len({part.shape for part in x}) > 1,
)


def _joined(array: str) -> str:
    return f"paddle.tensor.manipulation.tensor_array_to_tensor({array}, 0)[0]"


def _concatenated(parts: list[Array]) -> Array:
    ops.require(parts and all(part.size for part in parts), "at least one part, and none empty")
    return np.concatenate(parts)


def _array_op(
    name: str,
    reference: ops.Formula,
    call: str,
    selections: Iterable[dict[str, int]] = ({},),
    is_joined: bool = True,
    in_pir: bool = True,
    **more: Any,
) -> ops.Op:
    """An array declares the shape of its last part, so only joined parts may differ in shape."""
    first, *others = selections

    def samples(dtype: DType) -> Samples:
        yield smoke(x=_FIVE, **first)
        yield core(x=[ops.whole_range(dtype)[-1][3, 7]] * 5, **first)
        if dtype is DType.FLOAT32:
            yield from (core(x=_FIVE, **each) for each in others)
            yield from [core(x=_RAGGED, **first)] * is_joined
            yield from (core(x=[normal[shape]] * 5, **first) for shape in ((1,), (2, 3, 4, 5)))
            yield ops.thorough(x=[normal[1, ops.LONG]] * 5, **first)
            yield ops.thorough(x=[normal[2, 3]] * 33, **first)

    def spelling(target: ops.Target, **_: Any) -> str | None:
        return call if in_pir and not ops.mode_named(target.mode).has_eager_tensors else None

    fields: dict[str, Any] = {"gradient": {"x": ops.gathered("x")}, **more}
    return ops.Op(
        name,
        reference,
        samples,
        dtypes=(DType.BOOL, *ops.COMMON_REALS),
        budget=ops.EXACT,
        gradient_budget=ops.SAME_VALUE,
        conventions=[_ONE_SHAPE],
        paddle=spelling,
        legacy=call,
        lite=ops.NO_CALL,
        **fields,
    )


def _bounds(*rows: tuple[int, ...]) -> list[dict[str, int]]:
    return [dict(zip(("start", "end", "step"), row, strict=False)) for row in rows]


_ON_HOST = f"legacy('memcpy_d2h', {{'X': {_ARRAY}}}, dst_place_type=0)"
_PLACE = "paddle.tensor.fill_constant([1], 'int64', at, force_cpu=True)"
OPS = [
    _array_op("assign_array", lambda x: _concatenated(x), _joined(f"paddle.assign({_ARRAY})")),
    _array_op(
        "slice_array",
        lambda x, start, end: _concatenated(x[start:end]),
        _joined(f"{_ARRAY}[start:end]"),
        _bounds((1, 4), (0, 5), (2, 3), (-3, -1), (3, 100), (-100, 2)),
    ),
    _array_op(
        "slice_array_dense",
        lambda x, index: x[index],
        f"{_ARRAY}[index]",
        [{"index": index} for index in (1, 0, 4, -2)],
        is_joined=False,
    ),
    _array_op(
        "memcpy_d2h_multi_io",
        lambda x: list(x),
        f"(lambda a: [paddle.tensor.array_read(a, {_PLACE}) for at in range(len(x))])({_ON_HOST})",
        is_joined=False,
        in_pir=False,
        gradient={},
    ),
    _array_op(
        "strided_slice_array",
        lambda x, start, end, step: _concatenated(x[start:end:step]),
        _joined(f"{_ARRAY}[start:end:step]"),
        _bounds((0, 5, 2), (1, 100, 3), (4, 0, -1), (-1, -6, -2), (3, 1, -9), (-4, -1, 2)),
        in_pir=False,
    ),
]
