"""Keep bisections."""

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _refers(column: str, table: str, ondelete: str | None) -> sa.ForeignKeyConstraint:
    name = f"fk_bisections_{column}"
    return sa.ForeignKeyConstraint([column], [f"{table}.id"], name=name, ondelete=ondelete)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("bisects", _ID))
    op.create_table(
        "bisections",
        sa.Column("job_id", _ID, nullable=False),
        sa.Column("result_id", _ID, nullable=False),
        sa.Column("cell_id", _ID, nullable=False),
        sa.Column("target", sa.JSON(), nullable=False),
        sa.Column("is_approved", sa.Boolean(), nullable=False),
        sa.Column("follows_history", sa.Boolean(), nullable=False),
        sa.Column("listing", sa.JSON()),
        sa.Column("good", sa.Text()),
        sa.Column("bad", sa.Text(), nullable=False),
        sa.Column("commits", _ID),
        sa.Column("hints", sa.JSON(), nullable=False),
        sa.Column("steps", sa.JSON(), nullable=False),
        sa.Column("suspects", _ID),
        sa.Column("outcome", sa.String(32)),
        sa.Column("answer", sa.JSON(), nullable=False),
        _refers("job_id", "jobs", "CASCADE"),
        _refers("cell_id", "cells", None),
        sa.PrimaryKeyConstraint("job_id", name="pk_bisections"),
    )
    op.create_index("ix_bisections_cell_id", "bisections", ["cell_id"])
