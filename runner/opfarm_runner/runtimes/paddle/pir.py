"""Static mode and prim mode, on Paddle 3's intermediate representation (PIR)."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import paddle
from paddle.base import core

from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Call, Kernel, Outcome, Status
from opfarm_runner.runtime import fell_back
from opfarm_runner.runtimes.paddle import kernels, lowering
from opfarm_runner.runtimes.paddle.graph import Device, Graph, graph_of, outcome_of
from opfarm_runner.runtimes.paddle.standalone import build_decomposed, static_mode

_steps_on_cpu: dict[Hashable, list[lowering.Step]] = {}


def execute_static(call: Call, device: Device) -> Outcome:
    with device.log, static_mode():
        return _execute(graph_of(call), device)


def execute_prim(call: Call, device: Device) -> Outcome:
    with device.log, static_mode():
        graph = graph_of(call, build_decomposed)
        if _op_names(graph) == _op_names(graph_of(call)):
            return Outcome(Status.NOT_DECOMPOSED, message="decomposing changes nothing")
        return _execute(graph, device)


def _execute(graph: Graph, device: Device) -> Outcome:
    """Lower a spare copy of the program without running it: a host kernel must not get to crash."""
    place = device.place
    if not device.log.on_cpu:
        steps = lowering.steps_of(_lowered(graph, place))
        if steps is None:
            message = "this Paddle does not show its lowered program"
            return Outcome(Status.UNPLACED, message=message)
        if any(step.on_host for step in steps):
            return _not_on_device(steps, place)
    else:  # Nothing can fall back, and programs of one form have the same kernels.
        if (form := _form_of(graph)) not in _steps_on_cpu:
            _steps_on_cpu[form] = lowering.steps_of(_lowered(graph, place)) or []
        steps = _steps_on_cpu[form]
    of_op: dict[str, list[Kernel]] = {}
    for step in steps:
        of_op.setdefault(step.op, []).append((step.kernel, step.dtype))
    device.log.begin_program(of_op)
    return outcome_of(graph, place, core.Scope()).name_kernels(_kernels(steps))


def _op_names(graph: Graph) -> list[str]:
    return [op.name() for op in graph.program.global_block().ops]


def _form_of(graph: Graph) -> Hashable:
    """The ops and their dtypes. A list of tensors has none, but the op that unpacks it does."""
    return tuple(
        (op.name(), *[value.dtype for value in op.results() if value.is_dense_tensor_type()])
        for op in graph.program.global_block().ops
    )


def _kernels(steps: list[lowering.Step]) -> list[Kernel]:
    return [(step.kernel, step.dtype) for step in steps]


def _not_on_device(steps: list[lowering.Step], place: Any) -> Outcome:
    on_host = [step for step in steps if step.on_host]
    for step in on_host:
        if not kernels.exists(step.kernel, "CPU", step.dtype):
            return Outcome(Status.NO_KERNEL, message=f"no kernel `{step.kernel}` for {step.dtype}")
    # The kernels that the device does have only follow their inputs to the host.
    backends = (place.get_device_type(), "CUSTOM")
    lacking = [
        s for s in on_host if not any(kernels.exists(s.kernel, b, s.dtype) for b in backends)
    ]
    return fell_back(_kernels(steps), _kernels(lacking or on_host))


def _lowered(graph: Graph, place: Any) -> str:
    results = [result for result in graph.results if result is not None]
    copies = paddle.pir.IrMapping()
    spare = graph.program.clone(copies)
    with paddle.static.program_guard(spare):
        for column, value in enumerate([*graph.outputs, *results]):
            paddle._pir_ops.fetch(copies.look_up(value), f"fetch{column}", column)
    any_place = core.Place()
    any_place.set_place(place)
    plan = core.Plan([core.Job("default")], {"default": spare})
    paddle.set_flags({"FLAGS_print_ir": True})
    try:
        with Capture(1) as printed:
            core.StandaloneExecutor(any_place, plan, core.Scope())
    finally:
        paddle.set_flags({"FLAGS_print_ir": False})
    return printed.text
