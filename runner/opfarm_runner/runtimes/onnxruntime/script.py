"""The part of a stand-alone script that makes an ONNX Runtime call as the runner does."""

# ruff: noqa: E501

from __future__ import annotations

from opfarm_runner.protocol import ScriptPart
from opfarm_runner.runtimes.onnxruntime.model import IR_VERSION, OPSET

_SCRIPT = """\
import ctypes

import numpy as np
import onnx
import onnxruntime as ort
from numpy import inf, nan
from onnx import helper

nodes, constants = [], []


def type_of(x):  # uint16 holds bfloat16's bits
    return onnx.TensorProto.BFLOAT16 if x.dtype == np.uint16 else helper.np_dtype_to_tensor_dtype(x.dtype)


def tensor(x, name=""):
    return onnx.TensorProto(name=name, data_type=type_of(x), dims=x.shape, raw_data=x.tobytes())


def name_of(argument):
    if argument is None or isinstance(argument, str):
        return argument or ""
    constants.append(tensor(np.asarray(argument), f"constant{{len(constants)}}"))
    return constants[-1].name


class Operators:
    def __getattr__(self, op_type):
        def append(*arguments, outputs=1, **attributes):
            results = [f"{{op_type}}{{len(nodes)}}_{{i}}" for i in range(outputs)]
            attributes = {{k: tensor(v) if isinstance(v, np.ndarray) else v for k, v in attributes.items()}}
            nodes.append(helper.make_node(op_type, list(map(name_of, arguments)), results, **attributes))
            return results[0] if outputs == 1 else results

        return append


op = Operators()


def run(call, inputs, host=(), strided=()):
    del nodes[:], constants[:]
    feed = {{name: x for name, x in inputs.items() if name not in host}}
    ys = call(**{{**inputs, **{{name: name for name in feed}}}})
    ys = [ys] if isinstance(ys, str) else list(ys)
    declared = [helper.make_tensor_value_info(name, type_of(x), x.shape) for name, x in feed.items()]
    graph = helper.make_graph(nodes, "call", declared, map(helper.make_empty_tensor_value_info, ys), constants)
    opset = next(v for v in {opsets} if all(onnx.defs.has(node.op_type, v) for node in nodes))
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version={ir_version})
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False
    session = ort.InferenceSession(model.SerializeToString(), options, [{provider}], enable_fallback=0)
    values = {{name: ort.OrtValue.ortvalue_from_numpy_with_onnx_type(x, type_of(x)) for name, x in feed.items()}}
    return [
        np.frombuffer(ctypes.string_at(y.data_ptr(), y.tensor_size_in_bytes()), np.uint16).reshape(y.shape())
        if y.element_type() == onnx.TensorProto.BFLOAT16
        else y.numpy()
        for y in session.run_with_ort_values(ys, values)
    ]
"""


def script_parts(provider: object, preferred_opset: int) -> list[ScriptPart]:
    newer = f"range({OPSET}, 99)"
    opsets = newer if preferred_opset == OPSET else f"({preferred_opset}, *{newer})"
    text = _SCRIPT.format(opsets=opsets, ir_version=IR_VERSION, provider=repr(provider))
    return [ScriptPart(text)]
