"""Keep an imported file's tests until they have become results."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "pending_imports",
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("runtime", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("device_kind", sa.Text(), nullable=False),
        sa.Column("device_model", sa.Text(), nullable=False),
        sa.Column("ran_at", MOMENT, nullable=False),
        sa.Column("gap", sa.Text(), nullable=False),
        sa.Column("served_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("job_id", name="pk_pending_imports"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_pending_imports_job_id", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "import_batches",
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("position", INTEGER, nullable=False),
        sa.Column("zipped_json", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("job_id", "position", name="pk_import_batches"),
        sa.ForeignKeyConstraint(
            ["job_id"],
            ["pending_imports.job_id"],
            name="fk_import_batches_job_id",
            ondelete="CASCADE",
        ),
    )
