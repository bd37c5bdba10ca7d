"""Large jobs on the real server and SQLite, with a device that reports at once and runs nothing."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from opfarm_api.scheduler import reports
from opfarm_models.messages.workers import ShardReport
from tests.support.scripted import ScriptedFarm, cell_report, scripted_farm

Json = dict[str, Any]
# The verdicts of the cases that don't pass.
Faults = Callable[[Json], dict[str, str]]

CASES_IN_A_CELL = 20
_SUITE = {"files": ["ut/test_*.py"], "harness": "pytest"}


class Jobs:
    """Each method that runs a job gives the server's CPU seconds for each report, in order."""

    def __init__(self, api: ScriptedFarm) -> None:
        self.api = api
        self.last: Json = {}
        self._device = api.device()

    def run_cases(self, ops: list[str], faults: Faults, **spec: object) -> list[float]:
        def found(work: Json) -> Json:
            return {"cells": [_cell(cell, faults(cell)) for cell in work["cells"]]}

        return self._run(self.api.submit(*ops, **spec), found)

    def run_suite(self, files: dict[str, dict[str, str]], **spec: object) -> list[float]:
        """`files` gives the verdict of each test of each file. The listing is not timed."""

        def found(work: Json) -> Json:
            if "file" not in work:
                return {"files": list(files)}
            tests = files[work["file"]].items()
            return {"tests": [{"name": n, "verdict": v, "confirmed": True} for n, v in tests]}

        settings = {"repository": "https://git.example/kernels", "suites": {"ut": _SUITE}}
        self.api.put("/projects/default", settings)
        return self._run(self.api.submit(suite="ut", **spec), found)[1:]

    def _run(self, job_id: int, found: Callable[[Json], Json]) -> list[float]:
        seconds = []
        while self._device.heartbeat() and (lease := self._device.claim()):
            fields = {"token": lease["token"], "versions": self._device.versions}
            report = ShardReport(**fields, **found(lease["work"]))
            began = time.process_time()
            reports.accept(self.api.farm, lease["shard"], report)
            seconds.append(time.process_time() - began)
        self.last = self.api.job(job_id)
        if self.last["state"] != "done":
            raise RuntimeError(f"job {job_id} did not end: {self.last['reason']}")
        return seconds


def case_id(cell: Json, number: int) -> str:
    return f"{cell['op']}/{cell['variant']}/{cell['dtype']}/{cell['check']}/{number}"


def _cell(cell: Json, faults: dict[str, str]) -> Json:
    cases = [case_id(cell, number) for number in range(CASES_IN_A_CELL)]
    kernel = {"name": cell["op"], "dtype": cell["dtype"]}
    counts = [{"kernel": kernel, "passed": len(cases) - len(faults)}]
    report: Json = cell_report(
        cell, faults, cases=cases, kernels=[cell["op"]], kernel_counts=counts
    )
    causes = {case: f"{verdict}: wrong values" for case, verdict in faults.items()}
    for failure in report["failures"]:
        failure |= {"cause": causes[failure["case_id"]], "kernels": [kernel], "kernel": cell["op"]}
    report["symptoms"] = {
        case: [{"verdict": faults[case], "cause": causes[case]}] for case in faults
    }
    return report


@contextmanager
def scripted_jobs() -> Iterator[Jobs]:
    with tempfile.TemporaryDirectory() as folder, scripted_farm(Path(folder)) as api:
        yield Jobs(api)
