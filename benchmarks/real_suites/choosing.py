"""Replay real commits through the choice of ops: python -m benchmarks.real_suites.choosing CLONE

An op is affected if it declares, or has run, a kernel that truth.py finds changed. What each op
runs is traced on Paddle's CPU, in eager mode at `smoke`, in place of the project's history. The
project ignores the other back ends and the files that only its old CI reads. Its unit tests are a
suite, so they choose no op.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from benchmarks.local import local_backend, run_cells
from benchmarks.real_suites import truth
from benchmarks.real_suites.truth import BACKEND, git
from opfarm_api.ci.triggers import job_specs
from opfarm_api.ci.triggers.affected_ops import Changes
from opfarm_api.ci.triggers.cxx_outline import Outline, outline_of
from opfarm_api.core import op_names
from opfarm_models.messages.jobs import JobSpec
from opfarm_models.messages.projects import ProjectSettings
from opfarm_ops.catalog import Catalog, load_catalog
from opfarm_ops.planning import cells_of
from opfarm_ops.vocabulary import Level

# What takes no part in a build or a test. tools/compile.sh does.
CI_FILES = ("tools/pr_ci_*", "tools/*_ut_npu*", "tools/dockerfile/", "tools/coverage/")

# A label, a change, and the kernels that it truly affects: in its own files, and in others.
_Trial = tuple[str, Changes, tuple[set[str], set[str]]]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("clone", type=Path, help="of PaddleCustomDevice, with its history")
    add("--commits", type=int, default=50)
    add("--until", default="HEAD", metavar="COMMIT")
    add("--each-file", action="store_true", help="in place of commits, change each kernel file")
    add("--keep-ci-files", action="store_true", help="leave CI's own files out of forge.ignore")
    add("--traces", type=Path, metavar="FILE", help="keeps the traces for another run")
    options = parser.parse_args()
    catalog, clone = load_catalog(), _Clone(options.clone)
    traces = _traces(catalog, options.traces)
    settings = _settings(clone, () if options.keep_ci_files else CI_FILES)
    traced = {op for op in catalog.ops if traces[op]}
    traced_shares = []
    shares, missed, indirect = list[float](), 0, 0
    trials = _each_file(clone, options.until) if options.each_file else _commits(clone, options)
    for label, changes, (kernels, callers) in trials:
        proposals = job_specs.propose(
            catalog, settings, JobSpec(ops=["*"]), changes, lambda: traces
        )
        chosen = {op for each in proposals for op in op_names.expand(catalog, each.spec.ops)}
        affected = _ops_of(catalog, traces, kernels | callers)
        shares.append(len(chosen) / len(catalog.ops))
        traced_shares.append(len(chosen & traced) / len(traced))
        missed += len(affected - chosen)
        indirect += bool(affected - _ops_of(catalog, traces, kernels))
        lost = f" MISSED {sorted(affected - chosen)}" if affected - chosen else ""
        why = "".join(each.why for each in proposals).replace(f"{BACKEND}/", "")[:110]
        print(f"{label} chose {len(chosen):3}, affected {len(affected):3}{lost}; {why}", flush=True)
    some = [share for share in shares if 0 < share < 1]
    print(
        f"\n{len(shares)} changes, {len(catalog.ops)} ops, of which "
        f"{len(catalog.ops) - len(traced)} showed no kernel; {missed} ops missed\n"
        f"median share {statistics.median(shares):.1%}; {shares.count(1)} took everything, "
        f"{shares.count(0)} nothing, and the other {len(some)} a median of "
        f"{statistics.median(some or [0]):.1%}\n"
        f"of the ops that showed kernels, a median of {statistics.median(traced_shares):.1%}\n"
        f"{indirect} affect some op only through a call from another file"
    )
    return int(missed > 0)


def _commits(clone: "_Clone", options: argparse.Namespace) -> Iterator[_Trial]:
    log = ["log", "--first-parent", f"-{options.commits}", "--format=%h", options.until]
    for commit in git(clone.folder, *log, "--", BACKEND).split():
        changes = clone.changes(commit)
        yield commit, changes, truth.changed_kernels(clone.folder, commit, changes.paths or [])


def _each_file(clone: "_Clone", commit: str) -> Iterator[_Trial]:
    changes = clone.changes(commit)
    listing = git(clone.folder, "ls-tree", "-r", "--name-only", commit, f"{BACKEND}/kernels")
    for path in listing.split():
        found = truth.kernels_of_file(clone.folder, commit, path)
        yield Path(path).name, replace(changes, paths=[path]), found


def _ops_of(catalog: Catalog, traces: dict[str, set[str]], kernels: set[str]) -> set[str]:
    def runs(op: str) -> set[str]:
        declared = catalog.ops[op].kernels
        return {*traces[op], *declared, *(f"{kernel}_grad" for kernel in declared)}

    return {op for op in catalog.ops if runs(op) & kernels}


def _traces(catalog: Catalog, file: Path | None) -> dict[str, set[str]]:
    found = json.loads(file.read_text()) if file and file.exists() else {}
    with local_backend("paddle", quick=True) as backend:
        for name in catalog.ops.keys() - found.keys():
            cells = cells_of(catalog.ops[name], "paddle", ["eager"])
            reports = run_cells(cells, backend, Level.SMOKE) if cells else []
            found[name] = sorted({kernel for report in reports for kernel in report.kernels})
    if file:
        file.write_text(json.dumps(found))
    return {op: set(kernels) for op, kernels in found.items()}


def _settings(clone: "_Clone", ignored: tuple[str, ...]) -> ProjectSettings:
    backends = git(clone.folder, "ls-tree", "--name-only", "HEAD", "backends/").split()
    ignore = [f"{other}/" for other in backends if other != BACKEND]
    ignore += [f"{BACKEND}/{glob}" for glob in ignored]
    suite = {"files": [f"{BACKEND}/tests/unittests/test_*.py"], "harness": "unittest"}
    return ProjectSettings.model_validate(
        {
            "repository": "https://git.example/PaddleCustomDevice.git",
            "build_command": f"bash {BACKEND}/tools/compile.sh",
            "forge": {"kind": "github", "path": "lab/PaddleCustomDevice", "ignore": ignore},
            "suites": {"npu": suite},
        }
    )


class _Clone:
    """Gives what a forge would."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._outline = cache(lambda blob: outline_of(self._text(blob)))

    def changes(self, commit: str) -> Changes:
        before, after = self._blobs(f"{commit}^"), self._blobs(commit)
        paths = git(self.folder, "diff", "--name-only", "--no-renames", f"{commit}^", commit)

        def read(path: str) -> list[str]:
            return [self._text(blobs[path]) for blobs in (before, after) if path in blobs]

        def outlines(is_wanted: Callable[[str], bool]) -> dict[str, Outline]:
            return {path: self._outline(blob) for path, blob in after.items() if is_wanted(path)}

        return Changes(paths.splitlines(), read=read, outlines=outlines)

    def _blobs(self, commit: str) -> dict[str, str]:
        rows = (
            line.split(maxsplit=3)
            for line in git(self.folder, "ls-tree", "-r", commit).splitlines()
        )
        return {path: blob for _, kind, blob, path in rows if kind == "blob"}

    def _text(self, blob: str) -> str:
        return git(self.folder, "cat-file", "blob", blob)


if __name__ == "__main__":
    sys.exit(main())
