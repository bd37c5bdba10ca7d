"""The distinct values of an indexed column that has many rows for each."""

from sqlalchemy import CTE, ColumnElement, func, select
from sqlalchemy.orm import InstrumentedAttribute


def values_of(column: InstrumentedAttribute[str], *where: ColumnElement[bool]) -> CTE:
    """Each `value` and then NULL, with one index lookup for each. DISTINCT would read every row."""
    least = select(func.min(column).label("value")).where(*where)
    found = least.cte(recursive=True)
    following = least.where(column > found.c.value).scalar_subquery()
    return found.union_all(select(following).where(found.c.value.is_not(None)))
