"""How each harness is told which tests to run, and how it tells what they did."""

import io
import json
import os
import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from opfarm_models.junit import NEVER_STARTED, JUnitReader, without_colours
from opfarm_models.messages.suites import MAX_OUTPUT_CHARS, PROPERTIES, Harness, TestReport, Traits
from opfarm_models.text_files import BadFileError
from opfarm_ops.vocabulary import Verdict
from opfarm_runner import journal
from opfarm_workers.suites.runs import FILE, Run
from opfarm_workers.suites.workspace import JOURNAL_MODULE, ProcessExit, Workspace

_JUNIT = "junit.xml"
_MAX_JUNIT_BYTES = 2**29  # A longer report is cut short, and so counts as lost.


class Driver(ABC):
    default_command: str

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.line = workspace.work.suite.command or self.default_command
        self.path = f"./{workspace.work.file}"  # So that no file's name is taken for an option.

    @abstractmethod
    def run(self, names: list[str] | None = None) -> Run:
        """Run these tests, or all."""

    @abstractmethod
    def by_hand(self, name: str) -> list[str]:
        """The arguments with which a person would run one test, or the `FILE`."""

    def command_for(self, name: str) -> str:
        command = f"{self.line} {shlex.join(self.by_hand(name))}".strip()
        flags = shlex.join(map("=".join, self.workspace.flags.items()))
        # Exported, since the line may hold several commands.
        return f"export {flags}; {command}" if flags else command

    def _junit(self) -> list[TestReport] | None:
        """None if the report is lost, in whole or in part."""
        with self.workspace.report(_JUNIT) as file, suppress(BadFileError):
            reader = JUnitReader(io.BytesIO(file.read(_MAX_JUNIT_BYTES) if file else b""))
            tests = list(reader)
            return None if reader.cut_short else tests
        return None


class _Journalled(Driver):
    @abstractmethod
    def _arguments(self) -> list[str]: ...

    def run(self, names: list[str] | None = None) -> Run:
        given = {journal.SELECTION: json.dumps(names)} if names else {}
        process = self.workspace.run(self.line, self._arguments(), given)
        run = self._read_events()
        # pytest comes to an orderly end even when a test interrupts it, or calls `pytest.exit`.
        run.ended &= run.traits.keys() <= run.tests.keys()
        if not run.ended:
            run.running = next((name for name in run.planned if name not in run.tests), FILE)
            process = replace(process, log=(process.log + self._printed_tail())[-MAX_OUTPUT_CHARS:])
        return run.close(process)

    def _read_events(self) -> Run:
        run = Run()
        with self.workspace.report(journal.EVENTS) as file:
            for line in file or []:
                if line.endswith(b"\n"):  # The last may have been cut short.
                    event = json.loads(line)
                    run.begun = True
                    run.ended = event.get("ended", run.ended)
                    run.planned = event.get("planned", run.planned)
                    if "traits" in event:
                        run.traits[event["name"]] = Traits(**event["traits"])
                    run.add([_tidy(TestReport(**event["test"]))] if "test" in event else [])
        return run

    def _printed_tail(self) -> str:
        with self.workspace.report(journal.PRINTED) as file:
            if not file:
                return ""
            file.seek(max(0, file.seek(0, os.SEEK_END) - MAX_OUTPUT_CHARS))
            return without_colours(file.read().decode(errors="replace"))


def _tidy(test: TestReport) -> TestReport:
    test.message, test.output = without_colours(test.message), without_colours(test.output)
    test.properties = {name: test.properties[name] for name in test.properties.keys() & PROPERTIES}
    return test


class _Pytest(_Journalled):
    default_command = "python -m pytest"

    def _arguments(self) -> list[str]:
        # pytest's own capture would lose what a test printed before it crashed.
        return ["-p", JOURNAL_MODULE, "--capture=no", self.path]

    def by_hand(self, name: str) -> list[str]:
        return [f"{self.path}::{name}" if name else self.path]


class _Unittest(_Journalled):
    default_command = "python"

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(workspace)
        file = workspace.source / workspace.work.file
        self._runs_itself = file.is_file() and b"unittest.main(" in file.read_bytes()

    def _arguments(self) -> list[str]:
        return [str(self.workspace.journal), self.path]

    def by_hand(self, name: str) -> list[str]:
        test = name.replace("::", ".")
        if self._runs_itself:
            return [self.path, test] if test else [self.path]
        file = PurePosixPath(self.path)
        search = ["-m", "unittest", "discover", "-s", f"./{file.parent}", "-p", file.name]
        return [*search, "-k", f"*.{test}"] if test else search


