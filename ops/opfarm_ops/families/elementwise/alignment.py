"""The old graph's `axis`, which says where the operand of lower rank starts in the other."""

from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import DType, Samples, core, normal, smoke
from opfarm_ops.families.elementwise.operands import small_divisors

AXIS_BROADCASTS = (
    ((100, 2, 3), (100,), 0),
    ((2, 100, 3), (100,), 1),
    ((2, 10, 12, 1), (10, 12), 1),
    ((10, 12), (2, 2, 10, 12), 2),
    ((2, 3, 4, 5), (3,), 1),
    ((3, 3, 3), (3,), 0),
    ((3, 3, 3), (3,), 1),
    ((3,), (3, 3, 3), 1),
    ((2, 3, 4, 5), (3, 1), 1),
    ((2, 3, 4, 5), (2, 3), 0),
)


def aligned(x: Any, y: Any, axis: int) -> list[Any]:
    if axis == -1:
        return [x, y]
    rank = max(x.ndim, y.ndim)
    return [a.reshape(a.shape + (1,) * max(rank - axis - a.ndim, 0)) for a in (x, y)]


def _raw(
    name: str, short: str, function: np.ufunc, x: ops.Values, y: ops.Values, budget: ops.Budget
) -> ops.Op:
    """A kernel that only an old operator with an `axis` selects. It has no gradient kernel."""

    def samples(dtype: DType) -> Samples:
        for at, (a, b, axis) in enumerate(AXIS_BROADCASTS):
            tier = smoke if not at else core if dtype is DType.FLOAT32 else ops.broad
            yield tier(x=x[a], y=y[b], axis=axis)

    def reference(x: Any, y: Any, axis: int) -> Any:
        ops.require(0 <= axis <= abs(x.ndim - y.ndim), "an axis at which the smaller operand fits")
        return function(*aligned(x, y, axis))

    return ops.Op(
        name,
        reference,
        samples,
        dtypes=ops.COMMON_REALS,
        budget=budget,
        paddle=lambda: None,
        legacy=f"legacy('elementwise_{short}', {{'X': x, 'Y': y}}, axis=axis)",
        lite=ops.NO_CALL,
    )


_POWER = ops.Budget(half_ulps=2, reason="a whole exponent may be applied by multiplying")
OPS = [
    _raw("maximum_raw", "max", np.maximum, normal, normal, ops.SAME_VALUE),
    _raw("minimum_raw", "min", np.minimum, normal, normal, ops.SAME_VALUE),
    _raw("remainder_raw", "mod", np.remainder, normal(0, 8), small_divisors, ops.SAME_VALUE),
    _raw("elementwise_pow_raw", "pow", np.power, ops.positive, ops.uniform(0, 3), _POWER),
]
