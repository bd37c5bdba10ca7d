"""A runner's life: open the device, then answer batches of calls until the worker hangs up."""

from __future__ import annotations

import math
import os
import platform
from collections.abc import Iterable
from dataclasses import asdict, replace
from functools import cache, partial
from typing import BinaryIO

import numpy as np

from opfarm_runner import ascend, long_calls
from opfarm_runner.capture import clear_spool
from opfarm_runner.libraries import load_library
from opfarm_runner.memory import heap
from opfarm_runner.protocol import (
    END_OF_CALL,
    ENDS_RUNNER,
    MAX_ARRAY_BYTES,
    Call,
    Codec,
    Description,
    Frame,
    FrameReader,
    Outcome,
    ProtocolError,
    ScriptPart,
    Status,
    Turn,
    pack,
)
from opfarm_runner.runtime import HarnessError, Runtime
from opfarm_runner.stopwatch import Repeatable, best_of

_CODEC = Codec(bfloat16=np.uint16)


def serve(runtime: Runtime, requests: int, replies: BinaryIO) -> None:
    heap.poison_new_memory()
    reader, timer = FrameReader(most_bytes=math.inf), _Timer(runtime)
    _reply(replies, pack({"uses_cann": runtime.kind == ascend.KIND or bool(runtime.cann)}))
    while received := os.read(requests, 2**20):
        _answer(reader.feed(received), runtime, timer, replies)


def _answer(frames: Iterable[Frame], runtime: Runtime, timer: _Timer, replies: BinaryIO) -> None:
    """A large call's arrays are freed on return, before the worker needs the memory to judge it."""
    for frame in frames:
        if frame.header == "describe":
            _reply(replies, pack(asdict(_describe(runtime))))
            continue
        for call in _CODEC.unpack_calls(frame):
            outcome = timer.time(call, call.turn) if call.turn else _both_outcomes(call, runtime)
            _reply(replies, _packed(outcome, MAX_ARRAY_BYTES + call.reply_bytes))


class _Timer:
    """It holds one call's tensors from each turn to the next."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._held: Repeatable | None = None

    def time(self, call: Call, turn: Turn) -> Outcome:
        if problem := call.library and _load(call.library, self._runtime):
            return Outcome(Status.HARNESS_ERROR, message=problem)
        try:
            if call.expression or self._held is None:
                self._held = None  # Two calls' tensors may not fit.
                heap.prepare_for_timing()
                self._held = self._runtime.repeatable(call)
            return Outcome(Status.OK, nanoseconds=best_of(turn, self._held))
        except NotImplementedError as error:
            return Outcome(Status.NOT_TIMED, message=str(error)[:1000])
        except Exception as error:
            return self._runtime.outcome_of_error(error, call)
        finally:
            clear_spool()


def _reply(replies: BinaryIO, frame: bytes) -> None:
    os.write(2, END_OF_CALL)
    replies.write(frame)
    replies.flush()


def _describe(runtime: Runtime) -> Description:
    description = runtime.describe()
    versions = {"python": platform.python_version(), "numpy": np.__version__}
    if runtime.kind == ascend.KIND:
        versions.update(ascend.installed_versions())
    script = list(description.script_parts)
    if script and heap.poison_new_memory():
        script.append(ScriptPart(heap.POISON_SOURCE))
    script += runtime.memory.script_parts() if script else []
    return replace(description, versions={**versions, **description.versions}, script_parts=script)


def _both_outcomes(call: Call, runtime: Runtime) -> Outcome:
    if problem := call.library and _load(call.library, runtime):
        return Outcome(Status.HARNESS_ERROR, message=problem)
    outcome = _outcome_of(call, runtime)
    if outcome.made_views and not (outcome.spoils_process or outcome.status in ENDS_RUNNER):
        outcome.second = _outcome_of(call.without_views(), runtime)
        outcome.spoils_process = outcome.second.spoils_process
    return outcome


@cache
def _load(library: str, runtime: Runtime) -> str:
    """What went wrong, if anything did."""
    try:
        load_library(library, runtime.register_library)
    except Exception as error:
        return f"could not load {library}: {str(error).strip()[:1000]}"
    return ""


def _outcome_of(call: Call, runtime: Runtime) -> Outcome:
    execute = partial(_execute, runtime=runtime)
    again = partial(runtime.memory.poisoned, execute=execute)
    try:
        first = runtime.memory.checked(call, execute)
        if not long_calls.is_long(call, first):
            return first
        if call.tiles:
            return long_calls.tiled(call, first, again)
        return long_calls.repeated(call, first, again, long_calls.seconds_to_repeat(runtime.kind))
    except MemoryError as error:
        return runtime.outcome_of_error(error, call)
    except Exception as error:  # The device refused a copy of the runner's own.
        return runtime.outcome_of_error(HarnessError(f"around the call: {error!r}"), call)
    finally:
        clear_spool()


def _execute(call: Call, runtime: Runtime) -> Outcome:
    if runtime.cann:
        runtime.cann.take_message()  # what an earlier call left is not this one's
    try:
        outcome = runtime.execute(call)
    except Exception as error:
        outcome = runtime.outcome_of_error(error, call)
    if runtime.spent:
        outcome.spoils_process = True
    return outcome


def _packed(outcome: Outcome, most_bytes: int) -> bytes:
    try:
        frame = _CODEC.pack_outcome(outcome)
        if len(frame) > most_bytes:
            raise ProtocolError(f"{len(frame)} bytes, where the limit is {most_bytes}")
    except ProtocolError as error:
        failure = Outcome(Status.RAISED, message=f"the call returned {error}")
        return _CODEC.pack_outcome(replace(failure, spoils_process=outcome.spoils_process))
    return frame
