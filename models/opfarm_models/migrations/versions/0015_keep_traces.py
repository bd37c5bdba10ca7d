"""Keep a project's traces, and which of them each job ran."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
IN_FORCE = sa.text("removed_at IS NULL")


def upgrade() -> None:
    op.add_column("jobs", sa.Column("kept_traces", sa.JSON(none_as_null=True)))
    op.create_table(
        "kept_traces",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("trace", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("removed_at", MOMENT),
        sa.PrimaryKeyConstraint("id", name="pk_kept_traces"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_kept_traces_in_force",
        "kept_traces",
        ["project", "name"],
        unique=True,
        sqlite_where=IN_FORCE,
        postgresql_where=IN_FORCE,
    )
