"""Keep an overview of each large job that has ended."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def _of_job(table: str) -> sa.ForeignKeyConstraint:
    name = f"fk_{table}_job_id"
    return sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=name, ondelete="CASCADE")


def upgrade() -> None:
    op.create_table(
        "overview_parts",
        sa.Column("job_id", _ID, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("code", sa.Text(), nullable=False),
        sa.Column("relabelings", _ID, nullable=False),
        sa.Column("json", sa.Text(), nullable=False),
        _of_job("overview_parts"),
        sa.PrimaryKeyConstraint("job_id", "name", name="pk_overview_parts"),
    )
    op.create_table(
        "overview_requests",
        sa.Column("job_id", _ID, nullable=False),
        _of_job("overview_requests"),
        sa.PrimaryKeyConstraint("job_id", name="pk_overview_requests"),
    )
    op.create_table(
        "relabelings",
        sa.Column("id", _ID, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("source", sa.String(32), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_relabelings"),
    )
    op.create_index("ix_relabelings_project_source", "relabelings", ["project", "source"])
