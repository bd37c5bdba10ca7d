"""Group the waiting shards into queues, and index what a claim and a status poll look up."""

import hashlib
import json
from collections import defaultdict
from datetime import UTC, datetime

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
NEEDS = (
    "device_model",
    "runtime",
    "environment",
    "fingerprint",
    "only_devices",
    "excluded_chips",
    "purpose",
)


def upgrade() -> None:
    queues = op.create_table(
        "queues",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("build_id", INTEGER, nullable=False),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("served_at", MOMENT, nullable=False),
        sa.Column("needs", sa.Text(), nullable=False),
        sa.Column("device_model", sa.Text(), nullable=False),
        sa.Column("runtime", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("fingerprint", sa.Text()),
        sa.Column("only_devices", sa.JSON(), nullable=False),
        sa.Column("excluded_chips", sa.JSON(), nullable=False),
        sa.Column("purpose", sa.String(32), nullable=False),
        sa.Column("runs_code", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_queues"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_queues_job_id", ondelete="CASCADE"
        ),
    )
    op.create_index("ix_queues_job_id", "queues", ["job_id"])
    op.create_index("ix_queues_build_id", "queues", ["build_id"])
    op.create_index(
        "ix_queues_turn",
        "queues",
        ["device_model", "needs", "build_id", sa.desc("priority"), "served_at", "job_id"],
    )
    op.add_column("shards", sa.Column("queue", sa.Text()))
    _fill(queues)
    op.create_index("ix_shards_turn", "shards", ["queue", sa.desc("weight"), "id"])
    op.create_index("ix_shards_device_id_state", "shards", ["device_id", "state"])
    op.drop_index("ix_jobs_phase")
    op.create_index("ix_jobs_phase_priority", "jobs", ["phase", "priority"])


def _fill(queues: sa.Table) -> None:
    connection, tables = op.get_bind(), sa.MetaData()
    shards = sa.Table("shards", tables, autoload_with=connection)
    jobs = sa.Table("jobs", tables, autoload_with=connection)
    runs_code = jobs.c.build_id.is_not(None) | shards.c.build_id.is_not(None)
    runs_code |= jobs.c.ops_source.is_not(None) | (jobs.c.source == "suite")
    columns = shards.c["id", "job_id", "build_id", *NEEDS]
    waiting = (
        sa.select(*columns, jobs.c.priority, jobs.c.served_at, runs_code.label("runs_code"))
        .join_from(shards, jobs)
        .where(shards.c.state == "waiting")
    )
    found, members = {}, defaultdict(list)
    for row in connection.execute(waiting).mappings():
        needs = {name: row[name] for name in NEEDS} | {"runs_code": bool(row["runs_code"])}
        digest = hashlib.sha256(json.dumps(needs).encode()).hexdigest()[:24]
        key = f"{row['job_id']}:{row['build_id'] or 0}:{digest}"
        members[key].append({"shard": row["id"]})
        found[key] = needs | {
            "key": key,
            "job_id": row["job_id"],
            "build_id": row["build_id"] or 0,
            "priority": row["priority"],
            "served_at": row["served_at"] or datetime.fromtimestamp(0, UTC),
            "needs": digest,
        }
    op.bulk_insert(queues, list(found.values()))
    for key, ids in members.items():
        connection.execute(
            shards.update().where(shards.c.id == sa.bindparam("shard")).values(queue=key), ids
        )
