"""The arguments of a case: tensors described by their shape and values, and Python literals.

An argument's text is part of a case id, and `parse_argument` turns it back into the argument.
"""

import ast
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, TypeAlias

import numpy as np

from opfarm_ops.dtypes import COMPLEX, NUMPY, Array, real_of, round_to
from opfarm_ops.id_errors import advice
from opfarm_ops.layouts import STRIDED, VIEW_NAMES, View
from opfarm_ops.rng import Draw
from opfarm_ops.vocabulary import CaseClass, DType

Shape: TypeAlias = tuple[int, ...]
Arguments: TypeAlias = Mapping[str, Any]
Generator: TypeAlias = Callable[..., Any]

CLASS_ORDER = tuple(CaseClass)
_MOST_KEPT_ELEMENTS = 2048
_BY_NAME: dict[str, "Values"] = {}


@dataclass(frozen=True, eq=False)
class Values:
    """A named way to fill a tensor. Call it to set parameters, and index it with a shape."""

    name: str
    generate: Generator
    case_class: CaseClass | None
    dtype: DType | None
    whole: bool
    parameters: tuple[Any, ...] = ()

    def __call__(self, *parameters: Any) -> "Values":
        return replace(self, parameters=parameters)

    def __getitem__(self, shape: int | Shape | list[int]) -> "Tensor":
        extents = shape if isinstance(shape, tuple | list) else (shape,)
        if min(extents, default=0) < 0:
            raise ValueError(f"a tensor argument cannot have the shape {shape}")
        return Tensor(self, tuple(map(int, extents)), self.dtype)

    @cached_property
    def text(self) -> str:
        return self.name + (f"({','.join(map(text_of, self.parameters))})" * bool(self.parameters))


def values(
    case_class: CaseClass | None = CaseClass.ORDINARY,
    *,
    dtype: DType | None = None,
    whole: bool = False,
) -> Callable[[Generator], Values]:
    """Register `generator(draw, *parameters)` under its name, which case ids then hold.

    With no `case_class`, the parameters decide it. A complex tensor is drawn as two real ones,
    unless the generator makes it `whole`. A generator that changes needs a new name.
    """

    def register(generate: Generator) -> Values:
        name = generate.__name__
        known = _BY_NAME.get(name)
        if known and known.generate.__code__ != generate.__code__:
            raise ValueError(f"there are already values named {name!r}; choose another name")
        _BY_NAME[name] = Values(name, generate, case_class, dtype, whole)
        return _BY_NAME[name]

    return register


@dataclass(frozen=True, eq=False)
class Tensor:
    """A tensor that is yet to be drawn. Unless it has a `dtype`, it takes the cell's."""

    values: Values
    shape: Shape
    dtype: DType | None = None
    view: View | None = None
    is_host: bool = False

    def of(self, dtype: DType | None) -> "Tensor":
        return replace(self, dtype=dtype)

    @property
    def strided(self) -> "Tensor":
        """The same values, not contiguous in memory."""
        return self.viewed(STRIDED)

    def viewed(self, view: View | None) -> "Tensor":
        return replace(self, view=view)

    @property
    def host(self) -> "Tensor":
        """The same values, handed over as a numpy array."""
        return replace(self, is_host=True)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @cached_property
    def size(self) -> int:
        return math.prod(self.shape)

    @cached_property
    def case_class(self) -> CaseClass:
        return class_of(self.values) if self.size else CaseClass.EDGE

    @cached_property
    def contents(self) -> str:
        return f"{self.values.text}[{','.join(map(str, self.shape)) or '()'}]"

    @property
    def text(self) -> str:
        dtype = f".{self.dtype}" if self.dtype and self.dtype is not self.values.dtype else ""
        view = f".{self.view.text}" if self.view else ""
        return self.contents + dtype + view + ".host" * self.is_host

    def draw(self, cell_dtype: DType, key: str) -> Array:
        """The array. The same `key` gives the same bits on every host."""
        dtype, key = self.dtype or cell_dtype, f"{key}={self.contents}"
        if self.size <= _MOST_KEPT_ELEMENTS:
            array = _drawn_once(self.values, self.shape, dtype, key).copy()
        else:
            array = _drawn(self.values, self.shape, dtype, key)
        return self.view.arranged(array) if self.view else array


def _drawn(values: Values, shape: Shape, dtype: DType, key: str) -> Array:
    if not math.prod(shape):
        return np.zeros(shape, NUMPY[dtype])
    if dtype not in COMPLEX or values.whole:
        drawn = values.generate(Draw(shape, dtype, key), *values.parameters)
        return np.ascontiguousarray(round_to(drawn, dtype)).reshape(shape)
    array = np.empty(shape, NUMPY[dtype])
    array.real = _drawn(values, shape, real_of(dtype), key)
    array.imag = _drawn(values, shape, real_of(dtype), f"{key}j")
    return array


