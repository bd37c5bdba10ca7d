"""A real farm, whose project has broken the stand-in's rsqrt in one of 64 commits."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.bisection.graphs import GOOD, descendants, history
from opfarm_api.jobs.bisections.search import Graph, Search
from tests.support import standin
from tests.support.farm import Farm
from tests.support.histories import write_history

PARENTS = history(seed=0)
CULPRIT = "c41"
# The one that the search tests first, so that it does cost a build.
BROKEN = Search(Graph(PARENTS, GOOD), {}).next_commit({})
_KERNEL = "rsqrt_kernel.cc"
_ONE_CELL = {"dtypes": ["float32"], "modes": ["eager"], "checks": ["forward"], "level": "smoke"}


@dataclass(frozen=True)
class Regression:
    farm: Farm
    checkout: Path
    ids: dict[str, str]
    failure: int

    def bisect(self, *flags: str) -> dict[str, Any]:
        done = self.farm.cli("bisect", self.failure, "--json", *flags, cwd=self.checkout)
        assert done.returncode == 0, done.stdout + done.stderr
        return dict(json.loads(done.stdout))


@contextmanager
def regressed(folder: Path, *, compiles: bool = True) -> Iterator[Regression]:
    """Its main branch has run at both ends. Unless it `compiles`, a file plants the fault."""
    failing, checkout = descendants(PARENTS, CULPRIT), folder / "checkout"
    sources = standin.repository_files()

    def files(name: str) -> dict[str, str]:
        if not compiles:
            fault = standin.fault_line("rsqrt", "wrong") if name in failing else ""
            return {} if name == BROKEN else {"faults": fault}
        formula = standin.RSQRT_WRONG if name in failing else standin.RSQRT_RIGHT
        kernel = sources[_KERNEL].replace(standin.RSQRT_RIGHT, formula)
        return sources | {_KERNEL: kernel + "#error unfinished\n" * (name == BROKEN)}

    ids = write_history(checkout, PARENTS, files)
    command = standin.BUILD_COMMAND if compiles else standin.build_command_without_compiling()
    variables = {"CUSTOM_DEVICE_ROOT": str(standin.plugin_folder())}
    with Farm(folder / "farm") as farm:
        farm.server()
        flags = ["--allow-builds", "--runtime=paddle", "--workers=0"]
        farm.worker("lab", *flags, env=variables | {"OPFARM_FORK_SAFE": standin.KIND})
        farm.api.put("/projects/default", {"repository": str(checkout), "build_command": command})
        farm.api.wait_for_devices(2)
        for commit in (ids[GOOD], ids["c63"]):
            job = farm.api.run("rsqrt", **_ONE_CELL, branch="main", build={"commit": commit})
        (result,) = farm.api.results(job["id"])
        yield Regression(farm, checkout, ids, result["failures"][0]["id"])
