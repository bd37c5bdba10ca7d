"""What is kept of a call. A tensor is described, and its values are left out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

FOLDER_VARIABLE = "OPFARM_TRACE_FOLDER"
HOST = "host"


@dataclass(frozen=True)
class TensorInfo:
    shape: tuple[int, ...]
    dtype: str
    strides: tuple[int, ...] | None = None  # None if it is contiguous
    offset: int = 0  # the largest power of two that divides the real one; 0 from 64 on
    needs_gradient: bool = False
    kind: str = ""  # unless it is a plain dense tensor: `HOST` for an array, or such as "sparse"
    numbers: tuple[int, ...] | None = None  # only where they are a shape, an axis or a count


@dataclass(frozen=True)
class DTypeName:
    name: str


@dataclass(frozen=True)
class Opaque:
    """An argument that is neither a tensor nor a literal."""

    text: str


@dataclass(frozen=True)
class Parameter:
    name: str
    default: Any = None
    has_default: bool = False
    is_positional: bool = True
    type: str = ""  # in the words of torch's schemas, where it is known


@dataclass(frozen=True)
class Function:
    """`names` are all its public ones, such as `torch.conv2d` and `F.conv2d`."""

    names: tuple[str, ...]
    signatures: tuple[tuple[Parameter, ...], ...] = ()


@dataclass
class Call:
    args: list[Any]
    kwargs: dict[str, Any]
    results: list[TensorInfo] = field(default_factory=list)
    autocast: str = ""  # its dtype, if it is on
    trouble: str = ""  # why no case can stand for it, if that is known already


@dataclass
class CountedCall:
    """`inner` has the calls that the function made in its turn."""

    function: Function
    call: Call
    forward: int
    backward: int
    inner: list[CountedCall] = field(default_factory=list)


def leaves(argument: Any) -> Iterator[Any]:
    if isinstance(argument, (list, tuple)):
        for item in argument:
            yield from leaves(item)
    else:
        yield argument


def map_leaves(argument: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(argument, (list, tuple)):
        return type(argument)(map_leaves(item, change) for item in argument)
    return change(argument)


def words(text: str) -> tuple[str, ...]:
    return tuple(text.split())
