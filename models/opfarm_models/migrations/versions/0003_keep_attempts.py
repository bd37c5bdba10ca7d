"""Keep further attempts at cases, order results by commit, and narrow known failures."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
WORD = sa.String(32)
# SQLite can add a column that is never null only with a default. Every row is then filled in.
EPOCH = "1970-01-01 00:00:00"


def upgrade() -> None:
    op.create_table(
        "attempts",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("result_id", INTEGER, nullable=False),
        sa.Column("purpose", WORD, nullable=False),
        sa.Column("setup_id", INTEGER, nullable=False),
        sa.Column("build_id", INTEGER),
        sa.Column("runs", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["result_id"], ["results.id"], name="fk_attempts_result_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["setup_id"], ["setups.id"], name="fk_attempts_setup_id"),
        sa.PrimaryKeyConstraint("id", name="pk_attempts"),
    )
    op.create_index("ix_attempts_result_id", "attempts", ["result_id"])
    op.add_column("results", sa.Column("symptoms", sa.JSON()))
    op.add_column("results", sa.Column("revised_outcomes", sa.Text()))
    op.add_column("results", sa.Column("case_changes", sa.JSON()))
    op.add_column("known_failures", sa.Column("causes", sa.JSON()))
    op.add_column("known_failures", sa.Column("cases", sa.JSON()))
    _give_shards_a_purpose()
    _count_dropped_shards()
    _order_by_commit()

    op.add_column("latest_results", sa.Column("sources", sa.JSON()))
    op.add_column(
        "latest_results", sa.Column("verdict", WORD, nullable=False, server_default="error")
    )
    op.execute(
        "UPDATE latest_results SET verdict ="
        " (SELECT verdict FROM results WHERE results.id = latest_results.result_id)"
    )


def _give_shards_a_purpose() -> None:
    op.add_column("shards", sa.Column("purpose", WORD, nullable=False, server_default="first_run"))
    op.execute("UPDATE shards SET purpose = 'chip_check' WHERE is_retest")
    op.drop_column("shards", "is_retest")
    op.add_column("shards", sa.Column("build_id", INTEGER))
    op.execute(
        "UPDATE shards SET build_id = (SELECT build_id FROM jobs WHERE jobs.id = shards.job_id)"
    )


def _count_dropped_shards() -> None:
    jobs = sa.table("jobs", sa.column("id"), sa.column("summary", sa.JSON()))
    shards = sa.table("shards", sa.column("job_id"), sa.column("state"))
    dropped = sa.select(shards.c.job_id, sa.func.count()).where(shards.c.state == "dropped")
    for job_id, count in op.get_bind().execute(dropped.group_by(shards.c.job_id)).all():
        summary = op.get_bind().scalar(sa.select(jobs.c.summary).where(jobs.c.id == job_id))
        counted = {**(summary or {}), "shards_dropped": count}
        op.get_bind().execute(jobs.update().where(jobs.c.id == job_id).values(summary=counted))


def _order_by_commit() -> None:
    """A commit's place is the time of its first job, and an import's time is that of its run."""
    op.create_index("ix_jobs_project_branch_commit", "jobs", ["project", "branch", "commit"])
    for table in ("jobs", "results"):
        op.add_column(table, sa.Column("commit_at", MOMENT, nullable=False, server_default=EPOCH))
    op.execute(
        "UPDATE jobs SET commit_at = COALESCE(CASE WHEN source = 'import' THEN"
        " (SELECT min(ran_at) FROM results WHERE results.job_id = jobs.id) END, created_at)"
    )
    op.execute(
        "UPDATE jobs SET commit_at = (SELECT min(same.commit_at) FROM jobs AS same"
        ' WHERE same."commit" = jobs."commit" AND same.project = jobs.project'
        " AND same.branch = jobs.branch AND same.pull_request IS NULL)"
        ' WHERE "commit" IS NOT NULL AND branch IS NOT NULL AND pull_request IS NULL'
    )
    op.execute(
        "UPDATE jobs SET commit_at = COALESCE("
        " (SELECT earlier.commit_at FROM jobs AS earlier WHERE earlier.id = jobs.rerun_of),"
        " commit_at) WHERE rerun_of IS NOT NULL"
    )
    op.execute(
        "UPDATE results SET commit_at = (SELECT commit_at FROM jobs WHERE jobs.id = results.job_id)"
    )
    op.create_index(
        "ix_results_on_branch", "results", ["cell_id", "branch", "commit_at", "ran_at", "id"]
    )
