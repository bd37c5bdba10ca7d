import numpy as np

from opfarm_ops import authoring as ops

OPS = [
    ops.unary(
        "squared_relu",
        lambda x, gain=1.0: gain * np.maximum(x, 0) ** 2,
        derivative=lambda x, gain: 2 * gain * np.maximum(x, 0),
        attributes={"gain": [0.5, 2.0]},
        dtypes=(ops.DType.FLOAT32,),
        libraries={"paddle": "libsquared_relu.so"},
        paddle="paddle._C_ops._run_custom_op('squared_relu', x, gain)",
    )
]
