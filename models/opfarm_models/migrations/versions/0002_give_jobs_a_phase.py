"""Give jobs a phase and shards a fingerprint, and drop the tables of locks and nightly runs."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    _give_jobs_a_phase()
    _fingerprint_families()
    op.alter_column("jobs", "tally", new_column_name="summary")
    op.alter_column("shards", "losses", new_column_name="failed_tries")
    op.alter_column("shards", "is_recheck", new_column_name="is_retest")
    op.alter_column("triggers", "told_held", new_column_name="approval_notified")

    op.drop_table("turns")
    op.add_column("triggers", sa.Column("paused_until", MOMENT))
    op.add_column("callbacks", sa.Column("paused_until", MOMENT))

    op.add_column("projects", sa.Column("next_nightly_at", MOMENT))
    op.execute(
        "UPDATE projects SET next_nightly_at ="
        " (SELECT due_at FROM alarms WHERE alarms.project = projects.name)"
    )
    op.drop_table("alarms")


def _give_jobs_a_phase() -> None:
    op.drop_index("ix_jobs_state", "jobs")
    op.alter_column("jobs", "state", new_column_name="phase")
    op.create_index("ix_jobs_phase", "jobs", ["phase"])
    op.execute(
        "UPDATE jobs SET phase = CASE"
        " WHEN needs_approval THEN 'held'"
        " WHEN catalog IS NULL THEN 'unplanned'"
        " WHEN confirming THEN 'confirming'"
        " ELSE phase END"
        " WHERE phase IN ('queued', 'running')"
    )
    op.drop_column("jobs", "needs_approval")
    op.drop_column("jobs", "confirming")


def _fingerprint_families() -> None:
    """The one fingerprint of a whole catalog stands for each family's, so old workers go on."""
    op.add_column("shards", sa.Column("fingerprint", sa.Text()))
    op.execute(
        "UPDATE shards SET fingerprint = (SELECT catalog FROM jobs WHERE jobs.id = shards.job_id)"
        " WHERE job_id IN (SELECT id FROM jobs WHERE ended_at IS NULL)"
    )
    op.add_column(
        "devices", sa.Column("fingerprints", sa.JSON(), nullable=False, server_default="[]")
    )
    devices = sa.table(
        "devices", sa.column("id"), sa.column("catalog"), sa.column("fingerprints", sa.JSON())
    )
    for device_id, catalog in (
        op.get_bind().execute(sa.select(devices.c.id, devices.c.catalog)).all()
    ):
        op.get_bind().execute(
            devices.update().where(devices.c.id == device_id).values(fingerprints=[catalog])
        )
    op.drop_column("devices", "catalog")
