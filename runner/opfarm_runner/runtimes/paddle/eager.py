"""Eager mode. A kernel that the device lacks raises, since fallback is switched off."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import paddle
from paddle.base import core

from opfarm_runner.memory import heap
from opfarm_runner.protocol import Call, Kernel, Outcome, ScriptPart
from opfarm_runner.runtime import evaluate, fell_back, returned
from opfarm_runner.runtimes.paddle.graph import SCOPE, Device
from opfarm_runner.runtimes.paddle.kernel_log import KernelLog
from opfarm_runner.runtimes.paddle.memory import heap_block, on_heap
from opfarm_runner.runtimes.paddle.standalone import as_strided, compute, to_device, to_host
from opfarm_runner.standalone import upload
from opfarm_runner.trail import CONTIGUOUS, Step, kernels_of

# The one call whose result belongs on the host.
_COPY_TO_HOST = re.compile(r"paddle\._C_ops\.memcpy_d2h\(\w+, \d+\)")
_VIEWS = "FLAGS_use_stride_kernel"
NO_VIEWS_PART = ScriptPart(
    f'''

def without_views(call):
    """Paddle would make a view, and never call the device's kernel."""
    paddle.set_flags({{"{_VIEWS}": False}})
    try:
        return call()
    finally:
        paddle.set_flags({{"{_VIEWS}": True}})
''',
    ["eager", "no_views"],
)
# These views copy an input whose strides do not fit the new shape, and do not log that.
_RESHAPES = ("reshape", "flatten", "reshape_grad", "flatten_grad")
_KEEP_ORDER = (*_RESHAPES, "squeeze", "unsqueeze", "squeeze_grad", "unsqueeze_grad")


def execute_eager(call: Call, device: Device) -> Outcome:
    place, log = device.place, device.log
    results: list[Any] = []

    def forward(**tensors: Any) -> list[Any]:
        results.extend(evaluate(call, SCOPE, tensors, core.eager.Tensor))
        return results

    with log:
        xs, sent, buffers = upload(
            call.inputs, call.host, call.strided, lambda x: to_device(x, place), as_strided
        )
        outputs = compute(forward, xs, call.wrt, call.upstream, place)
        is_on_host = not log.on_cpu and any(map(_was_left_on_host, outputs))
        arrays = to_host(outputs, call.inputs, call.wrt)
        after = {name: buffer.numpy() for name, buffer in buffers.items()}
    made_views = has_made_views(call, log)
    may_copy = made_views and not all(_is_view_of(buffers, result) for result in results)
    ran = kernels_that_ran(call, log, may_copy)
    on_host = [step.kernel for step in log.steps if step.on_host and not step.is_view]
    if is_on_host and (on_host or not _COPY_TO_HOST.fullmatch(call.expression)):
        return fell_back(ran, on_host, "" if on_host else call.expression)
    outcome = returned(call, arrays, sent, after)
    outcome.made_views = made_views
    if log.on_cpu and heap.has_poisoned_slack(on_heap, heap_block):
        outcome.overrun = heap.overrun(outputs, heap_block)
    return outcome.name_kernels(ran)


def has_views() -> bool:
    return all(paddle.get_flags(_VIEWS).values())


@contextmanager
def views_off(log: KernelLog) -> Iterator[None]:
    were_on, log.views = has_views(), False
    paddle.set_flags({_VIEWS: False})
    try:
        yield
    finally:
        paddle.set_flags({_VIEWS: were_on})
        log.views = True


def has_made_views(call: Call, log: KernelLog) -> bool:
    """Beyond the runner's own. Without views, a call with guard bands would be another call."""
    has_guards = any(layout["offset"] for layout in call.strided.values())
    return not has_guards and any(step.is_view for step in log.steps[len(call.strided) :])


def kernels_that_ran(call: Call, log: KernelLog, may_copy: bool = False) -> list[Kernel]:
    """`contiguous` is given the dtype of each tensor that had strides of its own by then."""
    ran: list[Kernel] = []
    strided: list[str] = []
    last = Step("", "")
    for step in log.steps:
        if not step.dtype:
            ran += [(CONTIGUOUS, dtype) for dtype in strided or [last.dtype]]
            continue
        ran += kernels_of(last := step, log.on_cpu)
        if step.is_view and may_copy and step.name in _RESHAPES and step.dtype in strided:
            ran.append((CONTIGUOUS, step.dtype))
        elif step.is_view and step.name not in _KEEP_ORDER:
            strided.append(step.dtype)
    return ran


def _is_view_of(buffers: dict[str, Any], result: Any) -> bool:
    return not result.size or any(map(result._is_shared_buffer_with, buffers.values()))


def _was_left_on_host(output: Any) -> bool:
    return output is not None and output.size > 0 and output.place.is_cpu_place()
