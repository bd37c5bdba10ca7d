"""Slices along named axes. Their bounds count and clamp as Python's do."""

import itertools
from functools import partial
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import INT32_MAX, Array, Samples, broad, core, invalid, normal, smoke
from opfarm_ops.families.shape_arguments import ints, onnx_ints

# Along an axis of 7: inside, at and past each end, from the back, and empty.
_BOUNDS = ((0, 7), (2, 3), (-3, -1), (-1, 7), (1, 100), (-100, 4), (3, INT32_MAX), (3, 3), (5, 2))
_BACKWARD_BOUNDS = ((6, 0), (-1, -8), (5, -6), (100, 2), (4, -100), (0, -8), (3, -1), (2, 5))
_FAR_BOUNDS = (-100, -8, -7, -1, 0, 6, 7, 100)
# A kernel that keeps a bound in 32 bits reads these as small numbers.
_WIDE_BOUNDS = ((1, 2**32 + 3), (-(2**32) + 2, 5), (2**32, 7), (-(2**63), 2**63 - 1))


def _slices() -> Samples:
    yield smoke(x=normal[5, 37], axes=[0, 1], starts=[1, 2], ends=[4, -1])
    for at, (start, end) in enumerate(_BOUNDS):
        yield core(x=normal[7, 7, 7], axes=[at % 3], starts=[start], ends=[end])
    yield core(x=normal[4, 5, 6], axes=[2, 0], starts=[1, -3], ends=[5, 3])
    yield core(x=normal[4, 5, 6], axes=(-1, -2), starts=(1, 2), ends=(2, 3))
    yield core(x=normal[1], axes=[0], starts=[0], ends=[1])
    yield from (core(x=normal[0, 4], axes=[axis], starts=[0], ends=[2]) for axis in (0, 1))
    for shape in ops.HIGH_RANK[:2]:
        yield core(x=normal[shape], axes=[0, 4], starts=[1, 0], ends=[2, 1])
        yield broad(x=normal[shape], axes=[3], starts=[1], ends=[2])
    for start, end in itertools.product(_FAR_BOUNDS[::2], _FAR_BOUNDS[1::2]):
        yield broad(x=normal[2, 7], axes=[1], starts=[start], ends=[end])
    yield from (broad(x=normal[2, n + 3], axes=[1], starts=[1], ends=[n + 1]) for n in ops.SIZES)
    yield from (broad(x=normal[2, 7], axes=[1], starts=[a], ends=[b]) for a, b in _WIDE_BOUNDS)
    yield ops.undefined(x=normal[2, 7], axes=[1, 1], starts=[1, 4], ends=[3, 7])


def _strided_slices() -> Samples:
    yield smoke(x=normal[5, 37], axes=[0, 1], starts=[1, 2], ends=[4, -1], strides=[1, 3])
    for bounds, steps in ((_BOUNDS, (2, 1, 3, 9)), (_BACKWARD_BOUNDS, (-1, -2, -3, -9))):
        for (at, (start, end)), step in itertools.product(enumerate(bounds), steps):
            tier = core if step == steps[at % 3] else broad
            yield tier(x=normal[7, 7], axes=[at % 2], starts=[start], ends=[end], strides=[step])
    yield core(x=normal[4, 5, 6], axes=[2, 0], starts=[5, 0], ends=[0, 4], strides=[-2, 3])
    yield core(x=normal[4, 5, 6], axes=(-1, 1), starts=(1, 0), ends=(6, 5), strides=(2, 2))
    yield core(x=normal[0, 4], axes=[1], starts=[0], ends=[4], strides=[2])
    for shape in ops.HIGH_RANK[:2]:
        yield core(x=normal[shape], axes=[0, 4], starts=[1, 0], ends=[-3, 2], strides=[-1, 2])
    for n, step in zip(ops.SIZES, itertools.cycle((2, -2))):
        start, end = (0, 2 * n) if step > 0 else (-1, -2 * n - 1)
        yield broad(x=normal[2 * n], axes=[0], starts=[start], ends=[end], strides=[step])
    yield invalid(x=normal[4, 5], axes=[1], starts=[0], ends=[3], strides=[0])
    for (start, end), step in zip(_WIDE_BOUNDS, itertools.cycle((2, INT32_MAX))):
        yield broad(x=normal[2, 7], axes=[1], starts=[start], ends=[end], strides=[step])
        yield broad(x=normal[2, 7], axes=[1], starts=[end], ends=[start], strides=[-step])


def _large_slices(x: ops.Tensor, *steps: int) -> list[dict[str, Any]]:
    more = {"strides": [*steps]} if steps else {}
    return [{"x": x, "axes": [at], "starts": [1], "ends": [x.shape[at]], **more} for at in (0, 1)]


def _key(rank: int, axes: Any, starts: Any, ends: Any, strides: Any = None) -> tuple[slice, ...]:
    key = [slice(None)] * rank
    steps = [1] * len(axes) if strides is None else ints(strides)
    for axis, start, end, step in zip(axes, ints(starts), ints(ends), steps, strict=True):
        key[axis] = slice(start, end, step)
    return tuple(key)


def _strided_slice(x: Array, axes: Any, starts: Any, ends: Any, strides: Any) -> Array:
    return x[_key(x.ndim, axes, starts, ends, strides)]


def _torch_slice(axes: Any, starts: Any, ends: Any, strides: Any = None) -> str | None:
    steps = strides or [1] * len(axes)
    if min(steps) < 0:
        return None
    expression = "x"
    for bounds in zip(axes, starts, ends, steps, strict=True):
        expression = f"torch.ops.aten.slice({expression}, {', '.join(map(str, bounds))})"
    return expression


def _onnx_slice(axes: Any, starts: Any, ends: Any, strides: Any = None) -> str:
    inputs = (starts, ends, axes, strides) if strides else (starts, ends, axes)
    return f"op.Slice(x, {', '.join(map(onnx_ints, inputs))})"


_copying = partial(ops.copying, odd=ops.odd_arguments)
OPS = ops.with_calls(
    _copying(
        "slice",
        lambda x, axes, starts, ends: x[_key(x.ndim, axes, starts, ends)],
        _slices,
        tensor_attributes=("starts", "ends"),
        torch=_torch_slice,
        onnx=_onnx_slice,
        large=lambda x: _large_slices(x),
    ),
    _copying(
        "strided_slice",
        _strided_slice,
        _strided_slices,
        tensor_attributes=("starts", "ends", "strides"),
        torch=_torch_slice,
        onnx=_onnx_slice,
        kernels=("strided_slice", "strided_slice_raw"),
        large=lambda x: _large_slices(x, 2),
    ),
)
