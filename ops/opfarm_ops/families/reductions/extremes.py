"""The largest and smallest element of each slice, and where it is."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from opfarm_ops import authoring as ops
from opfarm_ops.authoring import Array, DType, core, invalid, normal
from opfarm_ops.families import axes
from opfarm_ops.families.slice_domains import to_compare
from opfarm_ops.families.slices import EXTREME_LAST, Slices, along_axes


def _with_nan(on: str, verify: ops.Formula) -> ops.Convention:
    return ops.Convention(
        "no document says whether NaN wins, is skipped, or hides the numbers before it",
        on=on,
        when=lambda x: any(word in x.values.text for word in (ops.specials.name, "nan")),
        verify=verify,
    )


def _some_element(got: Array, x: Array, axis: axes.Axis, out: Array) -> Iterator[ops.Claim]:
    rows = axes.as_rows(x, axis).reshape(*out.shape, -1)
    is_free = np.isnan(out) & ((rows == got[..., None]).any(-1) | np.isnan(rows).all(-1))
    yield ops.Claim(
        "out == the extreme, or an element beside NaN", got, np.where(is_free, got, out)
    )


def _some_index(got: Array, x: Array, axis: axes.Axis, out: Array) -> Iterator[ops.Claim]:
    yield ops.Claim("0 <= index < length", got, np.clip(got, 0, axes.length_of(x, axis) - 1))
    has_nan = np.isnan(axes.as_rows(x, axis)).any(-1).reshape(out.shape)
    yield ops.Claim("index == that of the extreme", got, np.where(has_nan, got, out))


def _whole_to_each(dy: Array, x: Array, axis: axes.Axis, out: Array) -> Any:
    return axes.aligned(dy, x, axis) * (x == axes.aligned(out, x, axis))


def _shared_by_ties(dy: Array, x: Array, axis: axes.Axis, out: Array) -> Any:
    return _whole_to_each(dy, x, axis, out) / axes.folded(
        np.sum, x == axes.aligned(out, x, axis), axis
    )


def _extreme(name: str, fold: ops.Formula, onnx: str, *conventions: ops.Convention) -> ops.Op:
    plain = name.removeprefix("a")

    def in_torch(axis: axes.Axis, keepdim: bool) -> str:
        """The extreme of a whole tensor has a kernel of its own."""
        is_whole = name == plain and axis is None and not keepdim
        return f"torch.{name}(x)" if is_whole else axes.torch_call(f"a{plain}")

    return along_axes(
        name,
        axes.folding(fold),
        Slices(ranges=to_compare, long=EXTREME_LAST, identity=False, longest_gradient=1025),
        dtypes=ops.REALS,
        budget=ops.SAME_VALUE,
        gradient={"x": _shared_by_ties},
        gradient_budget=ops.DERIVATIVE,
        conventions=[*conventions, _with_nan("onnxruntime paddle<3", _some_element)],
        torch=in_torch,
        onnx=axes.onnx_call(onnx),
        aliases=(f"reduce_{name}",),
        kernels=(name, f"{name}_raw"),
    )


def _position(name: str, find: ops.Formula, onnx: str) -> ops.Op:
    """The first of several equal extremes, or the first NaN."""

    def reference(
        x: Array,
        axis: axes.Axis = None,
        keepdim: bool = False,
        to: DType = DType.INT64,
        select_last_index: bool = False,
    ) -> Any:
        rows = axes.as_rows(x, axis)
        found = (
            rows.shape[-1] - 1 - find(rows[..., ::-1], -1) if select_last_index else find(rows, -1)
        )
        return np.reshape(found, axes.reduced_shape(x, axis, keepdim)).astype(ops.NUMPY[to])

    def in_onnx(axis: axes.Axis, keepdim: bool, select_last_index: bool) -> str | None:
        last = ", select_last_index=1" * select_last_index
        return None if axis is None else f"op.{onnx}(x, axis=axis, keepdims={keepdim:d}{last})"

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
                *(core(x=ops.TIES[9, 35], axis=at, select_last_index=True) for at in (0, 1)),
                invalid(x=normal[3, 0], axis=1),
            ],
        ),
        dtypes=ops.REALS,
        budget=ops.SAME_VALUE,
        conventions=[_with_nan("onnxruntime paddle", _some_index)],
        paddle=f"paddle.{name}(x, axis=axis, keepdim=keepdim, dtype=to)",
        torch=axes.torch_call(name),
        onnx=in_onnx,
        aliases=(name.replace("arg", "arg_"),),
    )


_WHOLE_TO_EACH = ops.Convention(
    "the docstring gives each tie the whole gradient, and newer releases share it",
    on="paddle",
    also_gradient={"x": _whole_to_each},
)

OPS = ops.with_calls(
    _extreme("max", np.max, "ReduceMax", _WHOLE_TO_EACH),
    _extreme("min", np.min, "ReduceMin", _WHOLE_TO_EACH),
    _extreme("amax", np.max, "ReduceMax"),
    _extreme("amin", np.min, "ReduceMin"),
    _position("argmax", np.argmax, "ArgMax"),
    _position("argmin", np.argmin, "ArgMin"),
)
