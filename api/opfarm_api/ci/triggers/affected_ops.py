"""Choosing the ops that some changed files can affect. In doubt, it is all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from opfarm_api.ci.triggers import kernel_sources
from opfarm_api.core import op_names
from opfarm_models.messages.forges import ForgeSettings
from opfarm_models.messages.patterns import path_matches
from opfarm_ops.catalog import Catalog

MAX_FILES_READ = 50
PROSE = (
    *("*.md", "*.rst", "*.png", "*.jpg", "*.gif", "*.svg", "*.pdf"),
    *("docs/", "LICENSE*", "AUTHORS*", "OWNERS", ".gitignore", ".github/", ".gitee/", ".gitcode/"),
)


@dataclass(frozen=True)
class Changes:
    # None if they are not all known, and `doubt` says why.
    paths: list[str] | None
    doubt: str = ""
    # A file's text before and after, where it exists. Empty if the forge can't give it.
    read: Callable[[str], list[str]] = field(default=lambda path: [])


@dataclass(frozen=True)
class Selection:
    # None stands for every op.
    ops: set[str] | None
    why: str


def is_ignored(path: str, forge: ForgeSettings) -> bool:
    return path_matches(path, (*PROSE, *forge.ignore))


def choose(catalog: Catalog, forge: ForgeSettings | None, changes: Changes) -> Selection:
    if changes.paths is None or forge is None:
        return Selection(None, changes.doubt)
    ruled = {path: _by_rule(catalog, forge, path) for path in changes.paths}
    relevant = [path for path, ops in ruled.items() if ops or not is_ignored(path, forge)]
    if sum(map(kernel_sources.may_register, relevant)) > MAX_FILES_READ:
        return Selection(None, f"over {MAX_FILES_READ} C++ files have changed")
    index = _Index(catalog)
    chosen: set[str] = set()
    for path in relevant:
        kernels = _kernels_in(path, changes)
        if kernels is None and not ruled[path]:
            return Selection(None, f"can't tell which kernels {path} registers")
        ops = ruled[path] | index.by_name(path) | index.by_kernels(kernels or ())
        if not ops:
            return Selection(None, f"{path} maps to no op")
        chosen |= ops
    return Selection(chosen, ", ".join(relevant[:10]) + (", ..." if relevant[10:] else ""))


def _by_rule(catalog: Catalog, forge: ForgeSettings, path: str) -> set[str]:
    rules = (rule for rule in forge.rules if path_matches(path, rule.paths))
    return {op for rule in rules for op in op_names.expand(catalog, rule.ops, "forge.rules")}


def _kernels_in(path: str, changes: Changes) -> set[str] | None:
    """Before the change as well, since taking a kernel away breaks its op."""
    if not kernel_sources.may_register(path):
        return set()
    found = [kernel_sources.registered_kernels(text) for text in changes.read(path)]
    if not found or None in found:
        return None
    return {kernel for kernels in found for kernel in kernels or ()}


class _Index:
    def __init__(self, catalog: Catalog) -> None:
        self._ops: dict[str, set[str]] = defaultdict(set)
        for op in catalog.ops.values():
            for name in (op.name, *op.aliases, *op.kernels):
                self._ops[name].add(op.name)

    def by_name(self, path: str) -> set[str]:
        return next((self._ops[n] for n in kernel_sources.names_in(path) if n in self._ops), set())

    def by_kernels(self, kernels: Iterable[str]) -> set[str]:
        return {
            op for kernel in kernels for op in self._ops.get(kernel_sources.forward_of(kernel), ())
        }
