"""Whether one bug is detected: its cell without the bug and with it, under both checks."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.local import run_cells
from benchmarks.planted import conventional
from benchmarks.planted.bugs import Bug, PlantedError
from opfarm_models.messages.reports import Failure
from opfarm_workers.execution import Backend, Limits
from opfarm_workers.runners import Launcher, RunnerSpec

_LIMITS = Limits(kernel_timeout=10, triage_budget=30)


@dataclass(frozen=True)
class PlantedBackend:
    """A backend whose next runner has the bug that is named in `choice`."""

    backend: Backend
    choice: Path

    def plant(self, bug: Bug | None) -> None:
        self.choice.write_text(bug.name if bug else "")


@dataclass(frozen=True)
class Detection:
    """A `slip` is an exception that the planting did not mean. It is no catch."""

    bug: Bug
    control_failures: int
    catch: str = ""
    is_caught_conventionally: bool = False
    slip: str = ""


@contextmanager
def planted_backend() -> Iterator[PlantedBackend]:
    paths = filter(None, (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")))
    with tempfile.NamedTemporaryFile() as choice:
        env = {"PLANTED_BUG_FILE": choice.name, "PYTHONPATH": os.pathsep.join(paths)}
        spec = RunnerSpec(sys.executable, "benchmarks.planted.runtime:PlantedTorch", env=env)
        with Launcher(spec) as launcher:
            backend = Backend(launcher, "local/cpu", "cpu", runtime="torch", limits=_LIMITS)
            yield PlantedBackend(backend, Path(choice.name))


def try_bug(bug: Bug, planted: PlantedBackend, seed: int = 0) -> Detection:
    """A catch is a case that passes without the bug and not with it."""
    planted.plant(None)
    [control] = run_cells([bug.cell], planted.backend, seed=seed)
    usual_control = conventional.failing_cases(bug.cell, planted.backend)
    planted.plant(bug)
    [report] = run_cells([bug.cell], planted.backend, seed=seed)
    usual = conventional.failing_cases(bug.cell, planted.backend) - usual_control
    new = [each for each in report.failures if set(each.case_ids) - set(control.not_passed)]
    catch = next((_described(each) for each in new if not _is_slip(each)), "")
    if new and not catch:
        return Detection(bug, len(control.failures), slip=new[0].summary)
    return Detection(bug, len(control.failures), catch, bool(usual))


def _is_slip(failure: Failure) -> bool:
    return failure.cause.startswith("raises") and PlantedError.__name__ not in failure.cause


def _described(failure: Failure) -> str:
    cases = f"{len(failure.case_ids)} cases, from {failure.case_class}"
    return f"{failure.verdict}: {failure.cause[:44]} ({cases})"
