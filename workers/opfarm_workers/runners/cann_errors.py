"""Classes a call by CANN's errors, from what it raised, what it printed and how it ended."""

import re

from opfarm_runner.protocol import ENDS_RUNNER, Outcome, Status
from opfarm_workers.error_table import NAMED_CODE, Entry, ErrorClass, ErrorTable

# Messages are full of process ids and addresses, so a number counts only after these words.
_CODE = re.compile(
    r"(?i:error ?code(?: is)?|runtime result|\bret(?:Code)?|CANN failure|\bfailed :)"
    rf" *[:=]? *(\d{{6}})\b|\b({NAMED_CODE})\b"
)
_REASON = re.compile(r"\b(E[A-Z\d]\d{4})\)?: *(.*)")
_STAMP = re.compile(r"\[PID: *\d+\]|\d{4}-\d\d-\d\d-\d\d:\d\d:\d\d[.\d]*")

_STATUSES = {
    ErrorClass.DEVICE_FAULT: Status.DEVICE_FAULT,
    ErrorClass.CRASH: Status.CRASHED,
    ErrorClass.TIMEOUT: Status.TIMED_OUT,
    ErrorClass.OUT_OF_MEMORY: Status.OUT_OF_MEMORY,
    ErrorClass.UNSUPPORTED: Status.NO_KERNEL,
    ErrorClass.SETUP: Status.HARNESS_ERROR,
}
_UNEXPLAINED = (Status.RAISED, Status.ERROR_DROPPED)


def read_cann_errors(outcome: Outcome, table: ErrorTable) -> None:
    """Correct the outcome's status, and have it name the error."""
    text = f"{outcome.message}\n{outcome.output}"
    if text.isspace() or outcome.status is Status.KILLED:
        return
    codes = codes_in(text)
    entries = table.matches(codes, text)
    entry = entries[0] if entries else None
    if entry and (status := _STATUSES.get(entry.error_class)) and _overrules(status, outcome):
        outcome.status, outcome.outputs = status, ()
    if outcome.status is Status.OK or not (entry or codes):
        return
    outcome.spoils_process |= any(each.error_class is ErrorClass.RESTART for each in entries)
    _name_error(outcome, entry, codes, text)


def codes_in(text: str) -> list[str]:
    return [number or name for number, name in _CODE.findall(text)]


def _overrules(status: Status, outcome: Outcome) -> bool:
    """A refusal explains an error. It does not undo a result, nor excuse a process that died."""
    if outcome.status is Status.OK:  # an allocator prints a failure, frees its cache and goes on
        return status in ENDS_RUNNER and status is not Status.OUT_OF_MEMORY
    return status in ENDS_RUNNER or outcome.status in _UNEXPLAINED


def _name_error(outcome: Outcome, entry: Entry | None, codes: list[str], text: str) -> None:
    numbers = [code for code in codes if code.isdigit()]
    deciding = entry.text if entry and (entry.is_code or not codes) else (numbers or codes)[0]
    reason = _REASON.search(text)
    outcome.code = " ".join(dict.fromkeys([deciding, reason[1]] if reason else [deciding]))
    outcome.reason = _STAMP.sub("", reason[2]).strip() if reason else ""
    unsaid = [code for code in outcome.code.split() if code not in outcome.message]
    printed = outcome.output.splitlines()
    lines = [next((line for line in printed if code in line), "") for code in unsaid]
    outcome.message = "\n".join(filter(None, dict.fromkeys([outcome.message, *lines])))
