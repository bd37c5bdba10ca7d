"""Calls that users make by mistake. A framework may answer or refuse them, but not crash."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opfarm_ops.arguments import Arguments, Tensor

# No allocation of this size can succeed, and a product with it overflows.
_HUGE = 2**62


def odd_arguments(arguments: Arguments) -> Iterator[Arguments]:
    """A valid call with one argument spoiled: 0-D, empty, negative, huge, or of another length."""
    for name, argument in arguments.items():
        yield from ({**arguments, name: odd} for odd in _spoiled(argument))


def _spoiled(argument: Any) -> list[Any]:
    if isinstance(argument, Tensor) and argument.ndim:
        shapes = (), (0, *argument.shape[1:]), (*argument.shape[:-1], 0)
        return [replace(argument, shape=shape) for shape in dict.fromkeys(shapes)]
    if isinstance(argument, list | tuple) and argument:
        *others, last = argument
        lists = [[], [*argument, last], *([*others, odd] for odd in _spoiled(last))]
        return list(map(type(argument), lists))
    return [-100, _HUGE] if type(argument) is int else []
