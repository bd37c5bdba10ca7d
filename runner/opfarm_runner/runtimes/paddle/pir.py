"""Static mode and prim mode, on Paddle 3's intermediate representation (PIR)."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import paddle
from paddle.base import core

from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Call, Kernel, Outcome, Status
from opfarm_runner.runtime import fell_back
from opfarm_runner.runtimes.paddle import kernels, lowering
from opfarm_runner.runtimes.paddle.graph import Device, Graph, graph_of, outcome_of
from opfarm_runner.runtimes.paddle.standalone import build_decomposed, decompose, static_mode
from opfarm_runner.trail import COPIES

_steps_on_cpu: dict[Hashable, list[lowering.Step]] = {}


def execute_static(call: Call, device: Device) -> Outcome:
    with device.log, static_mode():
        return _execute(graph_of(call), device)


def execute_prim(call: Call, device: Device) -> Outcome:
    with device.log, static_mode():
        graph = graph_of(call, partial(build_decomposed, rewrite=decompose))
        if _op_names(graph) == _op_names(graph_of(call)):
            return Outcome(Status.NOT_DECOMPOSED, message="decomposing changes nothing")
        return _execute(graph, device)


def _execute(graph: Graph, device: Device) -> Outcome:
    steps = steps_of(graph, device)
    return run_if_placed(steps, device, lambda: outcome_of(graph, device.place, core.Scope()))


def steps_of(graph: Graph, device: Device) -> list[lowering.Step] | None:
    """Lower a spare copy of the program without running it: a host kernel must not get to crash."""
    copies = COPIES.intersection(name.partition(".")[2] for name in _op_names(graph))
    if not device.log.on_cpu:
        return lowering.steps_of(_lowered(graph, device.place), copies)
    # Nothing can fall back, and programs of one form have the same kernels.
    if (form := _form_of(graph)) not in _steps_on_cpu:
        _steps_on_cpu[form] = lowering.steps_of(_lowered(graph, device.place), copies) or []
    return _steps_on_cpu[form]


def run_if_placed(
    steps: list[lowering.Step] | None, device: Device, run: Callable[[], Outcome]
) -> Outcome:
    if steps is None:
        return Outcome(Status.UNPLACED, message="this Paddle does not show its lowered program")
    if not device.log.on_cpu and any(step.on_host for step in steps):
        return _not_on_device(steps, device.place)
    of_op: dict[str, list[Kernel]] = {}
    for step in steps:
        of_op.setdefault(step.op, []).append((step.kernel, step.dtype))
    device.log.begin_program(of_op)
    return run().name_kernels(_kernels(steps))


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
        for at, value in enumerate(getattr(graph, "stand_ins", ())):
            _feed_in_place_of(copies.look_up(value), f"upstream.{at}")
    for op in spare.global_block().ops:
        if op.name() == "builtin.shadow_output":  # `to_static` has these in place of fetches
            spare.global_block().remove_op(op)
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


def _feed_in_place_of(value: Any, name: str) -> None:
    op = value.get_defining_op()
    fed = paddle.static.data(name, value.shape, value.dtype)
    fed.get_defining_op().move_before(op)
    value.replace_all_uses_with(fed)
    op.get_parent_block().remove_op(op)
