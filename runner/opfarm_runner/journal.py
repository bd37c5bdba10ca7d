"""Notes each Python test's outcome as it ends. A JUnit file, written last, is lost in a crash.

The worker copies this file and traits.py beside a suite's checkout, so they import only the
standard library. It is a plug-in for pytest, and `python journal.py FILE` runs a unittest file.
"""

# ruff: noqa: N802, N815 (unittest names its own methods)

from __future__ import annotations

import faulthandler
import json
import os
import re
import sys
import time
import traceback
import types
import unittest
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING or __package__:
    from opfarm_runner import traits
else:
    import opfarm_traits as traits

FOLDER_VARIABLE = "OPFARM_REPORTS"
# In that folder: the names to run, if not all; a JSON event a line; what this test has printed.
SELECTION, EVENTS, PRINTED = "selection.json", "events.jsonl", "printed.txt"

_TAIL = 16_000
_PRECEDENCE = ("fail", "pass", "unsupported")  # A test with one skipped subtest has still run.


class Journal:
    def __init__(self) -> None:
        # Taken away, so that a test which itself starts pytest does not write here.
        self._folder = Path(os.environ.pop(FOLDER_VARIABLE))
        selection = self._folder / SELECTION
        self._wanted = set(json.loads(selection.read_bytes())) if selection.exists() else None
        self._streams = {stream: os.dup(stream) for stream in (1, 2)}
        self._printed = (self._folder / PRINTED).open("a+b", buffering=0)
        self._outcomes: list[tuple[str, str, str]] = []
        self._since = time.monotonic()
        self.note(begun=True)

    def wants(self, name: str) -> bool:
        return self._wanted is None or name in self._wanted

    def note(self, **event: Any) -> None:
        with (self._folder / EVENTS).open("a") as events:
            events.write(json.dumps(event) + "\n")

    def watch(self, name: str, test: unittest.TestCase) -> None:
        """Note its traits now, in case it never starts, and again before its body can die."""
        set_up = test.setUp

        def set_up_and_note() -> None:
            del test.setUp  # Or the test could not be pickled.
            try:
                set_up()
            finally:
                self.note(name=name, traits=traits.of_test_case(test))

        self.note(name=name, traits=traits.of_test_case(test))
        setattr(test, "setUp", set_up_and_note)  # noqa: B010

    def capture(self) -> None:
        """By descriptor, since kernels print from C++."""
        self._redirect(dict.fromkeys(self._streams, self._printed.fileno()))

    def release(self) -> None:
        self._redirect(self._streams)

    def add(self, verdict: str, message: str = "", details: str = "") -> None:
        self._outcomes.append((verdict, message[:_TAIL], details))

    def finish(self, name: str, properties: dict[str, str]) -> None:
        """Note what was added since the last test. The file itself has an empty name."""
        self.release()
        outcomes = self._outcomes or [("unsupported", "it gave no outcome", "")]
        verdict, message, _ = min(outcomes, key=lambda outcome: _PRECEDENCE.index(outcome[0]))
        self._printed.seek(max(0, self._printed.seek(0, os.SEEK_END) - _TAIL))
        texts = [self._printed.read().decode(errors="replace"), *(text for *_, text in outcomes)]
        self._printed.truncate(0)
        test = {
            "name": name,
            "verdict": verdict,
            "message": message,
            "output": "\n".join(filter(None, texts))[-_TAIL:],
            "seconds": time.monotonic() - self._since,
            "properties": properties,
        }
        self.note(test=test)
        self._outcomes, self._since = [], time.monotonic()

    def _redirect(self, targets: dict[int, int]) -> None:
        sys.stdout.flush()
        sys.stderr.flush()
        for stream, target in targets.items():
            os.dup2(target, stream)


