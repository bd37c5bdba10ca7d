"""Getting a verdict for each test of a file, and repeating those that went wrong."""

import pprint
import threading
import time

from opfarm_models.messages.reports import Attempt
from opfarm_models.messages.suites import QUIET_OUTPUT_CHARS, TestReport
from opfarm_models.messages.workers import FileWork
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict
from opfarm_workers.execution import Backend
from opfarm_workers.suites.harnesses import Driver, driver_for
from opfarm_workers.suites.runs import FILE, Run
from opfarm_workers.suites.workspace import workspace_for

# After a file's first run, more are started for this many of its time limits.
_FURTHER_LIMITS = 3
_AT_LEAST_SECONDS = 60
_PREDECESSORS_SHOWN = 20

_SCRIPT = '''\
"""Start this in a checkout of the commit below, with its build installed."""

import os
import subprocess
import sys

COMMAND = {command!r}
VARIABLES = {variables}

try:
    status = subprocess.call(
        COMMAND, shell=True, env={{**VARIABLES, **os.environ}}, timeout={time_limit:g}
    )
except subprocess.TimeoutExpired as error:
    sys.exit(str(error))
sys.exit(bool(status))
'''


def run_file(work: FileWork, backend: Backend, stop: threading.Event) -> list[TestReport]:
    with workspace_for(work, backend, stop) as workspace:
        return _FileRunner(driver_for(workspace), backend.device_id).run()


class _FileRunner:
    def __init__(self, driver: Driver, device_id: str) -> None:
        self._driver = driver
        self._device_id = device_id
        self._time_limit = driver.workspace.work.suite.time_limit
        self._deadline = 0.0
        self._tests: dict[str, TestReport] = {}
        self._predecessors: dict[str, list[str]] = {}

    def run(self) -> list[TestReport]:
        first = self._driver.run()
        further = max(_FURTHER_LIMITS * self._time_limit, _AT_LEAST_SECONDS)
        self._deadline = time.monotonic() + further
        self._add_new_tests(first)
        self._run_the_rest(first.planned)
        if FILE in self._tests and self._tests[FILE].verdict in KERNEL_FAULTS:
            self._repeat_file(self._tests[FILE])
        # Every failure is repeated once before any is twice. A hang costs too much for twice.
        for verdicts in (KERNEL_FAULTS, {Verdict.FAIL, Verdict.CRASH}):
            for test in self._tests.values():
                if test.name and test.verdict in verdicts and not test.depends_on:
                    self._repeat(test)
        return [self._with_script(test) for test in self._tests.values()]

    def _has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def _add_new_tests(self, run: Run) -> None:
        order = [name for name in run.planned if name in run.tests] or list(run.tests)
        for name, test in run.tests.items():
            if name not in self._tests:
                self._tests[name] = test
                if test.verdict in KERNEL_FAULTS:
                    self._add_attempt(test, "in its file", test.verdict)
                    self._predecessors[name] = order[: order.index(name)] if name in order else []

    def _run_the_rest(self, planned: list[str]) -> None:
        """Those that a crash or a hang kept from running."""
        left = [name for name in planned if name not in self._tests]
        while left and FILE not in self._tests and self._has_time():
            self._add_new_tests(self._driver.run(left))
            before, left = left, [name for name in left if name not in self._tests]
            if left == before:
                break
        for name in left:
            message = "it never ran: its file kept ending early"
            self._tests[name] = TestReport(name=name, verdict=Verdict.ERROR, message=message)

    def _repeat_file(self, fault: TestReport) -> None:
        again = self._driver.run()
        verdict = again.tests[FILE].verdict if FILE in again.tests else Verdict.PASS
        self._add_attempt(fault, "again", verdict)
        fault.confirmed = verdict in KERNEL_FAULTS
        if verdict is Verdict.PASS:
            fault.verdict = Verdict.FLAKY
            self._add_new_tests(again)
            del self._tests[FILE]
            self._run_the_rest(again.planned)
            self._tests.setdefault(FILE, fault)

    def _repeat(self, test: TestReport) -> None:
        if not self._has_time():
            return
        verdict = self._rerun(test, "alone", [])
        if verdict in KERNEL_FAULTS:
            test.confirmed = True
        elif verdict is Verdict.PASS:
            self._rerun_after_predecessors(test)

    def _rerun_after_predecessors(self, test: TestReport) -> None:
        """For a test that has just passed alone."""
        before = [] if test.confirmed else self._predecessors[test.name]
        verdict = self._rerun(test, "after its predecessors", before) if before else Verdict.PASS
        test.confirmed = verdict in KERNEL_FAULTS
        if verdict is Verdict.PASS:
            test.verdict = Verdict.FLAKY
        else:
            test.depends_on = before[-_PREDECESSORS_SHOWN:]

    def _rerun(self, test: TestReport, how: str, before: list[str]) -> Verdict:
        again = self._driver.run([*before, test.name]).tests.get(test.name)
        verdict = again.verdict if again else Verdict.ERROR
        self._add_attempt(test, how, verdict)
        return verdict

    def _add_attempt(self, test: TestReport, how: str, verdict: Verdict) -> None:
        test.attempts.append(Attempt(device=self._device_id, how=how, verdict=verdict))

    def _with_script(self, test: TestReport) -> TestReport:
        if test.verdict not in (*KERNEL_FAULTS, Verdict.FLAKY):
            test.output = test.output[-QUIET_OUTPUT_CHARS:]
            return test
        test.command = self._driver.command_for(FILE if test.depends_on else test.name)
        variables = pprint.pformat(self._driver.workspace.file_variables)
        test.script = _SCRIPT.format(
            command=test.command, variables=variables, time_limit=self._time_limit
        )
        return test
