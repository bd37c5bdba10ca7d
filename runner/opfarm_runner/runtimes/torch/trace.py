"""What happened inside a call, read from torch's profiler.

torch_npu's warnings come once in a process. The profiler sees every operator every time, those
that a kernel calls too, and does not change the path that the call takes.
"""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch

from opfarm_runner.protocol import Kernel
from opfarm_runner.runtimes.torch.operators import dtype_among, flat, role_of

os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or it prints two lines for each call

_COPY = "aten::copy_"
_MOVES = (_COPY, "aten::to", "aten::_to_copy", "aten::_to_cpu", "aten::_copy_from_and_resize")
_SCALAR_BYTES = 8
_FLOAT64 = 7  # c10::ScalarType::Double


class Trace:
    """A context that records the operators called within it."""

    def __init__(self) -> None:
        self._profile = torch.autograd.profiler.profile(record_shapes=True, use_kineto=True)
        self._operators: list[Any] = []  # the outermost ones

    def __enter__(self) -> None:
        self._profile.__enter__()

    def __exit__(self, *_: object) -> None:
        self._profile.__exit__(None, None, None)
        self._operators = list(_outermost(self._profile.kineto_results.experimental_event_tree()))

    def names(self) -> set[str]:
        """Of ATen's operators, and of the device's kernels under them."""
        return {event.name for event in _walk(self._operators)}

    def kernels(self, has_backward: bool) -> list[Kernel]:
        """The operators that a `Recorder` would see."""
        own = (
            each
            for each in self._operators
            if not (has_backward and each.name == "aten::zeros_like" and each.parent is None)
        )
        return list(map(_kernel, _under_composites(own)))

    def host_operators(self) -> list[Kernel]:
        return [_kernel(_mover(copy)) for each in self._operators for copy in _host_work(each)]

    def narrowed_float64(self) -> bool:
        """Whether a cast to float64 was carried out as a cast to float32."""
        return any(
            event.name == "aten::_to_copy"
            and event.extra_fields.inputs[1] == _FLOAT64
            and any(_target(copy).dtype == torch.float32 for copy in _copies(event))
            for event in _walk(self._operators)
        )


def _host_work(operator: Any) -> list[Any]:
    """The copies which show that an operator computed on the host."""
    copies = _copies(operator)
    down = [copy for copy in copies if _on_host(_target(copy)) and not _on_host(_source(copy))]
    up = [copy for copy in copies if _on_host(_source(copy)) and not _on_host(_target(copy))]
    # An operator may read a scalar, or send a constant for its kernel. It may not do both.
    if down and (up or any(map(_is_large, down))):
        return down
    # One that has no input to fetch only sends its result.
    has_kernel = any(map(_is_kernel, _walk([operator])))
    return [] if has_kernel or operator.name in _MOVES else list(filter(_is_large, up))


def _is_kernel(event: Any) -> bool:
    return not event.name.startswith(("aten::", "empty_tensor"))


def _mover(copy: Any) -> Any:
    """The innermost operator that wanted the copy."""
    event = copy
    while event.name in _MOVES and event.parent is not None:
        event = event.parent
    return event


def _under_composites(events: Iterable[Any]) -> Iterator[Any]:
    for event in events:
        if (role := role_of(event.name, "PrivateUse1")) == "kernel":
            yield event
        elif role == "composite":
            yield from _under_composites(_outermost(event.children))


def _kernel(event: Any) -> Kernel:
    """An operator with no tensor for an input has its result's dtype, which is not recorded."""
    dtypes = (getattr(each, "dtype", None) for each in flat(event.extra_fields.inputs))
    return event.name.rpartition("::")[2], dtype_among(dtypes)


def _outermost(events: Sequence[Any]) -> Iterator[Any]:
    """Autograd's own events are no operators."""
    for event in events:
        if event.name.startswith("autograd::") or "::" not in event.name:
            yield from _outermost(event.children)
        else:
            yield event


def _walk(events: Sequence[Any]) -> Iterator[Any]:
    for event in events:
        yield event
        yield from _walk(event.children)


def _copies(operator: Any) -> list[Any]:
    return [event for event in _walk([operator]) if event.name == _COPY]


def _target(copy: Any) -> Any:
    return copy.extra_fields.inputs[0]


def _source(copy: Any) -> Any:
    return copy.extra_fields.inputs[1]


def _on_host(tensor: Any) -> bool:
    return bool(tensor.device.type == "cpu")


def _is_large(copy: Any) -> bool:
    """One complex128 is a scalar too."""
    count = math.prod(_source(copy).sizes)
    return bool(count > 1 and count * _source(copy).dtype.itemsize > _SCALAR_BYTES)
