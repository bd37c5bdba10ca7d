"""reshape, whose target may hold -1, 0 and tensors."""

from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.shape_arguments import extent_forms, ints, is_plain, onnx_extents

_RESHAPES: tuple[tuple[ops.Shape, ops.Shape], ...] = (
    ((2, 60), (12, 10)),
    ((5, 25), (5, -1, 5)),
    ((10, 2, 6), (10, 0, 3, -1)),
    ((2, 3, 20), (0, 0, 20)),
    ((2, 3, 4, 5), (0, 0, -1)),
    ((6, 20), (0, -1)),
    ((2, 3, 4, 5), (-1,)),
    ((), (1,)),
    ((), (-1,)),
    ((), (1, 1)),
    ((1, 1), ()),
    ((0, 2), (2, 0)),
    ((0, 2, 3), (0, 6)),
    ((96,), (2, 1, 2, 2, 3, 2, 1, 2)),
    ((ops.LONG, 2), (2, -1)),
)
_BAD_TARGETS = ([-1, -1, 6], [-2, 12], [2, 3, 4, 0], [5, 5], [-1, 5])


def _reshapes(dtype: DType) -> Samples:
    yield smoke(x=normal[3, 37], shape=[37, -1])
    yield from (core(x=normal[source], shape=[*target]) for source, target in _RESHAPES)
    for at, (source, target) in enumerate(_RESHAPES):
        tier = core if at == 2 else broad
        yield from (tier(x=normal[source], shape=form) for form in extent_forms(target))
        yield broad(x=normal[source].strided, shape=[*target])
    yield from (core(x=values[6, 11], shape=[11, 6]) for values in ops.whole_range(dtype))
    yield from (invalid(x=normal[2, 3, 4], shape=target) for target in _BAD_TARGETS)
    yield from ops.large_samples(lambda x, rows: [{"x": x, "shape": [-1, rows]}], dtype)
    if dtype is DType.FLOAT32:
        calls = ops.odd_arguments({"x": normal[4, 6], "shape": [-1, 4]})
        yield from (ops.undefined(**arguments) for arguments in calls)
        yield from (ops.undefined(x=normal[0, 3], shape=each) for each in ([-1, 0], [2**32] * 2))


def _reshape(x: Array, shape: Any) -> Array:
    """A 0 copies the input's extent, unless the input is empty: then it means zero."""
    extents = [x.shape[axis] if n == 0 and x.size else n for axis, n in enumerate(ints(shape))]
    return x.reshape(extents)


def _torch_reshape(x: ops.Tensor, shape: Any) -> str | None:
    copies_an_extent = is_plain(shape) and 0 in shape and x.size
    return "torch.reshape(x, shape)" if is_plain(shape) and not copies_an_extent else None


def _onnx_reshape(x: ops.Tensor, shape: Any) -> str | None:
    extents = onnx_extents(shape)
    return extents and f"op.Reshape(x, {extents}, allowzero={int(not x.size)})"


OPS = ops.with_calls(
    ops.Op(
        "reshape",
        _reshape,
        _reshapes,
        dtypes=ops.ALL,
        budget=ops.EXACT,
        gradient={"x": lambda dy, x: dy.reshape(x.shape)},
        gradient_budget=ops.EXACT,
        gradient_dtypes=ops.INEXACT,
        legacy="paddle.reshape(x, shape)",
        lite="paddle.reshape(x, shape)",
        torch=_torch_reshape,
        onnx=_onnx_reshape,
        aliases=("reshape2",),
    ),
)
