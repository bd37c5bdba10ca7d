"""Makes a framework's call, and counts it with the calls inside it and with its backward.

The program can still see the recorder: a framework's warning may name a line of it, and before
Python 3.11 a traceback shows its frames.
"""

from __future__ import annotations

import inspect
import re
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from types import FrameType
from typing import Any

from opfarm_runner.tracing.call_log import CallLog
from opfarm_runner.tracing.describing import Describer
from opfarm_runner.tracing.records import Call, Function, Parameter, leaves, map_leaves

_OWN_FOLDER = str(Path(__file__).parent)
_MOST_RESULTS = 4
# In these, a whole number is an operand or a position, and may change at each step.
_TAKES_CHANGING_INTEGERS = re.compile(
    r"_*[ri]?([gs]etitem|select|narrow|add|sub|mul|div|truediv|floordiv|mod|pow|eq|ne|[lg][te]"
    r"|full|full_like|fill|fill_constant|scale)_*"
)
# They compute, though they give no tensor.
_GIVES_NO_TENSOR = ("__setitem__", "equal", "allclose")


@dataclass
class Callee:
    """A function of the framework. Its signatures are looked up when it is first called."""

    names: list[str]
    signatures: Callable[[], Iterable[Sequence[Parameter]]] = tuple
    trouble: str = ""

    @cached_property
    def function(self) -> Function:
        return Function(tuple(self.names), tuple(map(tuple, self.signatures())))

    @cached_property
    def name(self) -> str:
        return self.names[0].rpartition(".")[2]

    @cached_property
    def always_counts(self) -> bool:
        is_in_place = self.name.endswith("_") and not self.name.endswith("__")
        return is_in_place or self.name in _GIVES_NO_TENSOR or bool(self.trouble)


@dataclass
class _Made:
    callee: Callee
    call: Call
    inner: list[_Made]
    slot: int | None = None
    is_outermost: bool = False
    backward_runs: list[int] = field(default_factory=list)  # for each of its results


class _ThreadState(threading.local):
    is_paused = False
    inner: list[_Made] | None = None  # of the call in progress


