"""Eager mode. A kernel that the device lacks raises, since fallback is switched off."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.layout import can_scatter, scatter
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import HarnessError, changed_inputs, evaluate, ran_on_host
from opfarm_runner.runtimes.paddle.kernels import kernel_of_op
from opfarm_runner.runtimes.paddle.scope import SCOPE

_GRAD_NODE = re.compile(r"(\w+)GradNode")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z])")


def run_eager(call: Call, place: Any) -> Outcome:
    sent, holders, tensors = {}, {}, dict(call.inputs)
    for name, array in call.inputs.items():
        if name in call.host:
            tensors[name] = array.copy()
        elif name in call.strided and can_scatter(array):
            sent[name], strides = scatter(array)
            holders[name] = _to_device(sent[name], place, name)
            tensors[name] = paddle.as_strided(holders[name], list(array.shape), strides)
        else:
            sent[name] = array
            tensors[name] = holders[name] = _to_device(array, place, name)
    for name in call.wrt:
        tensors[name].stop_gradient = False  # type: ignore[attr-defined]

    core.clear_low_precision_op_list()
    outputs = evaluate(call, SCOPE, tensors)
    if not all(isinstance(output, core.eager.Tensor) for output in outputs):
        raise HarnessError(f"{call.expression} gives something other than tensors")
    gradient_kernels: list[str] = []
    if call.wrt:
        gradient_kernels += _gradient_kernels(outputs)
        outputs = _gradients(call, outputs, tensors, place)
    kernels = [*map(kernel_of_op, core.get_low_precision_op_list()), *gradient_kernels]

    if not isinstance(place, core.CPUPlace) and any(map(_was_left_on_host, outputs)):
        return ran_on_host(kernels, kernels or [call.expression])
    if call.wrt:
        arrays = [
            np.zeros_like(call.inputs[name]) if gradient is None else gradient.numpy()
            for name, gradient in zip(call.wrt, outputs)
        ]
    else:
        arrays = [output.numpy() for output in outputs]
    changed = changed_inputs(sent, {name: holder.numpy() for name, holder in holders.items()})
    return Outcome(Status.OK, arrays, changed, kernels)


def _to_device(array: Array, place: Any, name: str) -> Any:
    """A plain copy of the bytes. `paddle.to_tensor` would convert through `cast` and `assign`."""
    return core.eager.Tensor(value=array, place=place, name=name)


def _was_left_on_host(output: Any) -> bool:
    return output is not None and output.size > 0 and output.place.is_cpu_place()


def _gradients(call: Call, outputs: list[Any], tensors: dict[str, Any], place: Any) -> list[Any]:
    pairs = [(y, dy) for y, dy in zip(outputs, call.upstream) if dy is not None]
    gradients: list[Any] = paddle.grad(
        [y for y, _ in pairs],
        [tensors[name] for name in call.wrt],
        [_to_device(dy, place, "upstream") for _, dy in pairs],
        allow_unused=True,
    )
    return gradients


def _gradient_kernels(outputs: list[Any]) -> Iterator[str]:
    """Paddle counts no backward kernels, so name them after the nodes of the backward graph."""
    nodes = [output.grad_fn for output in outputs]
    seen = set()
    for _ in range(100):  # paths can multiply, and old releases give nodes no identity
        if not nodes:
            return
        if (node := nodes.pop()) is None:
            continue
        nodes += node.next_functions
        if (kernel := _kernel_of_node(node.name())) and kernel not in seen:
            seen.add(kernel)
            yield kernel


@cache
def _kernel_of_node(node: str) -> str | None:
    match = _GRAD_NODE.match(node)
    return match and f"{_WORD_START.sub('_', match[1]).lower()}_grad"
