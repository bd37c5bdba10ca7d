"""An eager call, ready to be timed."""

from __future__ import annotations

from functools import partial
from typing import Any

import paddle

from opfarm_runner.protocol import Call
from opfarm_runner.runtime import bound
from opfarm_runner.runtimes.paddle.graph import SCOPE
from opfarm_runner.runtimes.paddle.standalone import as_strided, to_device
from opfarm_runner.standalone import as_list, upload
from opfarm_runner.stopwatch import Repeatable


def repeatable(call: Call, place: Any) -> Repeatable:
    """Of a gradient's call, only the backward pass is repeated."""
    send = partial(to_device, place=place)
    xs, _, _ = upload(call.inputs, call.host, call.strided, send, as_strided)
    for name in call.wrt:
        xs[name].stop_gradient = False
    make = bound(call, SCOPE, xs)
    if call.wrt:
        pairs = [(y, dy) for y, dy in zip(as_list(make()), call.upstream) if dy is not None]
        dys = [xs.get(f"dy{at}", send(dy)) for at, (_, dy) in enumerate(pairs)]
        ys, inputs = [y for y, _ in pairs], [xs[name] for name in call.wrt]
        make = partial(paddle.grad, ys, inputs, dys, retain_graph=True, allow_unused=True)
    if isinstance(place, paddle.CPUPlace):
        return Repeatable(make)
    return Repeatable(make, partial(paddle.device.synchronize, place))
