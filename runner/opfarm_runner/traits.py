"""Reading a Python test's op and dtype from its attributes, its parameters and its code.

Nothing here calls the test's code, or depends on how the test ends.
"""

from __future__ import annotations

import dis
import inspect
import re
import unittest
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from types import CodeType, FunctionType
from typing import Any

_OP_ATTRIBUTES = ("op_type", "op_name", "op")
_DTYPE_ATTRIBUTES = ("dtype", "in_dtype", "input_dtype", "x_dtype", "x_type", "data_type")
# Those by which one of Paddle's operators is several ops.
_TELLING_ATTRS = ("pooling_type", "adaptive", "lower", "mode")
_DTYPE = re.compile(r"(?:b?float|u?int|complex)(?:8|16|32|64|128)|bool")
# numpy has no bfloat16, so Paddle's tests hold it as uint16. The others are Paddle's and numpy's.
_SPELLINGS = {
    "uint16": "bfloat16",
    "bf16": "bfloat16",
    "fp16": "float16",
    "fp32": "float32",
    "fp64": "float64",
    "bool_": "bool",
}
_DEEPEST_INPUT = 3  # {"X": [("x0", array)]}
_MOST_ITEMS = 20


def of_test_case(test: unittest.TestCase) -> dict[str, Any]:
    return of_test(getattr(type(test), test._testMethodName, None), test, {})


def of_test(function: Any, instance: object, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """The fields of the message `Traits`."""
    found: dict[str, Any] = {}
    with suppress(Exception):  # A test's own objects may do anything, and must not fail it here.
        own = [parameters, getattr(instance, "__dict__", {})]
        scopes = [*own, *map(vars, type(instance).__mro__)]
        ops = _values(scopes, _OP_ATTRIBUTES)
        found["op"] = next((op for op in ops if isinstance(op, str)), "")[:200]
        found["attrs"] = _telling_attrs(next(_values(own, ["attrs"]), None))
        # Not its class's `dtype`, on which OpTest leaves that of the test before.
        found["dtype"] = _declared_dtype([parameters]) or _input_dtype(own)
        body = list(_code_reached(function, instance))
        code = [*_code_reached(_attribute(instance, "setUp"), instance), *body]
        found["likely_dtype"] = (
            _declared_dtype(scopes)
            or _foremost([each for scope in own for each in _array_dtypes(dict(scope))])
            or _assigned_dtype(code)
            or _named_dtype(code)
        )
        found["calls_its_name"] = any(
            f"test_{name}" == function.__name__ for each in body for name in each.co_names
        )
    return found


def _values(scopes: list[Mapping[str, Any]], names: Iterable[str]) -> Iterator[Any]:
    return (scope[name] for name in names for scope in scopes if name in scope)


def _telling_attrs(attrs: Any) -> dict[str, str]:
    given = attrs if isinstance(attrs, dict) else {}
    return {name: str(given[name])[:20] for name in _TELLING_ATTRS if name in given}


def _declared_dtype(scopes: list[Mapping[str, Any]]) -> str:
    return next(filter(None, map(_dtype_name, _values(scopes, _DTYPE_ATTRIBUTES))), "")


def _input_dtype(scopes: list[Mapping[str, Any]]) -> str:
    """The inputs are what runs: many a test inherits a `dtype` that it does not use."""
    inputs = list(_array_dtypes(next(_values(scopes, ["inputs"]), None)))
    declared = _declared_dtype(scopes)
    is_used = declared in inputs or not any(map(_is_floating, inputs))
    return declared if inputs and declared and is_used else _foremost(inputs)


def _array_dtypes(value: Any, depth: int = 0) -> Iterator[str]:
    if isinstance(value, (dict, list, tuple)):
        items = list(value.values()) if isinstance(value, dict) else value[:_MOST_ITEMS]
        for item in items if depth < _DEEPEST_INPUT else []:
            yield from _array_dtypes(item, depth + 1)
    elif type(value).__name__ in ("ndarray", "Tensor") and (name := _dtype_name(value.dtype)):
        yield name


def _foremost(dtypes: list[str]) -> str:
    """Integers and bools beside other inputs are indices, shapes or masks."""
    return min(dtypes, key=lambda name: (not _is_floating(name), name == "bool"), default="")


def _is_floating(name: str) -> bool:
    return "float" in name or "complex" in name


def _dtype_name(value: Any) -> str:
    """For a string, or a dtype of numpy, Paddle or torch."""
    if isinstance(value, type):
        value = value.__name__
    elif not (isinstance(value, str) or type(value).__name__.lower().endswith("type")):
        return ""
    word = str(value).rpartition(".")[2].lower()
    word = _SPELLINGS.get(word, word)
    return word if _DTYPE.fullmatch(word) else ""


def _attribute(instance: object, name: str) -> Any:
    return inspect.getattr_static(type(instance), name, None)


def _code_reached(first: Any, instance: object) -> Iterator[CodeType]:
    """A function's, and that of the methods which it names and the functions which it wraps."""
    waiting, seen = [first], set()
    while waiting:
        function = waiting.pop(0)
        if (
            isinstance(function, FunctionType)
            and function not in seen
            and not _is_harness(function)
        ):
            seen.add(function)
            cells = function.__closure__ or ()
            with suppress(ValueError):  # A cell may be empty.
                waiting += [cell.cell_contents for cell in cells]
            for code in _with_nested(function.__code__):
                yield code
                waiting += [_attribute(instance, name) for name in code.co_names]


def _is_harness(function: FunctionType) -> bool:
    """OpTest's own methods name every dtype."""
    return function.__qualname__.startswith(("OpTest.", "TestCase."))


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _with_nested(constant) if isinstance(constant, CodeType) else []


def _assigned_dtype(codes: list[CodeType]) -> str:
    """The last `self.dtype = np.float16`, which is all that a skipped test has to show."""
    found = ""
    for code in (each for each in codes if "dtype" in each.co_names):
        steps = list(dis.get_instructions(code))
        for at, step in enumerate(steps):
            if (step.opname, step.argval) == ("STORE_ATTR", "dtype"):
                found = _dtype_name(steps[at - 2].argval) or found  # `self` is loaded between.
    return found


def _named_dtype(codes: list[CodeType]) -> str:
    constants = [each for code in codes for each in (*code.co_names, *code.co_consts)]
    words = [w for each in constants for w in (each if isinstance(each, tuple) else [each])]
    named = set(filter(None, map(_dtype_name, words)))
    chosen = set(filter(_is_floating, named)) or named - {"bool"} or named
    return chosen.pop() if len(chosen) == 1 else ""
