"""A call under `torch.compile`, as both the runner and a script make it."""

from __future__ import annotations

from typing import Any

import torch

from opfarm_runner.runtimes.torch.standalone import run_eager
from opfarm_runner.standalone import Array, Arrays, Function


def run_compiled(call: Function, inputs: Arrays, **options: Any) -> list[Array]:
    return run_eager(compiled(call), inputs, **options)


def compiled(call: Function) -> Any:
    torch.compiler.reset()
    # Without fullgraph, torch silently runs in eager mode whatever it can't trace.
    return torch.compile(call, fullgraph=True, dynamic=False)
