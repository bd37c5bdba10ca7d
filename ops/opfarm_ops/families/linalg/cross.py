"""The cross product."""

from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.linalg.products import operand_values
from opfarm_ops.families.tiling import large


def _cross_axis(x: Array | ops.Tensor, axis: int) -> int:
    return x.shape.index(3) if axis == 9 else axis


def _cross(x: Array, y: Array, axis: int = 9) -> Any:
    return np.subtract(*_cross_terms(x, y, axis))


def _cross_terms(x: Array, y: Array, axis: int) -> tuple[Array, Array]:
    axis = _cross_axis(x, axis)
    ops.require(
        x.shape == y.shape and x.shape[axis] == 3, "one shape, and three elements on the axis"
    )
    return np.roll(x, -1, axis) * np.roll(y, 1, axis), np.roll(x, 1, axis) * np.roll(y, -1, axis)


def _cross_sizes(x: Array, y: Array, axis: int) -> Any:
    return np.abs(_cross_terms(x, y, axis)).sum(axis=0)


def _crosses(dtype: DType) -> Samples:
    yield smoke(x=normal[37, 3], y=normal[37, 3], axis=1)
    yield from (
        core(x=normal[3, 3, 3], y=normal[3, 3, 3], axis=at) for at in (OMITTED, 0, 1, -1, -2)
    )
    for shape in ((3,), (2, 3, 4), (0, 3), (3, 0), *ops.HIGH_RANK, (3, 33), (ops.LONG // 3 + 1, 3)):
        yield (core if len(shape) < 4 and max(shape) < 5 else broad)(
            x=normal[shape], y=normal[shape]
        )
    yield from (broad(x=x[17, 3], y=y[17, 3]) for x, y in operand_values(dtype))
    for shape in ((5120, 3), (3, 4096), (3, ops.LONG)):
        yield large(dtype)(x=normal[shape], y=normal[shape])
    yield core(x=normal[5, 3].strided, y=normal[5, 3])
    yield from (invalid(x=normal[2, 4], y=normal[2, 4], axis=1), invalid(x=normal[2], y=normal[2]))


OPS = ops.with_calls(
    ops.Op(
        "cross",
        _cross,
        _crosses,
        dtypes=ops.COMMON_NUMBERS,
        budget=ops.Budget(sums=True, magnitudes=_cross_sizes, terms=lambda: 2),
        gradient={
            "x": lambda dy, y, axis: _cross(y.conj(), dy, axis),
            "y": lambda dy, x, axis: _cross(dy, x.conj(), axis),
        },
        gradient_budget=ops.Budget(
            sums=True,
            magnitudes=lambda dy, x, y, axis, wrt: _cross_sizes(dy, y if wrt == "x" else x, axis),
            terms=lambda: 2,
        ),
        gradient_dtypes=ops.FLOATS_AND_COMPLEX64,
        torch=lambda x, axis: (
            f"torch.linalg.cross(x, y, dim={_cross_axis(x, axis) if 3 in x.shape else 0})"
        ),
    ),
)
