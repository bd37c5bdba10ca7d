"""Making a call with Paddle-Lite: Paddle writes a one-op model, which Lite optimises and runs."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import paddle
from paddlelite import lite

from opfarm_runner.protocol import Array, Call, Outcome, Status
from opfarm_runner.runtime import HarnessError, as_function, changed_inputs, ran_on_host
from opfarm_runner.runtimes.lite.standalone import execute, load_model, write_model
from opfarm_runner.runtimes.paddle.graph import SCOPE

_FEEDABLE = ("bool", "uint8", "int8", "int16", "int32", "int64", "float32", "float64")
_HARNESS_OPS = ("feed", "fetch", "io_copy", "io_copy_once")
_KERNEL_ATTRIBUTE = "__@kernel_type_attr@__"  # op/alias/target/precision/layout


class ExportError(Exception):
    """Paddle raised while it wrote the model, so Paddle-Lite never saw the call."""


def predict(call: Call, nnadapter: str) -> Outcome:
    """On the CPU, or through NNAdapter with these properties. It may abort the process."""
    with tempfile.TemporaryDirectory() as folder:
        feed = _export(call, folder)
        for array in feed.values():
            if array.dtype.name not in _FEEDABLE:
                return Outcome(Status.REFUSED_BY_API, message="Lite can't be fed this dtype")
        predictor = load_model(folder, nnadapter)
        picked = _picked_kernels(predictor, Path(folder, "optimised"))
    outcome = check_kernels(picked, feed, on_npu=bool(nnadapter))
    if outcome.status is not Status.OK:
        return outcome
    outcome.outputs, after = execute(predictor, feed)
    outcome.changed = changed_inputs(feed, after)
    return outcome


def _export(call: Call, folder: str) -> Any:
    try:
        return write_model(as_function(call, SCOPE), call.inputs, call.host, folder)
    except (HarnessError, NameError, MemoryError, OSError):
        raise
    except Exception as error:
        raise ExportError(f"Paddle cannot write this model: {error}") from error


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
    if not main:
        return Outcome(Status.NO_KERNEL, message="the optimised model holds no operator")
    # Lacking a kernel, Lite converts to float32, or hands float64 bytes to the float32 one.
    fitting = (str(int(lite.PrecisionType.Any)), str(int(lite.PrecisionType.FP64)))
    has_float64 = any(array.dtype == np.float64 for array in feed.values())
    if "calib" in names or (has_float64 and any(kernel[3] not in fitting for kernel in main)):
        return Outcome(Status.NO_KERNEL, message=f"no kernel of {kernels} takes this dtype")
    return Outcome(Status.OK, kernels=kernels)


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
