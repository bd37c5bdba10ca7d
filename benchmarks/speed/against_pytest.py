"""A warm farm against pytest and a bare loop, each on the cases of the same job.

The pytest file and the loop make, run and judge the cases with the farm's code, in their own
process. They do not check memory, note kernels or store anything. pytest is timed as a command,
so in `smoke` nearly all of its time goes into imports. The loop's time leaves those out.

By py-spy and CPU times, a job of `throughput` costs the slots 7.9 CPU seconds, the runners 5.3,
the server 1.9 and PostgreSQL 0.7. A slot spends 44% on references and judging, 20% on listing
cases, 17% on drawing inputs and spelling calls, and 13% on exchanging them with the runner.
pytest does the first three too, so making them faster helps both sides.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.speed.farms import Deployed, deployed
from benchmarks.speed.rows import Row, medians, shown

_HERE = Path(__file__).parent
_SMALL_OPS = {"OPFARM_OPS": str(_HERE / "small_ops.py")}
_CORES = len(os.sched_getaffinity(0))
_LIMIT_SECONDS = 300


class _Comparison:
    """Times each way to run a job. A round has its own seed, so none repeats an earlier one."""

    def __init__(self, farm: Deployed, env: dict[str, str], **job: Any) -> None:
        self._farm, self._env, self._job = farm, env, job
        self._passes: set[int] = set()

    @property
    def cases(self) -> int:
        if len(self._passes) != 1:
            raise RuntimeError(
                f"the ways to run it passed different numbers of cases: {self._passes}"
            )
        return min(self._passes)

    def on_farm(self, seed: int, pause: float) -> float:
        began = time.perf_counter()
        job_id = self._farm.farm.api.post("/jobs", {**self._job, "seed": seed})["id"]
        self._passes.add(self._farm.finish(job_id, pause)["cases"])
        return time.perf_counter() - began

    def in_loop(self, seed: int) -> float:
        passes, seconds = self._python(seed, "benchmarks.speed.in_process").split()[-2:]
        self._passes.add(int(passes))
        return float(seconds)

    def in_pytest(self, seed: int, *flags: str) -> float:
        began = time.perf_counter()
        file = str(_HERE / "pytest_file.py")
        output = self._python(seed, "pytest", "-q", "-p", "no:cacheprovider", *flags, file)
        self._passes.add(int(re.findall(r"(\d+) passed", output)[-1]))
        return time.perf_counter() - began

    def in_xdist(self, seed: int) -> float:
        return self.in_pytest(seed, "-p", "xdist", f"--numprocesses={_CORES}")

    def _python(self, seed: int, *command: str) -> str:
        job = json.dumps({**self._job, "seed": seed})
        # Loading this project's other plug-ins would only slow pytest down.
        env = {**os.environ, **self._env, "JOB": job, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        ran = subprocess.run(
            [sys.executable, "-m", *command],
            env=env,
            capture_output=True,
            text=True,
            timeout=_LIMIT_SECONDS,
        )
        if ran.returncode:
            raise RuntimeError(f"{command[0]} failed:\n{(ran.stdout + ran.stderr)[-2000:]}")
        return ran.stdout


@contextmanager
def _comparison(env: dict[str, str], **job: Any) -> Iterator[_Comparison]:
    with deployed("paddle", _CORES, env) as farm:
        yield _Comparison(farm, env, dtypes=["float32", "float64"], **job)


def throughput() -> Iterator[Row]:
    from benchmarks.speed.small_ops import OPS  # It imports the whole catalog.

    job = {"ops": [op.name for op in OPS], "modes": ["eager"], "classes": ["ordinary", "edge"]}
    with _comparison(_SMALL_OPS, level="standard", **job) as comparison:
        took = medians(
            3,
            farm=partial(comparison.on_farm, pause=0.1),
            loop=comparison.in_loop,
            pytest=comparison.in_pytest,
            xdist=comparison.in_xdist,
        )
    farm, loop = took["farm"], took["loop"]
    speedup = min(took["pytest"], took["xdist"]) / farm
    yield Row(
        f"{comparison.cases:,} small cases, against pytest",
        ", ".join(f"{name} {shown(took[name])}" for name in ("farm", "pytest", "xdist")),
        f"{speedup:.1f}x faster",
        "8x faster",
        speedup >= 8,
    )
    yield Row(
        "the same, against a bare loop",
        f"farm {shown(farm)}, loop {shown(loop)}",
        f"{farm / loop:.2f}x",
        "1.5x + 1 s",
        farm <= 1.5 * loop + 1,
    )


def smoke() -> Iterator[Row]:
    job = {"ops": ["add"], "modes": ["eager", "static"], "classes": ["ordinary", "edge", "special"]}
    with _comparison({}, level="smoke", **job) as comparison:
        took = medians(5, farm=partial(comparison.on_farm, pause=0.02), pytest=comparison.in_pytest)
    speedup = took["pytest"] / took["farm"]
    yield Row(
        f"one op at smoke ({comparison.cases} cases), against pytest",
        f"farm {shown(took['farm'])}, pytest {shown(took['pytest'])}",
        f"{speedup:.1f}x faster",
        "8x faster",
        speedup >= 8,
    )
