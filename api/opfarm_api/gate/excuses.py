"""Which failures a known failure lets through."""

from enum import IntEnum

from opfarm_models.messages.jobs import Change
from opfarm_models.messages.patterns import ANY, Source, glob_matches
from opfarm_models.messages.reports import Symptom
from opfarm_models.symptoms import is_worse, worded_like
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.results import Cell
from opfarm_ops.vocabulary import WRONG, Verdict

# In place of a case's id, for a cell that has no kernel, or that runs on the host.
EVERY_CASE = "*"


class Excuse(IntEnum):
    NONE = 0
    UNLESS_NEW = 1  # The entry was made for this case or for this cause, but not for both.
    FULL = 2

    def covers(self, change: Change | None) -> bool:
        return self is Excuse.FULL or (self is Excuse.UNLESS_NEW and change is not Change.NEW)


def cause_of(symptom: Symptom) -> str:
    """The reason why a kernel did not run names other kernels at each level, so it is not kept."""
    return symptom.cause if symptom.verdict in WRONG else symptom.verdict.value


def has_cause_like(glob: str, symptom: Symptom) -> bool:
    """A glob may have been written for the words of release 0.1.0."""
    former = symptom.former_cause
    return glob_matches(glob, symptom.cause) or bool(former and glob_matches(glob, former))


def excuse(entry: KnownFailure, cell: Cell, case: str, symptom: Symptom) -> Excuse:
    """For an entry whose pattern matches the cell."""
    if not has_cause_like(entry.cause, symptom):
        return Excuse.NONE
    if entry.causes is None or (not entry.causes and entry.cause != ANY):
        return Excuse.FULL
    in_cell = (entry.cases or {}).get(cell.id, {})
    if entry.causes and not in_cell and _is_too_vague_for(entry, cell):
        return Excuse.NONE
    known = in_cell.get(case) or in_cell.get(EVERY_CASE)
    is_no_worse = known is not None and not is_worse(symptom, known)
    # An entry that was made from older results has their words.
    worded = worded_like(symptom, known or _any_failure(entry) or symptom)
    has_cause = not entry.causes or not {cause_of(symptom), cause_of(worded)}.isdisjoint(
        entry.causes
    )
    if is_no_worse and has_cause:
        return Excuse.FULL
    return Excuse.UNLESS_NEW if is_no_worse or has_cause else Excuse.NONE


def _is_too_vague_for(entry: KnownFailure, cell: Cell) -> bool:
    """A test's cause, such as `AssertionError`, does not tell one bug from another."""
    return cell.source is not Source.FARM and entry.cause == entry.pattern.test == ANY


def _any_failure(entry: KnownFailure) -> Symptom | None:
    symptoms = (each for cell in (entry.cases or {}).values() for each in cell.values())
    return next((each for each in symptoms if each.verdict is Verdict.FAIL), None)
