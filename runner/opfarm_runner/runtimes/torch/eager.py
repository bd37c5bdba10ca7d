"""Making a call with torch."""

from __future__ import annotations

import contextlib
from typing import Any

import torch
import torch.fx.experimental.symbolic_shapes  # autograd would import it in each runner: 0.5 s

from opfarm_runner.memory import heap
from opfarm_runner.protocol import Call, Outcome
from opfarm_runner.runtime import COMMON_SCOPE, as_function, fell_back, returned
from opfarm_runner.runtimes.torch.memory import heap_block, on_heap
from opfarm_runner.runtimes.torch.standalone import compute, to_device, to_host, track
from opfarm_runner.standalone import upload

# The names that an expression may use, and the lines that give them to a script.
SCOPE = {**COMMON_SCOPE, "torch": torch, "F": torch.nn.functional}
IMPORTS = ("import torch", "import torch.nn.functional as F")


def execute_eager(call: Call, device: Any, watch: Any = None, function: Any = None) -> Outcome:
    """`watch` is a context that sees the call, and none of the copying around it."""
    function = function or as_function(call, {**SCOPE, "device": device}, torch.Tensor)
    xs, sent, buffers = upload(
        call.inputs, call.host, call.strided, lambda x: to_device(x, device), torch.as_strided
    )
    upstream = track(xs, call.wrt, call.upstream, device)
    with watch or contextlib.nullcontext():
        outputs = compute(function, xs, call.wrt, upstream)
    if device.type != "cpu":
        getattr(torch, device.type).synchronize()
        if any(output.device.type == "cpu" for output in outputs):
            return fell_back([], [], call.expression)
    has_slack = device.type == "cpu" and heap.has_poisoned_slack(on_heap, heap_block)
    overrun = heap.overrun(outputs, heap_block) if has_slack else 0  # before numpy takes them over
    arrays = list(map(to_host, outputs))
    after = {name: to_host(buffer) for name, buffer in buffers.items()}
    outcome = returned(call, arrays, sent, after)
    outcome.overrun = overrun
    return outcome
