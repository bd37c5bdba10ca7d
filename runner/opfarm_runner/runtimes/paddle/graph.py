"""What the modes share."""

from __future__ import annotations

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import paddle

from opfarm_runner.declarations import misdeclared
from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtime import COMMON_SCOPE, as_function, changed_inputs
from opfarm_runner.runtimes.paddle.kernel_log import KernelLog
from opfarm_runner.runtimes.paddle.standalone import build, declared_by, execute, legacy
from opfarm_runner.standalone import Function

# The names that an expression may use, and the lines that give them to a script.
SCOPE = {**COMMON_SCOPE, "paddle": paddle, "F": paddle.nn.functional, "legacy": legacy}
IMPORTS = ("import paddle", "import paddle.nn.functional as F")

Graph = SimpleNamespace


@dataclass(frozen=True)
class Device:
    """What each mode is given. It makes its whole call within `log`."""

    place: Any
    log: KernelLog


def graph_of(call: Call, builder: Function = build) -> Graph:
    function = as_function(call, SCOPE)
    graph: Graph = builder(
        function, call.inputs, host=call.host, wrt=call.wrt, upstream=call.upstream
    )
    return graph


def outcome_of(graph: Graph, place: Any, scope: Any) -> Outcome:
    outputs, after = execute(graph, place, scope)
    scope.erase(["feed", "fetch", *graph.feed])  # Paddle keeps every scope until the process ends.
    complaint = misdeclared(declared_by(graph.results), outputs)
    return Outcome(Status.OK, outputs, changed_inputs(graph.inputs, after), misdeclared=complaint)
