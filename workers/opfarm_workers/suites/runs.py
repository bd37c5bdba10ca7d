"""One run of a file, and who answers for it if it did not end well."""

import signal
from collections.abc import Iterable
from dataclasses import dataclass, field

from opfarm_models.messages.suites import TestReport, Traits
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict
from opfarm_workers.suites.workspace import ProcessExit

FILE = ""  # The name of the file itself, among those of its tests.
_FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM)
_SHELL_SIGNAL_BASE = 128
# What a harness exits with because tests failed: ctest's is 8. Another status has another cause.
_TESTS_FAILED = (1, 8)


@dataclass
class Run:
    tests: dict[str, TestReport] = field(default_factory=dict)
    # In order. Those that are not in `tests` have yet to run.
    planned: list[str] = field(default_factory=list)
    # Whether the harness was seen to start, and to come to its end.
    begun: bool = False
    ended: bool = False
    # The test that was running when the process went.
    running: str = FILE
    # Kept apart from `tests`, since they are noted before a test can die.
    traits: dict[str, Traits] = field(default_factory=dict)

    def add(self, tests: Iterable[TestReport]) -> None:
        for test in tests:
            earlier = self.tests.get(test.name)
            self.tests[test.name] = earlier.merged(test) if earlier else test

    def close(self, process: ProcessExit) -> "Run":
        """Add what only the way the process ended can tell."""
        if found := self._fault(process):
            verdict, message = found
            unspent = process.seconds - sum(test.seconds for test in self.tests.values())
            fault = TestReport(
                name=self.running,
                verdict=verdict,
                message=message,
                output=process.log,
                seconds=max(0, unspent),
            )
            self.add([fault])
        for name, test in self.tests.items():
            test.traits = self.traits.get(name, test.traits)
        return self

    def _fault(self, process: ProcessExit) -> tuple[Verdict, str] | None:
        if process.status is None:
            return Verdict.TIMEOUT, "time limit: it was still running when the file's ran out"
        if killer := _signal(process.status):
            if killer in _FROM_OUTSIDE:
                return Verdict.ERROR, f"{killer.name}: it was killed, perhaps for lack of memory"
            return Verdict.CRASH, f"{killer.name}: the process died"
        exited = f"exit status {process.status}"
        if not self.begun:
            return Verdict.ERROR, f"{exited}: the command left no report; check the suite's"
        if not self.ended:
            return Verdict.CRASH, f"{exited}: the process ended before its tests had"
        if not (self.tests or self.planned):
            return Verdict.UNSUPPORTED, "the file has no test"
        verdicts = {test.verdict for test in self.tests.values()}
        has_failed = not verdicts.isdisjoint({*KERNEL_FAULTS, Verdict.ERROR})
        is_explained = FILE in self.tests or (has_failed and process.status in _TESTS_FAILED)
        if (process.status and not is_explained) or not self.tests:
            return Verdict.FAIL, f"{exited}: the run went wrong outside its tests"
        return None


def _signal(status: int) -> signal.Signals | None:
    """A shell gives its command's signal as a status."""
    number = -status if status < 0 else status - _SHELL_SIGNAL_BASE
    return next((one for one in signal.Signals if one == number and one < signal.SIGRTMIN), None)
