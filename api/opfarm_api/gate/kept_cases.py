"""Keeping a project's own cases, which join the cells of its regular jobs."""

from opfarm_api.core import case_ids
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_api.gate import valid_calls
from opfarm_models.database import Session
from opfarm_models.messages.jobs import MAX_CASES
from opfarm_models.messages.kept_cases import CasesToKeep, KeptCaseView
from opfarm_models.queries import kept_cases
from opfarm_models.queries.lookup import NotFoundError
from opfarm_models.tables.projects import KeptCase
from opfarm_models.tables.tokens import Token


def add(farm: Farm, token: Token, project: str, wanted: CasesToKeep) -> list[KeptCaseView]:
    cases = case_ids.read(farm.catalog, wanted.cases)
    with farm.reading() as session:
        kept = set(kept_cases.ids(session, project))
    valid_calls.require_valid([case for case in cases if case.id not in kept])
    ids = [case.id for case in cases]
    with farm.writing() as session:
        if len({*kept_cases.ids(session, project), *ids}) > MAX_CASES:
            raise InvalidRequestError(f"a project may keep {MAX_CASES:,} cases", "cases")
        return kept_cases.add(session, project, ids, wanted.reason, token.name)


def remove(session: Session, project: str, entry_id: int) -> None:
    entry = session.get(KeptCase, entry_id)
    if not entry or entry.project != project:
        raise NotFoundError(f"the project {project} has no kept case {entry_id}")
    session.delete(entry)
