"""The declarative base, and column types that behave alike on SQLite and PostgreSQL."""

import enum
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import TypeAdapter
from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Enum, Integer, MetaData, Text
from sqlalchemy.orm import DeclarativeBase, mapped_column
from sqlalchemy.types import TypeDecorator

# SQLite numbers rows only in a column that is spelled INTEGER, which holds 64 bits there.
WideInteger = BigInteger().with_variant(Integer(), "sqlite")
Serial = Annotated[int, mapped_column(primary_key=True)]

# Links to a pruned row must never come to mean another one.
NEVER_REUSE_IDS = {"sqlite_autoincrement": True}


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class PydanticJson(TypeDecorator[Any]):
    """JSON that is read back as `shape`. Assign a new value to change it.

    Fields that `shape` lacks are ignored: a newer replica may have written them.
    """

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, shape: Any) -> None:
        super().__init__()
        self.shape = shape
        self._adapter: TypeAdapter[Any] = TypeAdapter(shape)

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json")

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value, extra="ignore")


def _values(kind: type[enum.StrEnum]) -> list[str]:
    return [member.value for member in kind]


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map = {
        int: WideInteger,
        str: Text,
        datetime: UtcDateTime,
        list[str]: JSON,
        dict[str, str]: JSON,
        # Plain strings in the database, so that a new member needs no migration.
        enum.StrEnum: Enum(enum.StrEnum, native_enum=False, length=32, values_callable=_values),
    }