# A cell's cases have many tensors in common, and so have an op's forward and gradient cells.
_drawn_once = lru_cache(maxsize=1024)(_drawn)


def tensors_in(arguments: Arguments) -> Iterator[tuple[str, Tensor]]:
    """Every tensor, under the name that a call gives it: `x`, or `x_0` and `x_1` in a list."""
    for name, argument in arguments.items():
        if isinstance(argument, Tensor):
            yield name, argument
        elif isinstance(argument, list | tuple):
            yield from tensors_in({f"{name}_{at}": item for at, item in enumerate(argument)})


def map_tensors(name: str, argument: Any, change: Callable[[str, Tensor], Any]) -> Any:
    """`argument` with each of its tensors replaced by `change(its name, tensor)`."""
    if isinstance(argument, Tensor):
        return change(name, argument)
    if isinstance(argument, list | tuple):
        items = (map_tensors(f"{name}_{at}", item, change) for at, item in enumerate(argument))
        return type(argument)(items)
    return argument


def class_of(argument: Any) -> CaseClass:
    """The least ordinary class of anything in the argument."""
    if isinstance(argument, Tensor):
        return argument.case_class
    if isinstance(argument, Values):
        return argument.case_class or class_of(argument.parameters)
    if isinstance(argument, complex):
        argument = argument.real, argument.imag
    if isinstance(argument, list | tuple):
        return max(map(class_of, argument), key=CLASS_ORDER.index, default=CaseClass.ORDINARY)
    if not isinstance(argument, int | float):
        return CaseClass.ORDINARY
    if not math.isfinite(argument) or (argument == 0 and math.copysign(1, argument) < 0):
        return CaseClass.SPECIAL
    everyday = argument == 0 or 2**-24 <= abs(argument) <= 2**24
    return CaseClass.ORDINARY if everyday else CaseClass.EDGE


def resized(tensor: Tensor, extents: Mapping[int, int]) -> Tensor:
    """With a new length for each axis whose old length is a key of `extents`."""
    shape = tuple(extents.get(n, n) for n in tensor.shape)
    return replace(tensor, values=_pointing_into(tensor.values, extents), shape=shape)


def _pointing_into(values: Values, extents: Mapping[int, int]) -> Values:
    """The parameter of an index is the length of the axis that it points into."""

    def follow(parameter: Any) -> Any:
        if isinstance(parameter, Values):
            return _pointing_into(parameter, extents)
        is_length = values.dtype and type(parameter) is int
        return extents.get(parameter, parameter) if is_length else parameter

    return values(*map(follow, values.parameters))


def text_of(argument: Any, comma: str = ",") -> str:
    """Python source for a literal, and the id's notation for a tensor or a dtype."""
    if isinstance(argument, Tensor | Values):
        return argument.text
    if isinstance(argument, list | tuple):
        items = comma.join(text_of(item, comma) for item in argument)
        return (
            f"[{items}]" if isinstance(argument, list) else f"({items}{',' * (len(argument) == 1)})"
        )
    if isinstance(argument, complex):
        return "complex" + text_of((argument.real, argument.imag), comma)
    if isinstance(argument, slice):
        return "slice" + text_of((argument.start, argument.stop, argument.step), comma)
    if isinstance(argument, DType):
        return argument.value
    if isinstance(argument, np.generic):
        return text_of(argument.item(), comma)
    if argument is None or isinstance(argument, bool | int | float | str):
        return repr(argument)
    if argument is ...:
        return "..."
    raise TypeError(f"a case cannot hold {argument!r}: use a Tensor or a Python literal")


_NAMES: dict[str, Any] = {"inf": math.inf, "nan": math.nan}
_NAMES |= {dtype.value: dtype for dtype in DType}
_LAYOUTS = ", ".join(sorted(VIEW_NAMES))
QUOTING = "A text needs quotes. If a shell took them, put the whole id in double quotes"


class ArgumentError(ValueError):
    def __init__(self, problem: str, node: ast.expr) -> None:
        super().__init__(problem)
        self.node = node


def parse_argument(node: ast.expr) -> Any:
    """The inverse of `text_of`. Nothing in the text is executed."""
    if isinstance(node, ast.List | ast.Tuple):
        return (list if isinstance(node, ast.List) else tuple)(map(parse_argument, node.elts))
    if isinstance(argument := _parse(node), Values):
        problem = f"{argument.name} needs a shape in square brackets: {argument.text}[5,7]"
        as_text = f". Or did you mean '{argument.name}'? {QUOTING}" * isinstance(node, ast.Name)
        raise ArgumentError(problem + as_text, node)
    return argument


