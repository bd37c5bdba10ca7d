"""Calls the functions of a declaration, giving each the arguments that it names."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, TypeAlias

Formula: TypeAlias = Callable[..., Any]


@dataclass(frozen=True)
class Signature:
    names: tuple[str, ...]
    defaults: Mapping[str, Any]
    takes_all: bool


@cache
def signature_of(formula: Formula) -> Signature | None:
    """None for a ufunc or a builtin, whose parameter names are not ours."""
    if not (inspect.isfunction(formula) or isinstance(formula, partial)):
        return None
    parameters = inspect.signature(formula).parameters.values()
    bound = formula.keywords if isinstance(formula, partial) else {}
    named = [p for p in parameters if p.kind is not p.VAR_KEYWORD and p.name not in bound]
    return Signature(
        names=tuple(p.name for p in named),
        defaults={p.name: p.default for p in named if p.default is not p.empty},
        takes_all=any(p.kind is p.VAR_KEYWORD for p in parameters),
    )


@dataclass(slots=True)  # A case makes dozens, and a frozen one is three times as slow to make.
class Scope:
    """What a formula may ask for: the call's arguments, then their defaults, then `context`."""

    arguments: Mapping[str, Any]
    defaults: Mapping[str, Any]
    context: Mapping[str, Any]

    def __call__(self, formula: Formula) -> Any:
        signature = signature_of(formula)
        if signature is None:
            return formula(*self.arguments.values())
        offered = {**self.context, **self.defaults, **self.arguments}
        named = {name: offered[name] for name in signature.names if name in offered}
        if signature.takes_all:
            return formula(**{**self.defaults, **self.arguments, **named})
        return formula(**named)

    def with_arguments(self, changed: Mapping[str, Any]) -> "Scope":
        return Scope({**self.arguments, **changed}, self.defaults, self.context)

    def with_context(self, **added: Any) -> "Scope":
        return Scope(self.arguments, self.defaults, {**self.context, **added})


def as_list(outputs: Any) -> list[Any]:
    """A formula gives one output, or a list or tuple of them."""
    return list(outputs) if isinstance(outputs, list | tuple) else [outputs]
