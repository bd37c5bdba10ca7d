"""The cases that projects keep in their regular runs."""

import hashlib
from collections.abc import Sequence

from sqlalchemy import select
from sqlalchemy.orm import Session

from opfarm_models.database import upsert
from opfarm_models.messages.filters import Paging
from opfarm_models.messages.kept_cases import KeptCaseView
from opfarm_models.queries import paging
from opfarm_models.tables.projects import KeptCase


def ids(session: Session, project: str) -> list[str]:
    query = select(KeptCase.case).filter_by(project=project).order_by(KeptCase.id)
    return list(session.scalars(query))


def page(session: Session, project: str, wanted: Paging) -> paging.Slice[KeptCaseView]:
    query = select(KeptCase).filter_by(project=project)
    return paging.by_id(session, query, KeptCase.id, wanted).map(KeptCaseView.model_validate)


def add(
    session: Session, project: str, case_ids: Sequence[str], reason: str, author: str
) -> list[KeptCaseView]:
    """The entries for those that the project did not have."""
    shared = {"project": project, "reason": reason, "author": author}
    rows = [
        {**shared, "case": case, "sha256": hashlib.sha256(case.encode()).hexdigest()}
        for case in case_ids
    ]
    insert = upsert(session, KeptCase).on_conflict_do_nothing().returning(KeptCase)
    added = session.scalars(insert, rows) if rows else ()
    return sorted(map(KeptCaseView.model_validate, added), key=lambda entry: entry.id)
