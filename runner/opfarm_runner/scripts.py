"""Prints the functions that make a call, as the parts of a stand-alone script.

The text is the runner's own source, with three changes. Annotations go. Required keyword-only
parameters go, since the set-up defines those names. A block under `if wrt:` or `if strided:` is
printed only for calls that reach it, and so is whatever only that block uses.
"""

from __future__ import annotations

import ast
import inspect
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from importlib import import_module
from itertools import groupby
from typing import Any, Protocol

from opfarm_runner.libraries import load_library
from opfarm_runner.protocol import ScriptPart
from opfarm_runner.standalone import Function

_TRAITS = {
    "wrt": "gradient",
    "graph.wrt": "gradient",
    "strided": "strided",
}  # see `Description.script`
_COMMON_IMPORTS = ("import numpy as np", "from numpy import inf, nan")

_Needs = frozenset[str]
_Lines = list[tuple[str, _Needs]]


class _Mode(Protocol):
    @property
    def script(self) -> Sequence[Function]: ...


def script_parts(
    modes: Mapping[str, _Mode], set_up: str, imports: Sequence[str] = ()
) -> list[ScriptPart]:
    """For `Description.script_parts`. `imports` give the names that expressions use."""
    return [part for name in modes for part in _parts(name, modes[name].script, set_up, imports)]


def _parts(
    mode: str, functions: Sequence[Function], set_up: str, imports: Sequence[str]
) -> list[ScriptPart]:
    used: dict[str, _Needs] = {}
    for function in (*functions[1:], functions[0]):
        _collect(function.__module__, function.__name__, frozenset([mode]), used)
    imported = {source for source in used if source.startswith(("import ", "from "))}
    head = sorted({*imported, *imports, *_COMMON_IMPORTS}, key=lambda line: (line[0] == "f", line))
    parts = [ScriptPart("\n".join([*head, "", set_up, ""]), [mode])]
    for source, needs in used.items():
        if source not in imported:
            renamed = re.sub(rf"^def {functions[0].__name__}\(", "def run(", source)
            for more, lines in groupby(_lines(f"\n\n{renamed}"), key=lambda line: line[1]):
                text = "".join(f"{line}\n" for line, _ in lines)
                parts.append(ScriptPart(text, sorted(needs | more)))
    return parts


def library_part(register: str) -> ScriptPart:
    """`register` names the framework's function that loads a library of custom ops."""
    return ScriptPart(f"\n\n{source_of(load_library)}\n\nregister = {register}\n", ["library"])


def source_of(*definitions: Any) -> str:
    """These functions or classes, after all that they use."""
    used: dict[str, _Needs] = {}
    for each in definitions:
        _collect(each.__module__, each.__name__, frozenset(), used)
    imports = [source for source in used if source.startswith(("import ", "from "))]
    head = "\n".join(sorted(imports, reverse=True))
    return "\n\n\n".join([head, *(source for source in used if source not in imports)]) + "\n"


def _collect(module: str, name: str, needs: _Needs, used: dict[str, _Needs]) -> None:
    """Add to `used` the source that defines a global name, after all that this source uses."""
    source = _definitions(module).get(name)
    if source is None or (source in used and used[source] <= needs):
        return
    if source.startswith("from opfarm_runner."):
        _collect(source.split()[1], name, needs, used)
        return
    lines = _lines(source)
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Name) and node.id != name:
            _collect(module, node.id, needs | lines[node.lineno - 1][1], used)
    used[source] = needs & used.get(source, needs)


@cache
def _definitions(module: str) -> dict[str, str]:
    return dict(_top_level(_without_annotations(inspect.getsource(import_module(module)))))


def _top_level(source: str) -> Iterator[tuple[str, str]]:
    lines = source.splitlines()
    for node in ast.parse(source).body:
        start = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
        text = "\n".join(lines[start - 1 : node.end_lineno])
        if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
            yield node.name, text
        elif isinstance(node, ast.Assign):
            yield ast.unparse(node.targets[0]), text
        elif isinstance(node, ast.AnnAssign):
            yield ast.unparse(node.target), text
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            keyword = f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
            for alias in node.names:
                yield alias.asname or alias.name, f"{keyword} {ast.unparse(alias)}"


def _without_annotations(source: str) -> str:
    lines = source.splitlines()
    functions = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    for node in sorted(functions, key=lambda node: -node.lineno):
        if not any(node.args.kw_defaults):
            node.args.kwonlyargs, node.args.kw_defaults = [], []
        for argument in ast.walk(node.args):
            if isinstance(argument, ast.arg):
                argument.annotation = None
        header = f"{' ' * node.col_offset}def {node.name}({ast.unparse(node.args)}):"
        lines[node.lineno - 1 : node.body[0].lineno - 1] = [header]
    return re.sub(r"^( +self\.\w+): .+? =", r"\1 =", "\n".join(lines), flags=re.MULTILINE)


def _lines(source: str) -> _Lines:
    """Each line, with the traits that a call must have to reach it."""
    needs: list[_Needs] = [frozenset() for _ in source.splitlines()]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.If) and ast.unparse(node.test) in _TRAITS and not node.orelse:
            for at in range(node.lineno - 1, node.end_lineno or 0):
                needs[at] |= {_TRAITS[ast.unparse(node.test)]}
    return list(zip(source.splitlines(), needs))
