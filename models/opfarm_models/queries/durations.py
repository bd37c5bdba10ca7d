"""How long cells took when they last ran."""

from collections.abc import Collection

from sqlalchemy import select
from sqlalchemy.orm import Session, aliased

from opfarm_models.messages.patterns import Source
from opfarm_models.tables.results import Cell, Place, Result
from opfarm_ops.vocabulary import CellSpec, DType, Verdict


def seconds_per_case(session: Session, place: Place, ops: Collection[str]) -> dict[CellSpec, float]:
    """By each cell's newest result, in whichever project."""
    other = aliased(Result)
    newest = (
        select(other.id)
        .where(other.cell_id == Cell.id, other.verdict != Verdict.ERROR, other.seconds > 0)
        .order_by(other.ran_at.desc(), other.id.desc())
        .limit(1)
        .scalar_subquery()
    )
    query = (
        select(Cell.op, Cell.variant, Cell.dtype, Cell.mode, Cell.check)
        .filter_by(source=Source.FARM, **place._asdict())
        .add_columns(Result.seconds, Result.cases)
        .join(Result, Result.id == newest)
        .where(Cell.op.in_(ops), Result.cases > 0)
        .order_by(Result.ran_at)
    )
    return {
        CellSpec(op, variant, DType(dtype), mode, check): seconds / cases
        for op, variant, dtype, mode, check, seconds, cases in session.execute(query)
    }
