"""Roots, powers, exponentials and logarithms."""

import numpy as np

from opfarm_ops.domains import positive
from opfarm_ops.dtypes import REALS
from opfarm_ops.families.elementwise.family import unary

OPS = [
    unary(
        "rsqrt",
        lambda x: 1 / np.sqrt(x),
        positive,
        derivative=lambda x, out: -0.5 * out / x,
        dtypes=REALS,
        promotes=True,
        paddle="paddle.rsqrt(x)",
        legacy="paddle.rsqrt(x)",
        lite="paddle.rsqrt(x)",
        torch="torch.rsqrt(x)",
        onnx="op.Reciprocal(op.Sqrt(x))",
    ),
]
