"""Making a call with torch, and learning which ATen operators it dispatches to."""

from __future__ import annotations

import contextlib
from typing import Any

import numpy as np
import torch
import torch.fx.experimental.symbolic_shapes  # autograd would import it in each runner: 0.5 s
from torch.utils._python_dispatch import TorchDispatchMode

from opfarm_runner.inputs import Inputs
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import COMMON_SCOPE, evaluate, ran_on_host

_SCOPE = {**COMMON_SCOPE, "torch": torch, "F": torch.nn.functional}


def run_eager(call: Call, device: Any, watch: Any = None) -> Outcome:
    """`watch` is a context that sees the call, and none of the copying around it."""
    inputs = Inputs(call, lambda array: _to_device(array, device), torch.as_strided)
    tensors = inputs.tensors
    for name in call.wrt:
        tensors[name] = tensors[name].detach().requires_grad_()
    upstream = [dy if dy is None else _to_device(dy, device) for dy in call.upstream]

    with watch or contextlib.nullcontext():
        outputs = evaluate(call, _SCOPE, {**tensors, "device": device}, torch.Tensor)
        if call.wrt:
            outputs = _gradients(outputs, upstream, [tensors[name] for name in call.wrt])

    if device.type != "cpu":
        getattr(torch, device.type).synchronize()
        if any(output.device.type == "cpu" for output in outputs):
            return ran_on_host([], [call.expression])
    return Outcome(Status.OK, list(map(_to_host, outputs)), inputs.changed(_to_host))


def operators_of(call: Call, device: Any) -> list[str]:
    """Makes the call once more, since torch takes other code paths while it is watched."""
    recorder = _Recorder()
    with contextlib.suppress(Exception):  # the unwatched call reports it
        run_eager(call, device, recorder)
    return list(recorder.names)


class _Recorder(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.names: dict[str, None] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first call would spend seconds importing the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if (name := func.overloadpacket.__name__) != "detach":
            self.names[name] = None
        return func(*args, **(kwargs or {}))


def _gradients(outputs: list[Any], upstream: list[Any], inputs: list[Any]) -> list[Any]:
    pairs = [(y, dy) for y, dy in zip(outputs, upstream) if dy is not None and y.requires_grad]
    if not pairs:
        return [torch.zeros_like(x) for x in inputs]
    ys, dys = zip(*pairs)
    return list(torch.autograd.grad(ys, inputs, dys, materialize_grads=True))


def _to_device(array: Array, device: Any) -> Any:
    if array.dtype == np.uint16:
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16).to(device)
    return torch.from_numpy(array.copy()).to(device)


def _to_host(tensor: Any) -> Array:
    if tensor.dtype == torch.bfloat16:
        # The copy gives memory to a lazily negated or all-zero tensor.
        bits: Array = tensor.detach().cpu().clone().view(torch.int16).numpy()
        return bits.view(np.uint16)
    array: Array = tensor.numpy(force=True)
    return array
