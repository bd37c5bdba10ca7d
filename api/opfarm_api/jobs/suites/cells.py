"""A test as a cell of the history. Its id is the cell's variant."""

import hashlib
import re
from collections.abc import Mapping

from opfarm_api.jobs.suites.classification import Naming
from opfarm_models.messages.flags import meaning
from opfarm_models.messages.reports import OUTSIDE_TESTS, CellReport, Failure
from opfarm_models.messages.suites import QUIET_OUTPUT_CHARS, RUNTIME_WITH_FLAGS, TestReport
from opfarm_models.queries.suites import SEPARATOR
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

# A cell's key must fit in an entry of PostgreSQL's index.
MAX_ID_CHARS = 500

_CASE = "test"
_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SUMMARY_CHARS = 300
_CAUSE_CHARS = 60


def id_of(file: str, test: str = "") -> str:
    """An id that has to be cut or cleaned ends in a hash, which keeps it unique."""
    whole = SEPARATOR.join(filter(None, [file, test]))
    clean = _CONTROL.sub(" ", whole).strip()
    if clean == whole and len(whole) <= MAX_ID_CHARS:
        return whole
    mark = f"~{hashlib.sha256(whole.encode()).hexdigest()[:16]}"
    return clean[: MAX_ID_CHARS - len(mark)] + mark


def case_of(flags: Mapping[str, str]) -> str:
    """A test is the only case of its cell. With other flags it is another case."""
    given = ",".join(map("=".join, sorted(meaning(flags, RUNTIME_WITH_FLAGS))))
    return id_of("", f"{_CASE}[{given}]") if given else _CASE


def report_of(file: str, test: TestReport, naming: Naming, case: str = _CASE) -> CellReport:
    went_wrong = test.verdict in (*KERNEL_FAULTS, Verdict.FLAKY)
    return CellReport(
        **vars(naming),
        variant=id_of(file, test.name),
        case_ids=[case],
        not_passed={} if test.verdict is Verdict.PASS else {case: test.verdict},
        reason=_why_it_failed(test) if went_wrong else _reason(test),
        failures=[_failure(test, case)] if went_wrong else [],
        seconds=test.seconds,
    )


def _why_it_failed(test: TestReport) -> str:
    """A test's own failure says why."""
    return OUTSIDE_TESTS if test.is_group else ""


def _reason(test: TestReport) -> str:
    printed = test.output[-QUIET_OUTPUT_CHARS:]
    if test.verdict is Verdict.UNSUPPORTED:
        return f"skipped: {_one_line(test.message or printed)}".removesuffix(": ")
    return f"{test.message}\n{printed}".strip()


def _failure(test: TestReport, case: str) -> Failure:
    last_line = test.output.strip().rpartition("\n")[2]
    message = "" if test.message == "Failed" else test.message  # It is all that ctest says.
    summary = _one_line(message or last_line) or "it failed, with no message"
    return Failure(
        verdict=test.verdict,
        cause=summary.partition(":")[0][:_CAUSE_CHARS],
        summary=summary,
        case_id=case,
        case_ids=[case],
        confirmed=test.confirmed,
        attempts=test.attempts,
        depends_on=test.depends_on,
        call=test.command,
        output=test.output,
        script=test.script,
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_SUMMARY_CHARS]
