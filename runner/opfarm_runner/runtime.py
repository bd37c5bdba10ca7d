"""What a runtime must provide, and the helpers that it may use."""

from __future__ import annotations

import re
import traceback
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from types import CodeType
from typing import Any, final

import numpy as np

from opfarm_runner import ascend
from opfarm_runner.cann import Cann
from opfarm_runner.memory.checks import Memory
from opfarm_runner.protocol import Call, Description, FoundDevice, Kernel, Outcome, Status
from opfarm_runner.standalone import Array, Arrays, Function, as_list, written_beside
from opfarm_runner.stopwatch import Repeatable

_MAX_MESSAGE_CHARS = 8000
_PIECE = 2**14

COMMON_SCOPE = {"np": np, "inf": np.inf, "nan": np.nan}


class Runtime(ABC):
    """A framework on one device.

    Importing its module must touch no device, because runners are forked afterwards.
    """

    def __init__(self, kind: str, index: int) -> None:
        self.kind = kind
        self.index = index
        self.spent = False  # how a runtime written for 0.1.0 says `Outcome.spoils_process`

    @classmethod
    def devices(cls) -> list[FoundDevice]:
        """The devices that only this framework can list: neither the CPU nor Ascend chips."""
        return []

    def set_flags(self, flags: Mapping[str, str]) -> None:  # noqa: B027
        """A job's. Pass over any that `Description.switches` lacks: the worker refuses it."""

    def register_library(self, path: str) -> None:
        """Load a library of custom ops. A script has a part that defines `register` for this."""
        raise NotImplementedError("this runtime has no custom ops")

    @abstractmethod
    def describe(self) -> Description: ...

    @abstractmethod
    def execute(self, call: Call) -> Outcome:
        """Make the call. An exception that escapes goes to `explain`."""

    def repeatable(self, call: Call) -> Repeatable:
        """Put the call's inputs on the device, to time it. No later call is judged."""
        raise NotImplementedError("this runtime has no way to time a call")

    def explain(self, error: Exception, call: Call) -> Outcome:
        """Class an exception of the framework's. The worker reads CANN's codes afterwards."""
        return Outcome(Status.RAISED)

    @final
    def outcome_of_error(self, error: Exception, call: Call) -> Outcome:
        if isinstance(error, SystemError) and isinstance(error.__cause__, Exception):
            error = error.__cause__  # a binding that failed to pass its exception on
        text = str(error).strip()
        if isinstance(error, (HarnessError, NameError)):
            traceback.print_exc()
            outcome = Outcome(Status.HARNESS_ERROR)
        elif isinstance(error, MemoryError):
            outcome = Outcome(Status.OUT_OF_MEMORY)
        else:
            outcome = self.explain(error, call)
        outcome.message = outcome.message or f"{type(error).__name__}: {_shortened(text)}"
        outcome.exception = outcome.message[: _MAX_MESSAGE_CHARS // 2]
        self.add_cann_errors(outcome)
        return outcome

    @cached_property
    def memory(self) -> Memory:
        """What the runner may check around each call. By default, nothing."""
        return Memory()

    @cached_property
    def cann(self) -> Cann | None:
        return None if self.kind in ("cpu", "cuda") else Cann.find()

    @final
    def add_cann_errors(self, failure: Outcome) -> None:
        """Add what the framework left unsaid, and test the stream: a restart costs far more."""
        if self.cann is None and self.kind == ascend.KIND:
            self.cann = Cann.find()  # a framework may load it only for its first call
        if self.cann is None:
            return
        if (left := self.cann.take_message()) not in failure.message:
            failure.message += f"\n{_shortened(left)}"
        if code := self.cann.stream_error():
            failure.message += f"\nthe stream has stopped, error code is {code}"
            failure.spoils_process = True


def _shortened(text: str) -> str:
    """The end stays too: after a long traceback, that is where an error's code is."""
    half = _MAX_MESSAGE_CHARS // 2
    return text if len(text) <= _MAX_MESSAGE_CHARS else f"{text[:half]}\n...\n{text[-half:]}"


@dataclass(frozen=True)
class ModeRunner:
    """A row in a runtime's table of modes."""

    execute: Callable[[Call, Any], Outcome]  # given the call and the device
    script: Sequence[Function]  # a script's `run`, then the functions that expressions call
    is_available: bool = True  # in the release that is installed


class HarnessError(Exception):
    """The farm's own part of a call went wrong, so the kernel is not to blame."""


def execute_in_mode(modes: Mapping[str, ModeRunner], call: Call, device: Any) -> Outcome:
    if call.mode not in modes:
        raise HarnessError(f"this runtime has no {call.mode} mode")
    return modes[call.mode].execute(call, device)


def evaluate(
    call: Call, scope: Mapping[str, Any], tensors: Mapping[str, Any], tensor_type: type = object
) -> list[Any]:
    """The outputs of the call's expression, with `tensors` standing for its inputs."""
    outputs = as_list(eval(_compiled(call.expression), {**scope, **tensors}))
    for output in outputs:
        if output is None or not isinstance(output, tensor_type):
            raise HarnessError(f"{call.expression} gives a {type(output).__name__}, not a tensor")
    return outputs


def as_function(call: Call, scope: Mapping[str, Any], tensor_type: type = object) -> Function:
    """The expression as `standalone` modules take it, where a script would give a lambda."""
    return lambda **tensors: evaluate(call, scope, tensors, tensor_type)


def bound(call: Call, scope: Mapping[str, Any], tensors: Mapping[str, Any]) -> Callable[[], Any]:
    """The expression with nothing around it that would be timed too."""
    if call.mode != "eager":
        raise NotImplementedError(f"only eager calls are timed, and not the {call.mode} mode")
    return partial(eval, _compiled(call.expression), {**scope, **tensors})


@lru_cache(maxsize=4096)
def _compiled(expression: str) -> CodeType:
    try:
        return compile(expression, "<call>", "eval")
    except (SyntaxError, ValueError) as error:
        raise HarnessError(f"{expression!r} is not an expression: {error}") from None


def changed_inputs(before: Arrays, after: Arrays) -> list[str]:
    return [name for name, array in after.items() if not _has_same_bytes(array, before[name])]


def _has_same_bytes(one: Array, other: Array) -> bool:
    """In pieces that stay in the cache. A padded input has megabytes, and a tiled one gigabytes."""
    if one.size <= _PIECE or one.size != other.size:
        return one.tobytes() == other.tobytes()
    one, other = one.ravel(), other.ravel()
    pieces = (slice(start, start + _PIECE) for start in range(0, one.size, _PIECE))
    return all(one[piece].tobytes() == other[piece].tobytes() for piece in pieces)


def returned(call: Call, outputs: Sequence[Array], sent: Arrays, after: Arrays) -> Outcome:
    """For a call whose inputs went through `standalone.upload`. `after` holds its buffers."""
    differing = changed_inputs(sent, after)
    changed = [name for name in differing if name not in call.written]
    views = {name: each for name, each in call.strided.items() if each["buffer"] in differing}
    outside = written_beside(call.inputs, views, sent, after)
    if call.strided:  # An output may be a view that holds its whole buffer, and look like a leak.
        outputs = [output.copy() for output in outputs]
    return Outcome(Status.OK, outputs, changed, written_beside=outside)


def status_of(message: str, patterns: Sequence[tuple[Status, str]]) -> Status:
    """The status of the first pattern that an exception's message matches."""
    matching = (status for status, pattern in patterns if re.search(pattern, message))
    return next(matching, Status.RAISED)


def ran_on_host(kernels: Sequence[str], host_kernels: Sequence[str]) -> Outcome:
    message = f"{', '.join(host_kernels)} would run on the host"
    return Outcome(Status.FALLBACK, kernels=kernels, host_kernels=host_kernels, message=message)


def fell_back(ran: Sequence[Kernel], on_host: Sequence[Kernel], what: str = "") -> Outcome:
    """`ran_on_host` with dtypes. `what` stands in the message where no kernel's name would do."""
    outcome = Outcome(Status.FALLBACK).name_kernels(ran, on_host)
    outcome.message = f"{what or ', '.join(outcome.host_kernels)} would run on the host"
    return outcome
