"""A torch call, as both the runner and a script make it."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from opfarm_runner.standalone import (
    Array,
    Arrays,
    Function,
    Layouts,
    Names,
    Upstream,
    as_list,
    check_guards,
    upload,
    write_back,
)


def run_eager(
    call: Function,
    inputs: Arrays,
    host: Names = (),
    strided: Layouts = {},
    wrt: Names = (),
    upstream: Upstream = (),
    *,
    device: Any,
) -> list[Array]:
    xs, sent, buffers = upload(
        inputs, host, strided, lambda x: to_device(x, device), torch.as_strided
    )
    if wrt:
        upstream = track(xs, wrt, upstream, device)
    outputs = compute(call, xs, wrt, upstream)
    if strided:
        check_guards(inputs, strided, sent, {name: to_host(x) for name, x in buffers.items()})
    write_back(inputs, {name: to_host(xs[name]) for name in sent})
    return [to_host(y) for y in outputs]


def track(xs: dict[str, Any], wrt: Names, upstream: Upstream, device: Any) -> Upstream:
    """Have autograd follow the inputs in `wrt`, and put the upstream gradients on the device."""
    for name in wrt:
        xs[name] = xs[name].detach().requires_grad_()
    return [dy if dy is None else to_device(dy, device) for dy in upstream]


def compute(call: Function, xs: dict[str, Any], wrt: Names, upstream: Upstream) -> list[Any]:
    outputs = as_list(call(**xs))
    if wrt:
        pairs = [(y, dy) for y, dy in zip(outputs, upstream) if dy is not None]
        # An upstream gradient that is a view is among the inputs.
        pairs = [(y, xs.get(f"dy{at}", dy)) for at, (y, dy) in enumerate(pairs) if y.requires_grad]
        further = outputs[len(upstream) :]  # These are returned as they are.
        if not pairs:
            return [*(torch.zeros_like(xs[name]) for name in wrt), *further]
        ys, dys = zip(*pairs)
        dxs = torch.autograd.grad(ys, [xs[n] for n in wrt], dys, materialize_grads=True)
        outputs = [*dxs, *further]
    return outputs


def to_device(array: Array, device: Any) -> Any:
    if array.dtype == np.uint16:  # it holds bfloat16's bits
        return torch.from_numpy(array.view(np.int16).copy()).view(torch.bfloat16).to(device)
    return torch.from_numpy(array.copy()).to(device)


def to_host(tensor: Any) -> Any:
    if tensor.dtype == torch.bfloat16:
        # The copy gives memory to a lazily negated or all-zero tensor.
        return tensor.detach().cpu().clone().view(torch.int16).numpy().view(np.uint16)
    return tensor.numpy(force=True)
