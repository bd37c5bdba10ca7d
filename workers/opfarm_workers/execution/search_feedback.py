"""What a search learns from each result: whether it is a find, and whether to search near it."""

import re

from opfarm_models.messages.explorations import CellSearch, Signature
from opfarm_models.symptoms import is_slight, rank
from opfarm_ops.arguments import CLASS_ORDER
from opfarm_ops.vocabulary import Verdict
from opfarm_workers.execution.case_results import CaseResult, without_particulars

_MOST_LEADS = 16
_MOST_REACHED = 100
_TEXT_CHARS = 120
_WRONG_VALUES = re.compile(r"^\w+ values")
# A pass becomes a lead if its error is this many times the largest so far.
_LARGER = 1.05


def is_known(search: CellSearch, fault: CaseResult) -> bool:
    """Whether the cell has failed in this way, on inputs that are at least as ordinary."""
    rarity = CLASS_ORDER.index(fault.run.case.case_class)
    return any(
        CLASS_ORDER.index(known.case_class) <= rarity and _explains(known, fault)
        for known in search.signatures
    )


def _explains(known: Signature, fault: CaseResult) -> bool:
    earlier = fault.symptom.model_copy(update={"cause": known.cause, "verdict": Verdict.FAIL})
    if fault.verdict in (Verdict.CRASH, Verdict.TIMEOUT):  # A stray write ends in either.
        return rank(earlier) == rank(fault.symptom)
    if is_slight(fault.cause):  # It may be a smaller share of any error in the same output.
        return _WRONG_VALUES.sub("", known.cause) == _WRONG_VALUES.sub("", fault.cause)
    return known.cause == fault.cause


def note_fault(search: CellSearch, fault: CaseResult) -> None:
    signature = Signature(cause=fault.cause, case_class=fault.run.case.case_class)
    if signature not in search.signatures:
        search.signatures.append(signature)


def note_reach(search: CellSearch, result: CaseResult) -> bool:
    """Whether the case reached new kernels, a new error text or a larger error."""
    kernels = " ".join(sorted({f"{each.name}:{each.dtype}" for each in result.kernels}))
    text = result.cause or without_particulars(result.summary)[:_TEXT_CHARS]
    new = [each for each in (kernels, text) if each and each not in search.reached]
    new = new[: _MOST_REACHED - len(search.reached)]
    search.reached += new
    error = result.worst_error or 0 if result.verdict is Verdict.PASS else 0
    is_larger = error > _LARGER * search.worst_error
    search.worst_error = error if is_larger else search.worst_error
    return bool(new) or is_larger


def add_lead(search: CellSearch, result: CaseResult) -> None:
    search.leads = [*search.leads, result.run.case.id][-_MOST_LEADS:]
