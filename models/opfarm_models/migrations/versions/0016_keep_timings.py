"""Keep the times of kernels."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"

_ID = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_TEXTS = (
    *("project", "op", "variant", "dtype", "runtime", "mode", "environment"),
    *("device_kind", "device_model", "device_id", "case", "reason"),
)


def upgrade() -> None:
    op.create_table(
        "timings",
        sa.Column("id", _ID, nullable=False),
        sa.Column("job_id", _ID, nullable=False),
        sa.Column("branch", sa.Text()),
        *(sa.Column(name, sa.Text(), nullable=False) for name in _TEXTS),
        *(sa.Column(name, sa.String(32), nullable=False) for name in ("check", "verdict")),
        sa.Column("versions", sa.JSON(), nullable=False),
        *(sa.Column(name, sa.Double()) for name in ("seconds", "median_seconds", "cpu_seconds")),
        *(sa.Column(name, _ID) for name in ("bytes", "operations", "baseline_job")),
        sa.Column("baseline_verdict", sa.String(32)),
        sa.Column("comparison", sa.JSON(none_as_null=True)),
        sa.Column("commit_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ran_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_timings_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_timings"),
        sqlite_autoincrement=True,
    )
    for columns in (["job_id"], ["op", "commit_at"], ["project", "branch", "commit_at"]):
        op.create_index(f"ix_timings_{'_'.join(columns)}", "timings", columns)
