"""Which failures a known failure lets through."""

from enum import IntEnum

from opfarm_models.messages.patterns import ANY, glob_matches
from opfarm_models.messages.reports import Symptom
from opfarm_models.symptoms import is_worse
from opfarm_models.tables.projects import KnownFailure
from opfarm_ops.vocabulary import WRONG

# In place of a case's id, for a cell that has no kernel, or that runs on the host.
EVERY_CASE = "*"


class Excuse(IntEnum):
    NONE = 0
    UNLESS_NEW = 1  # The entry was made for this case or for this cause, but not for both.
    FULL = 2


def cause_of(symptom: Symptom) -> str:
    """The reason why a kernel did not run names other kernels at each level, so it is not kept."""
    return symptom.cause if symptom.verdict in WRONG else symptom.verdict.value


def excuse(entry: KnownFailure, cell_id: int, case: str, symptom: Symptom) -> Excuse:
    """For an entry whose pattern matches the cell."""
    if not glob_matches(entry.cause, symptom.cause):
        return Excuse.NONE
    if entry.causes is None or (not entry.causes and entry.cause != ANY):
        return Excuse.FULL
    in_cell = (entry.cases or {}).get(cell_id, {})
    known = in_cell.get(case) or in_cell.get(EVERY_CASE)
    is_no_worse = known is not None and not is_worse(symptom, known)
    has_cause = not entry.causes or cause_of(symptom) in entry.causes
    if is_no_worse and has_cause:
        return Excuse.FULL
    return Excuse.UNLESS_NEW if is_no_worse or has_cause else Excuse.NONE
