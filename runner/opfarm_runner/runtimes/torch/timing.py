"""An eager call, ready to be timed."""

from __future__ import annotations

from functools import partial
from typing import Any

import torch

from opfarm_runner.protocol import Call
from opfarm_runner.runtime import bound
from opfarm_runner.runtimes.torch.eager import SCOPE
from opfarm_runner.runtimes.torch.standalone import to_device, track
from opfarm_runner.standalone import as_list, upload
from opfarm_runner.stopwatch import Repeatable


def repeatable(call: Call, device: Any) -> Repeatable:
    """Of a gradient's call, only the backward pass is repeated."""
    send = partial(to_device, device=device)
    xs, _, _ = upload(call.inputs, call.host, call.strided, send, torch.as_strided)
    upstream = track(xs, call.wrt, call.upstream, device)
    make = bound(call, {**SCOPE, "device": device}, xs)
    if call.wrt:
        pairs = [(y, dy) for y, dy in zip(as_list(make()), upstream) if dy is not None]
        pairs = [(y, xs.get(f"dy{at}", dy)) for at, (y, dy) in enumerate(pairs) if y.requires_grad]
        if not pairs:
            raise NotImplementedError("no output depends on these inputs, so no kernel runs")
        (ys, dys), inputs = zip(*pairs), [xs[name] for name in call.wrt]
        make = partial(torch.autograd.grad, ys, inputs, dys, retain_graph=True, allow_unused=True)
    if device.type == "cpu":
        return Repeatable(make)
    return Repeatable(make, partial(getattr(torch, device.type).synchronize, device))
