"""The steps of a call that all runtimes share, as both the runner and a script take them.

`scripts` prints this module and each runtime's `standalone`, so they import only one another, the
standard library, numpy and the framework. Their comments are for a framework's maintainer.
A block under a plain `if wrt:` or `if strided:` is printed only for a call that needs it.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = Mapping[str, Array]
Names = Sequence[str]
Upstream = Sequence[Any]  # for each output, its gradient or None
Function = Callable[..., Any]


class Layout(TypedDict):
    """Counted in elements. Inputs that name the same `buffer` share memory."""

    buffer: str
    size: int
    offset: int
    strides: Sequence[int]
    fill: str  # in hexadecimal, the bytes that are repeated wherever no element lies


Layouts = Mapping[str, Layout]


def as_list(outputs: Any) -> list[Any]:
    return list(outputs) if isinstance(outputs, (list, tuple)) else [outputs]


def upload(
    inputs: Arrays, host: Names, strided: Layouts, to_device: Function, as_strided: Function
) -> tuple[dict[str, Any], dict[str, Array], dict[str, Any]]:
    """The call's arguments, the arrays that were sent, and their buffers on the device."""
    sent = {name: x for name, x in inputs.items() if name not in host and name not in strided}
    if strided:
        for name, layout in strided.items():
            fill, dtype = bytearray.fromhex(layout["fill"]), inputs[name].dtype
            repeats = layout["size"] * dtype.itemsize // len(fill) + 1
            buffer = np.frombuffer(fill * repeats, dtype, layout["size"])
            elements(buffer, inputs[name].shape, layout)[...] = inputs[name]
            sent[layout["buffer"]] = buffer
    buffers = {name: to_device(x) for name, x in sent.items()}
    arguments = {name: inputs[name].copy() for name in host} | buffers
    if strided:
        for name, layout in strided.items():
            place = list(inputs[name].shape), list(layout["strides"]), layout["offset"]
            arguments[name] = as_strided(buffers[layout["buffer"]], *place)
    return arguments, sent, buffers


def elements(buffer: Array, shape: Sequence[int], layout: Layout) -> Array:
    strides = [stride * buffer.itemsize for stride in layout["strides"]]
    return np.ndarray(shape, buffer.dtype, buffer, layout["offset"] * buffer.itemsize, strides)


def written_beside(inputs: Arrays, strided: Layouts, sent: Arrays, after: Arrays) -> list[str]:
    """The inputs whose buffers have changed where none of their elements lies."""
    names = []
    for name, layout in strided.items():
        before, now = sent[layout["buffer"]], after[layout["buffer"]].ravel().copy()
        elements(now, inputs[name].shape, layout)[...] = inputs[name]
        if name == layout["buffer"] and now.tobytes() != before.tobytes():
            names.append(name)
    return names


def check_guards(inputs: Arrays, strided: Layouts, sent: Arrays, after: Arrays) -> None:
    if names := written_beside(inputs, strided, sent, after):
        raise SystemExit(f"STILL WRONG: the call wrote outside {', '.join(names)}")


def write_back(inputs: Arrays, after: Arrays) -> None:
    """Let the caller see an input that the call changed."""
    for name in after.keys() & inputs.keys():
        inputs[name][...] = after[name].reshape(inputs[name].shape)
