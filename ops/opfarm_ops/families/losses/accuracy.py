"""The share of rows whose label is among the classes that `topk` chose."""

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, index, normal, smoke
from opfarm_ops.families.tiling import large


def _accuracy(x: Array, indices: Array, label: Array) -> list[Array]:
    """The share, and the two counts. The scores `x` only choose the kernel's dtype."""
    ops.require(x.ndim == 2 and x.shape == indices.shape, "a class for each score")
    ops.require(len(x) and label.shape == (len(x), 1) and label.min() >= 0, "a label for each row")
    correct = (indices == label).any(1).sum()
    return [np.array(correct / len(x)), np.array(correct, np.int32), np.array(len(x), np.int32)]


def _samples(dtype: DType) -> Samples:
    def call(rows: int, k: int, classes: int) -> dict[str, ops.Tensor]:
        chosen = index(classes)
        return {"x": normal[rows, k], "indices": chosen[rows, k], "label": chosen[rows, 1]}

    yield smoke(**call(37, 3, 7))
    yield from (core(**call(*each)) for each in ((1, 1, 1), (64, 1, 2), (9, 17, 2), (5, 2, 2**20)))
    if dtype is DType.FLOAT32:
        yield from (broad(**call(rows, 5, 10)) for rows in ops.LENGTHS[::3])
    # Past 2,048 a count that is kept in float16 stops growing.
    yield broad(**call(5000, 2, 2))
    yield large(dtype)(**call(ops.LONG, 1, 2))


OPS = [
    ops.Op(
        "accuracy",
        _accuracy,
        _samples,
        dtypes=(DType.FLOAT16, *ops.WIDE_FLOATS),
        result=(DType.FLOAT32, None, None),
        paddle="paddle._C_ops.accuracy(x, indices, label)",
        legacy=(
            "legacy('accuracy', {'Out': x, 'Indices': indices, 'Label': label},"
            " dict.fromkeys(['Accuracy', 'Correct', 'Total']))"
        ),
        lite=ops.NO_CALL,
    )
]
