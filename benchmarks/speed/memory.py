"""Whether the server or a worker grows with the jobs that it has run.

A figure is the resident size after `smoke` jobs of ten ops, whose results are read back. It is
that of the process which grew most.
"""

import itertools
from collections.abc import Iterator

import psutil

from benchmarks.speed.farms import Deployed, deployed
from benchmarks.speed.rows import Row

_OPS = ("add", "exp", "reshape", "sum", "matmul", "softmax", "gather", "where", "concat", "relu")
_FIRST_JOBS = 30


def memory() -> Iterator[Row]:
    seeds = itertools.count()
    with deployed("paddle", 2, {}) as farm:
        _run(farm, itertools.islice(seeds, _FIRST_JOBS))
        before = _resident(farm)
        _run(farm, itertools.islice(seeds, 9 * _FIRST_JOBS))
        after = _resident(farm)
    for part, processes in before.items():
        # Summing them would hide a slot's leak behind the size of the framework.
        growth, pid = max((after[part][pid] / size, pid) for pid, size in processes.items())
        yield Row(
            f"memory of the {part}, {10 * _FIRST_JOBS} jobs against {_FIRST_JOBS}",
            f"{after[part][pid] / 2**20:.0f} MB, {processes[pid] / 2**20:.0f} MB",
            f"{growth:.2f}x",
            "1.2x",
            growth <= 1.2 and after[part].keys() == processes.keys(),
        )


def _run(farm: Deployed, seeds: Iterator[int]) -> None:
    api = farm.farm.api
    fields = {"level": "smoke", "modes": ["eager", "static"], "dtypes": ["float32", "float64"]}
    while batch := list(itertools.islice(seeds, len(_OPS))):
        jobs = [api.submit(op, seed=seed, **fields) for op, seed in zip(_OPS, batch, strict=True)]
        for job_id in jobs:
            farm.finish(job_id, pause=0.1)
            api.results(job_id)


def _resident(farm: Deployed) -> dict[str, dict[int, int]]:
    """The bytes of each process of each part."""
    sizes = {}
    for name, part in {"server": farm.server, "worker": farm.worker}.items():
        parent = psutil.Process(part.process.pid)
        family = [parent, *parent.children(recursive=True)]
        sizes[name] = {process.pid: process.memory_info().rss for process in family}
    return sizes
