"""What building a commit costs once the host has built another: GoogleTest, with CMake.

Each time includes the checkout, configuring and linking.
"""

import re
import secrets
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.speed.rows import Row, shown
from opfarm_models.messages.builds import CompilerCache
from opfarm_workers.environments import inspect_environment
from tests.support.builds import Host, Repository

_SOURCES = Path("/usr/src/googletest")  # from Debian's package, which `make tools` installs
# CMake's own probes have random names, so ccache would count them as changed files.
_COMMAND = (
    "CCACHE_DISABLE=1 cmake -S . -B build"
    " -DCMAKE_BUILD_TYPE=Release -DBUILD_GMOCK=OFF -Dgtest_build_samples=ON;"
    ' cmake --build build --parallel "$(nproc)"; cp build/lib/*.a "$OPFARM_OUTPUT"'
)
_CHANGED = {
    "a small file": "googletest/samples/sample2.cc",
    "the largest file": "googletest/src/gtest.cc",
}
_CACHE = CompilerCache(scope="0" * 64, may_write=True)


def rebuilding() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        repository = Repository(shutil.copytree(_SOURCES, Path(folder, "repository")))
        host = Host(Path(folder, "data"), inspect_environment("default", sys.executable, None))

        def build(commit: str, cache: CompilerCache | None) -> tuple[float, str]:
            order = {"key": secrets.token_hex(32), "compiler_cache": cache, "time_limit": 3600}
            began = time.perf_counter()
            report = host.compile(repository, _COMMAND, commit=commit, **order)
            if not report.ok:
                raise RuntimeError(report.log)
            return time.perf_counter() - began, report.log

        first = repository.commit({})
        from_nothing, _ = build(first, None)
        build(first, _CACHE)
        for what, name in _CHANGED.items():
            line = f"int added_to_{Path(name).stem} = 1;\n"
            text = (repository.folder / name).read_bytes() + line.encode()
            took, log = build(repository.commit({name: text}), _CACHE)
            yield _row(f"a build after one line of {what}", took, from_nothing, log, changed=1)
        took, log = build(first, _CACHE)
        yield _row("a build of an older commit again", took, from_nothing, log, changed=0)


def _row(what: str, took: float, from_nothing: float, log: str, changed: int) -> Row:
    if not (found := re.search(r"ccache: (\d+) reused, (\d+) compiled", log)):
        raise RuntimeError("ccache was not used; `make tools` installs it")
    reused, compiled = map(int, found.groups())
    return Row(
        what,
        f"{shown(took)} for {compiled} of {reused + compiled} files, all {shown(from_nothing)}",
        f"{from_nothing / took:.1f}x",
        f"{changed} compiled",
        compiled == changed and took < from_nothing,
    )
