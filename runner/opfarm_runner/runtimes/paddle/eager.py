"""Eager mode. A kernel that the device lacks raises, since fallback is switched off."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.inputs import Inputs
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import evaluate, ran_on_host, with_upstream
from opfarm_runner.runtimes.paddle.kernels import kernel_of_op
from opfarm_runner.runtimes.paddle.scope import SCOPE

_GRAD_NODE = re.compile(r"(\w+)GradNode")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z])")

_Tensor = core.eager.Tensor
# Paddle 3.3 wraps the constructor in Python that takes longer than a small kernel.
_construct = getattr(paddle, "original_init", _Tensor.__init__)


def run_eager(call: Call, place: Any) -> Outcome:
    inputs = Inputs(call, lambda array: _to_device(array, place), paddle.as_strided)
    for name in call.wrt:
        inputs.tensors[name].stop_gradient = False

    core.clear_low_precision_op_list()
    outputs = evaluate(call, SCOPE, inputs.tensors, _Tensor)
    gradient_kernels: list[str] = []
    if call.wrt:
        gradient_kernels += _gradient_kernels(outputs)
        outputs = _gradients(call, outputs, inputs.tensors, place)
    kernels = [*map(kernel_of_op, core.get_low_precision_op_list()), *gradient_kernels]

    if not isinstance(place, core.CPUPlace) and any(map(_was_left_on_host, outputs)):
        return ran_on_host(kernels, kernels or [call.expression])
    arrays = [
        np.zeros_like(call.inputs[call.wrt[i]]) if output is None else output.numpy()
        for i, output in enumerate(outputs)
    ]
    return Outcome(Status.OK, arrays, inputs.changed(_Tensor.numpy), kernels)


def dirty_pool(freed: list[Array], place: Any) -> None:
    """Overwrite the blocks that a call just gave back to the device's pool.

    The next call gets them, and could leave its output unwritten and pass on this call's answer.
    """
    blocks = [_to_device(np.full(array.nbytes, 0xFF, np.uint8), place) for array in freed]
    blocks.clear()


def _to_device(array: Array, place: Any) -> Any:
    """A plain copy of the bytes. `paddle.to_tensor` would convert through `cast` and `assign`."""
    tensor = _Tensor.__new__(_Tensor)
    _construct(tensor, array, place, False, False, "input")  # not persistable, not zero-copy
    return tensor


def _was_left_on_host(output: Any) -> bool:
    return output is not None and output.size > 0 and output.place.is_cpu_place()


def _gradients(call: Call, outputs: list[Any], tensors: dict[str, Any], place: Any) -> list[Any]:
    """An output of the wrong shape is differentiated all the same: that may corrupt memory."""
    pairs = [(y, dy) for y, dy in zip(outputs, call.upstream) if dy is not None]
    gradients: list[Any] = paddle.grad(
        [y for y, _ in pairs],
        [tensors[name] for name in call.wrt],
        [_to_device(np.resize(dy, y.shape), place) for y, dy in pairs],
        allow_unused=True,
    )
    with_upstream(outputs, call)  # raises for such an output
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
