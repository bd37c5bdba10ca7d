"""The part of a stand-alone script that makes a Paddle call as the runner does."""

# ruff: noqa: E501

from __future__ import annotations

from opfarm_runner.protocol import ScriptPart

_HEAD = """\
import numpy as np
import paddle
import paddle.nn.functional as F
from numpy import inf, nan

paddle.disable_signal_handler()  # it prints a C++ stack, but hangs on a corrupt heap
place = paddle.set_device({device!r})
{flags}"""

_EAGER_START = """\
paddle.disable_static(place)


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    tensors = {name: paddle.Tensor(value=x, place=place) for name, x in inputs.items() if name not in host}
"""
_EAGER_STRIDED = """\
    for name in strided:  # axes reversed, and a gap after each element
        x = inputs[name]
        if x.size > 1:
            buffer = np.stack([x.T, np.ones_like(x.T)], axis=-1).copy()
            strides = [stride // x.itemsize for stride in buffer[..., 0].T.strides]
            tensors[name] = paddle.as_strided(paddle.Tensor(value=buffer.ravel(), place=place), x.shape, strides)
"""
_EAGER_TRACK = """\
    for name in wrt:
        tensors[name].stop_gradient = False
"""
_EAGER_CALL = """\
    ys = call(**{**inputs, **tensors})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
"""
_EAGER_GRADIENT = """\
    if wrt:
        ys, dys = zip(*[(y, dy) for y, dy in zip(ys, upstream) if dy is not None])
        fitted = [paddle.Tensor(value=np.resize(dy, y.shape), place=place) for y, dy in zip(ys, dys)]
        dxs = paddle.grad(ys, [tensors[name] for name in wrt], fitted, allow_unused=True)
        assert all(tuple(y.shape) == dy.shape for y, dy in zip(ys, dys)), "an output has the wrong shape"
        ys = [paddle.zeros_like(tensors[name]) if dx is None else dx for name, dx in zip(wrt, dxs)]
"""
_EAGER_END = """\
    for name, tensor in tensors.items():
        inputs[name][...] = tensor.numpy()
    return [y.numpy() for y in ys]
"""

LEGACY_OP = """\


def legacy(op_type, inputs, **attributes):
    block = paddle.static.default_main_program().global_block()
    slots = paddle.base.framework.OpProtoHolder.instance().get_op_proto(op_type).outputs
    outputs = {slot.name: block.create_var() for slot in slots}
    block.append_op(type=op_type, inputs=inputs, outputs=outputs, attrs=attributes)
    return outputs["Out"]
"""
_GRAPH_START = """\


def run(call, inputs, host=(), strided=(), wrt=(), upstream=()):
    feed = {{}}

    def declare(name, array, shape):
        feed[name] = paddle.base.core.{tensor}()
        feed[name].set(array, place)
        variable = paddle.static.data(name, shape, array.dtype.name)
        variable.stop_gradient = name not in wrt
        return variable

    with {guard}paddle.static.program_guard(program := paddle.static.Program(), paddle.static.Program()):
        xs = {{name: x if name in host else declare(name, x, x.shape) for name, x in inputs.items()}}
"""
_PRIM_ON = "        paddle.base.core._set_prim_all_enabled(True)\n"
_GRAPH_CALL = """\
        ys = call(**xs)
        ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
"""
_DECOMPOSE = "        ys = paddle.decomposition.decompose(program, ys)\n"
_GRAPH_GRADIENT = """\
        if wrt:
            for y, dy in zip(ys, upstream):
                fits = dy is None or (len(y.shape) == dy.ndim and all(a in (b, -1) for a, b in zip(y.shape, dy.shape)))
                assert fits, f"an output is declared with the wrong shape {y.shape}"
            pairs = [(y, declare(f"dy{i}", dy, y.shape)) for i, (y, dy) in enumerate(zip(ys, upstream)) if dy is not None]
            dxs = paddle.static.gradients([y for y, _ in pairs], [xs[name] for name in wrt], [dy for _, dy in pairs])
            ys = [paddle.zeros_like(xs[name]) if dx is None else dx for name, dx in zip(wrt, dxs)]
"""
_PRIM_OFF = "        paddle.base.core._set_prim_all_enabled(False)\n"
_GRAPH_END = """\
        got = paddle.static.Executor(place).run(program, dict(feed), ys, scope=paddle.static.Scope())
    for name, x in inputs.items():
        if name in feed and x.size:
            x[...] = np.array(feed[name])
    return got
"""


def script_parts(device: str, has_pir: bool) -> list[ScriptPart]:
    no_fallback = 'paddle.set_flags({"FLAGS_enable_api_kernel_fallback": False})\n'
    parts = [
        ScriptPart(_HEAD.format(device=device, flags="" if device == "cpu" else no_fallback)),
        ScriptPart(_EAGER_START, ["eager"]),
        ScriptPart(_EAGER_STRIDED, ["eager", "strided"]),
        ScriptPart(_EAGER_TRACK, ["eager", "gradient"]),
        ScriptPart(_EAGER_CALL, ["eager"]),
        ScriptPart(_EAGER_GRADIENT, ["eager", "gradient"]),
        ScriptPart(_EAGER_END, ["eager"]),
    ]
    tensor = "DenseTensor" if has_pir else "LoDTensor"
    for mode in ("static", "prim", "legacy"):
        guard = "paddle.pir_utils.OldIrGuard(), " if mode == "legacy" and has_pir else ""
        parts += [
            ScriptPart("paddle.enable_static()\n", [mode]),
            ScriptPart(LEGACY_OP, [mode, "legacy"]),
            ScriptPart(_GRAPH_START.format(tensor=tensor, guard=guard), [mode]),
            ScriptPart(_PRIM_ON, [mode, "prim"]),
            ScriptPart(_GRAPH_CALL, [mode]),
            ScriptPart(_DECOMPOSE, [mode, "prim"]),
            ScriptPart(_GRAPH_GRADIENT, [mode, "gradient"]),
            ScriptPart(_PRIM_OFF, [mode, "prim"]),
            ScriptPart(_GRAPH_END, [mode]),
        ]
    return parts
