"""torch_npu computes on the host, or in float32, and says so once in a process at most."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from opfarm_runner.protocol import Call, Kernel, Outcome, Status
from opfarm_runner.runtime import fell_back
from opfarm_runner.runtimes.torch.trace import Trace

# In torch_npu 2.9 either line starts CANN's compiler, which takes seconds and which few calls need.
# So a runner leaves them out: matmul's HF32 is off by default, and `Npu.run` sees to the other.
HF32_OFF = ("torch.npu.matmul.allow_hf32 = False", "torch.npu.conv.allow_hf32 = False")

_VARIABLES = (
    *("INF_NAN_MODE_ENABLE", "INF_NAN_MODE_FORCE_DISABLE"),
    *("TORCH_NPU_USE_COMPATIBLE_IMPL", "TORCH_NPU_LEGACY_IMPL_LIST", "ASCEND_CUSTOM_OPP_PATH"),
)
_REFUSED_FALLBACK = re.compile(r"operator '(?:aten::)?(\w+).*CPU fallback is disabled")
# Prebuilt kernels are named aclnn. Any other is compiled, and may turn into a convolution.
_MAY_CONVOLVE = re.compile(r"(?i:conv)|^(?!aten::|aclnn|empty_tensor)")
_WRONG_GRADIENT_DTYPE = re.compile(r"invalid gradient at index \d+ - expected dtype")
_NARROWS = "the device computes float64 as float32"


class Npu:
    """The checks around each call on an Ascend chip."""

    def __init__(self) -> None:
        if torch.npu.matmul.allow_hf32:
            torch.npu.matmul.allow_hf32 = False
        self._trace = Trace()

    def flags(self) -> dict[str, str]:
        """The settings that change answers and that the host decides."""
        return {
            "inf_nan_mode": "ieee" if torch.npu.utils.is_support_inf_nan() else "saturation",
            **{name: os.environ[name] for name in _VARIABLES if name in os.environ},
        }

    def run(self, call: Call, execute: Callable[[Any], Outcome]) -> Outcome:
        """`execute` takes a context to put around the call itself."""
        self._trace = Trace()
        outcome = execute(self._trace)
        if torch.npu.conv.allow_hf32 and any(map(_MAY_CONVOLVE.search, self._trace.names())):
            torch.npu.conv.allow_hf32 = False
            return self.run(call, execute)
        ran = self._trace.kernels(bool(call.wrt))
        if on_host := self._trace.host_operators():
            return fell_back(ran, on_host)
        if self._trace.narrowed_float64() and _lost_float64(call, outcome):
            return Outcome(Status.NO_KERNEL, message=_NARROWS)
        return outcome.name_kernels(ran)

    def prepare_for_timing(self, call: Call) -> None:
        """A convolution was judged without HF32, so it is timed without."""
        if torch.npu.conv.allow_hf32 and "conv" in call.expression:
            torch.npu.conv.allow_hf32 = False

    def kernels(self, call: Call) -> list[Kernel]:
        """Of the last call, as far as it got."""
        return self._trace.kernels(bool(call.wrt))

    def explain(self, message: str) -> Outcome | None:
        """An error of the host's kernel is not the device's. The message stays, for its codes."""
        refused = [(name, "") for name in _REFUSED_FALLBACK.findall(message)]
        if on_host := refused or self._trace.host_operators():
            outcome = fell_back([], on_host)
            outcome.message += f": {message}"
            return outcome
        if self._trace.narrowed_float64() and _WRONG_GRADIENT_DTYPE.search(message):
            return Outcome(Status.NO_KERNEL, message=_NARROWS)
        return None


def _lost_float64(call: Call, outcome: Outcome) -> bool:
    given = any(array.dtype == np.float64 for array in call.inputs.values())
    asked = "float64" in call.expression or (given and "float32" not in call.expression)
    return asked and any(array.dtype == np.float32 for array in outcome.outputs)
