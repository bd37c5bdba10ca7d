"""Gives a recorded tensor a layout of the catalog, and values that are valid in its call."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import Any

from opfarm_cli.tracing.readings import NotExpressedError
from opfarm_ops.arguments import Tensor, Values, tensors_in
from opfarm_ops.binding import Formula, Scope, as_list
from opfarm_ops.declaration import Op
from opfarm_ops.domains import given, index, integers, mask, normal, positive, uniform
from opfarm_ops.dtypes import INEXACT
from opfarm_ops.families.indexing.indices import coordinates, unique_index
from opfarm_ops.families.losses.class_samples import shares
from opfarm_ops.layouts import MAX_GAP, View
from opfarm_ops.vocabulary import CaseClass, DType
from opfarm_runner.tracing.records import HOST, TensorInfo

# The parameters of these generators hold for any shape. Those of others fit only their sample.
_FOR_ANY_SHAPE = ("normal", "uniform", "integers", "const", "ascending", "dominant", "definite")


class Usage:
    """How an op's own valid samples use each argument, in one dtype."""

    def __init__(self, op: Op, dtype: DType, variant: DType | None) -> None:
        self.kinds: dict[str, set[str]] = defaultdict(set)
        self.tensors: dict[str, list[Tensor]] = defaultdict(list)
        for sample in Scope({}, {}, {"dtype": dtype, "variant": variant})(op.samples):
            for name, argument in sample.arguments.items() if sample.is_valid else ():
                self.kinds[name].add(kind_of(argument))
                self.tensors[name] += [each for _, each in tensors_in({name: argument})]
        for name, default in op.defaults.items():
            self.kinds[name].add(kind_of(default))
        self.kinds = dict(self.kinds)

    def has_cells_dtype(self, name: str) -> bool:
        return any(each.dtype is None for each in self.tensors[name][:1])


usage_of = cache(Usage)


def usual_dtypes(op: Op) -> tuple[DType, DType | None]:
    """A cell's dtype and variant in which the op shows all its arguments."""
    dtype = DType.FLOAT32 if DType.FLOAT32 in op.dtypes else op.dtypes[0]
    return dtype, next(iter(op.variants), None)


def kind_of(argument: Any) -> str:
    if isinstance(argument, Tensor | TensorInfo):
        is_host = argument.is_host if isinstance(argument, Tensor) else argument.kind == HOST
        return "an array" if is_host else "a tensor"
    if isinstance(argument, list | tuple):
        has_tensors = any("tensor" in kind_of(each) for each in argument)
        return "a list of tensors" if has_tensors else "a list"
    return "None" if argument is None else "a single value"


def dtype_named(name: str) -> DType:
    if name not in tuple(DType):
        raise NotExpressedError(f"the catalog has no dtype {name}")
    return DType(name)


def strides_of(info: TensorInfo) -> tuple[int, ...]:
    return info.strides or tuple(math.prod(info.shape[at + 1 :]) for at in range(len(info.shape)))


def with_axes_swapped(info: TensorInfo, one: int, other: int) -> TensorInfo:
    shape, strides = list(info.shape), list(strides_of(info))
    for each in (shape, strides):
        each[one], each[other] = each[other], each[one]
    return TensorInfo(tuple(shape), info.dtype, tuple(strides), 0, info.needs_gradient, info.kind)


def view_of(info: TensorInfo) -> View | None:
    """A named layout where one fits, and otherwise the strides themselves."""
    shape, strides = info.shape, strides_of(info)

    def fits(view: View) -> bool:
        found = zip(view.strides(shape), strides, shape, strict=True)
        return all(ours == theirs or extent == 1 for ours, theirs, extent in found)

    if not math.prod(shape) or fits(View("offset", 0)):
        return View("offset", info.offset) if info.offset else None
    views = [View("transposed"), View("channels_last"), View("overlapped")]
    views += [View("expanded", axis) for axis in range(len(shape))]
    if len(shape) > 1 and 0 < (gap := strides[-2] - shape[-1]) <= MAX_GAP:
        views.append(View("padded", gap))
    if min(strides) >= 0:
        views.append(View("strides", strides))
    if view := next(filter(fits, views), None):
        return view
    raise NotExpressedError(f"the catalog has no layout with the strides {list(strides)}")


def _along_axis(x: TensorInfo, axis: Any = 0) -> Values:
    return index(x.shape[_number(axis)] if x.shape else 1)


def _number(axis: Any) -> int:
    return int(axis.numbers[0] if isinstance(axis, TensorInfo) and axis.numbers else axis or 0)


def _distinct_positions(extent: int, tensor: TensorInfo, axis: int = -1) -> Values:
    if tensor.shape and tensor.shape[axis] > extent:
        raise NotExpressedError("it writes to one place twice, which has no single right result")
    return unique_index(extent, axis)