class _PytestPlugin:
    def __init__(self) -> None:
        self._journal = Journal()
        self._properties: dict[str, str] = {}
        self._items: dict[str, Any] = {}

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            self._add(report)
            self._journal.finish("", {})

    def pytest_collection_finish(self, session: Any) -> None:
        session.items[:] = [i for i in session.items if self._journal.wants(self._name(i.nodeid))]
        self._journal.note(planned=[self._name(item.nodeid) for item in session.items])
        self._items = {item.nodeid: item for item in session.items}

    def pytest_runtest_setup(self) -> None:
        self._journal.capture()

    pytest_runtest_teardown = pytest_runtest_setup

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._note_traits(self._items.get(nodeid))

    def pytest_runtest_call(self, item: Any) -> None:
        self._journal.capture()
        if isinstance(test := getattr(item, "instance", None), unittest.TestCase):
            self._journal.watch(self._name(item.nodeid), test)
        else:
            self._note_traits(item)

    def pytest_runtest_makereport(self) -> None:
        self._journal.release()

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._properties.update((str(name), str(value)) for name, value in report.user_properties)
        if report.when == "call" or not report.passed:
            self._add(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        self._journal.finish(self._name(nodeid), self._properties)
        self._properties = {}

    def pytest_sessionfinish(self) -> None:
        self._journal.release()
        self._journal.note(ended=True)

    def _note_traits(self, item: Any) -> None:
        if function := getattr(item, "function", None):
            parameters = item.callspec.params if hasattr(item, "callspec") else {}
            found = traits.of_test(function, getattr(item, "instance", None), parameters)
            self._journal.note(name=self._name(item.nodeid), traits=found)

    def _add(self, report: Any) -> None:
        if report.failed:
            text = report.longreprtext
            crash = getattr(report.longrepr, "reprcrash", None)
            last_line = text.strip().rpartition("\n")[2].removeprefix("E  ")
            self._journal.add("fail", crash.message if crash else last_line.strip(), text)
        elif report.skipped:
            why = report.longrepr[2] if isinstance(report.longrepr, tuple) else "expected to fail"
            self._journal.add("unsupported", why.removeprefix("Skipped: "))
        else:
            self._journal.add("pass")

    @staticmethod
    def _name(nodeid: str) -> str:
        return nodeid.partition("::")[2] or nodeid


def pytest_configure(config: Any) -> None:
    if FOLDER_VARIABLE in os.environ:
        config.pluginmanager.register(_PytestPlugin())


def _name_of(test: unittest.TestCase) -> str:
    # Not `test.id()`: the classes that Paddle's tests make in a loop share a qualified name.
    return f"{type(test).__name__}::{test._testMethodName}"


def _tests_in(suite: Any) -> Iterator[unittest.TestCase]:
    for test in suite:
        yield from _tests_in(test) if isinstance(test, unittest.TestSuite) else [test]


def _described(error: Any) -> tuple[str, str]:
    summary = "".join(traceback.format_exception_only(*error[:2]))
    return summary.strip(), "".join(traceback.format_exception(*error))


class _Result(unittest.TestResult):
    def __init__(self, journal: Journal, tests: list[unittest.TestCase]) -> None:
        super().__init__()
        self._journal = journal
        self._waiting = list(tests)
        self._last = ""

    def startTest(self, test: unittest.TestCase) -> None:
        self._journal.capture()

    def stopTest(self, test: unittest.TestCase) -> None:
        self._waiting = [other for other in self._waiting if other is not test]
        self._last = _name_of(test)
        self._journal.finish(self._last, {})

    def addSuccess(self, test: unittest.TestCase) -> None:
        self._journal.add("pass")

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        self._add(test, "fail", *_described(err))

    addFailure = addError

    def addSubTest(self, test: unittest.TestCase, subtest: Any, err: Any) -> None:
        if err:
            message, details = _described(err)
            self._journal.add("fail", message, f"{subtest}\n{details}")
        else:
            self._journal.add("pass")

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self._add(test, "unsupported", reason)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self._journal.add("unsupported", "expected to fail")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self._journal.add("fail", "it was expected to fail, and passed")

    def _add(self, test: Any, *outcome: str) -> None:
        if isinstance(test, unittest.TestCase):
            self._journal.add(*outcome)
            return
        for name in self._sharing(test.id()):
            self._journal.add(*outcome)
            self._journal.finish(name, {})

    def _sharing(self, fixture: str) -> list[str]:
        """The tests that answer for a fixture such as `setUpClass (module.Class)`."""
        if not re.match(r"setUp(Class|Module) ", fixture):
            return [self._last]
        first = type(self._waiting[0])
        is_class = fixture.startswith("setUpClass")

        def shares(test: unittest.TestCase) -> bool:
            return type(test) is first if is_class else type(test).__module__ == first.__module__

        names = [_name_of(test) for test in self._waiting if shares(test)]
        self._waiting = [test for test in self._waiting if not shares(test)]
        return names


def run_unittest_file(path: Path) -> None:
    """As `python FILE` would, since many a file sets its mode just before `unittest.main()`."""
    journal = Journal()
    module = types.ModuleType("__main__")
    module.__file__ = str(path)

    def main(*_: Any, **__: Any) -> None:
        found = _tests_in(unittest.defaultTestLoader.loadTestsFromModule(module))
        tests = [test for test in found if journal.wants(_name_of(test))]
        journal.note(planned=[_name_of(test) for test in tests])
        for test in tests:
            journal.watch(_name_of(test), test)
        unittest.TestSuite(tests).run(_Result(journal, tests))
        journal.note(ended=True)
        sys.exit(0)

    faulthandler.enable()
    setattr(unittest, "main", main)  # noqa: B010
    sys.argv, sys.modules["__main__"] = [str(path)], module
    sys.path[:1] = [str(path.parent), str(Path.cwd())]
    try:
        exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    except Exception as error:
        is_skip = isinstance(error, unittest.SkipTest)
        journal.add("unsupported" if is_skip else "fail", *_described(sys.exc_info()))
        journal.finish("", {})
        journal.note(ended=True)
    else:
        main()


if __name__ == "__main__":
    run_unittest_file(Path(sys.argv[1]).absolute())
