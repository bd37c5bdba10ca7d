"""The old static graph, where `axis` broadcasting lives."""

from __future__ import annotations

from typing import Any

from paddle.base import core

from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import ran_on_host
from opfarm_runner.runtimes.paddle.graph import graph_of, outcome_of
from opfarm_runner.runtimes.paddle.kernels import kernel_of_op
from opfarm_runner.runtimes.paddle.standalone import old_static_mode


def execute_legacy(call: Call, place: Any) -> Outcome:
    with old_static_mode():
        graph = graph_of(call)
        ops = [op for op in graph.program.global_block().ops if not _makes_a_shape(op)]
        on_device = not isinstance(place, core.CPUPlace)
        if on_device:  # keep every result, to see afterwards where it was made
            for variable in graph.program.list_vars():
                variable.persistable = not variable.is_data
        scope = core.Scope()
        outcome = outcome_of(graph, place, scope)
    outcome.kernels = _kernels(ops)
    if not on_device:
        return outcome
    places = [_places_of_results(op, scope) for op in ops]
    if on_host := [op for op, found in zip(ops, places) if any(p.is_cpu_place() for p in found)]:
        return ran_on_host(outcome.kernels, _kernels(on_host))
    if not all(places) and any(array.size for array in outcome.outputs):
        return Outcome(Status.UNPLACED, message="an op left no result that tells where it ran")
    return outcome


def _makes_a_shape(op: Any) -> bool:
    return bool(op.type == "shape" or (op.has_attr("force_cpu") and op.attr("force_cpu")))


def _kernels(ops: list[Any]) -> list[str]:
    return list(dict.fromkeys(kernel_of_op(op.type) for op in ops))


def _places_of_results(op: Any, scope: Any) -> list[Any]:
    """This executor leaves a fallback's result on the CPU, and copies it for each reader."""
    variables = filter(None, map(scope.find_var, op.output_arg_names))
    tensors = [variable.get_tensor() for variable in variables]
    return [tensor._place() for tensor in tensors if tensor._is_initialized()]
