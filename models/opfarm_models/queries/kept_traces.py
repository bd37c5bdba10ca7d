"""The traces that projects keep in their gates."""

from collections.abc import Sequence

from sqlalchemy import select, update
from sqlalchemy.orm import Session

from opfarm_models.tables.base import now
from opfarm_models.tables.projects import KeptTrace

_IN_FORCE = KeptTrace.removed_at.is_(None)


def in_force(session: Session, project: str) -> Sequence[KeptTrace]:
    query = select(KeptTrace).filter_by(project=project).where(_IN_FORCE)
    return session.scalars(query.order_by(KeptTrace.name)).all()


def by_id(session: Session, ids: Sequence[int]) -> Sequence[KeptTrace]:
    query = select(KeptTrace).where(KeptTrace.id.in_(ids)).order_by(KeptTrace.name)
    return session.scalars(query).all() if ids else []


def remove(session: Session, project: str, name: str) -> bool:
    """Whether the project had it."""
    query = update(KeptTrace).filter_by(project=project, name=name).where(_IN_FORCE)
    return bool(session.scalars(query.values(removed_at=now()).returning(KeptTrace.id)).all())
