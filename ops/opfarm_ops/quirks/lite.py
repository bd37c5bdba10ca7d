"""Paddle-Lite's traits and quirks."""

from typing import Any

from opfarm_ops.arguments import tensors_in
from opfarm_ops.quirks.rules import RuntimeTable, refused, zero_copies_the_extent
from opfarm_ops.vocabulary import DType


def _has_int64_extents(shape: Any) -> bool:
    return any(tensor.dtype is DType.INT64 for _, tensor in tensors_in({"shape": shape}))


_QUIRKS = [
    zero_copies_the_extent(),
    refused("reshape", "Paddle-Lite reads a shape tensor as int32", _has_int64_extents),
]
TABLE = RuntimeTable("paddle-lite", _QUIRKS, has_gradients=False)
