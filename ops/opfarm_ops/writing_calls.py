"""Turns a call into its in-place or `out=` form. Only running it shows if a framework has that."""

import ast
import re
from collections.abc import Collection, Sequence
from functools import lru_cache

from opfarm_ops.quirks.rules import WritingForms

_MODULES = ("paddle", "torch", "F")
# A tensor and a number, as in `x * 0.5`.
_OPERATOR = re.compile(r"(\w+) ([-+*/]) (-?[\w.]+(?:e[-+]\d+)?)")
_METHODS = {"+": "add", "-": "sub", "*": "mul", "/": "div"}


def is_operator(expression: str) -> bool:
    return bool(_OPERATOR.fullmatch(expression))


@lru_cache(maxsize=1024)
def in_place_call(
    expression: str,
    changed: str,
    own: tuple[str, ...],
    tensors: tuple[str, ...],
    forms: WritingForms,
) -> str | None:
    """A call that leaves its result in `changed`, if this one can be made into such.

    A framework changes the first operand that is no condition. It must have the cell's `own` dtype.
    """
    # Some ops exist only in place, and their ordinary cases run on a copy.
    if own and (copy := f"{own[0]}.clone()") in expression:
        return expression.replace(copy, changed) if changed == own[0] else None
    if operator := _OPERATOR.fullmatch(expression):
        has_form = forms.takes_numbers and operator[1] == changed and changed in own
        return f"{changed}.{_METHODS[operator[2]]}_({operator[3]})" if has_form else None
    call = _plain_call(expression, tensors)
    if call is None:
        return None
    owner, _, function = ast.unparse(call.func).rpartition(".")
    names = [each.id for each in call.args if isinstance(each, ast.Name) and each.id in tensors]
    operands = [owner] * (owner in tensors) + [ast.unparse(each) for each in call.args]
    if changed not in own or [each for each in operands if each != "condition"][:1] != [changed]:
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


@lru_cache(maxsize=1024)
def out_call(expression: str, outs: tuple[str, ...]) -> str | None:
    call = _plain_call(expression, ())
    # It passes over any keyword, and so would seem to leave `out` unwritten.
    if call is None or ast.unparse(call.func).endswith("._run_custom_op"):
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
    path = re.fullmatch(r"(\w+)(\.\w+){1,2}", ast.unparse(call.func))
    return call if path and (path[1] in _MODULES or path[1] in tensors) else None
