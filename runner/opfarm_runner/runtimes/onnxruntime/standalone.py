"""An ONNX Runtime call, such as `op.Sqrt(x)`, as both the runner and a script make it."""

from __future__ import annotations

import ctypes
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from onnx import TensorProto, helper

from opfarm_runner.declarations import Declared, check_declared
from opfarm_runner.standalone import Array, Arrays, Function, Layouts, Names, as_list

OPSET = 21
IR_VERSION = 10


def run_graph(
    call: Function,
    inputs: Arrays,
    host: Names = (),
    strided: Layouts = {},
    *,
    provider: tuple[str, Any],
    preferred_opset: int,
) -> list[Array]:
    model, feed = build(call, inputs, host, preferred_opset)
    session = open_session(model, provider)
    outputs = execute(session, feed)
    check_declared(declared_by(session, outputs), outputs)
    return outputs


def declared_by(session: Any, outputs: list[Array]) -> Declared:
    """The inferred types. A shape that was not inferred reads as that of a scalar."""
    declared = []
    for value, y in zip(session.get_outputs(), outputs):
        element = TensorProto.DataType.Value(value.type.removeprefix("tensor(")[:-1].upper())
        is_as_stored = element == element_type(y)
        dtype = y.dtype.name if is_as_stored else helper.tensor_dtype_to_np_dtype(element).name
        shape = [extent if isinstance(extent, int) else -1 for extent in value.shape]
        declared.append((dtype, shape or y.shape))
    return declared


@dataclass(frozen=True)
class Value:
    name: str


class Operators:
    """Calling any attribute appends a node of that type."""

    def start(self, feed: dict[str, Array]) -> None:
        self.feed = feed
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, op_type: str) -> Any:
        return partial(self.append, op_type)

    def append(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        results = [Value(f"{op_type}.{len(self.nodes)}.{i}") for i in range(outputs)]
        # A provider passes over a node whose inputs are all constants, so feed those.
        is_fed = not any(isinstance(argument, Value) for argument in inputs)
        names = [self.name_of(argument, is_fed) for argument in inputs]
        for name, value in attributes.items():
            attributes[name] = to_proto("", value) if isinstance(value, np.ndarray) else value
        node = helper.make_node(op_type, names, [result.name for result in results], **attributes)
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def name_of(self, argument: Any, is_fed: bool) -> str:
        if argument is None:
            return ""
        if isinstance(argument, Value):
            return argument.name
        name = f"constant.{len(self.constants) + len(self.feed)}"
        if is_fed:
            self.feed[name] = np.asarray(argument)
        else:
            self.constants.append(to_proto(name, np.asarray(argument)))
        return name


op = Operators()


def build(call: Function, inputs: Arrays, host: Names, preferred_opset: int) -> tuple[Any, Arrays]:
    """The call as a model, in `preferred_opset` if its nodes are valid there, and its feed."""
    op.start({name: x for name, x in inputs.items() if name not in host})
    outputs = as_list(call(**{**inputs, **{name: Value(name) for name in op.feed}}))
    graph = helper.make_graph(
        op.nodes,
        "call",
        [helper.make_tensor_value_info(n, element_type(x), x.shape) for n, x in op.feed.items()],
        [helper.make_empty_tensor_value_info(output.name) for output in outputs],
        op.constants,
    )
    opsets = (preferred_opset, *range(OPSET, onnx.defs.onnx_opset_version() + 1))
    opset = next((opset for opset in opsets if are_valid(op.nodes, opset)), OPSET)
    imports = [helper.make_opsetid("", opset)]
    return helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION), op.feed


def open_session(model: Any, provider: tuple[str, Any]) -> Any:
    options = ort.SessionOptions()
    # Folding and fusing would test other kernels than the call's.
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.enable_cpu_mem_arena = False  # so that each output starts out dirty
    if provider[0] != "CPUExecutionProvider":
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    return ort.InferenceSession(model.SerializeToString(), options, [provider], enable_fallback=0)


def execute(session: Any, feed: Arrays) -> list[Array]:
    session.disable_fallback()
    wrap = ort.OrtValue.ortvalue_from_numpy_with_onnx_type
    values = {name: wrap(array, element_type(array)) for name, array in feed.items()}
    return [to_host(value) for value in session.run_with_ort_values(None, values)]


def to_host(value: Any) -> Array:
    if value.element_type() != TensorProto.BFLOAT16:
        return np.array(value.numpy())
    bits = ctypes.string_at(value.data_ptr(), 2 * math.prod(value.shape()))
    return np.frombuffer(bits, np.uint16).reshape(value.shape())


def element_type(array: Array) -> Any:
    if array.dtype == np.uint16:  # it holds bfloat16's bits
        return TensorProto.BFLOAT16
    return helper.np_dtype_to_tensor_dtype(array.dtype)


def to_proto(name: str, array: Array) -> Any:
    dims, raw = array.shape, array.tobytes()
    return TensorProto(name=name, data_type=element_type(array), dims=dims, raw_data=raw)


def are_valid(nodes: list[Any], opset: int) -> bool:
    context = onnx.checker.C.CheckerContext()
    context.ir_version = IR_VERSION
    context.opset_imports = {"": opset}
    try:
        for node in nodes:
            onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError:
        return False
    return True
