"""Reading the address of a PostgreSQL database, as libpq does."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from psycopg import ProgrammingError
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import make_url
from sqlalchemy.dialects.postgresql.psycopg import PGDialect_psycopg
from sqlalchemy.exc import ArgumentError

_SCHEME = re.compile(r"^postgres(ql)?(\+\w+)?://")
# Both parsers take these, but differently: + for a space, `host=NAME:PORT`, and a second `host=`.
_SQLALCHEMY_QUERY = re.compile(r"\?.*(\+|\bhost=[^&:]*:\d+(&|$)|\bhost=.*&host=)")


def connection_parameters(address: str) -> dict[str, Any]:
    """What libpq refuses is read as release 0.1.0 did, such as a password with a / in it.

    The parsers' errors quote the address, so none is passed on.
    """
    address, is_url = _SCHEME.subn("postgresql://", address.strip())
    parsers: list[Callable[[str], dict[str, Any]]] = [conninfo_to_dict, _parse_as_sqlalchemy]
    for parse in reversed(parsers) if _SQLALCHEMY_QUERY.search(address) else parsers:
        with suppress(ProgrammingError, ArgumentError, ValueError):
            if not (is_url and _has_cut_password(parse(address.replace("%40", "_")))):
                return parse(address)
    raise ValueError(
        "must be a URL of SQLite or PostgreSQL, such as postgresql://USER:PASSWORD@HOST:PORT/NAME; "
        "in a password or a name, write @ as %40, / as %2F, % as %25 and a space as %20"
    )


def _parse_as_sqlalchemy(address: str) -> dict[str, Any]:
    url = make_url(address)
    if url.drivername != "postgresql":
        raise ValueError("it is of another kind of database")
    return dict(PGDialect_psycopg().create_connect_args(url)[1])  # type: ignore[no-untyped-call]


def _has_cut_password(parameters: dict[str, Any]) -> bool:
    """Its rest would be taken for the host, the port or the name, and errors would show it."""
    host, port, name = (str(parameters.get(key, "")) for key in ("host", "port", "dbname"))
    return "@" in host + name or not re.fullmatch(r"[\d,]*", port)
