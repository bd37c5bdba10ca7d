"""An op file: everyday ops of the catalog, with only their small and valid samples.

A job can't choose cases by size, so this is how it gets 10,000 small ones.
"""

from collections.abc import Iterator
from dataclasses import replace

from opfarm_ops.arguments import tensors_in
from opfarm_ops.binding import Scope
from opfarm_ops.catalog import build_catalog
from opfarm_ops.declaration import Op
from opfarm_ops.dtypes import HALVES
from opfarm_ops.samples import Sample
from opfarm_ops.vocabulary import DType

_MOST_ELEMENTS = 1024
# Paddle gets all of these right. A failure would be confirmed and shrunk by the farm alone.
_NAMES = (
    *("add", "subtract", "multiply", "divide", "maximum", "minimum", "fmax", "fmin", "clip"),
    *("abs", "neg", "square", "rsqrt", "floor", "ceil", "sin", "cos", "atan", "tanh"),
    *("relu", "sigmoid", "less_than", "transpose", "concat", "sum", "mean"),
)


def _small(op: Op) -> Op:
    def samples(dtype: DType) -> Iterator[Sample]:
        for sample in Scope({}, {}, {"dtype": dtype, "variant": None})(op.samples):
            tensors = [tensor for _, tensor in tensors_in(sample.arguments)]
            is_small = sum(tensor.size for tensor in tensors) <= _MOST_ELEMENTS
            # Paddle gets some promotions from a half type wrong.
            if is_small and sample.is_valid and not any(each.dtype in HALVES for each in tensors):
                yield sample

    return replace(op, name=f"small_{op.name}", samples=samples, aliases=())


OPS = [_small(op) for op in build_catalog().ops.values() if op.name in _NAMES]
