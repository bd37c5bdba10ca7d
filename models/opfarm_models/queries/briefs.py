"""Results in brief. Reading one costs a small part of what a whole `Result` does."""

from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select
from sqlalchemy.orm import Session

from opfarm_models.messages.patterns import Source
from opfarm_models.tables.results import Cell, CellKey, Place, Result
from opfarm_ops.vocabulary import Check, Verdict


class Brief(NamedTuple):
    """A result's verdict, and its cell. A pattern can be matched with it."""

    id: int
    job_id: int
    verdict: Verdict
    case_list: str
    source: Source
    op: str
    variant: str
    dtype: str
    runtime: str
    mode: str
    check: Check
    device_model: str
    environment: str
    device_kind: str

    @property
    def key(self) -> CellKey:
        return CellKey(*(getattr(self, field) for field in CellKey._fields))

    @property
    def place(self) -> Place:
        return Place(self.device_model, self.runtime, self.environment)


_COLUMNS = [getattr(Result if hasattr(Result, name) else Cell, name) for name in Brief._fields]


def where(
    session: Session, condition: ColumnElement[bool], *order: ColumnElement[Any]
) -> list[Brief]:
    query = select(*_COLUMNS).join(Result.cell).where(condition).order_by(*order)
    return list(map(Brief._make, session.execute(query)))


def of_job(session: Session, job_id: int) -> list[Brief]:
    return where(session, Result.job_id == job_id, Result.id.asc())
