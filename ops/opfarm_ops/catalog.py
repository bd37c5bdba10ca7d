"""Finds the ops: the built-in families, installed packages' and those in `$OPFARM_OPS`."""

import ast
import difflib
import importlib
import importlib.metadata
import os
import pkgutil
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from types import ModuleType

from opfarm_ops import families
from opfarm_ops.declaration import Op
from opfarm_ops.fingerprints import Sources, combined
from opfarm_ops.op_files import PACKAGE, CatalogError, load_file, place_of
from opfarm_ops.quirks import with_quirks

__all__ = [
    "OWN_FAMILY",
    "Catalog",
    "CatalogError",
    "UnknownOpError",
    "build_catalog",
    "load_catalog",
]

ENTRY_POINT_GROUP = "opfarm.ops"
# Of the ops that a job brings. Its fingerprint covers only what all families share.
OWN_FAMILY = "(own)"
# The first release's names and aliases. A later one gives way, since a user may have had it first.
_RESERVED = frozenset(Path(__file__).with_name("reserved_names.txt").read_text().split())
_OP_NAME = re.compile(r"[a-z][a-z0-9_]{0,99}")


class UnknownOpError(ValueError):
    pass


@dataclass(frozen=True)
class Catalog:
    ops: Mapping[str, Op]
    aliases: Mapping[str, str]
    sources: Sources

    @property
    def fingerprints(self) -> dict[str, str]:
        """By family. One changes with any code that decides its cases, or what is right."""
        return self.sources.fingerprints

    @cached_property
    def fingerprint(self) -> str:
        return combined(self.fingerprints.values())

    def with_ops(self, added: Iterable[Op]) -> "Catalog":
        """Each takes the place of any op of its name."""
        ops = {**self.ops, **{op.name: op for op in added}}
        return replace(self, ops=ops, aliases=_aliases(ops))

    def find(self, typed: str) -> Op | None:
        """By name or alias, as people type it: ` Zeros-Like`, `paddle.add`."""
        path, name = _path_and_name(typed)
        # `Tensor.unfold` and `paddle.unfold` are another op than `F.unfold`.
        methods = [f"tensor_{name}"] if path.rpartition(".")[2] in ("tensor", "paddle") else []
        for each in (*methods, name, name.removesuffix("_")):
            if op := self.ops.get(self.aliases.get(each, each)):
                return op
        return None

    def resolve(self, typed: str) -> Op:
        """`find`, which suggests near names if there is no such op."""
        if op := self.find(typed):
            return op
        _, name = _path_and_name(typed)
        near = difflib.get_close_matches(name[:100], [*self.ops, *self.aliases])
        advice = f"did you mean {', '.join(near)}?" if near else "`opfarm ops` lists them"
        raise UnknownOpError(f"unknown op {typed[:100]!r}; {advice}")


def _path_and_name(typed: str) -> tuple[str, str]:
    path, _, name = re.sub(r"[\s-]+", "_", typed.strip().lower()).rpartition(".")
    return path, name


@cache
def load_catalog() -> Catalog:
    files = os.environ.get("OPFARM_OPS", "").split(os.pathsep)
    return build_catalog([Path(file).expanduser() for file in files if file.strip()])


def build_catalog(files: Iterable[Path] = ()) -> Catalog:
    """Collect each module's `OPS` list, and its `SPELLINGS` of other modules' ops."""
    added = [*_installed_modules(), *(_declaring(load_file(file)) for file in files)]
    built_in = list(_built_in_modules())
    ops = {name: with_quirks(op) for name, op in _collected(built_in).items()}
    ops |= _collected(added, taken=_RESERVED)
    aliases = _aliases(ops)
    for module in added:
        _check_syntax(module)
        _add_spellings(ops, module)
    return Catalog(dict(sorted(ops.items())), aliases, _sources(ops, [*built_in, *added]))


