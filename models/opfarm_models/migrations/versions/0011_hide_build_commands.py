"""Take projects' build commands out of the logs that anyone may read."""

import re
import shlex

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

_SHOWN = "$ the project's build command"
_FAILED = "the build failed:\n"


def upgrade() -> None:
    connection = op.get_bind()
    builds = sa.table("builds", sa.column("id"), sa.column("compilation", sa.JSON))
    compilations = {row.id: row.compilation for row in connection.execute(sa.select(builds))}
    for name, column, heading in (("build_orders", "log", ""), ("jobs", "reason", _FAILED)):
        table = sa.table(name, sa.column("id"), sa.column("build_id"), sa.column(column, sa.Text))
        text = table.c[column]
        with_logs = sa.select(table.c.id, table.c.build_id).where(text.startswith(heading))
        for row_id, build_id in connection.execute(with_logs).all():
            if compilation := compilations.get(build_id):
                this = table.c.id == row_id
                log = connection.execute(sa.select(text).where(this)).scalar_one()
                public = heading + _hidden(log.removeprefix(heading), compilation["command"])
                connection.execute(table.update().where(this).values({column: public}))


def _hidden(log: str, command: str) -> str:
    as_logged = _masked(f"$ /bin/sh -ec {shlex.quote(command)}")
    # Only the end of a log is kept, and that may begin inside the command.
    ends = (as_logged[start:] for start in range(len(as_logged)))
    if kept := next((end for end in ends if f"{log}\n".startswith(f"{end}\n")), None):
        log = _SHOWN + log.removeprefix(kept)
    log = log.replace(as_logged, _SHOWN)
    for line in filter(None, command.splitlines()):
        log = log.replace(_masked(f"`{line}'"), "****")  # as bash quotes a syntax error
    return log


def _masked(text: str) -> str:
    return re.sub(r"(?<=://)[^/\s]+@", "****@", text)
