"""Paddle's old operator `norm`. Unlike `normalize`, it adds its epsilon under the root."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import OMITTED, Array, DType, Samples, broad, core, normal, smoke
from opfarm_ops.families.layers import model_op, sum_scale
from opfarm_ops.families.normalization.vector_norms import Direction
from opfarm_ops.families.tiling import few_addends, large


@dataclass(frozen=True)
class _UnitVectors(Direction):
    p: float = field(default=2, init=False)
    epsilon: float = 1e-10

    @cached_property
    def length(self) -> Array:
        return np.asarray(np.sqrt(np.square(self.x).sum(self.axis, keepdims=True) + self.epsilon))

    def slopes(self) -> Array:
        return self.output()

    def relative_error(self, dtype: DType) -> Array:
        """The attribute `epsilon` is a float32, in any dtype."""
        attribute = self.epsilon / self.length**2 * ops.single_precision(dtype)
        return np.asarray(2 + sum_scale(np.square(self.output()), self.axis, dtype) / 2 + attribute)


def _samples(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37], epsilon=0.0)
    for axis in (0, OMITTED, -1):
        yield from (core(x=normal[3, 4, 5], axis=axis, epsilon=each) for each in (OMITTED, 0.75))
    yield from (core(x=ops.nonzero[shape], axis=-1) for shape in ((5,), (3, 1), ops.HIGH_RANK[1]))
    yield core(x=ops.const(0)[2, 5], epsilon=2**-10)
    yield core(x=normal[0, 3])
    yield from (broad(x=ops.nonzero[2, length], epsilon=0.0) for length in ops.LENGTHS[::2])
    yield large(dtype)(x=few_addends(ops.LONG, dtype)[2, ops.LONG])
    yield large(dtype)(x=normal[40, 8, 256])


OPS = [
    model_op(
        "unit_norm",
        _UnitVectors,
        _samples,
        ("x",),
        "the length is the root of a sum, and the gradient's two terms cancel",
        paddle="paddle._C_ops.norm(x, axis, epsilon, False)[0]",
        legacy="legacy('norm', {'X': x}, axis=axis, epsilon=epsilon)",
        lite=ops.NO_CALL,
        onnx=lambda epsilon: None if epsilon else "op.LpNormalization(x, axis=axis, p=2)",
        kernels=("norm",),
    )
]
