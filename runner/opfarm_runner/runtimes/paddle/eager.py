"""Eager mode. A kernel that the device lacks raises, since fallback is switched off."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import changed_inputs, evaluate, ran_on_host
from opfarm_runner.runtimes.paddle.graph import SCOPE
from opfarm_runner.runtimes.paddle.kernels import kernel_of_op
from opfarm_runner.runtimes.paddle.standalone import compute, to_device, to_host
from opfarm_runner.standalone import upload

_GRAD_NODE = re.compile(r"(\w+)GradNode")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z])")


def execute_eager(call: Call, place: Any) -> Outcome:
    gradient_kernels: list[str] = []

    def forward(**tensors: Any) -> list[Any]:
        core.clear_low_precision_op_list()
        outputs = evaluate(call, SCOPE, tensors, core.eager.Tensor)
        if call.wrt:
            gradient_kernels.extend(_gradient_kernels(outputs))
        return outputs

    xs, sent, buffers = upload(
        call.inputs, call.host, call.strided, lambda x: to_device(x, place), paddle.as_strided
    )
    outputs = compute(forward, xs, call.wrt, call.upstream, place)
    kernels = [*map(kernel_of_op, core.get_low_precision_op_list()), *gradient_kernels]
    if not isinstance(place, core.CPUPlace) and any(map(_was_left_on_host, outputs)):
        return ran_on_host(kernels, kernels or [call.expression])
    arrays = to_host(outputs, call.inputs, call.wrt)
    after = {name: buffer.numpy() for name, buffer in buffers.items()}
    return Outcome(Status.OK, arrays, changed_inputs(sent, after), kernels)


def dirty_pool(freed: list[Array], place: Any) -> None:
    """Overwrite the blocks that a call just gave back to the device's pool.

    The next call gets them, and could leave its output unwritten and pass on this call's answer.
    """
    blocks = [to_device(np.full(array.nbytes, 0xFF, np.uint8), place) for array in freed]
    blocks.clear()


def _was_left_on_host(output: Any) -> bool:
    return output is not None and output.size > 0 and output.place.is_cpu_place()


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
