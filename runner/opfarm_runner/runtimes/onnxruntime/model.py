"""Building an ONNX model from an expression such as `op.ReduceSum(x, axes, keepdims=0)`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from opfarm_runner.protocol import Array, Call
from opfarm_runner.runtime import COMMON_SCOPE, HarnessError, evaluate

OPSET = 21
IR_VERSION = 10


@dataclass(frozen=True)
class Value:
    name: str


@dataclass
class Model:
    proto: Any
    feed: dict[str, Array]

    @property
    def op_types(self) -> list[str]:
        return list(dict.fromkeys(node.op_type for node in self.proto.graph.node))

    @property
    def opset(self) -> int:
        return int(self.proto.opset_import[0].version)


class _Operators:
    """The `op` of an expression: calling any attribute appends a node of that type."""

    def __init__(self, feed: dict[str, Array]) -> None:
        self.feed = feed
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getattr__(self, op_type: str) -> Any:
        return partial(self._append, op_type)

    def _append(self, op_type: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        results = [Value(f"{op_type}.{len(self.nodes)}.{i}") for i in range(outputs)]
        # A provider passes over a node whose inputs are all constants, so feed those.
        feed = not any(isinstance(argument, Value) for argument in inputs)
        names = [self._name_of(argument, feed) for argument in inputs]
        for name, value in attributes.items():
            attributes[name] = _tensor("", value) if isinstance(value, np.ndarray) else value
        node = helper.make_node(op_type, names, [result.name for result in results], **attributes)
        self.nodes.append(node)
        return results[0] if outputs == 1 else results

    def _name_of(self, argument: Any, feed: bool) -> str:
        if argument is None:
            return ""
        if isinstance(argument, Value):
            return argument.name
        name = f"constant.{len(self.constants) + len(self.feed)}"
        if feed:
            self.feed[name] = np.asarray(argument)
        else:
            self.constants.append(_tensor(name, np.asarray(argument)))
        return name


def build(call: Call, preferred_opset: int) -> Model:
    """The call as a model, in `preferred_opset` if its nodes are valid there."""
    op = _Operators({name: x for name, x in call.inputs.items() if name not in call.host})
    inputs = {**call.inputs, **{name: Value(name) for name in op.feed}}
    try:
        outputs = [output.name for output in evaluate(call, {**COMMON_SCOPE, "op": op}, inputs)]
    except Exception as error:  # no kernel has run yet
        raise HarnessError(f"{call.expression} does not make a model: {error}") from error
    graph = helper.make_graph(
        op.nodes,
        "call",
        [helper.make_tensor_value_info(n, element_type(x), x.shape) for n, x in op.feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        op.constants,
    )
    opsets = (preferred_opset, *range(OPSET, onnx.defs.onnx_opset_version() + 1))
    opset = next((opset for opset in opsets if _are_valid(op.nodes, opset)), OPSET)
    imports = [helper.make_opsetid("", opset)]
    return Model(helper.make_model(graph, opset_imports=imports, ir_version=IR_VERSION), op.feed)


def element_type(array: Array) -> int:
    if array.dtype == np.uint16:
        return int(TensorProto.BFLOAT16)
    return int(helper.np_dtype_to_tensor_dtype(array.dtype))


def _tensor(name: str, array: Array) -> Any:
    dims, raw = array.shape, array.tobytes()
    return TensorProto(name=name, data_type=element_type(array), dims=dims, raw_data=raw)


def _are_valid(nodes: list[Any], opset: int) -> bool:
    context = onnx.checker.C.CheckerContext()
    context.ir_version = IR_VERSION
    context.opset_imports = {"": opset}
    try:
        for node in nodes:
            onnx.checker.check_node(node, context)
    except onnx.checker.ValidationError:
        return False
    return True
