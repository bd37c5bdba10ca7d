"""The references against the examples that come with ONNX's own specification."""

import ast
import importlib

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node as node_cases

from opfarm_ops.binding import Scope
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.dtypes import widen
from opfarm_ops.quirks.onnxruntime import ONNX_TYPES
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType

# Each example module runs as it is imported, so only these are loaded.
MODULES = (
    "abs acos acosh asin asinh atan atanh ceil celu cos cosh elu erf exp floor hardsigmoid "
    "hardswish isnan leakyrelu log mish neg reciprocal relu round selu sigmoid sign sin sinh "
    "softplus softsign sqrt tan tanh thresholdedrelu max min and_ or_ xor not_ bitwiseand bitwiseor"
)


def onnx_call_of(op):
    """A bitwise op's call depends on whether its operands are tensors."""
    if op.name in ("bitwise_and", "bitwise_or"):
        case = case_from_id(f"{op.name}:int32(x=normal[2],y=normal[2])", load_catalog())
        return case.call_on(Target("onnxruntime", "graph"))
    return op.onnx if isinstance(op.onnx, str) else None


def single_node_calls():
    """ONNX op type -> our op, and our argument for each ONNX input and attribute."""
    calls = {}
    for op in load_catalog().ops.values():
        if op.elementwise and (text := onnx_call_of(op)):
            call = ast.parse(text, mode="eval").body
            parts = [*call.args, *(keyword.value for keyword in call.keywords)]
            if all(isinstance(part, ast.Name) for part in parts):
                attributes = {keyword.arg: keyword.value.id for keyword in call.keywords}
                calls[call.func.attr] = op, [arg.id for arg in call.args], attributes
    return calls


@pytest.mark.filterwarnings("ignore")
def test_the_references_give_the_results_of_the_onnx_examples():
    for module in MODULES.split():
        importlib.import_module(f"{node_cases.__name__}.{module}")
    calls, checked = single_node_calls(), set()
    for example in node_cases._NodeTestCases:
        node = example.model.graph.node[0]
        if "expanded" in example.name or node.op_type not in calls:
            continue
        op, names, attributes = calls[node.op_type]
        [(inputs, [output])] = example.data_sets
        if len(inputs) != len(names) or output.dtype not in (np.float32, np.int32, bool):
            continue
        schema = onnx.defs.get_schema(node.op_type)
        given = {name: each.default_value for name, each in schema.attributes.items()}
        given |= {each.name: each for each in node.attribute}
        arguments = {name: widen(np.asarray(x)) for name, x in zip(names, inputs, strict=True)}
        arguments |= {ours: given[theirs].f for theirs, ours in attributes.items()}
        right = Scope(arguments, op.defaults, {})(op.reference)
        np.testing.assert_allclose(right, output, rtol=1e-5, atol=1e-6, err_msg=example.name)
        checked.add(op.name)
    assert len(checked) == len(MODULES.split())


def test_dtypes_have_the_codes_that_onnx_gives_them():
    for dtype in DType:
        assert onnx.helper.tensor_dtype_to_np_dtype(ONNX_TYPES[dtype]).name == dtype
