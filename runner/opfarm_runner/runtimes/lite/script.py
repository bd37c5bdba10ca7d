"""The part of a stand-alone script that makes a Paddle-Lite call as the runner does."""

# ruff: noqa: E501

from __future__ import annotations

from collections.abc import Mapping

from opfarm_runner.protocol import ScriptPart
from opfarm_runner.runtimes.lite.predictor import NNADAPTER_DEVICE, joined, places
from opfarm_runner.runtimes.paddle.script import LEGACY_OP

_HEAD = """\
import tempfile
from pathlib import Path

import numpy as np
import paddle
import paddle.nn.functional as F
from numpy import inf, nan
from paddlelite.lite import CxxConfig, Place, PrecisionType, TargetType, create_paddle_predictor

paddle.enable_static()
"""
_RUN = """\


def read(tensor):  # Lite's binding gives bools the wrong strides
    view = tensor.numpy()
    return np.array(np.lib.stride_tricks.as_strided(view, strides=np.empty(view.shape, view.dtype).strides))


def run(call, inputs, host=(), strided=()):
    feed = {{name: x for name, x in inputs.items() if name not in host}}
    with paddle.static.program_guard(program := paddle.static.Program(), paddle.static.Program()):
        ys = call(**{{**inputs, **{{name: paddle.static.data(name, x.shape, x.dtype.name) for name, x in feed.items()}}}})
    ys = list(ys) if isinstance(ys, (list, tuple)) else [ys]
    paddle.static.io.prepend_feed_ops(program, list(feed))
    paddle.static.io.append_fetch_ops(program, [y.name for y in ys])
    config = CxxConfig()
    config.set_valid_places([{places}])
{nnadapter}    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "__model__").write_bytes(program.desc.serialize_to_string())
        config.set_model_dir(folder)
        predictor = create_paddle_predictor(config)
    for i, x in enumerate(feed.values()):
        predictor.get_input(i).from_numpy(x)
    predictor.run()
    for i, x in enumerate(feed.values()):
        x[...] = read(predictor.get_input(i))
    return [read(predictor.get_output(i)) for i in range(len(ys))]
"""
_NNADAPTER = """\
    config.set_nnadapter_device_names([{device!r}])
    config.set_nnadapter_context_properties({properties!r})
"""


def script_parts(properties: Mapping[str, str] | None) -> list[ScriptPart]:
    valid = places(on_npu=properties is not None)
    spelled = ", ".join(f"Place(TargetType.{target}, PrecisionType.{p})" for target, p in valid)
    nnadapter = ""
    if properties is not None:
        nnadapter = _NNADAPTER.format(device=NNADAPTER_DEVICE, properties=joined(properties))
    return [ScriptPart(_HEAD + LEGACY_OP + _RUN.format(places=spelled, nnadapter=nnadapter))]
