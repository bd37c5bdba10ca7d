"""Pieces of a spelling that changes copies of its inputs, in several steps, and gives those."""

from collections.abc import Iterable, Mapping
from typing import Any


def names_of(name: str, argument: Any, suffix: str = "") -> str:
    """A tensor, or a list of them, by the names that a call gives them."""
    if not isinstance(argument, list):
        return name + suffix
    return f"[{', '.join(f'{name}_{at}{suffix}' for at in range(len(argument)))}]"


def copy_of(name: str, argument: Any) -> str:
    return names_of(name, argument, ".clone()")


def ending_in(steps: Iterable[str], outputs: Mapping[str, Any]) -> str:
    """Runs the steps. Each of `outputs` is a tensor, or a list where its value here is a list."""
    listed = ["*" * isinstance(like, list) + source for source, like in outputs.items()]
    return f"[{', '.join(steps)}, [{', '.join(listed)}]][-1]"


def appended(
    operator: str,
    inputs: Mapping[str, str],
    outputs: Mapping[str, str],
    attributes: Mapping[str, str],
) -> str:
    """Appends an operator of Paddle's old IR, with the outputs that it is given."""

    def table(sources: Mapping[str, str]) -> str:
        return "{" + ", ".join(f"{key!r}: {source}" for key, source in sources.items()) + "}"

    return (
        f"paddle.static.default_main_program().global_block().append_op(type={operator!r},"
        f" inputs={table(inputs)}, outputs={table(outputs)}, attrs={table(attributes)})"
    )
