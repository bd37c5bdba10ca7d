"""The old static graph, where `axis` broadcasting lives."""

from __future__ import annotations

from typing import Any

from paddle.base import core

from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import fell_back
from opfarm_runner.runtimes.paddle.graph import Device, graph_of, outcome_of
from opfarm_runner.runtimes.paddle.standalone import build, old_static_mode
from opfarm_runner.standalone import Function
from opfarm_runner.trail import kernels_of


def execute_legacy(call: Call, device: Device, builder: Function = build) -> Outcome:
    log = device.log
    with log, old_static_mode():
        graph = graph_of(call, builder)
        if not log.on_cpu:  # keep every result, to see afterwards where it was made
            for variable in graph.program.list_vars():
                variable.persistable = not variable.is_data
        ops = [op for op in graph.program.global_block().ops if not _makes_a_shape(op)]
        scope = core.Scope()
        outcome = outcome_of(graph, device.place, scope)
    ran = [kernel for step in log.steps for kernel in kernels_of(step, log.on_cpu)]
    if log.on_cpu:
        return outcome.name_kernels(ran)
    places = [_places_of_results(op, scope) for op in ops]
    types = {op.type for op, found in zip(ops, places) if any(p.is_cpu_place() for p in found)}
    if types:
        on_host = [step.kernel for step in log.steps if step.on_host and step.op in types]
        return fell_back(ran, on_host, "" if on_host else ", ".join(sorted(types)))
    if not all(places) and any(array.size for array in outcome.outputs):
        return Outcome(Status.UNPLACED, message="an op left no result that tells where it ran")
    return outcome.name_kernels(ran)


def _makes_a_shape(op: Any) -> bool:
    return bool(op.type == "shape" or (op.has_attr("force_cpu") and op.attr("force_cpu")))


def _places_of_results(op: Any, scope: Any) -> list[Any]:
    """This executor leaves a fallback's result on the CPU, and copies it for each reader."""
    variables = filter(None, map(scope.find_var, op.output_arg_names))
    tensors = [variable.get_tensor() for variable in variables]
    return [tensor._place() for tensor in tensors if tensor._is_initialized()]