def _labels(input: TensorInfo, tensor: TensorInfo, axis: int = 1) -> Values:
    axis = axis if len(input.shape) > 1 else 0
    return shares(axis) if tensor.dtype in INEXACT else index(input.shape[axis])


def _subscript(x: TensorInfo, key: Any, tensor: TensorInfo, value: Any = None) -> Values:
    if tensor.dtype == "bool":
        if isinstance(value, TensorInfo) and math.prod(value.shape) > 1:
            raise NotExpressedError("the shape of its value depends on the values of its mask")
        return mask
    parts = as_list(key)
    at = next(at for at, part in enumerate(parts) if part is tensor)
    after_ellipsis = any(part is ... for part in parts[:at])
    axes = sum(map(_axes_taken, parts[at:] if after_ellipsis else parts[:at]))
    extent = x.shape[-axes if after_ellipsis else axes]
    if not (isinstance(value, TensorInfo) and value.shape):
        return index(extent)
    if math.prod(tensor.shape) > extent or math.prod(tensor.shape) not in (1, *tensor.shape):
        raise NotExpressedError("no indices are known that would write to each place only once")
    return unique_index(extent, tensor.shape.index(max(tensor.shape)) if tensor.shape else -1)


def _axes_taken(part: Any) -> int:
    if isinstance(part, TensorInfo) and part.dtype == "bool":
        return len(part.shape)
    return 0 if part is None or isinstance(part, bool) else 1


def _places(x: TensorInfo, tensor: TensorInfo) -> Values:
    return coordinates(*x.shape[: tensor.shape[-1]])


# By op and argument, the values that depend on the call's other arguments.
_DEPENDENT: dict[str, Formula] = {
    "embedding.x": lambda weight: index(weight.shape[0]),
    "one_hot.x": lambda num_classes, result: integers(0, result.shape[-1] - 1),
    "gather.index": _along_axis,
    "index_select.index": _along_axis,
    "index_add.index": _along_axis,
    "take_along_axis.indices": _along_axis,
    "index_sample.index": lambda x: index(x.shape[1]),
    "put_along_axis.indices": lambda x, tensor, axis, reduce: (
        _distinct_positions(x.shape[axis], tensor, axis)
        if reduce == "assign"
        else index(x.shape[axis])
    ),
    "scatter.index": lambda x, tensor: _distinct_positions(x.shape[0], tensor, 0),
    "gather_nd.index": _places,
    "scatter_nd_add.index": _places,
    "getitem.key": _subscript,
    "setitem.key": _subscript,
    "index_put.indices": lambda x, indices, tensor, value, accumulate: _subscript(
        x, indices, tensor, None if accumulate else value
    ),
    "cross_entropy.label": _labels,
    "softmax_with_cross_entropy.label": _labels,
    "nll_loss.label": _labels,
    "cross_entropy.weight": lambda: positive,
    "nll_loss.weight": lambda: positive,
    "bincount.x": lambda result: index(result.shape[0]),
    "cross_entropy.input": lambda use_softmax: normal if use_softmax else uniform(0.01, 1),
}


def tensor_for(
    info: TensorInfo, name: str, op: Op, usage: Usage, arguments: Mapping[str, Any]
) -> Tensor:
    """`arguments` are the call's, with `dtype` and `result`."""
    if info.kind not in ("", HOST):
        raise NotExpressedError(f"the catalog has no {info.kind} tensors")
    dtype, samples = dtype_named(info.dtype), usage.tensors[name]
    is_own = dtype is arguments["dtype"] and any(each.dtype is None for each in samples)
    if not (is_own or op.elementwise or any(each.dtype is dtype for each in samples)):
        raise NotExpressedError(f"the catalog's {op.name} takes no {dtype} {name} in this dtype")
    if info.numbers is not None:
        values = given(*info.numbers)
    elif rule := _DEPENDENT.get(f"{op.name}.{name}"):
        values = Scope(arguments, op.defaults, {"tensor": info})(rule)
    else:
        values = _sampled_values(dtype, samples, is_own or op.elementwise, f"{op.name}'s {name}")
    tensor = values[info.shape].of(None if is_own else dtype)
    if info.kind == HOST:
        return tensor.host if "an array" in usage.kinds[name] and name != "key" else tensor
    return tensor.viewed(view_of(info))


def _sampled_values(dtype: DType, samples: list[Tensor], is_own: bool, what: str) -> Values:
    """An op's first samples have everyday values from its domain."""
    if is_own or dtype in INEXACT or dtype is DType.BOOL:
        for each in samples:
            is_alike = each.dtype is dtype or (is_own and each.dtype is None)
            is_general = not each.values.parameters or each.values.name in _FOR_ANY_SHAPE
            if is_alike and is_general and each.case_class is CaseClass.ORDINARY:
                return each.values
    raise NotExpressedError(f"no values are known that are valid for {what}")
