"""Finds the framework functions that a family's cases call, and what they never pass to them."""

import ast
from collections import defaultdict

from opfarm_ops.calls import expression_of
from opfarm_ops.cases import cases_of
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import Check, DType
from tests.ops.sampling import EAGER, TORCH, main_cell
from tests.ops.signatures.parameters import REQUIRED, function_named, value_of

# Beside an op's main cell, since some arguments go only with these.
_DTYPES = (DType.FLOAT32, DType.INT64, DType.BOOL, DType.COMPLEX64)


def never_drawn(ops):
    """By function: parameters that keep their default, and `parameter=option` for unused ones."""
    calls = defaultdict(list)
    for op in ops:
        for target in (EAGER, TORCH):
            for expression in _expressions(op, target):
                for name, args, keywords in _own_calls(op, expression, target.runtime):
                    calls[name].append((args, keywords))
    return {name: _missing(function_named(name), each) for name, each in calls.items()}


def _expressions(op, target):
    cells = [
        cell for cell in cells_of(op, target.runtime, ["eager"]) if cell.check is Check.FORWARD
    ]
    cells = [c for c in cells if c.dtype in (*_DTYPES, main_cell(op).dtype)]
    cases = (case for cell in cells for case in cases_of(op, cell, target))
    # In-place and out= calls are derived from the others, and a framework may lack them.
    plain = (case for case in cases if not case.writes and case.has_answer(target))
    return {expression_of(case, target) for case in plain}


def _own_calls(op, expression, runtime):
    """The calls that bear the op's name. If none does, all of the framework's calls."""
    nodes = (node for node in ast.walk(ast.parse(expression)) if isinstance(node, ast.Call))
    calls = [call for node in nodes if (call := _resolved(node, runtime))]
    names = {name.replace("_", "") for name in (op.name, *op.aliases)}
    return [c for c in calls if c[0].rpartition(".")[2].replace("_", "") in names] or calls


def _resolved(node, runtime):
    if not isinstance(node.func, ast.Attribute):
        return None
    args = [value_of(each) for each in node.args]
    keywords = {each.arg: value_of(each.value) for each in node.keywords}
    path = ast.unparse(node.func)
    root, _, rest = path.partition(".")
    if "(" in path or "[" in path or root not in ("paddle", "torch", "F", "np"):
        if node.func.attr.startswith("__"):
            return None
        return f"{runtime}.Tensor.{node.func.attr}", [("self",), *args], keywords
    name = f"{runtime}.nn.functional.{rest}" if root == "F" else path
    return None if root == "np" or "._" in path else (name, args, keywords)


def _missing(function, calls):
    drawn = set()
    for signature in function.overloads:
        for args, keywords in calls:
            drawn |= _drawn(signature, args, keywords)
    wanted = {
        name
        for signature in function.overloads
        for name, parameter in signature.parameters.items()
        if parameter.kind is not parameter.VAR_KEYWORD
    }
    wanted |= {f"{name}={each}" for name, options in function.options.items() for each in options}
    return wanted - drawn


def _drawn(signature, args, keywords):
    """Documented signatures are not exact: a call may skip a parameter, or name another."""
    known = {name: value for name, value in keywords.items() if name in signature.parameters}
    try:
        given = signature.bind_partial(*args, **known).arguments
    except TypeError:
        return set()
    drawn = set()
    for name, parameter in signature.parameters.items():
        value = given.get(name, parameter.default)
        if value is not REQUIRED and value != parameter.default:
            drawn.add(name)
        if isinstance(value, str):
            drawn.add(f"{name}={value.lower()}")
    return drawn
