"""What the modes that build a program share: building it from a call, and running it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.inputs import changed_inputs
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import evaluate
from opfarm_runner.runtimes.paddle.scope import SCOPE

_DenseTensor = getattr(core, "DenseTensor", None) or core.LoDTensor


@dataclass
class Graph:
    program: Any
    feed: dict[str, Array]
    outputs: list[Any]
    results: list[Any]  # the outputs, or the gradients; None for a gradient that is not there

    @property
    def fetched(self) -> list[Any]:
        return [result for result in self.results if result is not None]


@contextmanager
def static_mode() -> Iterator[None]:
    paddle.enable_static()
    # Each op records the Python stack: that is slow, and buries the cause in its error messages.
    sys.tracebacklimit = 0
    try:
        yield
    finally:
        del sys.tracebacklimit
        paddle.disable_static()


@contextmanager
def old_static_mode() -> Iterator[None]:
    with static_mode(), getattr(paddle.pir_utils, "OldIrGuard", nullcontext)():
        yield


def build(call: Call, rewrite: Callable[[Any, list[Any]], list[Any]] | None = None) -> Graph:
    """The call as a program. `rewrite` may replace its outputs before they are differentiated."""
    program, feed = paddle.static.Program(), {}

    def declare(name: str, array: Array, like: Any = None) -> Any:
        feed[name] = array
        # The old graph wants an upstream gradient declared with its output's unknown extents.
        shape = like.shape if like is not None and call.mode == "legacy" else array.shape
        variable = paddle.static.data(name, list(shape), array.dtype.name)
        variable.stop_gradient = name not in call.wrt
        return variable

    with paddle.static.program_guard(program, paddle.static.Program()):
        inputs = {
            name: array.copy() if name in call.host else declare(name, array)
            for name, array in call.inputs.items()
        }
        outputs = evaluate(call, SCOPE, inputs)
        results = outputs = rewrite(program, outputs) if rewrite else outputs
        if call.wrt:
            pairs = [
                (y, declare(f"upstream.{i}", dy, like=y))
                for i, (y, dy) in enumerate(zip(outputs, call.upstream))
                if dy is not None
            ]
            results = paddle.static.gradients(
                [y for y, _ in pairs], [inputs[name] for name in call.wrt], [dy for _, dy in pairs]
            )
    return Graph(program, feed, outputs, results)


def run(graph: Graph, call: Call, place: Any, scope: Any) -> Outcome:
    feed = {name: _DenseTensor() for name in graph.feed}
    for name, tensor in feed.items():
        tensor.set(graph.feed[name], place)
    executor = paddle.static.Executor(place)
    fetched = iter(executor.run(graph.program, feed, graph.fetched, scope=scope))
    arrays = [
        np.zeros_like(call.inputs[call.wrt[i]]) if result is None else _array(next(fetched), result)
        for i, result in enumerate(graph.results)
    ]
    after = {
        name: np.array(feed[name])
        for name in call.inputs
        if name in feed and call.inputs[name].size
    }
    return Outcome(Status.OK, arrays, changed_inputs(call.inputs, after))


def _array(fetched: Array | None, variable: Any) -> Array:
    if fetched is None:
        raise RuntimeError("the program left an output without memory")
    return fetched
