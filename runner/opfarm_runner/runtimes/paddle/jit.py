"""The modes that decorate a function with `paddle.jit.to_static`: without CINN, and with it."""

from __future__ import annotations

import gc
import tempfile
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

import paddle
from paddle.base import core
from paddle.jit.dy2static import utils

from opfarm_runner.declarations import misdeclared
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import HarnessError, returned
from opfarm_runner.runtimes.paddle import lowering, pir
from opfarm_runner.runtimes.paddle.graph import SCOPE, Device, Graph
from opfarm_runner.runtimes.paddle.standalone import (
    as_strided,
    compute,
    declared_by,
    no_python_stacks,
    to_device,
    to_host,
)
from opfarm_runner.runtimes.paddle.standalone_jit import convert, define, results_of
from opfarm_runner.standalone import upload

_COMPILED = "cinn_runtime.jit_kernel"
_last_call_raised = False


@cache
def _folder_of_converted_functions() -> str:
    """A folder of its own, since Paddle removes it, with all that it holds, at exit."""
    return tempfile.mkdtemp(prefix="to-static-")


# Paddle's choice is under the home folder, where a killed runner would leave its files.
utils.get_temp_dir = _folder_of_converted_functions
# Its first conversion of a call lists numpy's functions. Forked runners are spared that 0.1 s.
paddle.jit.dy2static.Call(paddle.abs)


def has_cinn() -> bool:
    """Where Paddle's own test fails, `backend="CINN"` silently runs the ordinary kernels."""
    return bool(getattr(utils, "cinn_is_available", paddle.is_compiled_with_cinn)())


def execute_to_static(call: Call, device: Device) -> Outcome:
    return _execute(call, device, None)


def execute_cinn(call: Call, device: Device) -> Outcome:
    return _execute(call, device, "CINN")


def _execute(call: Call, device: Device, backend: str | None) -> Outcome:
    global _last_call_raised
    if _last_call_raised:
        _forget_earlier_calls()
    _last_call_raised = True
    outcome = _outcome_of(call, device, backend)
    _last_call_raised = False
    _forget_earlier_calls()  # or its blocks would go back to the pool only after that is poisoned
    return outcome


def _outcome_of(call: Call, device: Device, backend: str | None) -> Outcome:
    place = device.place
    xs, sent, buffers = upload(
        call.inputs, call.host, call.strided, lambda x: to_device(x, place), as_strided
    )
    constants = {name: xs.pop(name) for name in call.host}

    def run() -> Outcome:
        outputs = to_host(
            compute(decorated, xs, call.wrt, call.upstream, place), call.inputs, call.wrt
        )
        if decorated.get_traced_count() != 1:
            raise HarnessError("to_static ran another program than the one that was placed")
        after = {name: buffer.numpy() for name, buffer in buffers.items()}
        outcome = returned(call, outputs, sent, after)
        outcome.misdeclared = misdeclared(declared_by(results), outputs)
        return outcome

    with device.log, no_python_stacks():
        function = _function_of(call.expression, tuple(xs), constants)
        decorated, program = convert(function, xs, call.wrt, backend)
        results = results_of(program, xs, call.wrt, call.upstream)
        if backend and _COMPILED not in _op_names(program):
            return Outcome(Status.REFUSED_BY_API, message="CINN compiles no part of this call")
        with paddle.base.framework._dygraph_guard(None):
            steps = pir.steps_of(_graph_of(program, results), device)
        if backend and steps is not None:
            steps = _after_cinn(steps, _op_names(program))
        return pir.run_if_placed(steps, device, run)


def _forget_earlier_calls() -> None:
    """Paddle keeps each program's executor for good, and with it the tensors of its last run.

    The programs have to go first: one that is collected later, during a call, spoils that call.
    """
    gc.collect()
    core.clear_executor_cache()
    if not gc.get_freeze_count():  # Each collection would walk through all of Paddle's modules.
        gc.freeze()


def _function_of(expression: str, names: tuple[str, ...], constants: dict[str, Any]) -> Any:
    """Paddle converts a function once, and copies its globals when it does."""
    if constants:
        return define(expression, names, {**SCOPE, **constants})
    return _function_without_constants(expression, names)


@lru_cache(maxsize=1024)
def _function_without_constants(expression: str, names: tuple[str, ...]) -> Any:
    return define(expression, names, dict(SCOPE))


def _graph_of(program: Any, results: list[Any]) -> Graph:
    """The whole program, before it is split. Its ones stand for the gradients that will be fed."""
    given = [dy for dy in program.out_grad_values if not paddle.pir.is_fake_value(dy)]
    outputs = [y for y in program.out_values if not paddle.pir.is_fake_value(y)]
    return Graph(program=program.program, outputs=outputs, results=results, stand_ins=given)


def _op_names(program: Any) -> set[str]:
    halves = program.forward_program, program.backward_program
    return {op.name().rstrip("_") for half in halves for op in _ops_in(half.global_block())}


def _ops_in(block: Any) -> Iterator[Any]:
    for op in block.ops:
        yield op
        for inner in op.blocks():
            yield from _ops_in(inner)


def _after_cinn(steps: list[lowering.Step], left: set[str]) -> list[lowering.Step]:
    """The ops that CINN left to Paddle's kernels, and one step for all that it compiled."""
    compiled = lowering.Step("jit_kernel", "", False, (), False, False, "jit_kernel")
    return [*(step for step in steps if step.op in left), compiled]
