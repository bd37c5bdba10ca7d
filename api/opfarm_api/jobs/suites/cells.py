"""A test as a cell of the history. Its id is the cell's variant."""

import hashlib
import re

from opfarm_api.jobs.suites.classification import Naming
from opfarm_models.messages.reports import CellReport, Failure
from opfarm_models.messages.suites import TestReport
from opfarm_models.queries.suites import SEPARATOR
from opfarm_ops.vocabulary import KERNEL_FAULTS, Verdict

# A cell's key must fit in an entry of PostgreSQL's index.
MAX_ID_CHARS = 500
# A test is the only case of its cell.
CASE = "test"

_CONTROL = re.compile(r"[\x00-\x1f\x7f]")
_SUMMARY_CHARS = 300
_CAUSE_CHARS = 60
_QUIET_OUTPUT_CHARS = 1000


def id_of(file: str, test: str = "") -> str:
    """An id that has to be cut or cleaned ends in a hash, which keeps it unique."""
    whole = SEPARATOR.join(filter(None, [file, test]))
    clean = _CONTROL.sub(" ", whole).strip()
    if clean == whole and len(whole) <= MAX_ID_CHARS:
        return whole
    mark = f"~{hashlib.sha256(whole.encode()).hexdigest()[:16]}"
    return clean[: MAX_ID_CHARS - len(mark)] + mark


def report_of(file: str, test: TestReport, naming: Naming) -> CellReport:
    went_wrong = test.verdict in (*KERNEL_FAULTS, Verdict.FLAKY)
    return CellReport(
        **vars(naming),
        variant=id_of(file, test.name),
        case_ids=[CASE],
        not_passed={} if test.verdict is Verdict.PASS else {CASE: test.verdict},
        reason="" if went_wrong else _reason(test),
        failures=[_failure(test)] if went_wrong else [],
        seconds=test.seconds,
    )


def _reason(test: TestReport) -> str:
    printed = test.output[-_QUIET_OUTPUT_CHARS:]
    if test.verdict is Verdict.UNSUPPORTED:
        return f"skipped: {_one_line(test.message or printed)}".removesuffix(": ")
    return f"{test.message}\n{printed}".strip()


def _failure(test: TestReport) -> Failure:
    last_line = test.output.strip().rpartition("\n")[2]
    message = "" if test.message == "Failed" else test.message  # It is all that ctest says.
    summary = _one_line(message or last_line) or "it failed, with no message"
    return Failure(
        verdict=test.verdict,
        cause=summary.partition(":")[0][:_CAUSE_CHARS],
        summary=summary,
        case_id=CASE,
        case_ids=[CASE],
        confirmed=test.confirmed,
        attempts=test.attempts,
        depends_on=test.depends_on,
        call=test.command,
        output=test.output,
        script=test.script,
    )


def _one_line(text: str) -> str:
    return " ".join(text.split())[:_SUMMARY_CHARS]
