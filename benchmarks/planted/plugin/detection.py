"""Whether one bug is caught: its cells on the plug-in device, without the bug and with it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.local import run_cells
from benchmarks.planted.plugin.bugs import Bug
from opfarm_models.messages.kernels import Blame
from opfarm_models.messages.reports import CellReport, Failure
from opfarm_ops.vocabulary import KERNEL_FAULTS, CellSpec, Level, Verdict
from opfarm_workers.execution import Backend, Limits
from tests.support.standin import KIND
from tests.support.wide import WidePlugin


@dataclass(frozen=True)
class Catch:
    level: Level
    failure: Failure
    cases: int


class Bench:
    """`controls` holds the reports of each run with no bug switched on."""

    def __init__(self, plugin: WidePlugin, backend: Backend, seed: int) -> None:
        self._plugin, self._backend, self._seed = plugin, backend, seed
        self.controls: dict[tuple[tuple[CellSpec, ...], Level], list[CellReport]] = {}

    def catch(self, bug: Bug) -> Catch | None:
        return self.catch_at(bug, Level.STANDARD) or self.catch_at(bug, Level.THOROUGH)

    def catch_at(self, bug: Bug, level: Level) -> Catch | None:
        """A catch is a case that passes without the bug and not with it."""
        if (bug.cells, level) not in self.controls:
            self._plugin.mend()
            self.controls[bug.cells, level] = self._run(bug, level, Limits.of(KIND))
        controls = self.controls[bug.cells, level]
        passed = {
            case for each in controls for case in each.case_ids if case not in each.not_passed
        }
        self._plugin.plant_only(bug.kernel, bug.name)
        without_triage = replace(Limits.of(KIND), triage_budget=0)  # Shrinking takes minutes.
        catches = [
            Catch(level, failure, len(passed.intersection(failure.case_ids)))
            for report in self._run(bug, level, without_triage)
            for failure in report.failures
            if failure.verdict in KERNEL_FAULTS and passed.intersection(failure.case_ids)
        ]
        return max(catches, key=lambda catch: catch.cases, default=None)

    def false_alarms(self) -> list[str]:
        """What went wrong with no bug switched on, and is not the same on the CPU."""
        reports = [report for some in self.controls.values() for report in some]
        alarms = [f"{each.op}: {each.reason}" for each in reports if Verdict.ERROR in each.counts]
        failures = [(report.op, failure) for report in reports for failure in report.failures]
        # The CPU cannot tell in a dtype that it lacks, so another dtype speaks for it.
        inherited = {(op, each.cause) for op, each in failures if each.blame is Blame.FRAMEWORK}
        return alarms + [
            f"{each.case_id}: {each.summary}"
            for op, each in failures
            if each.blame is Blame.DEVICE or (op, each.cause) not in inherited
        ]

    def _run(self, bug: Bug, level: Level, limits: Limits) -> list[CellReport]:
        self._backend.limits = limits
        self._backend.drop_runner()  # with the plans that it has cached
        return run_cells(bug.cells, self._backend, level, self._seed)


@contextmanager
def plugin_bench(seed: int = 0) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as folder:
        plugin = WidePlugin(Path(folder), has_optional_kernels=True)
        with plugin.backend() as backend:
            yield Bench(plugin, backend, seed)