def parse_view(node: ast.expr) -> View:
    """The inverse of `View.text`."""
    match node:
        case ast.Call(ast.Name(name), [parameter], []):
            return _view(name, _parse(parameter), node)
        case ast.Name(name):
            return _view(name, None, node)
    raise ArgumentError(f"this is not a layout; use one of {_LAYOUTS}", node)


def _parse(node: ast.expr) -> Any:
    match node:
        case ast.Constant(value) if not isinstance(value, bytes):
            return value
        case ast.UnaryOp(ast.USub(), operand) if _is_number(number := _parse(operand)):
            return -number
        case ast.Name(name):
            return _named(name, node)
        case ast.List(items) | ast.Tuple(items):
            return (list if isinstance(node, ast.List) else tuple)(map(_parse, items))
        case ast.Call(ast.Name("complex" | "slice" as name), parameters, []):
            return _built(name, [*map(_parse, parameters)], node)
        case ast.Call(ast.Name() as name, parameters, []):
            return _values(name)(*map(_parse, parameters))
        case ast.Subscript(filling, shape):
            return _values(filling)[_shape(shape)]
        case ast.Call(ast.Attribute(tensor, name), [parameter], []):
            return _with_view(_tensor(tensor), _view(name, _parse(parameter), node), node)
        case ast.Attribute(tensor, suffix):
            return _with_suffix(_tensor(tensor), suffix, node)
    raise ArgumentError("this is not an argument: write a tensor, or a Python literal", node)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | complex)


def _named(name: str, node: ast.expr) -> Any:
    if found := _NAMES.get(name) or _BY_NAME.get(name):
        return found
    if name.capitalize() in ("True", "False"):
        raise ArgumentError(f"unknown name {name}; did you mean {name.capitalize()}?", node)
    other = "None or " * (name.lower() in ("none", "null"))
    raise ArgumentError(f"unknown name {name}; did you mean {other}'{name}'? {QUOTING}", node)


def _built(name: str, parameters: list[Any], node: ast.expr) -> Any:
    try:
        return (complex if name == "complex" else slice)(*parameters)
    except (TypeError, ValueError, OverflowError) as error:
        raise ArgumentError(f"cannot read this {name}: {error}", node) from None


def _values(node: ast.expr) -> Values:
    if isinstance(node, ast.Name) and node.id not in _BY_NAME:
        hint = advice(node.id, _BY_NAME, "`opfarm cases OP` shows those that an op uses")
        raise ArgumentError(f"unknown values {node.id}; {hint}", node)
    if not isinstance(found := _parse(node), Values):
        raise ArgumentError("only values take a shape, as in normal[5,7]", node)
    return found


def _shape(node: ast.expr) -> Shape:
    extents = node.elts if isinstance(node, ast.Tuple | ast.List) else [node]
    shape = []
    for extent in extents:
        if not (isinstance(extent, ast.Constant) and type(extent.value) is int):
            raise ArgumentError("a shape holds whole numbers from 0, as in [5,7] or [()]", extent)
        shape.append(extent.value)
    return tuple(shape)


def _tensor(node: ast.expr) -> Tensor:
    if not isinstance(found := _parse(node), Tensor):
        raise ArgumentError("only a tensor takes a suffix, as in normal[5,7].strided", node)
    return found


def _with_suffix(tensor: Tensor, suffix: str, node: ast.expr) -> Tensor:
    if suffix == "host":
        return tensor.host
    if suffix in VIEW_NAMES:
        return _with_view(tensor, _view(suffix, None, node), node)
    if suffix not in tuple(DType):
        names = [*VIEW_NAMES, *DType, "host"]
        hint = advice(suffix, names, f"a tensor takes a dtype, or one of {_LAYOUTS}")
        raise ArgumentError(f"unknown suffix {suffix}; {hint}", node)
    return tensor.of(DType(suffix))


def _view(name: str, parameter: Any, node: ast.expr) -> View:
    if name not in VIEW_NAMES:
        hint = advice(name, VIEW_NAMES, f"use one of {_LAYOUTS}")
        raise ArgumentError(f"{name} is not a layout; {hint}", node)
    try:
        return View(name, parameter)
    except ValueError as error:
        raise ArgumentError(str(error), node) from None


def _with_view(tensor: Tensor, view: View, node: ast.expr) -> Tensor:
    if tensor.view:
        problem = f"a tensor has one layout, not both {tensor.view.text} and {view.text}"
        raise ArgumentError(problem, node)
    if view.name == "expanded" and tensor.ndim and not -tensor.ndim <= view.parameter < tensor.ndim:
        raise ArgumentError(f"{tensor.text} has no axis {view.parameter}", node)
    return tensor.viewed(view)
