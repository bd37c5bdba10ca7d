"""torch on the CPU, with the bug that the file `PLANTED_BUG_FILE` names when a runner starts."""

import os
from inspect import signature
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.planted.bugs import BUGS, Bug
from opfarm_runner.protocol import Call, Outcome
from opfarm_runner.runtimes.torch.eager import execute_eager
from opfarm_runner.runtimes.torch.runtime import Torch


class PlantedTorch(Torch):
    def __init__(self, kind: str, index: int) -> None:
        super().__init__(kind, index)
        # oneDNN picks kernels by processor, and its gelu for AVX-512 has bugs of its own.
        torch.backends.mkldnn.enabled = False
        # It would take oneDNN's place for large batches, with a less exact algorithm.
        torch.backends.nnpack.set_flags(False)
        self._bug = BUGS.get(Path(os.environ["PLANTED_BUG_FILE"]).read_text())

    def execute(self, call: Call) -> Outcome:
        # The control runs under the same mode, so that the bug is the only difference.
        return execute_eager(call, torch.device("cpu"), Planting(self._bug))


class Planting(TorchDispatchMode):  # type: ignore[misc]
    """While this is entered, the bug's function takes the place of its kernels."""

    def __init__(self, bug: Bug | None) -> None:
        super().__init__()
        self._bug = bug

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or each runner would spend seconds importing the compiler

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        bug, kwargs = self._bug, kwargs or {}
        if not bug or func.overloadpacket.__name__ not in bug.kernels:
            return func(*args, **kwargs)
        is_out_form = any(argument.is_out for argument in func._schema.arguments)
        if is_out_form and "out" not in signature(bug.wrong).parameters:
            return func(*args, **kwargs)
        if bug.validates and not func._schema.is_mutable:  # or it would write twice
            func(*args, **kwargs)
        return bug.wrong(func, *args, **kwargs)