def _collected(modules: Iterable[ModuleType], taken: Iterable[str] = ()) -> dict[str, Op]:
    ops, names = {}, set(taken)
    for module in modules:
        for op in _ops_of(module):
            if op.name in names:
                problem = f"there is already an op named {op.name!r}"
                raise CatalogError(f"{place_of(module, op.name)}: {problem}")
            names.add(op.name)
            for alias in op.aliases:
                if alias in names:
                    problem = f"{op.name}'s alias {alias!r} already names another op"
                    raise CatalogError(f"{place_of(module, alias)}: {problem}")
                names.add(alias)
            ops[op.name] = op
    return ops


def _built_in_modules() -> Iterator[ModuleType]:
    for found in pkgutil.walk_packages(families.__path__, f"{families.__name__}."):
        yield importlib.import_module(found.name)


def _installed_modules() -> Iterator[ModuleType]:
    for entry in sorted(importlib.metadata.entry_points(group=ENTRY_POINT_GROUP), key=str):
        try:
            yield _declaring(importlib.import_module(entry.module))
        except Exception as error:
            raise CatalogError(f"cannot load the ops of {entry.value}: {error!r}") from error


def _declaring(module: ModuleType) -> ModuleType:
    if not (hasattr(module, "OPS") or hasattr(module, "SPELLINGS")):
        raise CatalogError(f"{module.__file__} declares nothing; give it a list named OPS")
    return module


def _ops_of(module: ModuleType) -> Iterator[Op]:
    ops = getattr(module, "OPS", [])
    if not (isinstance(ops, list | tuple) and all(isinstance(op, Op) for op in ops)):
        raise CatalogError(f"{module.__file__}: OPS must be a list of Op")
    family = module.__name__.removeprefix(f"{families.__name__}.")
    family = family.removeprefix(f"{PACKAGE}.").partition(".")[0]
    for op in ops:
        if not _OP_NAME.fullmatch(op.name):
            problem = f"name {op.name!r} with a-z, 0-9 and _ only"
            raise CatalogError(f"{place_of(module, op.name)}: {problem}")
        if not isinstance(op.libraries, Mapping):
            problem = "give `libraries` by runtime, as in {'paddle': 'libmine.so'}"
            raise CatalogError(f"{place_of(module, op.name)}: {problem}")
        libraries = {runtime: _beside(module, name) for runtime, name in op.libraries.items()}
        kernels = op.kernels or (op.name,)
        yield replace(op, family=op.family or family, kernels=kernels, libraries=libraries)


def _beside(module: ModuleType, library: str) -> str:
    """A runner looks for any other in the build."""
    paths = (Path(module.__file__ or "").parent / name for name in (library, f"{library}.py"))
    return next((str(path.absolute()) for path in paths if path.is_file()), library)


def _check_syntax(module: ModuleType) -> None:
    for op in _ops_of(module):
        for spelling in (*op.spellings.values(), op.legacy):
            try:
                if spelling and isinstance(spelling, str):
                    ast.parse(spelling, mode="eval")
            except SyntaxError:
                problem = f"{op.name}'s spelling {spelling!r} is not a Python expression"
                raise CatalogError(f"{place_of(module, str(spelling))}: {problem}") from None


def _add_spellings(ops: dict[str, Op], module: ModuleType) -> None:
    for runtime, spellings in getattr(module, "SPELLINGS", {}).items():
        for name, spelling in spellings.items():
            if name not in ops:
                raise CatalogError(f"{module.__file__}: SPELLINGS names an unknown op, {name!r}")
            others = {**ops[name].other_runtimes, runtime: spelling}
            ops[name] = replace(ops[name], other_runtimes=others)


def _aliases(ops: Mapping[str, Op]) -> dict[str, str]:
    """A name counts before an alias, and a later op's alias before an earlier one's."""
    return {alias: op.name for op in ops.values() for alias in op.aliases if alias not in ops}


def _sources(ops: Mapping[str, Op], modules: Iterable[ModuleType]) -> Sources:
    """A module belongs to the family of each op that it declares or spells."""
    files = defaultdict(set, {OWN_FAMILY: set[Path]()})
    for module in modules:
        declared = [op.name for op in getattr(module, "OPS", [])]
        for name in chain(declared, *getattr(module, "SPELLINGS", {}).values()):
            files[ops[name].family].add(Path(module.__file__ or ""))
    return Sources(files)
