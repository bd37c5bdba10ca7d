"""What a runtime must provide, and how one is found by name."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import traceback
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from types import CodeType
from typing import Any, final

import numpy as np

from opfarm_runner import ascend
from opfarm_runner.protocol import Array, Call, Description, FoundDevice, Outcome, Status

ENTRY_POINT_GROUP = "opfarm.runtimes"

# name: (the package that must be installed, the class)
_BUILT_IN = {
    "paddle": ("paddle", "opfarm_runner.runtimes.paddle.runtime:Paddle"),
    "paddle-lite": ("paddlelite", "opfarm_runner.runtimes.lite.runtime:PaddleLite"),
    "torch": ("torch", "opfarm_runner.runtimes.torch.runtime:Torch"),
    "onnxruntime": ("onnxruntime", "opfarm_runner.runtimes.onnxruntime.runtime:OnnxRuntime"),
}

_MAX_MESSAGE_CHARS = 8000

COMMON_SCOPE = {"np": np, "inf": np.inf, "nan": np.nan}


class Runtime(ABC):
    """A framework on one device.

    Importing its module must touch no device, because runners are forked afterwards.
    """

    def __init__(self, kind: str, index: int) -> None:
        self.kind = kind
        self.index = index
        self.spent = False  # set it, and the next call is made in a new process

    @classmethod
    def devices(cls) -> list[FoundDevice]:
        """The devices that only this framework can list: neither the CPU nor Ascend chips."""
        return []

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def execute(self, call: Call) -> Outcome:
        """Make the call. An exception that escapes goes to `explain`."""

    def explain(self, error: Exception, call: Call) -> Outcome:
        """Class an exception of the framework's. Lack of memory and Ascend codes come first."""
        return Outcome(Status.RAISED)

    @final
    def outcome_of_error(self, error: Exception, call: Call) -> Outcome:
        if isinstance(error, SystemError) and isinstance(error.__cause__, Exception):
            error = error.__cause__  # a binding that failed to pass its exception on
        text = str(error).strip()
        on_ascend = self.kind == ascend.KIND
        if isinstance(error, (HarnessError, NameError)):
            traceback.print_exc()
            outcome = Outcome(Status.HARNESS_ERROR)
        elif on_ascend and (status := ascend.classify(text)):
            outcome = Outcome(status)
        elif isinstance(error, MemoryError):
            outcome = Outcome(Status.OUT_OF_MEMORY)
        else:
            self.spent |= on_ascend and ascend.is_from_cann(text)  # its stream may have stopped
            outcome = self.explain(error, call)
        outcome.message = outcome.message or f"{type(error).__name__}: {text[:_MAX_MESSAGE_CHARS]}"
        return outcome


class HarnessError(Exception):
    """The farm's own part of a call went wrong, so the kernel is not to blame."""


def evaluate(
    call: Call, scope: Mapping[str, Any], tensors: Mapping[str, Any], tensor_type: type = object
) -> list[Any]:
    """The outputs of the call's expression, with `tensors` standing for its inputs."""
    value = eval(_compiled(call.expression), {**scope, **tensors})
    outputs = list(value) if isinstance(value, (list, tuple)) else [value]
    for output in outputs:
        if output is None or not isinstance(output, tensor_type):
            raise HarnessError(f"{call.expression} gives a {type(output).__name__}, not a tensor")
    return outputs


@lru_cache(maxsize=4096)
def _compiled(expression: str) -> CodeType:
    try:
        return compile(expression, "<call>", "eval")
    except (SyntaxError, ValueError) as error:
        raise HarnessError(f"{expression!r} is not an expression: {error}") from None


def with_upstream(outputs: list[Any], call: Call) -> list[tuple[Any, Array]]:
    """Each output to differentiate, and its upstream gradient.

    Paddle does not check that they fit, and would read past the end of the smaller one.
    """
    pairs = [(y, dy) for y, dy in zip(outputs, call.upstream) if dy is not None]
    for y, dy in pairs:
        shape = tuple(y.shape)
        if len(shape) != dy.ndim or any(a not in (b, -1) for a, b in zip(shape, dy.shape)):
            raise ValueError(f"an output has shape {shape}, not {dy.shape}")
    return pairs


def ran_on_host(kernels: Sequence[str], host_kernels: Sequence[str]) -> Outcome:
    message = f"{', '.join(host_kernels)} would run on the host"
    return Outcome(Status.FALLBACK, kernels=kernels, host_kernels=host_kernels, message=message)


def installed_runtimes() -> list[str]:
    """The runtimes whose packages this interpreter has. Imports none of them."""
    present = [name for name, (needs, _) in _BUILT_IN.items() if importlib.util.find_spec(needs)]
    return sorted({*present, *_entry_points()})


def load_runtime(name: str) -> type[Runtime]:
    """By its name, or as `module:Class`."""
    if name in _BUILT_IN:
        target: str | None = _BUILT_IN[name][1]
    else:
        target = name if ":" in name else _entry_points().get(name)
    if target is None:
        known = ", ".join(sorted({*_BUILT_IN, *_entry_points()}))
        raise LookupError(f"no runtime is called {name!r}; this interpreter knows {known}")
    module, _, attribute = target.partition(":")
    runtime: type[Runtime] = getattr(importlib.import_module(module), attribute)
    return runtime


def _entry_points() -> dict[str, str]:
    # Python 3.9 can't select entry points by group.
    return {
        point.name: point.value
        for distribution in importlib.metadata.distributions()
        for point in distribution.entry_points
        if point.group == ENTRY_POINT_GROUP
    }
