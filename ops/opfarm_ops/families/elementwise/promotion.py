"""Operands of two dtypes, which Paddle and torch promote to one.

Such a case belongs to the cell of the promoted dtype, since that kernel does the work.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import DType, Samples, Tensor, broad, core, normal

# Pairs of dtypes, under the one that they are promoted to.
_PAIRS = {
    DType.INT16: [(DType.UINT8, DType.INT8)],
    DType.INT32: [(DType.INT32, DType.INT8), (DType.BOOL, DType.INT32)],
    DType.INT64: [(DType.INT64, DType.INT32), (DType.UINT8, DType.INT64)],
    DType.FLOAT16: [(DType.FLOAT16, DType.INT64)],
    DType.BFLOAT16: [(DType.INT32, DType.BFLOAT16)],
    DType.FLOAT32: [
        (DType.FLOAT32, DType.FLOAT16),
        (DType.FLOAT16, DType.BFLOAT16),
        (DType.INT64, DType.FLOAT32),
        (DType.FLOAT32, DType.BOOL),
    ],
    DType.FLOAT64: [(DType.FLOAT32, DType.FLOAT64), (DType.FLOAT64, DType.BFLOAT16)],
    DType.COMPLEX64: [(DType.COMPLEX64, DType.FLOAT32), (DType.INT32, DType.COMPLEX64)],
    DType.COMPLEX128: [(DType.FLOAT64, DType.COMPLEX64), (DType.COMPLEX128, DType.COMPLEX64)],
}
# A 0-D tensor does not widen one that has axes, unless it is of a higher kind.
_WIDER = {
    DType.INT8: DType.INT64,
    DType.INT32: DType.INT64,
    DType.FLOAT16: DType.FLOAT32,
    DType.BFLOAT16: DType.FLOAT32,
    DType.FLOAT32: DType.FLOAT64,
}
# Python numbers, and the tensors of a lower kind that they promote.
_NUMBERS: dict[DType, list[tuple[DType, complex]]] = {
    DType.FLOAT32: [(DType.INT32, 2.5), (DType.INT64, -0.5), (DType.UINT8, 2.0)],
    DType.COMPLEX64: [(DType.FLOAT32, 1.5 - 2j)],
    DType.COMPLEX128: [(DType.FLOAT64, 1.5 - 2j)],
}


def promoting(
    name: str,
    reference: ops.Formula,
    x: ops.Values = normal,
    y: ops.Values = normal,
    derivatives: Sequence[ops.Formula] = (),
    *,
    paddle_takes_0d: bool = True,
    **more: Any,
) -> ops.Op:
    """A binary op that promotes. Its `result` has the promoted dtype, unless it says otherwise.

    Paddle has the rule for 0-D tensors only in the ops that it lists as `support_promotion_ops`.
    """
    op = ops.binary(name, reference, x, y, derivatives, **{"result": lambda dtype: dtype, **more})
    confine = more.get("confine") or (lambda *_: None)

    def samples(dtype: DType) -> Samples:
        yield from op.samples(dtype)
        everyday = confine("x", None, dtype) or x, confine("y", None, dtype) or y
        yield from _two_tensors(*everyday, dtype, DType.BOOL in op.dtypes)
        yield from _with_numbers(*everyday, dtype, more.get("scalars", ()))

    unpromoted = ops.refused(
        "the runtime does not promote these operands",
        "",
        lambda x, y, dtype, target: (
            _is_mixed(x, y, dtype) and not _promotes(x, y, dtype, target, paddle_takes_0d)
        ),
    )
    return replace(op, samples=samples, conventions=(unpromoted, *op.conventions))


def _two_tensors(x: ops.Values, y: ops.Values, dtype: DType, takes_bool: bool) -> Samples:
    def held(tensor: Tensor, other: DType) -> Tensor:
        return tensor if other is dtype else tensor.of(other)

    for at, pair in enumerate(_PAIRS.get(dtype, ())):
        if takes_bool or DType.BOOL not in pair:
            yield (broad if at else core)(x=held(x[3, 37], pair[0]), y=held(y[3, 37], pair[1]))
            yield broad(x=held(x[5, 1], pair[1]), y=held(y[7], pair[0]))
    three = ops.const(3)[()]
    if wider := _WIDER.get(dtype):
        yield core(x=x[35], y=three.of(wider)).forward_only
        yield broad(x=three.of(wider), y=y[35]).forward_only
    if dtype in ops.FLOATS:
        yield broad(x=x[35], y=three.of(DType.INT64))
        yield broad(x=x[35].of(DType.INT32), y=ops.const(2.5)[()])


def _with_numbers(x: ops.Values, y: ops.Values, dtype: DType, scalars: Sequence[str]) -> Samples:
    tensors = {"x": x, "y": y}
    for at, (lower, number) in enumerate(_NUMBERS.get(dtype, ())):
        for name in scalars:
            operands = {each: values[67].of(lower) for each, values in tensors.items()}
            yield (broad if at else core)(**operands | {name: number})


def _dtypes(x: Any, y: Any, dtype: DType) -> Iterator[DType]:
    return (each.dtype or dtype for each in (x, y) if isinstance(each, Tensor))


def _is_mixed(x: Any, y: Any, dtype: DType) -> bool:
    return any(each is not dtype for each in _dtypes(x, y, dtype))


def _promotes(x: Any, y: Any, dtype: DType, target: ops.Target, paddle_takes_0d: bool) -> bool:
    if not ops.selects("paddle>=3", target) or ops.mode_named(target.mode).calls_legacy_ops:
        return target.runtime == "torch"
    if not (isinstance(x, Tensor) and isinstance(y, Tensor)):
        return True
    if not (x.ndim and y.ndim):
        return paddle_takes_0d
    return dtype in ops.COMPLEX or all(each in ops.FLOATS for each in _dtypes(x, y, dtype))
