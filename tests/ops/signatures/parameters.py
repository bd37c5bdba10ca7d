"""Reads a framework function's parameters, and the options that its docstring lists for them."""

import ast
import inspect
import keyword
import re
from dataclasses import dataclass
from functools import cache
from inspect import Parameter

import paddle
import torch

REQUIRED = Parameter.empty
_MODULES = {"paddle": paddle, "torch": torch}
_QUOTED = re.compile(r"""(?<!\w)['"]([A-Za-z][\w-]*)['"]""")
_IN_BACKTICKS = re.compile(r"(?<![:`\w])`+([A-Za-z][\w-]*)`+")


@dataclass(frozen=True)
class Function:
    overloads: list[inspect.Signature]
    options: dict[str, set[str]]


@cache
def function_named(name):
    root, *path = name.split(".")
    function = _MODULES[root]
    for part in path:
        function = getattr(function, part)
    doc = inspect.getdoc(function) or ""
    overloads = _inspected(function) or _documented(name, doc) or _in_aten(path)
    assert overloads, f"no signature of {name} was found"
    parameters = {name: p for each in overloads for name, p in each.parameters.items()}
    options = {name: _options(p, doc, parameters) for name, p in parameters.items()}
    # The text on `padding` quotes the options of `data_format`, whose default is among them.
    owners = [name for name, p in parameters.items() if str(p.default).lower() in options[name]]
    owned = {word for name in owners for word in options[name]}
    return Function(overloads, {k: v if k in owners else v - owned for k, v in options.items()})


def _inspected(function):
    if not inspect.isfunction(function):
        return []
    signature = inspect.signature(function)
    return [] if list(signature.parameters) == ["args", "kwargs"] else [signature]


def _documented(name, doc):
    """torch starts a builtin's docstring with its signature, and marks further overloads."""
    last = name.rpartition(".")[2]
    pattern = rf"(?:\A|\.\. (?:function|method):: )[\w.]*{last}\((.*?)\)(?: ->|\s*$)"
    texts = re.findall(pattern, doc.replace("\\", ""), re.DOTALL | re.MULTILINE)
    return [_parsed(f"self, {text}" if ".Tensor." in name else text) for text in texts]


def _parsed(text):
    """These are not always valid Python: a required parameter may follow an optional one."""
    kind, parameters = Parameter.POSITIONAL_OR_KEYWORD, []
    for part in re.split(r",(?![^(\[]*[)\]])", re.sub(r"Optional\[.*?\]+", "", text)):
        stars, name, default = re.match(r"\s*(\**)(\w*)[^=]*=?(.*)", part, re.DOTALL).groups()
        name += "_" * keyword.iskeyword(name)  # as `from` in `uniform_`
        if name and stars:
            starred = Parameter.VAR_POSITIONAL if stars == "*" else Parameter.VAR_KEYWORD
            parameters.append(Parameter(name, starred))
        elif name:
            value = value_of(ast.parse(default.strip(), mode="eval").body) if default else REQUIRED
            parameters.append(Parameter(name, kind, default=value))
        if stars:
            kind = Parameter.KEYWORD_ONLY
    return inspect.Signature(parameters, __validate_parameters__=False)


def _in_aten(path):
    prefix = f"{path[0]}_" if path[0] in ("linalg", "special") else ""
    packet = getattr(torch.ops.aten, prefix + path[-1], None)
    schemas = [getattr(packet, each)._schema for each in packet.overloads()] if packet else []
    return [
        inspect.Signature(
            [_from_aten(each) for each in schema.arguments], __validate_parameters__=False
        )
        for schema in schemas
        if schema.arguments and "Tensor" in str(schema.arguments[0].type) and not schema.is_mutable
    ]


def _from_aten(argument):
    return Parameter(
        argument.name,
        Parameter.KEYWORD_ONLY if argument.kwarg_only else Parameter.POSITIONAL_OR_KEYWORD,
        default=argument.default_value if argument.has_default_value() else REQUIRED,
    )


def value_of(node):
    """A literal's value. Anything else stands for itself, as source text in a tuple."""
    try:
        return ast.literal_eval(node)
    except ValueError:
        return (ast.unparse(node),)


def _options(parameter, doc, other_names):
    """The words that the docstring quotes under a parameter which takes a string."""
    entry = rf"^( +){parameter.name} ?(\(.*?\))? ?:(.*(?:\n+\1 +.*)*)"
    found = re.search(entry, doc, re.MULTILINE)
    if not found or "dtype" in parameter.name:
        return set()
    if not (isinstance(parameter.default, str) or re.search(r"\bstr(ing)?\b", found[2] or "")):
        return set()
    words = set(_QUOTED.findall(found[3]) or _IN_BACKTICKS.findall(found[3]))
    return {word.lower() for word in words - {"True", "False", "None", *other_names}}
