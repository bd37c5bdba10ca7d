"""Copies of one tensor, between host and device or on the device, and of several into a buffer."""

from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, Samples, broad, core, normal, smoke
from opfarm_ops.families import tiling

# A `dst_place_type`. Only `memcpy` obeys it, and Paddle 2's `memcpy_h2d` refuses a plug-in's.
_HOST = 0
_TO_HOST = f"legacy('memcpy_d2h', {{'X': x}}, dst_place_type={_HOST})"


def _tensors(dtype: DType) -> Samples:
    """A copy sees only a number of bytes, so few shapes are enough."""
    yield smoke(x=normal[3, 37])
    yield from (core(x=values[67]) for values in ops.whole_range(dtype))
    is_main = dtype is DType.FLOAT32
    yield from ((core if is_main else broad)(x=normal[shape]) for shape in ((), (1,), (0, 3)))
    lengths = ops.SIZES if dtype is DType.INT8 or is_main else ()
    yield from (broad(x=normal[length]) for length in lengths)
    yield tiling.huge(dtype)(x=normal[ops.MILLION])


def _copy(name: str, **more: Any) -> ops.Op:
    fields: dict[str, Any] = {"dtypes": ops.ALL, "budget": ops.EXACT, "lite": ops.NO_CALL}
    return ops.Op(name, lambda x: x, _tensors, **fields | more)


def _in_programs(template: str) -> ops.Formula:
    return lambda target: None if ops.mode_named(target.mode).has_eager_tensors else template


def _buffers(dtype: DType) -> Samples:
    parts = [normal[3, 5], normal[17], normal[2, 1, 4]]
    yield smoke(x=parts)
    yield from (core(x=parts, constant=number) for number in (0.0, -3.0))
    yield from (core(x=parts, align_size=size) for size in (-1, 64))
    yield core(x=parts, constant=7.0, align_size=256)
    yield from (core(x=[normal[shape]]) for shape in ((1,), ops.HIGH_RANK[1]))
    yield core(x=[normal[()], normal[3]])
    yield from (core(x=[values[67], values[5]]) for values in ops.whole_range(dtype))
    yield broad(x=[normal[length] for length in ops.LENGTHS])
    yield broad(x=[normal[length] for length in ops.LENGTHS], align_size=32)
    yield tiling.large(dtype)(x=[normal[3], normal[ops.LONG], normal[8192]])
    yield ops.undefined(x=[normal[3], normal[0]])


def _coalesce(
    x: list[Array], constant: float | None = None, align_size: int | None = None
) -> list[Array]:
    """The parts, and then their buffer. An aligned buffer is left out: each device pads its own."""
    ops.require(x and all(part.size for part in x), "at least one part, and none empty")
    parts = [part if constant is None else np.full_like(part, constant) for part in x]
    return parts if align_size else [*parts, np.concatenate(parts, axis=None)]


def _paddle_coalesce(constant: float | None, align_size: int | None) -> str:
    filling = f"{constant is None}, {constant is not None}, False, {constant or 0.0}"
    alignment = f"{bool(align_size)}, {align_size or -1}, -1"
    call = f"paddle._C_ops.coalesce_tensor(x, x[0].dtype, {filling}, {alignment}, [], [])"
    return f"{call}[0]" if align_size else f"(lambda parts, whole: [*parts, whole])(*{call})"


def _legacy_coalesce(constant: float | None, align_size: int | None) -> str:
    parts = "[paddle.assign(part) for part in x]"
    block = "paddle.static.default_main_program().global_block()"
    whole = f"'FusedOutput': {block}.create_var(dtype=x[0].dtype, shape=[-1])"
    wanted = "'Output': parts" if align_size else f"'Output': parts, {whole}"
    filling = f"copy_data={constant is None}, set_constant={constant is not None}"
    alignment = f"use_align={bool(align_size)}, align_size={align_size or -1}"
    attributes = f"dtype=x[0].dtype, {filling}, constant={constant or 0.0}, {alignment}"
    call = f"legacy('coalesce_tensor', {{'Input': parts}}, {{{wanted}}}, {attributes})"
    return f"(lambda parts: {call})({parts})"


# PIR folds a copy of an input into the feed, so that `memcpy_d2h` and `memcpy_h2d` never run there.
OPS = [
    _copy(
        "memcpy",
        paddle=_in_programs(f"paddle._C_ops.memcpy(x, {_HOST})"),
        legacy=f"legacy('memcpy', {{'X': x}}, dst_place_type={_HOST})",
    ),
    _copy(
        "memcpy_d2h",
        paddle=lambda target: (
            f"paddle._C_ops.memcpy_d2h(x, {_HOST})" if target.mode == "eager" else None
        ),
        legacy=_TO_HOST,
    ),
    _copy(
        "memcpy_h2d",
        # Eager mode would hand a host tensor to the CPU's kernel, so there it copies on the device.
        paddle=lambda target: (
            f"paddle._C_ops.memcpy_h2d(x, {_HOST})" if target.mode == "eager" else None
        ),
        legacy=f"legacy('memcpy_h2d', {{'X': {_TO_HOST}}}, dst_place_type={_HOST})",
    ),
    _copy(
        "c_identity",
        dtypes=ops.COMMON_REALS,
        paddle="paddle._C_ops.c_identity(x, 0, True, True)",
        legacy="legacy('c_identity', {'X': x})",
        conventions=[
            ops.Convention(
                "the CPU's kernel only says that it is not there", "paddle@cpu", may_raise=True
            )
        ],
    ),
    _copy(
        "npu_identity", dtypes=(DType.BOOL, *ops.REALS), paddle="paddle.incubate._npu_identity(x)"
    ),
    ops.Op(
        "coalesce_tensor",
        _coalesce,
        _buffers,
        dtypes=(DType.INT32, *ops.FLOATS),
        budget=ops.EXACT,
        paddle=_paddle_coalesce,
        legacy=_legacy_coalesce,
        lite=ops.NO_CALL,
    ),
]