class Recorder(ABC):
    def __init__(self, log: CallLog, describer: Describer, framework_file: str) -> None:
        self._log, self._describer = log, describer
        self._library_folders = _OWN_FOLDER, f"{Path(framework_file).parent}/"
        self._thread = _ThreadState()

    @abstractmethod
    def autocast_dtype(self) -> str:
        """Empty while autocast is off."""

    @abstractmethod
    def on_backward(self, tensor: Any, hook: Callable[..., None]) -> None:
        """Have `hook` called whenever autograd runs the call that has just given `tensor`."""

    @contextmanager
    def paused(self) -> Iterator[None]:
        before, self._thread.is_paused = self._thread.is_paused, True
        try:
            yield
        finally:
            self._thread.is_paused = before

    def on_the_host(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Its calls never reach the device, as those of a data loader's worker process do not."""
        return self.paused()(function)

    def call(
        self, callee: Callee, run: Callable[..., Any], args: Any, kwargs: Mapping[str, Any]
    ) -> Any:
        thread = self._thread
        if thread.is_paused:
            return run(*args, **kwargs)
        call = self._safely(self._describer.call, callee.function, args, kwargs)
        inner: list[_Made] = []
        outer, thread.inner = thread.inner, inner
        thread.is_paused = bool(callee.trouble)
        result = None
        try:
            result = run(*args, **kwargs)
        except BaseException as error:
            if call and not isinstance(error, IndexError):  # That one ends a loop over a tensor.
                call.trouble = f"it raised {type(error).__name__}"
            else:
                call = None
            raise
        finally:
            thread.inner = outer
            self._safely(self._finish, callee, call, inner, result, args, kwargs)
        return result

    def count(self, callee: Callee, kwargs: Mapping[str, Any]) -> None:
        """For a call that has been made out of the recorder's sight."""
        if not self._thread.is_paused:
            call = self._safely(self._describer.call, callee.function, (), kwargs)
            self._safely(self._finish, callee, call, [], None, (), kwargs)

    def _safely(self, step: Callable[..., Any], *arguments: Any) -> Any:
        """The recorder's own calls are not the program's, and its errors must not stop that."""
        self._thread.is_paused = True
        try:
            with self._describer.unobserved():
                return step(*arguments)
        except Exception as error:
            self._log.mark_incomplete(error)
            return None
        finally:
            self._thread.is_paused = False

    def _finish(
        self,
        callee: Callee,
        call: Call | None,
        made: list[_Made],
        result: Any,
        args: Any,
        kwargs: Mapping[str, Any],
    ) -> None:
        if callee.name == "__setitem__":
            result = args[0]
        tensors = [each for each in leaves(result) if self._describer.is_tensor(each)]
        if call:
            call.results = [self._describer.tensor(each) for each in tensors[:_MOST_RESULTS]]
            call.autocast, call.trouble = self.autocast_dtype(), call.trouble or callee.trouble
            is_input = bool(args and tensors) and result is args[0]
            is_idle = is_input and not made and call.results == call.args[:1]
            is_written = callee.always_counts or kwargs.get("inplace") or "out" in kwargs
            if call.trouble or is_written or (tensors and not is_idle):
                self._describer.replace_data(callee.name, call)
                made = [_Made(callee, call, made)]
                self._await_backward(made[0], tensors)
        if self._thread.inner is not None:
            self._thread.inner += made
            return
        for each in made:
            each.is_outermost = True
            self._commit(each, None)

    def _await_backward(self, made: _Made, tensors: list[Any]) -> None:
        if self._describer.tracks_gradients():
            made.backward_runs = [0] * len(tensors)
            for at, tensor in enumerate(tensors):
                self.on_backward(tensor, partial(self._ran_backward, made, at))

    def _ran_backward(self, made: _Made, at: int, *_: object) -> None:
        """One pass may reach several of the call's results."""
        is_new_pass = made.backward_runs[at] == max(made.backward_runs)
        made.backward_runs[at] += 1
        if is_new_pass and (made.slot is not None or made.is_outermost):
            self._log.count_backward(made.slot)

    def _commit(self, made: _Made, parent: int | None) -> None:
        series = partial(self._series_of, made)
        made.slot = self._log.count(made.callee.function, made.call, parent, series)
        if made.slot is not None:
            for each in made.inner:
                self._commit(each, made.slot)

    def _series_of(self, made: _Made) -> Hashable:
        """The program's line, and the call without the numbers that may change at each step."""
        changing = (
            (int, float) if _TAKES_CHANGING_INTEGERS.fullmatch(made.callee.name) else (float,)
        )

        def masked(leaf: Any) -> Any:
            if isinstance(leaf, slice):
                return masked(leaf.start), masked(leaf.stop), leaf.step
            return type(leaf) if type(leaf) in changing else leaf

        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_filename.startswith(self._library_folders):
            frame = frame.f_back
        call = made.call
        arguments = map_leaves([call.args, list(call.kwargs.items())], masked)
        results = [replace(each, offset=0) for each in call.results]
        place = frame and (frame.f_code, frame.f_lasti)
        return place, repr((arguments, results, call.autocast, call.trouble))


def python_signatures(function: Any, describer: Describer) -> list[list[Parameter]]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # It is built in.
        return []
    named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
    if any(each.kind is each.VAR_POSITIONAL for each in named):
        return []
    return [
        [
            Parameter(
                each.name,
                None if each.default is each.empty else describer.argument(each.default),
                each.default is not each.empty,
                each.kind is not each.KEYWORD_ONLY,
            )
            for each in named
        ]
    ]


def without_own_frames(error: BaseException) -> None:
    """So that a traceback reads as it would have without the recorder."""
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename.startswith(_OWN_FOLDER):
        entry = entry.tb_next
    error.__traceback__ = entry
