"""Where Paddle's old static graph departs from its API. These rows are part of Paddle's table."""

from typing import Any

from opfarm_ops.arguments import Tensor, tensors_in
from opfarm_ops.binding import Formula
from opfarm_ops.declaration import Spelling
from opfarm_ops.dtypes import INTEGERS
from opfarm_ops.quirks.rules import quirk, refused
from opfarm_ops.vocabulary import DType

# Paddle 3.2 began to move functions of its API into C++, where they take no variable of the old
# IR. Their operators remain, so these releases call the operators.
WITHOUT_API = "paddle:legacy>=3.2"
# The numbers of the old IR's `VarType`.
_INDEX_TYPES = {DType.INT32: 2, DType.INT64: 3}


def _unary(operator: str, attributes: str = "") -> str:
    return f"legacy({operator!r}, {{'X': x}}, {attributes})"


def _binary(operator: str, attributes: str = "") -> Formula:
    """Only the API turns a Python number into a tensor, and promotes two dtypes."""

    def spelling(x: Any, y: Any) -> str | None:
        are_alike = isinstance(x, Tensor) and isinstance(y, Tensor) and x.dtype == y.dtype
        return f"legacy({operator!r}, {{'X': x, 'Y': y}}, {attributes})" if are_alike else None

    return spelling


def _axes(axis: Any) -> list[int] | None:
    if any(tensors_in({"axis": axis})):
        return None
    return [] if axis is None else [axis] if isinstance(axis, int) else list(axis)


def _reduction(operator: str, axes: str = "dim", keeps: str = "keep_dim") -> Formula:
    def spelling(axis: Any) -> str | None:
        if (listed := _axes(axis)) is None:
            return None
        return _unary(operator, f"{axes}={listed}, {keeps}=keepdim, reduce_all={not listed}")

    return spelling


def _position(operator: str) -> Formula:
    def spelling(axis: Any, to: DType) -> str | None:
        if isinstance(axis, Tensor) or to not in _INDEX_TYPES:
            return None
        along = f"axis={axis or 0}, flatten={axis is None}"
        return _unary(operator, f"{along}, keepdims=keepdim, dtype={_INDEX_TYPES[to]}")

    return spelling


def _roll(shifts: Any, axis: Any) -> str | None:
    steps = _axes(shifts)
    return None if steps is None else _unary("roll", f"shifts={steps}, axis={_axes(axis)}")


_SAME_NAME = """abs acos acosh asin atanh ceil cos cosh exp expm1 floor log log10 log1p log2
    logical_not sigmoid sign sin sinh sqrt squared_l2_norm tanh"""
OPERATORS: dict[str, Spelling] = {
    **{name: _unary(name) for name in _SAME_NAME.split()},
    **{name: _unary(f"{name}_v2") for name in ("isfinite", "isinf", "isnan")},
    **{name: _binary(name) for name in ("bmm", "dot", "greater_than", "solve")},
    **{name: _binary(name) for name in ("logical_and", "logical_or", "logical_xor")},
    **{name: _reduction(f"reduce_{name}") for name in ("all", "amax", "amin", "any", "sum")},
    "argmax": _position("arg_max"),
    "argmin": _position("arg_min"),
    "diagonal": "legacy('diagonal', {'Input': x}, offset=offset, axis1=axis1, axis2=axis2)",
    "expand_as": "legacy('expand_as_v2', {'X': x, 'Y': y}, target_shape=list(y.shape))",
    "gelu": _unary("gelu", "approximate=approximate in (True, 'tanh')"),
    "grid_sample": (
        "legacy('grid_sampler', {'X': x, 'Grid': grid}, mode=mode, padding_mode=padding_mode,"
        " align_corners=align_corners)"
    ),
    "logsumexp": _reduction("logsumexp", "axis", "keepdim"),
    "matmul": _binary("matmul_v2", "trans_x=transpose_x, trans_y=transpose_y"),
    "maximum": _binary("elementwise_max"),
    "minimum": _binary("elementwise_min"),
    "roll": _roll,
    "round": _unary("round", "decimals=decimals"),
    "softplus": _unary("softplus", "beta=float(beta), threshold=float(threshold)"),
    "swiglu": lambda y: f"legacy('swiglu', {{'x': x, 'y': {'y' if y else []}}})",
    "tril": _unary("tril_triu", "diagonal=diagonal, lower=True"),
    "triu": _unary("tril_triu", "diagonal=diagonal, lower=False"),
}


def _is_empty(**arguments: Any) -> bool:
    shape = arguments.get("shape")
    has_zero = isinstance(shape, list | tuple) and 0 in shape
    return has_zero or any(not tensor.size for _, tensor in tensors_in(arguments))


QUIRKS = [
    quirk(
        "batch_norm expand gcd lcm pinv put_along_axis setitem take_along_axis",
        "the old IR's checks of shapes refuse an extent of 0",
        _is_empty,
        on="paddle:legacy",
        may_raise=True,
    ),
    quirk(
        "batch_norm",
        "the old operator's gradient wants both a weight and a bias",
        lambda wrt, weight, bias: (
            wrt and not (weight and bias and ("weight" in wrt) == ("bias" in wrt))
        ),
        on="paddle:legacy",
        may_raise=True,
    ),
    refused(
        "sum",
        "only the API widens the sum of integers",
        lambda dtype: dtype in (DType.BOOL, *INTEGERS),
        on=WITHOUT_API,
    ),
    refused("rms_norm", "the function came after the old IR", on="paddle:legacy"),
    refused("squared_l2_norm", "it has no function that appends it", on="paddle:legacy<3.2"),
]
