"""Calls that no document settles, each one argument away from a valid call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import DType, Samples


def odd_calls(
    dtype: DType, valid: Mapping[str, Any], tier: ops.Tier = ops.broad, **odd: Sequence[Any]
) -> Samples:
    """They are made in float32 only, since each crash costs a new runner."""
    if dtype is DType.FLOAT32:
        for name, options in odd.items():
            for option in options:
                yield replace(ops.undefined(**{**valid, name: option}), tier=tier)
