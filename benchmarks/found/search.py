"""Looks for one known bug: directly, and then among the failures of its cell."""

import threading
from collections.abc import Iterator

import numpy as np

from benchmarks.found.symptoms import KnownBug, Symptom
from benchmarks.local import run_cells
from opfarm_models.messages.reports import Failure
from opfarm_ops.cases import case_from_id
from opfarm_ops.catalog import load_catalog
from opfarm_ops.vocabulary import KERNEL_FAULTS
from opfarm_workers.execution import Backend
from opfarm_workers.execution.case_runs import CaseRun
from opfarm_workers.execution.evidence import Evidence
from opfarm_workers.execution.replay import Replayer


def reproduces(bug: KnownBug, backend: Backend) -> bool:
    """Whether the bug's own call goes wrong on this machine."""
    with backend.fresh_runner() as runner:
        return bool(bug.shows_in(runner.run(bug.calls, timeout=60)[-1]))


def case_that_finds(bug: KnownBug, backend: Backend, seed: int = 0) -> str | None:
    """A case of the bug's cell, at standard level, that fails with the bug's own sign."""
    for report in run_cells([bug.cell], backend, seed=seed):
        for failure in report.failures:
            for case_id, symptom in _symptoms(failure, report.mode, backend):
                with np.errstate(all="ignore"):
                    if np.any(bug.sign(symptom)):
                        return case_id
    return None


def _symptoms(failure: Failure, mode: str, backend: Backend) -> Iterator[tuple[str, Symptom]]:
    """A report shows one case of each group, so the group's cases are run again."""

    def run_of(case_id: str) -> CaseRun:
        return CaseRun(case_from_id(case_id, load_catalog()), backend.target(mode))

    prerequisites = list(map(run_of, failure.depends_on))
    for case_id in failure.case_ids if failure.verdict in KERNEL_FAULTS else ():
        run = run_of(case_id)
        again = Replayer(backend, threading.Event()).replay([*prerequisites, run])[-1]
        evidence = Evidence.of(again, backend.allowances)
        yield case_id, Symptom(failure, dict(run.case.arguments), evidence)
