"""What the family's ops share."""

from collections.abc import Sequence
from dataclasses import replace

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import DType, Tensor, normal

INCUBATE = "paddle.incubate.nn.functional"
# The dtypes for which back ends write fused kernels.
KERNEL_FLOATS = (*ops.HALVES, DType.FLOAT32)
# A long average of values around zero would vanish in its own budget.
VALUES = normal(1, 1)
ROUNDED_SCORES = "the scores and the shares are sums, and each may be rounded to the dtype"
COMMON_SIZES = (32, 64, 128)
FEW_SIZES = "a fused kernel is built for a few sizes of heads and blocks"


def lengths(numbers: Sequence[int]) -> Tensor:
    """A column of int32, with one number for each sequence."""
    return ops.literal([[each] for each in numbers], DType.INT32)


def may_refuse(reason: str, when: ops.Formula) -> ops.Convention:
    return ops.Convention(reason, on="paddle", when=when, may_raise=True)


def without_lite(*declared: ops.Op) -> list[ops.Op]:
    """Paddle-Lite has none of the family's kernels."""
    return [replace(op, lite=ops.NO_CALL) for op in declared]
