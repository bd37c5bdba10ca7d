"""Turns a call's arguments into records that hold none of the program's data."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any

import numpy as np

from opfarm_runner.tracing.records import HOST, Call, DTypeName, Function, Opaque, TensorInfo, words

_MOST_NUMBERS = 64
_MOST_CHARS = 100
_ALIGNED = 64
_PLAIN = (type(None), bool, int, float, complex, type(...))
# An integer tensor under one of these names is an attribute of the call, and is not data.
_ATTRIBUTES = words(
    "shape size out_shape output_size repeat_times num_or_sections axis dim k start end step num"
    " starts ends strides shifts pad num_classes maxlen num_rows num_columns"
)
# These take data as Python numbers: the position of that argument, and its names.
_DATA_AT = dict.fromkeys(words("tensor as_tensor asarray assign"), 0)
_DATA_AT |= {"new_tensor": 1, "assign_value": 2, "assign_value_": 3}
_DATA_NAMES = ("data", "obj", "x")


class Describer(ABC):
    @abstractmethod
    def is_tensor(self, value: Any) -> bool: ...

    @abstractmethod
    def tensor(self, tensor: Any) -> TensorInfo: ...

    @abstractmethod
    def other(self, value: Any) -> DTypeName | Opaque:
        """For an object that may be the framework's own, such as a dtype."""

    @abstractmethod
    def tracks_gradients(self) -> bool: ...

    def unobserved(self) -> AbstractContextManager[Any]:
        """In it, the program's own hooks do not see what is asked of a tensor."""
        return nullcontext()

    def call(self, function: Function, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Call:
        if function.names[0].endswith("etitem__"):
            x, key, *value = args
            values = [self._data(each) for each in value]
            return Call([self.argument(x), self._key(key), *values], {})
        names = [each.name for each in function.signatures[0]] if function.signatures else []
        names += [""] * (len(args) - len(names))
        return Call(
            [self._named(name, each) for name, each in zip(names, args)],
            {name: self._named(name, each) for name, each in kwargs.items()},
        )

    def argument(self, value: Any, is_attribute: bool = False) -> Any:
        if type(value) in _PLAIN:
            return value
        if self.is_tensor(value):
            return self._attribute(value) if is_attribute else self.tensor(value)
        if isinstance(value, (list, tuple)):
            return self._sequence(value, is_attribute)
        if isinstance(value, str):
            return str(value) if len(value) <= _MOST_CHARS else Opaque("str")
        if isinstance(value, slice):
            return slice(*map(self._bound, (value.start, value.stop, value.step)))
        if isinstance(value, np.ndarray):
            return TensorInfo(value.shape, value.dtype.name, kind=HOST)
        if isinstance(value, (np.number, np.bool_)):
            return value.item() if type(value.item()) in _PLAIN else Opaque(value.dtype.name)
        if isinstance(value, np.dtype) or (type(value) is type and issubclass(value, np.generic)):
            return DTypeName(np.dtype(value).name)
        return self.other(value)

    def _named(self, name: str, value: Any) -> Any:
        if name == "name" and isinstance(value, str):
            return None  # Each layer may have its own.
        return self.argument(value, name in _ATTRIBUTES)

    def _sequence(self, items: Sequence[Any], is_attribute: bool) -> Any:
        if len(items) > _MOST_NUMBERS and not self.is_tensor(items[0]):
            return Opaque(f"list[{len(items)}]")
        described = [self.argument(each, is_attribute) for each in items]
        # A shuffled batch would otherwise be a new call each time.
        described = [
            replace(each, offset=0) if isinstance(each, TensorInfo) and each.offset else each
            for each in described
        ]
        return described if isinstance(items, list) else tuple(described)

    def _attribute(self, tensor: Any) -> TensorInfo:
        info = self.tensor(tensor)
        is_short = len(info.shape) < 2 and sum(info.shape) <= _MOST_NUMBERS
        if not (is_short and info.dtype in ("int32", "int64")) or info.kind:
            return info
        return TensorInfo(info.shape, info.dtype, numbers=tuple(np.ravel(tensor.tolist()).tolist()))

    def _bound(self, bound: Any) -> Any:
        return int(bound) if self.is_tensor(bound) else self.argument(bound)

    def _key(self, key: Any) -> Any:
        """A list in a subscript is data, like the index tensor that it stands for."""
        if isinstance(key, tuple):
            return tuple(self._data(part) for part in key)
        return self._data(key)

    def _data(self, value: Any) -> Any:
        if not isinstance(value, (list, tuple, range)):
            return self.argument(value)
        if not all(isinstance(each, (int, float, np.number, np.bool_)) for each in value):
            return Opaque(f"list[{len(value)}]")
        return self.argument(np.asarray(value))

    def replace_data(self, name: str, call: Call) -> None:
        """Numbers that were made into a tensor are described as an array like it."""
        if name not in _DATA_AT:
            return

        def array(data: Any) -> Any:
            if isinstance(data, TensorInfo):
                return data
            first = call.results[0] if call.results else None
            return TensorInfo(first.shape, first.dtype, kind=HOST) if first else Opaque("data")

        at = _DATA_AT[name]
        call.args[at : at + 1] = map(array, call.args[at : at + 1])
        call.kwargs.update({k: array(v) for k, v in call.kwargs.items() if k in _DATA_NAMES})


def alignment(offset: int) -> int:
    return (offset & -offset) % _ALIGNED
