"""Keep a project's own cases, and an exploration's deadline and progress."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("deadline", MOMENT))
    op.add_column("jobs", sa.Column("explored", sa.JSON(none_as_null=True)))
    op.create_table(
        "kept_cases",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("case", sa.Text(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_kept_cases"),
        sa.UniqueConstraint("project", "sha256", name="uq_kept_cases_project"),
        sqlite_autoincrement=True,
    )
