"""The steps of a call that all runtimes share, as both the runner and a script take them.

`scripts` prints this module and each runtime's `standalone`, so they import only one another, the
standard library, numpy and the framework. Their comments are for a framework's maintainer.
A block under a plain `if wrt:` or `if strided:` is printed only for a call that needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = Mapping[str, Array]
Names = Sequence[str]
Upstream = Sequence[Any]  # for each output, its gradient or None
Function = Callable[..., Any]


def as_list(outputs: Any) -> list[Any]:
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def upload(
    inputs: Arrays, host: Names, strided: Names, to_device: Function, as_strided: Function
) -> tuple[dict[str, Any], dict[str, Array], dict[str, Any]]:
    """The call's arguments, the arrays that were sent, and their buffers on the device."""
    sent = {name: x for name, x in inputs.items() if name not in host}
    if strided:
        spread = {name: with_gaps(x) for name, x in sent.items() if name in strided and x.size > 1}
        sent.update({name: buffer for name, (buffer, _) in spread.items()})
    buffers = {name: to_device(x) for name, x in sent.items()}
    arguments = {name: inputs[name].copy() for name in host} | buffers
    if strided:
        for name, (_, strides) in spread.items():
            arguments[name] = as_strided(buffers[name], list(inputs[name].shape), strides)
    return arguments, sent, buffers


def with_gaps(array: Array) -> tuple[Array, list[int]]:
    """A flat buffer and its strides: the axes reversed, and a gap after each element."""
    buffer = np.ones((*array.shape[::-1], 2), array.dtype)
    view = buffer[..., 0].T
    view[...] = array
    return buffer.ravel(), [stride // array.itemsize for stride in view.strides]


def write_back(inputs: Arrays, after: Arrays) -> None:
    """Let the caller see an input that the call changed."""
    for name in after.keys() & inputs.keys():
        inputs[name][...] = after[name].reshape(inputs[name].shape)
