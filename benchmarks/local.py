"""Runs cells on this machine, with no server, the way a worker would."""

import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from opfarm_models.messages.reports import CellReport
from opfarm_models.messages.workers import CaseWork
from opfarm_ops.vocabulary import CaseClass, CellSpec, Level
from opfarm_workers.execution import Backend, Limits, run_work
from opfarm_workers.runners import Launcher, RunnerSpec


@contextmanager
def local_backend(
    runtime: str, kind: str = "cpu", python: str = sys.executable, *, quick: bool = False
) -> Iterator[Backend]:
    """A `quick` backend neither confirms nor shrinks its failures."""
    limits = Limits(Limits.of(kind).kernel_timeout, triage_budget=0) if quick else None
    launcher = Launcher(RunnerSpec(python, runtime, kind))
    with closing(Backend(launcher, f"local/{kind}", kind, limits=limits)) as backend:
        yield backend


def run_cells(
    cells: Sequence[CellSpec],
    backend: Backend,
    level: Level = Level.STANDARD,
    seed: int = 0,
    classes: Sequence[CaseClass] = tuple(CaseClass),
) -> list[CellReport]:
    work = CaseWork(cells=list(cells), level=level, seed=seed, classes=list(classes))
    return run_work(work, backend, threading.Event())
