"""The old static graph, where `axis` broadcasting lives."""

from __future__ import annotations

import re
from typing import Any

from paddle.base import core

from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import fell_back
from opfarm_runner.runtimes.paddle import kernels
from opfarm_runner.runtimes.paddle.graph import Device, Graph, graph_of, outcome_of
from opfarm_runner.runtimes.paddle.standalone import build, old_static_mode
from opfarm_runner.standalone import Function
from opfarm_runner.trail import COPIES, COPIES_TO_HOST, Step, kernels_of

# What a function of the API says when it can only append to a PIR program.
_ONLY_PIR = re.compile(r"(\w+)\(\): argument .*must be (?:list of )?(?:Value|OpResult), but got")
_SHAPES = ("shape", "lod_array_length")


def execute_legacy(call: Call, device: Device, builder: Function = build) -> Outcome:
    log = device.log
    with log, old_static_mode():
        graph = old_graph_of(call, builder)
        if reason := _why_nothing_runs(graph):
            return Outcome(Status.REFUSED_BY_API, message=reason)
        if not log.on_cpu:  # keep every result, to see afterwards where it was made
            for variable in graph.program.list_vars():
                variable.persistable = not variable.is_data
        main, *bodies = ([op for op in b.ops if _computes(op)] for b in graph.program.blocks)
        own_ops = {op.type for block in graph.program.blocks for op in block.ops}
        scope = core.Scope()
        try:
            outcome, error = outcome_of(graph, device.place, scope), None
        except Exception as raised:
            error = raised
    ran = [kernel for step in log.steps for kernel in kernels_of(step, log.on_cpu, own_ops)]
    if error is not None:
        if log.on_cpu or not (log.steps and _is_fallback(log.steps[-1], main)):
            raise error
        return fell_back(ran, [log.steps[-1].kernel])  # A host kernel's error is not the device's.
    if log.on_cpu:
        return outcome.name_kernels(ran)
    places = [_places_of_results(op, scope) for op in main]
    types = {op.type for op, found in zip(main, places) if any(p.is_cpu_place() for p in found)}
    # The log is the only evidence for a loop's body, whose results end with its scope, and for a
    # copy, whose result may belong on the host.
    logged = {op.type for body in bodies for op in body} | (own_ops & COPIES)
    types |= logged & {step.op for step in log.steps if step.on_host}
    if types:
        on_host = [step.kernel for step in log.steps if step.on_host and step.op in types]
        return fell_back(ran, on_host, "" if on_host else ", ".join(sorted(types)))
    if not all(places) and any(array.size for array in outcome.outputs):
        return Outcome(Status.UNPLACED, message="an op left no result that tells where it ran")
    return outcome.name_kernels(ran)


def old_graph_of(call: Call, builder: Function = build) -> Graph:
    try:
        return graph_of(call, builder)
    except (TypeError, ValueError) as error:
        if function := _ONLY_PIR.search(str(error)):
            reason = f"`{function[1]}` has no path for the old IR in this release"
            raise NotImplementedError(reason) from error
        raise


def _why_nothing_runs(graph: Graph) -> str:
    """Such a program could give the right answer with no kernel."""
    if not graph.program.global_block().ops:
        return "the call appends no operator"
    if graph.wrt and all(gradient is None for gradient in graph.results):
        return "the old IR gives this call no gradient"
    return ""


def _computes(op: Any) -> bool:
    """Shapes and the control of loops belong on the host."""
    makes_a_shape = op.type in _SHAPES or (op.has_attr("force_cpu") and op.attr("force_cpu"))
    return not (makes_a_shape or op.has_attr("sub_block") or op.type in COPIES_TO_HOST)


def _is_fallback(step: Step, computing: list[Any]) -> bool:
    is_own = any(op.type == step.op for op in computing)
    return step.on_host and is_own and kernels.exists(step.name, "CPU", step.dtype)


def _places_of_results(op: Any, scope: Any) -> list[Any]:
    """This executor leaves a fallback's result on the CPU, and copies it for each reader."""
    # An array's parts are joined into `Out`, and `OutIndex` only lists their lengths.
    names = op.output("Out") if op.type == "tensor_array_to_tensor" else op.output_arg_names
    variables = filter(None, map(scope.find_var, names))
    tensors = [tensor for variable in variables for tensor in _tensors_in(variable)]
    return [tensor._place() for tensor in tensors if tensor._is_initialized()]


def _tensors_in(variable: Any) -> list[Any]:
    try:
        return [variable.get_tensor()]
    except ValueError:  # a tensor array, under its name in Paddle 3 or in Paddle 2
        array = getattr(variable, "get_dense_tensor_array", None) or variable.get_lod_tensor_array
        return list(array())
