"""Fills an op's spelling, a Python expression over its arguments' names, with a case's values."""

import ast
from collections.abc import Collection
from functools import cache, lru_cache
from typing import Any

from opfarm_ops.arguments import Tensor, text_of
from opfarm_ops.binding import Scope, signature_of
from opfarm_ops.declaration import Op, Spelling
from opfarm_ops.modes import mode_named
from opfarm_ops.quirks import table_of
from opfarm_ops.targets import Target
from opfarm_ops.vocabulary import DType

_GAP = "\0"


def template_for(op: Op, target: Target, scope: Scope) -> str | None:
    """None if the target has no such call, as when its spelling leaves an argument out."""
    spelling = _spelling(op, target)
    template = scope(spelling) if callable(spelling) else spelling
    if template is None:
        return None
    signature = signature_of(spelling) if callable(spelling) else None
    for name in scope.arguments.keys() - _names_in(template):
        considered = signature and (signature.takes_all or name in signature.names)
        if not (considered or _is_default(name, scope)):
            return None
    return str(template)


@lru_cache(maxsize=64)
def _spelling(op: Op, target: Target) -> Spelling | None:
    spelling = op.spelling(target.runtime, target.mode) or None
    caller = op.caller_on(target)
    is_built_in = spelling and target.runtime not in op.other_runtimes
    other = table_of(caller.runtime).other_call(op, caller) if is_built_in else None
    return other or spelling


def _is_default(name: str, scope: Scope) -> bool:
    return name in scope.defaults and text_of(scope.arguments[name]) == text_of(
        scope.defaults[name]
    )


def fill(template: str, op: Op, target: Target, scope: Scope) -> str:
    """Paddle is left to its own defaults, which tests them. Other runtimes are told Paddle's."""
    known = {"dtype": scope.context["dtype"], "variant": scope.context["variant"]}
    known |= {**scope.defaults, **scope.arguments}
    names = _names_in(template)
    is_borrowed = op.borrows_spelling(target.runtime, target.mode)
    calls_the_api = is_borrowed or not mode_named(target.mode).calls_legacy_ops
    own_defaults = calls_the_api and table_of(op.caller_on(target).runtime).uses_own_defaults
    omitted = (names & scope.defaults.keys()) - scope.arguments.keys() if own_defaults else ()
    pieces = list(_pieces(template, names.intersection(known), frozenset(omitted)))
    for at in range(1, len(pieces), 2):
        source = _source(pieces[at], known[pieces[at]], target)
        binds_tighter = source.startswith("-") and pieces[at + 1].startswith((" **", "."))
        pieces[at] = f"({source})" if binds_tighter else source
    return "".join(pieces)


def _source(name: str, argument: Any, target: Target) -> str:
    if isinstance(argument, Tensor):
        return name
    if isinstance(argument, DType):
        return table_of(target.runtime).dtype_source(argument)
    if isinstance(argument, list | tuple):
        items = ", ".join(_source(f"{name}_{at}", item, target) for at, item in enumerate(argument))
        return (
            f"[{items}]" if isinstance(argument, list) else f"({items}{',' * (len(argument) == 1)})"
        )
    return text_of(argument, ", ")


@cache
def _names_in(template: str) -> frozenset[str]:
    return frozenset(
        node.id for node in ast.walk(ast.parse(template)) if isinstance(node, ast.Name)
    )


@cache
def _pieces(template: str, names: Collection[str], omitted: Collection[str]) -> tuple[str, ...]:
    """Source text and argument names, alternating."""
    tree = ast.parse(template)
    for node in ast.walk(tree):
        if isinstance(node, ast.Call):
            node.keywords = [k for k in node.keywords if getattr(k.value, "id", "") not in omitted]
        elif isinstance(node, ast.Name) and node.id in names:
            node.id = f"{_GAP}{node.id}{_GAP}"
    return tuple(ast.unparse(tree).split(_GAP))
