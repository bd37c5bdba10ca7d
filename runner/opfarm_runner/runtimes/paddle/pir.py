"""Static mode and prim mode, on Paddle 3's intermediate representation (PIR)."""

from __future__ import annotations

from typing import Any

import paddle
from paddle.base import core

from opfarm_runner.capture import Capture
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import ran_on_host
from opfarm_runner.runtimes.paddle import kernels, lowering
from opfarm_runner.runtimes.paddle.graph import Graph, graph_of, outcome_of
from opfarm_runner.runtimes.paddle.standalone import build, build_decomposed, static_mode
from opfarm_runner.standalone import Function


def execute_static(call: Call, place: Any) -> Outcome:
    with static_mode():
        return _execute(graph_of(call), call, build, place)


def execute_prim(call: Call, place: Any) -> Outcome:
    with static_mode():
        graph = graph_of(call, build_decomposed)
        if _op_names(graph) == _op_names(graph_of(call)):
            return Outcome(Status.NOT_DECOMPOSED, message="decomposing changes nothing")
        return _execute(graph, call, build_decomposed, place)


def _execute(graph: Graph, call: Call, builder: Function, place: Any) -> Outcome:
    on_cpu = isinstance(place, core.CPUPlace)
    placed = _on_cpu(graph) if on_cpu else _on_device(graph_of(call, builder), place)
    if placed.status is not Status.OK:
        return placed
    outcome = outcome_of(graph, place, core.Scope())
    outcome.kernels = placed.kernels
    return outcome


def _op_names(graph: Graph) -> list[str]:
    return [op.name() for op in graph.program.global_block().ops]


def _on_cpu(graph: Graph) -> Outcome:
    """Nothing can fall back, and op names tell the kernels at a tenth of the cost of lowering."""
    names = {
        op.name().removeprefix("pd_op.").rstrip("_"): None
        for op in graph.program.global_block().ops
        if op.name().startswith("pd_op.") and not _is_harness(op, graph)
    }
    return Outcome(Status.OK, kernels=list(names))


def _is_harness(op: Any, graph: Graph) -> bool:
    """A feed, or a constant that only holds another op's attribute."""
    if op.name() == "pd_op.full":
        return not any(op.result(0).is_same(output) for output in graph.outputs)
    return op.name() in ("pd_op.data", "pd_op.full_int_array")


def _on_device(graph: Graph, place: Any) -> Outcome:
    """Lower a spare copy of the program without running it: a host kernel must not get to crash."""
    steps = lowering.steps_of(_lowered(graph, place))
    if steps is None:
        return Outcome(Status.UNPLACED, message="this Paddle does not show its lowered program")
    names = list(dict.fromkeys(step.kernel for step in steps))
    on_host = [step for step in steps if step.on_host]
    if not on_host:
        return Outcome(Status.OK, kernels=names)
    for step in on_host:
        if not kernels.exists(step.kernel, "CPU", step.dtype):
            message = f"no kernel `{step.kernel}` for {step.dtype}"
            return Outcome(Status.NO_KERNEL, kernels=names, message=message)
    # The kernels that the device does have only follow their inputs to the host.
    backends = (place.get_device_type(), "CUSTOM")
    lacking = [
        s for s in on_host if not any(kernels.exists(s.kernel, b, s.dtype) for b in backends)
    ]
    culprits = list(dict.fromkeys(step.kernel for step in lacking or on_host))
    return ran_on_host(names, culprits)


def _lowered(graph: Graph, place: Any) -> str:
    results = [result for result in graph.results if result is not None]
    with paddle.static.program_guard(graph.program):
        for column, value in enumerate([*graph.outputs, *results]):
            paddle._pir_ops.fetch(value, f"fetch{column}", column)
    any_place = core.Place()
    any_place.set_place(place)
    plan = core.Plan([core.Job("default")], {"default": graph.program})
    paddle.set_flags({"FLAGS_print_ir": True})
    try:
        with Capture(1) as printed:
            core.StandaloneExecutor(any_place, plan, core.Scope())
    finally:
        paddle.set_flags({"FLAGS_print_ir": False})
    return printed.text
