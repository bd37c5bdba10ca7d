"""Making a call with Paddle-Lite: Paddle writes a one-op model, which Lite optimises and runs."""

from __future__ import annotations

import platform
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddlelite import lite

from opfarm_runner.inputs import changed_inputs
from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import ran_on_host
from opfarm_runner.runtimes.paddle.graph import build, old_static_mode

NNADAPTER_DEVICE = "huawei_ascend_npu"

_FEEDABLE = ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64")
_HARNESS_OPS = ("feed", "fetch", "io_copy", "io_copy_once")
_KERNEL_ATTRIBUTE = "__@kernel_type_attr@__"  # op/alias/target/precision/layout


def places(on_npu: bool) -> list[tuple[str, str]]:
    """The targets and precisions that Lite may pick a kernel from, best first."""
    cpu = "X86" if platform.machine() == "x86_64" else "ARM"
    on_cpu = [(cpu, "FP32"), (cpu, "INT32"), (cpu, "INT64"), ("Host", "FP32")]
    return [("NNAdapter", "FP32"), *on_cpu] if on_npu else on_cpu


def predict(call: Call, properties: Mapping[str, str] | None) -> Outcome:
    """On the CPU, or through NNAdapter with these properties. It may abort the process."""
    with tempfile.TemporaryDirectory() as folder:
        feed = _write_model(call, Path(folder))
        for array in feed.values():
            if array.dtype.name not in _FEEDABLE:
                return Outcome(Status.REFUSED_BY_API, message="Lite can't be fed this dtype")
        predictor = lite.create_paddle_predictor(_config(folder, properties))
        picked = _picked_kernels(predictor, Path(folder, "optimised"))
    outcome = check_kernels(picked, feed, on_npu=properties is not None)
    if outcome.status is not Status.OK:
        return outcome
    for i, array in enumerate(feed.values()):
        predictor.get_input(i).from_numpy(array)
    predictor.run()
    count = len(predictor.get_output_names())
    outcome.outputs = [_read(predictor.get_output(i)) for i in range(count)]
    after = {name: _read(predictor.get_input(i)) for i, name in enumerate(feed)}
    outcome.changed = changed_inputs(feed, after)
    return outcome


def check_kernels(picked: list[list[str]], feed: Mapping[str, Array], on_npu: bool) -> Outcome:
    """Whether the kernels of each block of the optimised model are the device's, for the dtype."""
    main, *subgraphs = ([kernel.split("/") for kernel in block] for block in picked)
    names = list(dict.fromkeys(k[0] for block in (main, *subgraphs) for k in block))
    kernels = [name for name in names if name != "subgraph"]
    on_host = [kernel[0] for kernel in main if kernel[0] != "subgraph"]
    if on_npu:
        if on_host or not main:
            return ran_on_host(kernels, on_host or ["fetch"])
        return Outcome(Status.OK, kernels=kernels)
    # Lacking a kernel, Lite converts to float32, or hands float64 bytes to the float32 one.
    fitting = (str(int(lite.PrecisionType.Any)), str(int(lite.PrecisionType.FP64)))
    has_float64 = any(array.dtype == np.float64 for array in feed.values())
    if "calib" in names or (has_float64 and any(kernel[3] not in fitting for kernel in main)):
        return Outcome(Status.NO_KERNEL, message=f"no kernel of {kernels} takes this dtype")
    return Outcome(Status.OK, kernels=kernels)


def _read(tensor: Any) -> Array:
    """Lite's binding gives a bool tensor the strides of 4-byte elements."""
    view = tensor.numpy()
    strides = np.empty(view.shape, view.dtype).strides
    return np.array(np.lib.stride_tricks.as_strided(view, strides=strides))


def _write_model(call: Call, folder: Path) -> dict[str, Array]:
    with old_static_mode():
        graph = build(call)
        paddle.static.io.prepend_feed_ops(graph.program, list(graph.feed))
        paddle.static.io.append_fetch_ops(graph.program, [y.name for y in graph.outputs])
        (folder / "__model__").write_bytes(graph.program.desc.serialize_to_string())
    return graph.feed


def _config(folder: str, properties: Mapping[str, str] | None) -> Any:
    config = lite.CxxConfig()
    config.set_model_dir(folder)
    config.set_valid_places(
        [
            lite.Place(getattr(lite.TargetType, target), getattr(lite.PrecisionType, precision))
            for target, precision in places(on_npu=properties is not None)
        ]
    )
    if properties is not None:
        config.set_nnadapter_device_names([NNADAPTER_DEVICE])
        config.set_nnadapter_context_properties(joined(properties))
    return config


def joined(properties: Mapping[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in properties.items())


def _picked_kernels(predictor: Any, folder: Path) -> list[list[str]]:
    predictor.save_optimized_pb_model(str(folder))
    program = paddle.base.core.ProgramDesc((folder / "model").read_bytes())
    blocks = map(program.block, range(program.num_blocks()))
    return [
        [
            op.attr(_KERNEL_ATTRIBUTE) if op.has_attr(_KERNEL_ATTRIBUTE) else op.type()
            for op in map(block.op, range(block.op_size()))
            if op.type() not in _HARNESS_OPS
        ]
        for block in blocks
    ]
