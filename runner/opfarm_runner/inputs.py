"""Putting a call's inputs on a device, and telling afterwards which of them the call changed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opfarm_runner.protocol import Array, Call


class Inputs:
    """The tensors of an eager call. numpy lays them out, so no kernel under test has a part."""

    def __init__(
        self,
        call: Call,
        to_device: Callable[[Array], Any],
        as_strided: Callable[[Any, list[int], list[int]], Any],
    ) -> None:
        self.tensors: dict[str, Any] = {}
        self._sent: list[tuple[str, Array, Any]] = []
        for name, array in call.inputs.items():
            if name in call.host:
                self.tensors[name] = array.copy()
            elif name in call.strided and array.size > 1:
                buffer, strides = _scatter(array)
                holder = to_device(buffer)
                self.tensors[name] = as_strided(holder, list(array.shape), strides)
                self._sent.append((name, buffer, holder))
            else:
                self.tensors[name] = holder = to_device(array)
                self._sent.append((name, array, holder))

    def changed(self, to_host: Callable[[Any], Array]) -> list[str]:
        return [
            name for name, sent, holder in self._sent if to_host(holder).tobytes() != sent.tobytes()
        ]


def changed_inputs(before: Mapping[str, Array], after: Mapping[str, Array]) -> list[str]:
    return [name for name, array in after.items() if array.tobytes() != before[name].tobytes()]


def _scatter(array: Array) -> tuple[Array, list[int]]:
    """A flat buffer, and the strides in elements under which it reads as `array`.

    The axes are reversed and every other element is a filler, so a kernel that ignores strides
    is wrong whatever the rank.
    """
    buffer = np.ones((*array.shape[::-1], 2), array.dtype)
    view = buffer[..., 0].T
    view[...] = array
    return buffer.ravel(), [stride // array.itemsize for stride in view.strides]