class _Gtest(Driver):
    default_command = '"$OPFARM_BUILD/$OPFARM_STEM"'
    _MARK = re.compile(r"\[ +(RUN|OK|FAILED|SKIPPED) +\] ([^\s,]+)")
    _OUTCOME = re.compile(r"\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+).* \(\d+ ms\)")
    _VERDICTS = {"OK": Verdict.PASS, "FAILED": Verdict.FAIL, "SKIPPED": Verdict.UNSUPPORTED}
    # The last line that gtest prints before a test runs, and before a suite is set up.
    _OPENING = re.compile(r"\[ RUN +\] (\S+)|\[-+\] \d+ tests? from ([^\s,]+)(?:,.*)?$", re.M)
    # Release 1.12 tells this only in what it prints.
    _BROKEN_SUITE = re.compile(r"\[ +FAILED +\] (\S+): SetUpTestSuite or TearDownTestSuite")

    def run(self, names: list[str] | None = None) -> Run:
        process = self._start(names)
        tests = self._junit()
        run = self._as_printed(names, process) if tests is None else self._as_told(tests, process)
        return run.close(process)

    def _as_told(self, tests: list[TestReport], process: ProcessExit) -> Run:
        """A set-up that fails answers for the tests that it kept from starting."""
        faults = dict.fromkeys(self._BROKEN_SUITE.findall(process.log), "a suite's fixture failed")
        failed = (test for test in tests if test.verdict is Verdict.FAIL)
        faults |= {test.name: test.message for test in failed if test.is_group}
        tests = [test for test in tests if not test.is_group]
        run = Run(begun=True, ended=True, planned=[test.name for test in tests])
        run.add(self._with_output(t, process.log) for t in tests if t.message != NEVER_STARTED)
        waiting = [name for name in run.planned if name not in run.tests]
        suites = set(map(_suite_of, run.planned))
        for suite, message in faults.items():
            own = [name for name in waiting if _suite_of(name) == suite or suite not in suites]
            run.add(
                TestReport(name=name, verdict=Verdict.FAIL, message=message, output=process.log)
                for name in own or [FILE]
            )
        if process.status == 0:
            run.add(
                TestReport(name=name, verdict=Verdict.UNSUPPORTED, message="a set-up skipped it")
                for name in waiting
            )
        return run

    def _as_printed(self, names: list[str] | None, process: ProcessExit) -> Run:
        """For a run whose report is lost."""
        openings = list(self._OPENING.finditer(process.log))
        if not openings:
            return Run()
        run, (test, suite) = Run(begun=True), openings[-1].groups()
        if self._OUTCOME.search(process.log, openings[-1].end()):
            run.add(self._printed_tests(process.log))
            return run
        # The tests before it will be run again, since only the report has their properties.
        run.planned = names or self._listed()
        first = next((name for name in run.planned if _suite_of(name) == suite), FILE)
        run.running = _from_gtest(test) if test else first
        return run

    def _printed_tests(self, log: str) -> Iterator[TestReport]:
        for outcome, name in self._OUTCOME.findall(log):
            test = TestReport(name=_from_gtest(name), verdict=self._VERDICTS[outcome])
            yield self._with_output(test, log)

    def by_hand(self, name: str) -> list[str]:
        return [self._filter([name])] if name else []

    def _start(self, names: list[str] | None, *options: str) -> ProcessExit:
        # In a file, since the names may be longer than an argument can be.
        flags = {"flags": f"{self._filter(names)}\n" if names else ""}
        reports = self.workspace.reports
        files = [f"--gtest_output=xml:{reports / _JUNIT}", f"--gtest_flagfile={reports / 'flags'}"]
        return self.workspace.run(self.line, [*files, *options], flags)

    def _listed(self) -> list[str]:
        self._start(None, "--gtest_list_tests")
        return [test.name for test in self._junit() or []]

    @staticmethod
    def _filter(names: list[str]) -> str:
        return "--gtest_filter=" + ":".join(map(_to_gtest, names))

    @staticmethod
    def _with_output(test: TestReport, log: str) -> TestReport:
        """gtest's report holds no output."""
        after = log.partition(f"[ RUN      ] {_to_gtest(test.name)}\n")[2]
        test.output = _Gtest._MARK.split(after, maxsplit=1)[0] or test.output
        return test


def _from_gtest(name: str) -> str:
    """`Abs.a` is `Abs::a`, and `Abs.Abs` is just `Abs`, as in a JUnit file."""
    return "::".join(dict.fromkeys(name.split(".", 1)))


def _to_gtest(name: str) -> str:
    suite, _, test = name.partition("::")
    return f"{suite}.{test or suite}"


def _suite_of(name: str) -> str:
    return name.partition("::")[0]


class _Ctest(Driver):
    default_command = "ctest"
    # An older ctest, such as 3.25, tells these from a failure only in what it prints.
    _MARKS = {"***Exception": Verdict.CRASH, "***Timeout": Verdict.TIMEOUT}
    _NOT_STARTED = "***Not Run"

    def run(self, names: list[str] | None = None) -> Run:
        report = ["--output-junit", str(self.workspace.reports / _JUNIT)]
        process = self.workspace.run(self.line, [*self._selection(), *report])
        run = Run()
        if (tests := self._junit()) is not None:
            run.begun = run.ended = True
            run.add(self._with_printed_verdict(test, process.log) for test in tests)
        return run.close(process)

    def by_hand(self, name: str) -> list[str]:
        return [*self._selection(), "--output-on-failure"]

    def _selection(self) -> list[str]:
        return ["-R", f"^{re.escape(self.workspace.stem)}$"]

    def _with_printed_verdict(self, test: TestReport, log: str) -> TestReport:
        line = next((line for line in log.splitlines() if f": {test.name} ." in line), "")
        printed = next((verdict for mark, verdict in self._MARKS.items() if mark in line), None)
        if test.verdict is Verdict.FAIL and printed:
            test.verdict, test.message = printed, f"ctest reports a {printed}"
        elif test.verdict is Verdict.FAIL and self._NOT_STARTED in line and not test.message:
            test.verdict, test.message = Verdict.ERROR, "ctest could not start it"
        return test


_DRIVERS: dict[Harness, type[Driver]] = {
    Harness.PYTEST: _Pytest,
    Harness.UNITTEST: _Unittest,
    Harness.GTEST: _Gtest,
    Harness.CTEST: _Ctest,
}


def driver_for(workspace: Workspace) -> Driver:
    return _DRIVERS[workspace.work.suite.harness](workspace)
