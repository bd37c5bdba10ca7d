"""The part of a stand-alone script that makes a torch call as the runner does."""

# ruff: noqa: E501

from __future__ import annotations

from opfarm_runner.protocol import ScriptPart

_START = """\
import numpy as np
import torch
import torch.nn.functional as F
from numpy import inf, nan

{set_up}


def to_device(x):  # uint16 holds bfloat16's bits
    tensor = torch.from_numpy(x.copy())
    return (tensor.view(torch.bfloat16) if x.dtype == np.uint16 else tensor).to(device)


def to_host(tensor):
    tensor = tensor.detach().cpu().clone()
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    tensors = {{name: to_device(x) for name, x in inputs.items() if name not in host}}
"""
_STRIDED = """\
    for name in strided:  # axes reversed, and a gap after each element
        x = inputs[name]
        if x.size > 1:
            buffer = to_device(np.stack([x.T, np.ones_like(x.T)], axis=-1))
            tensors[name] = buffer[..., 0].permute(*reversed(range(x.ndim)))
"""
_TRACK = """\
    for name in wrt:
        tensors[name].requires_grad_()
"""
_CALL = """\
    ys = call(**{**inputs, **tensors})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
"""
_GRADIENT = """\
    if wrt:
        ys, dys = zip(*[(y, to_device(dy)) for y, dy in zip(ys, upstream) if dy is not None])
        ys = torch.autograd.grad(ys, [tensors[name] for name in wrt], dys, materialize_grads=True)
"""
_END = """\
    for name, tensor in tensors.items():
        inputs[name][...] = to_host(tensor)
    return [to_host(y) for y in ys]
"""


def script_parts(set_up: list[str]) -> list[ScriptPart]:
    return [
        ScriptPart(_START.format(set_up="\n".join(set_up))),
        ScriptPart(_STRIDED, ["strided"]),
        ScriptPart(_TRACK, ["gradient"]),
        ScriptPart(_CALL),
        ScriptPart(_GRADIENT, ["gradient"]),
        ScriptPart(_END),
    ]
