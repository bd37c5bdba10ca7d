"""A Paddle-Lite call, as both the runner and a script make it."""

from __future__ import annotations

import platform
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddlelite import lite

from opfarm_runner.runtimes.paddle.standalone import build, old_static_mode
from opfarm_runner.standalone import Array, Arrays, Function, Layouts, Names, write_back


def run_graph(
    call: Function, inputs: Arrays, host: Names = (), strided: Layouts = {}, *, nnadapter: str
) -> list[Array]:
    with tempfile.TemporaryDirectory() as folder:
        feed = write_model(call, inputs, host, folder)
        predictor = load_model(folder, nnadapter)
    outputs, after = execute(predictor, feed)
    write_back(inputs, after)
    return outputs


def write_model(call: Function, inputs: Arrays, host: Names, folder: str) -> Any:
    """Paddle writes a model that holds only the call. Gives the arrays to feed it."""
    with old_static_mode():
        graph = build(call, inputs, host)
        paddle.static.io.prepend_feed_ops(graph.program, list(graph.feed))
        paddle.static.io.append_fetch_ops(graph.program, [y.name for y in graph.outputs])
        Path(folder, "__model__").write_bytes(graph.program.desc.serialize_to_string())
    return graph.feed


def load_model(folder: str, nnadapter: str) -> Any:
    """For an Ascend chip if `nnadapter` holds its properties, else for the CPU."""
    cpu = lite.TargetType.X86 if platform.machine() == "x86_64" else lite.TargetType.ARM
    types = lite.PrecisionType
    places = [lite.Place(cpu, precision) for precision in (types.FP32, types.INT32, types.INT64)]
    places.append(lite.Place(lite.TargetType.Host, types.FP32))
    config = lite.CxxConfig()
    config.set_model_dir(folder)
    if nnadapter:
        places.insert(0, lite.Place(lite.TargetType.NNAdapter, types.FP32))
        config.set_nnadapter_device_names(["huawei_ascend_npu"])
        config.set_nnadapter_context_properties(nnadapter)
    config.set_valid_places(places)
    return lite.create_paddle_predictor(config)


def execute(predictor: Any, feed: Arrays) -> tuple[list[Array], Arrays]:
    """The outputs, and the inputs as the run left them."""
    for i, array in enumerate(feed.values()):
        predictor.get_input(i).from_numpy(array)
    predictor.run()
    outputs = [to_host(predictor.get_output(i)) for i in range(len(predictor.get_output_names()))]
    return outputs, {name: to_host(predictor.get_input(i)) for i, name in enumerate(feed)}


def to_host(tensor: Any) -> Array:
    """Lite's binding gives a bool tensor the strides of 4-byte elements."""
    view = tensor.numpy()
    strides = np.empty(view.shape, view.dtype).strides
    return np.array(np.lib.stride_tricks.as_strided(view, strides=strides))
