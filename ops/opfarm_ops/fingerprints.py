"""Telling whether two hosts would make the same cases of an op, and judge them alike.

A fingerprint covers code only: comments, docstrings and layout are left out.
"""

import ast
import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from itertools import chain
from pathlib import Path

_PACKAGE = Path(__file__).parent
_FAMILIES = _PACKAGE / "families"


class Sources:
    """The catalog's files as they were when it was loaded. An upgrade may replace them later."""

    def __init__(self, declaring: Mapping[str, Collection[Path]]) -> None:
        self._declaring = declaring
        own = list(_PACKAGE.rglob("*.py"))
        self._core = [path for path in own if _FAMILIES not in path.parents]
        self._texts = {path: path.read_bytes() for path in chain(own, *declaring.values())}

    @cached_property
    def fingerprints(self) -> dict[str, str]:
        """For each family: of its files, of the other families' that they import, and the core."""
        return {family: self._covering(files) for family, files in self._declaring.items()}

    def _covering(self, files: Collection[Path]) -> str:
        pending, digests = [*files, *self._core], dict[Path, str]()
        while pending:
            if (path := pending.pop()) in self._texts and path not in digests:
                digests[path], imported = _read(self._texts[path])
                pending += imported
        return combined(digests.values())


def combined(fingerprints: Iterable[str]) -> str:
    return hashlib.sha256(" ".join(sorted(fingerprints)).encode()).hexdigest()[:16]


@cache
def _read(source: bytes) -> tuple[str, list[Path]]:
    tree = ast.parse(source)
    return combined([_code_of(tree)]), list(_imported_files(tree))


def _code_of(node: object) -> str:
    """Unlike `ast.dump`, it leaves out empty fields, which differ between releases of Python."""
    if isinstance(node, list):
        return f"[{','.join(_code_of(each) for each in node if not _is_docstring(each))}]"
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if not isinstance(node, ast.AST):
        return ascii(node)
    fields = (f"{name}={_code_of(value)}" for name, value in ast.iter_fields(node) if value)
    return f"{type(node).__name__}({','.join(fields)})"


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _imported_files(tree: ast.Module) -> Iterator[Path]:
    """Some of these do not exist, or are no module of ours."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = getattr(node, "module", None) or ""
            for name in (package, *(f"{package}.{alias.name}" for alias in node.names)):
                yield _PACKAGE.parent / f"{name.strip('.').replace('.', '/')}.py"
