"""ONNX Runtime's traits and quirks."""

import numpy as np

from opfarm_ops.dtypes import BOOL, FLOATS, FORMATS
from opfarm_ops.quirks.rules import RuntimeTable, only_for, quirk, refused
from opfarm_ops.vocabulary import DType

# TensorProto.DataType in ONNX.
ONNX_TYPES = dict(zip(DType, (9, 2, 3, 5, 6, 7, 10, 16, 1, 11, 14, 15), strict=True))

_QUIRKS = [
    only_for("all any", BOOL),
    only_for("logsumexp", FLOATS),
    refused("all any", "no bools have no extreme", lambda x: not x.size),
    refused(
        "einsum",
        "an ellipsis has one rank in all operands",
        lambda equation, operands: (
            equation.startswith("...ij,") and operands[0].ndim != operands[1].ndim
        ),
    ),
    quirk("sum cumsum", "the result has the input's dtype", result=lambda dtype, to: to or dtype),
    quirk(
        "hardshrink softshrink",
        "ONNX documents 0 for whatever is beyond neither threshold",
        also=lambda out: np.where(np.isnan(out), 0, out),
    ),
    quirk(
        "clip",
        "ONNX documents that a missing bound is the largest finite value",
        lambda dtype: dtype in FLOATS,
        also=lambda out, dtype: np.clip(out, -FORMATS[dtype].max, FORMATS[dtype].max),
    ),
]
TABLE = RuntimeTable(
    "onnxruntime", _QUIRKS, has_gradients=False, dtype_source=lambda dtype: str(ONNX_TYPES[dtype])
)
