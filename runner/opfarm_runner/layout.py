"""Non-contiguous inputs, laid out by numpy so that no kernel under test has a hand in it."""

from __future__ import annotations

import numpy as np

from opfarm_runner.protocol import Array


def scatter(array: Array) -> tuple[Array, list[int]]:
    """A flat buffer, and the strides in elements under which it reads as `array`.

    The axes are reversed and every other element is a filler, so a kernel that ignores strides
    is wrong whatever the rank.
    """
    buffer = np.ones((*array.shape[::-1], 2), array.dtype)
    view = buffer[..., 0].T
    view[...] = array
    return buffer.ravel(), [stride // array.itemsize for stride in view.strides]


def can_scatter(array: Array) -> bool:
    return array.size > 1
