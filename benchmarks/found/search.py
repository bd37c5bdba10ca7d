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
from opfarm_workers.execution.case_results import Subject
from opfarm_workers.execution.evidence import Evidence
from opfarm_workers.execution.replay import Replayer


def reproduces(bug: KnownBug, bench: Backend) -> bool:
    """Whether the bug's own call goes wrong on this machine."""
    with bench.fresh_runner() as runner:
        return bool(bug.shows_in(runner.run(bug.calls, timeout=60)[-1]))


def case_that_finds(bug: KnownBug, bench: Backend, seed: int = 0) -> str | None:
    """A case of the bug's cell, at standard level, that fails with the bug's own sign."""
    for report in run_cells([bug.cell], bench, seed=seed):
        for failure in report.failures:
            for case_id, symptom in _symptoms(failure, report.mode, bench):
                with np.errstate(all="ignore"):
                    if np.any(bug.sign(symptom)):
                        return case_id
    return None


def _symptoms(failure: Failure, mode: str, bench: Backend) -> Iterator[tuple[str, Symptom]]:
    """A report shows one case of each group, so the group's cases are run again."""

    def subject_of(case_id: str) -> Subject:
        return Subject(case_from_id(case_id, load_catalog()), bench.target(mode))

    needs = list(map(subject_of, failure.depends_on))
    for case_id in failure.case_ids if failure.verdict in KERNEL_FAULTS else ():
        subject = subject_of(case_id)
        again = Replayer(bench, threading.Event()).replay([*needs, subject])[-1]
        evidence = Evidence.of(again, bench.allowances)
        yield case_id, Symptom(failure, dict(subject.case.arguments), evidence)
