"""Comparing any two jobs after the fact, by the runs that they already have."""

from collections import Counter

from opfarm_api.gate import accuracy, changes
from opfarm_models.database import Session
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.jobs import Change
from opfarm_models.messages.results import Difference
from opfarm_models.queries import cases, comparisons, paging, results
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.jobs import Job
from opfarm_models.tables.results import Result


def compare(
    session: Session, job_id: int, baseline_id: int, wanted: Paging
) -> paging.Slice[Difference]:
    """The cells with a change, `new` first."""
    baseline, job = (existing(session, Job, each) for each in (baseline_id, job_id))
    found = []
    for before, after in comparisons.pairs(session, baseline, job):
        counts = _case_changes(session, before, after)
        if change := changes.overall(counts):
            found.append((change, counts, after.id, before.id if before else 0))
    found.sort(key=lambda item: list(Change).index(item[0]))
    page = paging.by_position(found, wanted)
    views = results.views_by_id(session, [id_ for item in page.items for id_ in item[2:]])
    items = [
        Difference(change=change, cases=counts, result=views[new], baseline=views.get(old))
        for change, counts, new, old in page.items
    ]
    return paging.Slice(items, page.cursor)


def _case_changes(session: Session, before: Result | None, after: Result) -> Counter[Change]:
    earlier = cases.symptoms(session, before) if before else {}
    later = cases.symptoms(session, after)
    if before and accuracy.differs(after, before):
        earlier = {
            case: restated
            for case in later.keys() & earlier.keys()
            if (restated := accuracy.restated(earlier[case], later[case]))
        }
    found = (changes.between(earlier.get(case), each) for case, each in later.items())
    return Counter(filter(None, found))
