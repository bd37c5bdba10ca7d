"""The old static graph with its ops decomposed, as Paddle 2's prim tests run it."""

from __future__ import annotations

from functools import partial

import paddle

from opfarm_runner.protocol import Call, Outcome, Status
from opfarm_runner.runtimes.paddle.graph import Device, Graph
from opfarm_runner.runtimes.paddle.legacy import execute_legacy, old_graph_of
from opfarm_runner.runtimes.paddle.standalone import build_decomposed, old_static_mode, to_prim

HAS_OLD_PRIM = hasattr(getattr(paddle.incubate.autograd, "primapi", None), "to_prim")
_build = partial(build_decomposed, rewrite=to_prim)


def execute_legacy_prim(call: Call, device: Device) -> Outcome:
    with device.log, old_static_mode():
        if _op_types(old_graph_of(call)) == _op_types(old_graph_of(call, _build)):
            return Outcome(Status.NOT_DECOMPOSED, message="decomposing changes nothing")
    return execute_legacy(call, device, _build)


def _op_types(graph: Graph) -> list[str]:
    return [op.type for op in graph.program.global_block().ops]
