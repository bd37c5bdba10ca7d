"""Choosing the ops that some changed files can affect. In doubt, it is all of them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from opfarm_api.ci.triggers import kernel_sources
from opfarm_api.ci.triggers.call_graph import CallGraph, UnknownReachError, is_shared_source
from opfarm_api.ci.triggers.cxx_outline import Outline, outline_of
from opfarm_api.core import op_names, operator_names
from opfarm_models.messages.forges import ForgeSettings
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.patterns import path_matches
from opfarm_ops.catalog import Catalog

MAX_FILES_READ = 50
PROSE = (
    *("*.md", "*.rst", "*.png", "*.jpg", "*.gif", "*.svg", "*.pdf"),
    *("docs/", "LICENSE*", "AUTHORS*", "OWNERS", ".gitignore", ".github/", ".gitee/", ".gitcode/"),
)

# For each op, the kernels that its cases have run. It is called only if a kernel has changed.
KernelsRun = Callable[[], Mapping[str, set[str]]]


def _no_outlines(is_wanted: Callable[[str], bool]) -> Mapping[str, Outline]:
    raise UnknownReachError("there is no forge to read the sources from")


@dataclass(frozen=True)
class Changes:
    # None if they are not all known, and `doubt` says why.
    paths: list[str] | None
    doubt: str = ""
    # A file's text before and after, where it exists. Empty if the forge can't give it.
    read: Callable[[str], list[str]] = field(default=lambda path: [])
    # All the files after the change that pass a test of their path. May raise `UnknownReachError`.
    outlines: Callable[[Callable[[str], bool]], Mapping[str, Outline]] = field(default=_no_outlines)


@dataclass(frozen=True)
class Selection:
    # None stands for every op.
    ops: set[str] | None
    why: str


def is_ignored(path: str, forge: ForgeSettings) -> bool:
    return path_matches(path, (*PROSE, *forge.ignore))


def choose(
    catalog: Catalog, forge: ForgeSettings | None, changes: Changes, kernels_run: KernelsRun
) -> Selection:
    if changes.paths is None or forge is None:
        return Selection(None, changes.doubt)
    ruled = {path: _by_rule(catalog, forge, path) for path in changes.paths}
    relevant = [path for path, ops in ruled.items() if ops or not is_ignored(path, forge)]
    if sum(map(kernel_sources.may_register, relevant)) > MAX_FILES_READ:
        return Selection(None, f"over {MAX_FILES_READ} C++ files have changed")
    chooser = _Chooser(catalog, forge, changes, kernels_run)
    chosen: set[str] = set()
    # The other files first: one of them may spare the reading of any source.
    for path in sorted(relevant, key=kernel_sources.may_register):
        try:
            chosen |= ruled[path] | chooser.ops_of(path, has_rule=bool(ruled[path]))
        except UnknownReachError as error:
            if not ruled[path]:
                return Selection(None, str(error))
            chosen |= ruled[path] | chooser.by_name(path) | chooser.by_registrations(path)
    why = ", ".join(relevant[:10]) + (", ..." if relevant[10:] else "")
    if untraced := chooser.untraced - chosen:
        why += f", and {counted(len(untraced), 'op')} whose kernels are not known yet"
    return Selection(chosen | untraced, why)


def _by_rule(catalog: Catalog, forge: ForgeSettings, path: str) -> set[str]:
    rules = (rule for rule in forge.rules if path_matches(path, rule.paths))
    return {op for rule in rules for op in op_names.expand(catalog, rule.ops, "forge.rules")}


class _Chooser:
    def __init__(
        self, catalog: Catalog, forge: ForgeSettings, changes: Changes, kernels_run: KernelsRun
    ) -> None:
        self._catalog, self._forge, self._changes = catalog, forge, changes
        self._kernels_run = kernels_run
        # Once a kernel has changed, the ops that may run it for all that is known.
        self.untraced: set[str] = set()
        self._declared: dict[str, set[str]] = defaultdict(set)
        for op in catalog.ops.values():
            for name in (op.name, *op.aliases, *op.kernels):
                self._declared[name].add(op.name)

    def ops_of(self, path: str, *, has_rule: bool) -> set[str]:
        """Raises `UnknownReachError` unless they are known to be all."""
        own, callers = self.by_name(path), set[str]()
        if kernel_sources.may_register(path):
            outlines = [*self._versions(path), *self._includers(path)]
            kernels = {kernel for outline in outlines for kernel in outline.kernels or ()}
            if not (kernels or kernel_sources.is_test(path)):  # It is the code of its name's ops.
                kernels = {kernel for op in own for kernel in self._catalog.ops[op].kernels}
                own |= self._running(kernels)
            else:
                own |= self._by_kernels(kernels)
            if own or has_rule:
                callers = self._by_kernels(self._graph.kernels_using(outlines))
        if not (own or has_rule):
            raise UnknownReachError(f"{path} maps to no op")
        return own | callers

    def by_name(self, path: str) -> set[str]:
        name = next((n for n in kernel_sources.names_in(path) if n in self._declared), "")
        return self._declaring([name, operator_names.op_of(name)])

    def by_registrations(self, path: str) -> set[str]:
        texts = self._changes.read(path) if kernel_sources.may_register(path) else []
        found = (kernel_sources.registered_kernels(text) or () for text in texts)
        return self._by_kernels(set().union(*found))

    def _versions(self, path: str) -> list[Outline]:
        """Before the change as well, since taking a kernel away breaks its op."""
        outlines = [outline_of(text) for text in self._changes.read(path)]
        if not outlines or any(outline.kernels is None for outline in outlines):
            raise UnknownReachError(f"can't tell which kernels {path} registers")
        return outlines

    def _includers(self, path: str) -> Iterable[Outline]:
        found = self._graph.including(path)
        for other, outline in found.items():
            if is_shared_source(other, outline):
                raise UnknownReachError(f"{path} is part of {other}, which names no kernel")
        return found.values()

    @cached_property
    def _graph(self) -> CallGraph:
        def is_source(path: str) -> bool:
            return kernel_sources.may_register(path) and not is_ignored(path, self._forge)

        return CallGraph(self._changes.outlines(is_source))

    def _by_kernels(self, kernels: set[str]) -> set[str]:
        return self._declaring(map(kernel_sources.forward_of, kernels)) | self._running(kernels)

    def _declaring(self, names: Iterable[str]) -> set[str]:
        return {op for name in names for op in self._declared.get(name, ())}

    def _running(self, kernels: set[str]) -> set[str]:
        if not kernels:
            return set()
        run = self._kernels_run()
        self.untraced = {op for op in self._catalog.ops if not run.get(op)}
        return {op for op in self._catalog.ops if not kernels.isdisjoint(run.get(op, ()))}
