"""Which known failure speaks of a failure."""

from dataclasses import dataclass

from opfarm_api.gate.excuses import excuse
from opfarm_models.database import Session
from opfarm_models.messages.known_failures import KnownFailureView
from opfarm_models.messages.results import FailureView
from opfarm_models.queries import cases, projects, results
from opfarm_models.tables.projects import KnownFailure


@dataclass(frozen=True)
class Cover:
    entry: KnownFailureView
    cases: int


def of(session: Session, failure: FailureView) -> Cover | None:
    """The entry in force that covers most of its cases, or else the expired one that did.

    It may have been added after the failure's job had ended.
    """
    [result] = results.rows_to_review(session, [failure.result.id])
    symptoms = cases.symptoms(session, result)
    own = {case: symptoms[case] for case in failure.case_ids if case in symptoms}

    def cover(entry: KnownFailure) -> Cover:
        excuses = (excuse(entry, result.cell, *each) for each in own.items())
        covered = sum(each.covers(failure.change) for each in excuses)
        return Cover(KnownFailureView.model_validate(entry), covered)

    entries = projects.known_failures_in_force(session, result.cell.project)
    if result.known_failure_id and (then := session.get(KnownFailure, result.known_failure_id)):
        entries.append(then)
    covers = (cover(entry) for entry in entries if entry.pattern.matches(result.cell))
    found = (each for each in covers if each.cases)
    return max(found, key=lambda each: (not each.entry.expired, each.cases), default=None)
