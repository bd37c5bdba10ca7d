"""The cases and the budget of ops that factorise a matrix."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.linalg.matrices import ORDERS, condition
from opfarm_ops.families.odd_calls import odd_calls

# No square of these leaves float32's range, but a threshold that is absolute shows.
SCALES = (2.0**-30, 2.0**30)
# An iteration may never settle on these, or find no pivot.
UNFACTORABLE = (ops.specials[4, 4], ops.const(math.nan)[2, 3, 3], normal[()])
# Whole blocks, and more matrices than 16 bits can count.
LARGE = ((128, 128), (ops.LONG, 2, 2))


def square_matrices(
    dtype: DType, filling: ops.Values, attributes: Mapping[str, Sequence[Any]] | None = None
) -> Samples:
    rows = list(ops.pairwise(attributes or {}))
    yield smoke(x=filling[2, 5, 5], **rows[0])
    yield from (core(x=filling[3, 4, 4], **row) for row in rows)
    cycled = itertools.cycle(rows)
    shape: ops.Shape
    for shape in ((3, 3), (1, 1), (2, 1, 1), (2, 1, 3, 2, 2), (0, 3, 3), (0, 0)):
        yield core(x=filling[shape], **next(cycled))
    for shape in (*((n, n) for n in ORDERS), (1, 3, 3), (67, 2, 2), (2, 0, 0), (2, 17, 17)):
        yield broad(x=filling[shape], **next(cycled))
    yield ops.thorough(x=filling[257, 257], **next(cycled))
    yield from (core(x=filling[shape].strided, **next(cycled)) for shape in ((4, 4), (2, 3, 3)))
    yield from (broad(x=filling[shape], **rows[0]) for shape in ((64, 64), (48, 8, 8)))
    yield from (ops.thorough(x=filling[shape], **rows[0]) for shape in LARGE)
    yield from odd_calls(dtype, rows[0], x=UNFACTORABLE)
    yield from (invalid(x=normal[shape], **rows[0]) for shape in ((3, 4), (3,)))


def amplification(x: Array) -> Any:
    """The error of a stable method on each matrix, in eps of its result's largest element."""
    return (4 + max(x.shape[-2:])) * condition(x)


def only_for_gradients(flag: str) -> ops.Convention:
    """`flag` makes a call return outputs that do not depend on a sign or an order."""
    reason = f"only the {flag} outputs are differentiated, and only the plain ones are verified"
    return ops.refused(reason, "", lambda wrt, **arguments: bool(wrt) != arguments[flag])


def normwise(scale: ops.Formula) -> ops.Budget:
    return ops.Budget(scale=scale, reason="a factorisation's error is bounded for the whole matrix")
