"""One bug's trial: its cell without the bug and with it, under both checks."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.local import run_cells
from benchmarks.planted import conventional
from benchmarks.planted.bugs import Bug, RefusalError
from opfarm_models.messages.reports import CellReport
from opfarm_workers.execution import Bench, Limits
from opfarm_workers.runners import Launcher, RunnerSpec

_LIMITS = Limits(kernel_timeout=10, triage_budget=30)


@dataclass(frozen=True)
class Bed:
    """A bench whose next runner has the bug that is named in `choice`."""

    bench: Bench
    choice: Path

    def plant(self, bug: Bug | None) -> None:
        self.choice.write_text(bug.name if bug else "")


@dataclass(frozen=True)
class Result:
    bug: Bug
    control_failures: int
    catch: str
    is_caught_conventionally: bool


@contextmanager
def planted_bench() -> Iterator[Bed]:
    paths = filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")))
    with tempfile.NamedTemporaryFile() as choice:
        env = {"PLANTED_BUG_FILE": choice.name, "PYTHONPATH": os.pathsep.join(paths)}
        spec = RunnerSpec(sys.executable, "benchmarks.planted.runtime:PlantedTorch", env=env)
        with Launcher(spec) as launcher:
            bench = Bench(launcher, "local/cpu", "cpu", runtime="torch", limits=_LIMITS)
            yield Bed(bench, Path(choice.name))


def try_bug(bug: Bug, bed: Bed, seed: int = 0) -> Result:
    """A catch is a case that passes without the bug and not with it."""
    bed.plant(None)
    [control] = run_cells([bug.cell], bed.bench, seed=seed)
    usual_control = conventional.failing_cases(bug.cell, bed.bench)
    bed.plant(bug)
    [report] = run_cells([bug.cell], bed.bench, seed=seed)
    usual = conventional.failing_cases(bug.cell, bed.bench) - usual_control
    failures = sum(len(failure.case_ids) for failure in control.failures)
    return Result(bug, failures, _catch(report, control), bool(usual))


def _catch(report: CellReport, control: CellReport) -> str:
    for failure in report.failures:
        is_slip = failure.cause.startswith("raises") and RefusalError.__name__ not in failure.cause
        if (new := set(failure.case_ids) - set(control.not_passed)) and not is_slip:
            return f"{failure.verdict}: {failure.cause[:44]} ({len(new)} {failure.case_class})"
    return ""
