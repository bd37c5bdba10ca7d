"""The largest and smallest element of each slice, and where it is."""

from typing import Any

import numpy as np

from opfarm_ops.binding import Formula
from opfarm_ops.budgets import DERIVATIVE, SAME_VALUE
from opfarm_ops.declaration import Convention, Op
from opfarm_ops.domains import normal
from opfarm_ops.dtypes import COMMON_REALS, NUMPY, REALS, Array
from opfarm_ops.families.conventions import rank_limit
from opfarm_ops.families.reductions.axes import (
    Axis,
    aligned,
    as_rows,
    folded,
    folding,
    onnx_call,
    paddle_call,
    reduced_shape,
    torch_call,
)
from opfarm_ops.families.reductions.domains import to_compare
from opfarm_ops.families.reductions.family import EXTREME_LAST, Slices, along_axes
from opfarm_ops.samples import core, invalid
from opfarm_ops.vocabulary import DType


def _nan_is_unspecified(on: str) -> Convention:
    return Convention(
        "whether NaN wins or is skipped is unspecified",
        on=on,
        unspecified=lambda x, axis, keepdim: folded(np.any, x != x, axis, keepdim),
    )


def _whole_to_each(dy: Array, x: Array, axis: Axis, out: Array) -> Any:
    return aligned(dy, x, axis) * (x == aligned(out, x, axis))


def _shared_by_ties(dy: Array, x: Array, axis: Axis, out: Array) -> Any:
    return _whole_to_each(dy, x, axis, out) / folded(np.sum, x == aligned(out, x, axis), axis)


def _extreme(name: str, fold: Formula, onnx: str, *conventions: Convention) -> Op:
    plain = name.removeprefix("a")
    return along_axes(
        name,
        folding(fold),
        Slices(ranges=to_compare, long=EXTREME_LAST, identity=False, longest_gradient=1025),
        dtypes=REALS if name == plain else COMMON_REALS,
        budget=SAME_VALUE,
        gradient={"x": _shared_by_ties},
        gradient_budget=DERIVATIVE,
        conventions=[*conventions, _nan_is_unspecified("onnxruntime paddle<3")],
        paddle=paddle_call(name),
        torch=torch_call(f"a{plain}"),
        onnx=onnx_call(onnx),
        aliases=(f"reduce_{name}",),
        kernels=(name, f"{name}_raw"),
    )


def _position(name: str, find: Formula, onnx: str) -> Op:
    """The first of several equal extremes, or the first NaN."""

    def reference(
        x: Array, axis: Axis = None, keepdim: bool = False, to: DType = DType.INT64
    ) -> Any:
        found = find(as_rows(x, axis), axis=-1)
        return np.reshape(found, reduced_shape(x, axis, keepdim)).astype(NUMPY[to])

    def in_onnx(axis: Axis, keepdim: bool) -> str | None:
        return None if axis is None else f"op.{onnx}(x, axis=axis, keepdims={int(keepdim)})"

    return along_axes(
        name,
        reference,
        Slices(
            ranges=to_compare,
            long=EXTREME_LAST,
            several_axes=False,
            identity=False,
            extra=lambda _: [
                core(x=normal[3, 35], axis=1, to=DType.INT32),
                core(x=normal[3, 35], keepdim=True, to=DType.INT32),
                invalid(x=normal[3, 0], axis=1),
            ],
        ),
        dtypes=REALS,
        budget=SAME_VALUE,
        conventions=[_nan_is_unspecified("onnxruntime paddle"), rank_limit(6)],
        paddle=paddle_call(name, "dtype=to"),
        torch=torch_call(name),
        onnx=in_onnx,
        aliases=(name.replace("arg", "arg_"),),
        kernels=(name,),
    )


_WHOLE_TO_EACH = Convention(
    "the docstring gives each tie the whole gradient, and newer releases share it",
    on="paddle",
    also_gradient={"x": _whole_to_each},
)

OPS = [
    _extreme("max", np.max, "ReduceMax", _WHOLE_TO_EACH),
    _extreme("min", np.min, "ReduceMin", _WHOLE_TO_EACH),
    _extreme("amax", np.max, "ReduceMax", rank_limit(4)),
    _extreme("amin", np.min, "ReduceMin", rank_limit(4)),
    _position("argmax", np.argmax, "ArgMax"),
    _position("argmin", np.argmin, "ArgMin"),
]
