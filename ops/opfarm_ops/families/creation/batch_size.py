"""A filled tensor that takes one of its extents from another tensor."""

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, normal, smoke
from opfarm_ops.families import tiling


def _filled(
    x: Array, shape: list[int], fill_value: float, input_axis: int = 0, output_axis: int = 0
) -> Array:
    ops.require(min(input_axis, output_axis) >= 0, "axes that count from the start")
    extents = list(shape)
    extents[output_axis] = x.shape[input_axis]
    return np.full(extents, fill_value, x.dtype)


def _samples(dtype: DType) -> Samples:
    plain, *others = ops.float_attributes(dtype)
    yield smoke(x=normal[3, 5], shape=[-1, 37], fill_value=plain)
    yield from (core(x=normal[3], shape=[-1, 11], fill_value=number) for number in others)
    for input_axis, output_axis in ((1, 0), (0, 2), (2, 1)):
        axes = {"input_axis": input_axis, "output_axis": output_axis}
        yield core(x=normal[2, 3, 4], shape=[5, 6, 7], fill_value=plain, **axes)
    yield from (broad(x=normal[rows, 2], shape=[-1], fill_value=plain) for rows in (0, 1, 257))
    yield tiling.large(dtype)(x=normal[2], shape=[-1, ops.LONG], fill_value=plain)


OPS = [
    ops.Op(
        "full_batch_size_like",
        _filled,
        _samples,
        dtypes=(DType.BOOL, *ops.COMMON_REALS),
        budget=ops.EXACT,
        paddle=(
            "paddle._C_ops.full_batch_size_like(x, shape, x.dtype, fill_value, input_axis,"
            " output_axis, paddle.framework._current_expected_place())"
        ),
        legacy=(
            "legacy('fill_constant_batch_size_like', {'Input': x}, shape=shape, dtype=x.dtype,"
            " str_value=repr(float(fill_value)), input_dim_idx=input_axis,"
            " output_dim_idx=output_axis)"
        ),
        lite=ops.NO_CALL,
        aliases=("fill_constant_batch_size_like",),
    )
]
