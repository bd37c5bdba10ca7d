"""Reusing the object files of earlier builds.

Every build starts from a new checkout, and ccache finds an object file by its whole input. A kept
build tree would be only as right as the project's makefile, which may miss a header or a flag.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from opfarm_models.messages.builds import Checkout, CompilerCache
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.builds.checkout import is_on_a_branch
from opfarm_workers.builds.commands import Commands, open_if_plain

Variables = dict[str, str | None]

_COMPILER = re.compile(r"(.+-linux-gnu-)?(cc|c\+\+|gcc|g\+\+|clang|clang\+\+)(-[\d.]+)?")
_MAX_STATISTICS_BYTES = 2**26


class Ccache:
    """One build's use of a compiler cache. With none, or with no ccache, it compiles everything."""

    def __init__(self, offered: CompilerCache | None, store: BuildCache, max_bytes: int) -> None:
        self._offered = offered
        self._store = store
        self._max_bytes = max_bytes
        self._is_kept = False
        self.was_used = False

    @contextmanager
    def serving(
        self, checkout: Checkout, work: Path, path: str, commands: Commands
    ) -> Iterator[Variables]:
        """Gives the variables for a build command that runs in `work`, and has this PATH."""
        # The host's settings could loosen ccache's checks, or name a cache that every build shares.
        unset: Variables = {name: None for name in os.environ if name.startswith("CCACHE_")}
        if not (self._offered and (program := shutil.which("ccache"))):
            if self._offered:
                commands.note("this host has no ccache, so everything is compiled")
            yield unset | {"CCACHE_DISABLE": "1"}
            return
        scope, objects = self._offered.scope, work / "ccache"
        self._is_kept = self._offered.may_write and is_on_a_branch(checkout, work, commands)
        (self._store.take_objects if self._is_kept else self._store.copy_objects)(scope, objects)
        statistics = commands.lend(work / "statistics") / "ccache.log"
        links = _link_compilers(program, work / "compilers", path)
        try:
            yield unset | {
                "PATH": f"{links}{os.pathsep}{path}",
                "CCACHE_DIR": str(commands.lend(objects)),
                "CCACHE_CONFIGPATH": os.devnull,
                "CCACHE_MAXSIZE": f"{max(self._max_bytes // 1000, 1)}k",
                "CCACHE_STATSLOG": str(statistics),
                # The direct mode would miss a new header that hides another of its name.
                "CCACHE_NODIRECT": "1",
                # Each build has its own folder, which holds its checkout and its Python.
                "CCACHE_BASEDIR": str(work.parent),
                "CCACHE_NOHASHDIR": "1",
            }
        finally:
            self._report(statistics, commands)
            if self._is_kept:  # Even after a failure: ccache stores only whole, compiled files.
                commands.reclaim(objects)
                self._store.keep_objects(scope, objects)

    def discard(self) -> None:
        """A build that may not write to the cache may not empty it either."""
        if self._offered and self._is_kept:
            self._store.drop_objects(self._offered.scope)

    def _report(self, statistics: Path, commands: Commands) -> None:
        with open_if_plain(statistics) as file:
            results = file.read(_MAX_STATISTICS_BYTES).splitlines() if file else []
        self.was_used = bool(results)
        if self.was_used:
            reused, compiled = map(results.count, (b"preprocessed_cache_hit", b"cache_miss"))
            fate = "kept" if self._is_kept else "not kept, since this is not a branch's build"
            commands.note(f"ccache: {reused} reused, {compiled} compiled and {fate}")


def _link_compilers(ccache: str, folder: Path, path: str) -> Path:
    """Called by a compiler's name, ccache stands in for the next program of that name on PATH."""
    folder.mkdir()
    programs = (file for entry in path.split(os.pathsep) for file in Path(entry).glob("*"))
    for name in {file.name for file in programs if _COMPILER.fullmatch(file.name)}:
        (folder / name).symlink_to(ccache)
    return folder
