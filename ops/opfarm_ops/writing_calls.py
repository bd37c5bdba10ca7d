"""Turns a call into its in-place or `out=` form. Only running it shows if a framework has that."""

import ast
import re
from collections.abc import Collection, Sequence

from opfarm_ops.quirks.rules import WritingForms

_MODULES = ("paddle", "torch", "F")


def in_place_call(
    expression: str, changed: str, tensors: Collection[str], forms: WritingForms
) -> str | None:
    """A call that leaves its result in the tensor `changed`, if this one can be made into such."""
    # Some ops exist only in place, and their ordinary cases run on a copy.
    if (on_itself := re.sub(rf"\b{changed}\.clone\(\)", changed, expression)) != expression:
        return on_itself
    call = _plain_call(expression, tensors)
    if call is None:
        return None
    owner, _, function = ast.unparse(call.func).rpartition(".")
    names = [each.id for each in call.args if isinstance(each, ast.Name) and each.id in tensors]
    if changed not in (owner, *names):
        return None
    if owner == "F" and function not in forms.methods:
        if forms.takes_inplace(function):
            call.keywords.append(ast.keyword("inplace", ast.Constant(True)))
        else:
            call.func = ast.Name(f"F.{function}_")
    else:
        if owner not in tensors:
            owner = names[0]
            del call.args[[getattr(each, "id", "") for each in call.args].index(owner)]
        call.func = ast.Name(f"{owner}.{function}_")
    return ast.unparse(call)


def out_call(expression: str, outs: Sequence[str]) -> str | None:
    call = _plain_call(expression, ())
    if call is None:
        return None
    call.keywords.append(ast.keyword("out", ast.Name(as_tuple(outs))))
    return ast.unparse(call)


def as_tuple(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"({', '.join(names)})"


def _plain_call(expression: str, tensors: Collection[str]) -> ast.Call | None:
    """A call of the framework's function, or of a tensor's method, with nothing done after it."""
    call = ast.parse(expression, mode="eval").body
    if not isinstance(call, ast.Call):
        return None
    path = re.fullmatch(r"(\w+)(\.\w+)+", ast.unparse(call.func))
    return call if path and (path[1] in _MODULES or path[1] in tensors) else None
