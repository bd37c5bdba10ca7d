"""Keep what the matrix shows and filters by where a query can read it quickly."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"

_COUNT = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_WORD = sa.String(32)
_FILLED = ("severity", "blame")


def upgrade() -> None:
    op.add_column("latest_results", sa.Column("passed", _COUNT, nullable=False, server_default="0"))
    op.execute(
        "UPDATE latest_results SET passed ="
        " (SELECT cases - length(replace(coalesce(revised_outcomes, outcomes), '.', ''))"
        " FROM results WHERE results.id = latest_results.result_id)"
    )

    op.add_column("failures", sa.Column("severity", _WORD, nullable=False, server_default="major"))
    op.add_column("failures", sa.Column("blame", _WORD))
    failures = sa.table("failures", sa.column("summary", sa.JSON), *map(sa.column, _FILLED))
    verdict, case_class, severity, blame = (
        failures.c.summary[name].as_string() for name in ("verdict", "case_class", *_FILLED)
    )
    # Release 0.1.0 stored no severity.
    implied = sa.case(
        (verdict.in_(["crash", "timeout"]), "critical"),
        (case_class.in_(["edge", "special"]), "minor"),
        else_="major",
    )
    op.execute(failures.update().values(severity=sa.func.coalesce(severity, implied), blame=blame))
