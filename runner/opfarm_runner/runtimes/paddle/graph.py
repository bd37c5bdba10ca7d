"""What the modes that build a program share: building it from a call, and running it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import paddle
from paddle.base import core

from opfarm_runner.inputs import changed_inputs
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import evaluate, with_upstream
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

    def declare(name: str, array: Array, shape: Sequence[int]) -> Any:
        feed[name] = array
        variable = paddle.static.data(name, list(shape), array.dtype.name)
        variable.stop_gradient = name not in call.wrt
        return variable

    with paddle.static.program_guard(program, paddle.static.Program()):
        inputs = {
            name: array.copy() if name in call.host else declare(name, array, array.shape)
            for name, array in call.inputs.items()
        }
        outputs = evaluate(call, SCOPE, inputs)
        results = outputs = rewrite(program, outputs) if rewrite else outputs
        if call.wrt:
            # With its output's shape, in which an extent that only the run can tell is -1.
            pairs = [
                (y, declare(f"upstream.{i}", dy, y.shape))
                for i, (y, dy) in enumerate(with_upstream(outputs, call))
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
        _array(None if result is None else next(fetched), result is None, call, at)
        for at, result in enumerate(graph.results)
    ]
    after = {
        name: np.array(feed[name])
        for name in call.inputs
        if name in feed and call.inputs[name].size
    }
    return Outcome(Status.OK, arrays, changed_inputs(call.inputs, after))


def _array(fetched: Array | None, is_absent: bool, call: Call, at: int) -> Array:
    if fetched is not None:
        return fetched
    # The gradient of an empty input needs no memory.
    if call.wrt and (is_absent or not call.inputs[call.wrt[at]].size):
        return np.zeros_like(call.inputs[call.wrt[at]])
    raise RuntimeError("the program left an output without memory")
