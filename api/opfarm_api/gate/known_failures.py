"""Keeping a project's list of known failures."""

from datetime import timedelta

from opfarm_api.core import op_names, tokens
from opfarm_api.core.errors import InvalidRequestError
from opfarm_api.core.farm import Farm
from opfarm_models.database import Session
from opfarm_models.messages.known_failures import DisableList, KnownFailureSpec
from opfarm_models.messages.patterns import CellPattern
from opfarm_models.messages.tokens import Right
from opfarm_models.queries import projects
from opfarm_models.queries.lookup import existing
from opfarm_models.tables.base import now
from opfarm_models.tables.projects import KnownFailure
from opfarm_models.tables.tokens import Token

DEFAULT_LIFE = timedelta(days=90)
MAX_PER_PROJECT = 5000


def require_editor(token: Token) -> None:
    """An entry changes what every gate lets through, as a branch's history does."""
    tokens.require_right(token, Right.BRANCHES)


def add(farm: Farm, session: Session, token: Token, spec: KnownFailureSpec) -> KnownFailure:
    if projects.count_known_failures(session, spec.project) >= MAX_PER_PROJECT:
        raise InvalidRequestError(f"a project may have {MAX_PER_PROJECT} known failures", "project")
    entry = KnownFailure(**_columns(farm, token, spec))
    session.add(entry)
    session.flush()
    return entry


def add_list(farm: Farm, session: Session, token: Token, listed: DisableList) -> list[KnownFailure]:
    """The entries for the tests that had none in force."""
    covered = {str(e.pattern) for e in projects.known_failures_in_force(session, listed.project)}
    shared = listed.model_dump(include={"project", "link", "expires"})
    added = []
    for test in listed.tests:
        pattern = CellPattern(test=test.name, device=listed.device)
        if str(pattern) not in covered:
            covered.add(str(pattern))
            spec = KnownFailureSpec(**shared, pattern=pattern, reason=test.reason or listed.reason)
            added.append(add(farm, session, token, spec))
    return added


def replace(
    farm: Farm, session: Session, token: Token, entry_id: int, spec: KnownFailureSpec
) -> KnownFailure:
    columns = _columns(farm, token, spec)
    entry = existing(session, KnownFailure, entry_id)
    for name, value in columns.items():
        setattr(entry, name, value)
    return entry


def remove(session: Session, token: Token, entry_id: int) -> None:
    require_editor(token)
    session.delete(existing(session, KnownFailure, entry_id))


def _columns(farm: Farm, token: Token, spec: KnownFailureSpec) -> dict[str, object]:
    require_editor(token)
    today = now().date()
    if spec.expires and spec.expires < today:
        raise InvalidRequestError(f"{spec.expires} has passed; today is {today}", "expires")
    [pattern] = op_names.in_patterns(farm.catalog, [spec.pattern], for_suite=True)
    expires = spec.expires or today + DEFAULT_LIFE
    return {**dict(spec), "pattern": pattern, "expires": expires, "author": token.name}
