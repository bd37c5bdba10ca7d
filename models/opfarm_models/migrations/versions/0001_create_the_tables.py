"""Create the tables"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

INTEGER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
MOMENT = sa.DateTime(timezone=True)
WORD = sa.String(32)


def upgrade() -> None:
    op.create_table(
        "alarms",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("due_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("project", name="pk_alarms"),
    )
    op.create_table(
        "builds",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("compilation", sa.JSON(), nullable=True),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_builds"),
        sa.UniqueConstraint("key", name="uq_builds_key"),
    )
    op.create_table(
        "case_lists",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("zipped_json", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_case_lists"),
    )
    op.create_table(
        "cells",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("source", WORD, nullable=False),
        sa.Column("op", sa.Text(), nullable=False),
        sa.Column("variant", sa.Text(), nullable=False),
        sa.Column("dtype", sa.Text(), nullable=False),
        sa.Column("runtime", sa.Text(), nullable=False),
        sa.Column("mode", sa.Text(), nullable=False),
        sa.Column("check", WORD, nullable=False),
        sa.Column("device_model", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("device_kind", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_cells"),
        sa.UniqueConstraint(
            "project",
            "source",
            "op",
            "variant",
            "dtype",
            "runtime",
            "mode",
            "check",
            "device_model",
            "environment",
            name="uq_cells_project",
        ),
    )
    op.create_index("ix_cells_op_dtype", "cells", ["op", "dtype"])

    op.create_table(
        "devices",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("catalog", sa.Text(), nullable=False),
        sa.Column("allows_builds", sa.Boolean(), nullable=False),
        sa.Column("offers", sa.JSON(), nullable=False),
        sa.Column("kernels", sa.JSON(), nullable=False),
        sa.Column("reported_health", WORD, nullable=False),
        sa.Column("reported_reason", sa.Text(), nullable=False),
        sa.Column("drained", sa.Boolean(), nullable=False),
        sa.Column("probe", sa.JSON(), nullable=True),
        sa.Column("last_seen", MOMENT, nullable=False),
        sa.Column("online_until", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_devices"),
    )
    op.create_table(
        "known_failures",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("pattern", sa.JSON(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("link", sa.Text(), nullable=True),
        sa.Column("expires", sa.Date(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("passed_in", INTEGER, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_known_failures"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_known_failures_project", "known_failures", ["project"])

    op.create_table(
        "projects",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_projects"),
    )
    op.create_table(
        "secrets",
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("name", WORD, nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("set_at", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("project", "name", name="pk_secrets"),
    )
    op.create_table(
        "setups",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("device_id", sa.Text(), nullable=False),
        sa.Column("chip", sa.Text(), nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("versions", sa.JSON(), nullable=False),
        sa.Column("flags", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_setups"),
        sa.UniqueConstraint("sha256", name="uq_setups_sha256"),
    )
    op.create_index("ix_setups_device_id", "setups", ["device_id"])

    op.create_table(
        "tokens",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("role", WORD, nullable=False),
        sa.Column("rights", sa.JSON(), nullable=False),
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("preset", sa.Text(), nullable=True),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("revoked_at", MOMENT, nullable=True),
        sa.PrimaryKeyConstraint("id", name="pk_tokens"),
        sa.UniqueConstraint("sha256", name="uq_tokens_sha256"),
    )
    op.create_table(
        "triggers",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("kind", WORD, nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("delivery", sa.Text(), nullable=True),
        sa.Column("forced", sa.Boolean(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("commit", sa.Text(), nullable=True),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("from_fork", sa.Boolean(), nullable=False),
        sa.Column("fleet", sa.Text(), nullable=True),
        sa.Column("note", sa.Text(), nullable=False),
        sa.Column("stopped", sa.Boolean(), nullable=False),
        sa.Column("is_current", sa.Boolean(), nullable=False),
        sa.Column("told_held", sa.Boolean(), nullable=True),
        sa.Column("not_before", MOMENT, nullable=False),
        sa.Column("tries", INTEGER, nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_triggers"),
        sa.UniqueConstraint("project", "delivery", name="uq_triggers_project"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_triggers_project_kind_subject", "triggers", ["project", "kind", "subject"])
    op.create_index("ix_triggers_state", "triggers", ["state"])

    op.create_table(
        "turns",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("until", MOMENT, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_turns"),
    )
    op.create_table(
        "build_orders",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("build_id", INTEGER, nullable=False),
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("platform", sa.Text(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("compiled", sa.JSON(), nullable=True),
        sa.Column("log", sa.Text(), nullable=False),
        sa.Column("started_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_build_orders_build_id"),
        sa.PrimaryKeyConstraint("id", name="pk_build_orders"),
    )
    op.create_index("ix_build_orders_build_id", "build_orders", ["build_id"])
    op.create_index("ix_build_orders_state", "build_orders", ["state"])

    op.create_table(
        "jobs",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("project", sa.Text(), nullable=False),
        sa.Column("source", WORD, nullable=False),
        sa.Column("spec", sa.JSON(), nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("commit", sa.Text(), nullable=True),
        sa.Column("pull_request", INTEGER, nullable=True),
        sa.Column("priority", INTEGER, nullable=False),
        sa.Column("build_id", INTEGER, nullable=True),
        sa.Column("baseline_until", INTEGER, nullable=False),
        sa.Column("baseline_only", sa.Boolean(), nullable=False),
        sa.Column("rerun_of", INTEGER, nullable=True),
        sa.Column("submitter", sa.Text(), nullable=False),
        sa.Column("token_id", INTEGER, nullable=True),
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("import_digest", sa.Text(), nullable=True),
        sa.Column("state", WORD, nullable=False),
        sa.Column("needs_approval", sa.Boolean(), nullable=False),
        sa.Column("catalog", sa.Text(), nullable=True),
        sa.Column("confirming", sa.Boolean(), nullable=False),
        sa.Column("conclusion", WORD, nullable=True),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("tally", sa.JSON(), nullable=False),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("started_at", MOMENT, nullable=True),
        sa.Column("served_at", MOMENT, nullable=True),
        sa.Column("ended_at", MOMENT, nullable=True),
        sa.Column("pruned", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(["build_id"], ["builds.id"], name="fk_jobs_build_id"),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name="fk_jobs_token_id"),
        sa.PrimaryKeyConstraint("id", name="pk_jobs"),
        sa.UniqueConstraint("import_digest", name="uq_jobs_import_digest"),
        sa.UniqueConstraint("token_id", "idempotency_key", name="uq_jobs_token_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_commit", "jobs", ["commit"])
    op.create_index("ix_jobs_project_id", "jobs", ["project", "id"])
    op.create_index("ix_jobs_state", "jobs", ["state"])
    op.create_index("ix_jobs_token_id_created_at", "jobs", ["token_id", "created_at"])

    op.create_table(
        "sign_ins",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("token_id", INTEGER, nullable=False),
        sa.Column("expires_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["token_id"], ["tokens.id"], name="fk_sign_ins_token_id"),
        sa.PrimaryKeyConstraint("sha256", name="pk_sign_ins"),
    )
    op.create_table(
        "callbacks",
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("not_before", MOMENT, nullable=False),
        sa.Column("tries", INTEGER, nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_callbacks_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("job_id", name="pk_callbacks"),
    )
    op.create_table(
        "results",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("cell_id", INTEGER, nullable=False),
        sa.Column("setup_id", INTEGER, nullable=False),
        sa.Column("branch", sa.Text(), nullable=True),
        sa.Column("ran_at", MOMENT, nullable=False),
        sa.Column("verdict", WORD, nullable=False),
        sa.Column("cases", INTEGER, nullable=False),
        sa.Column("case_list", sa.Text(), nullable=False),
        sa.Column("outcomes", sa.Text(), nullable=False),
        sa.Column("failing_classes", sa.JSON(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("worst_error", sa.Double(), nullable=True),
        sa.Column("kernels", sa.JSON(), nullable=False),
        sa.Column("allowances", sa.JSON(), nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("change", WORD, nullable=True),
        sa.Column("blocking", sa.Boolean(), nullable=False),
        sa.Column("known_failure_id", INTEGER, nullable=True),
        sa.ForeignKeyConstraint(["case_list"], ["case_lists.sha256"], name="fk_results_case_list"),
        sa.ForeignKeyConstraint(["cell_id"], ["cells.id"], name="fk_results_cell_id"),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_results_job_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["setup_id"], ["setups.id"], name="fk_results_setup_id"),
        sa.PrimaryKeyConstraint("id", name="pk_results"),
        sa.UniqueConstraint("job_id", "cell_id", name="uq_results_job_id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_results_cell_id_ran_at_id_verdict", "results", ["cell_id", "ran_at", "id", "verdict"]
    )
    op.create_index(
        "ix_results_flaky",
        "results",
        ["ran_at"],
        sqlite_where=sa.text("verdict = 'flaky'"),
        postgresql_where=sa.text("verdict = 'flaky'"),
    )
    op.create_index("ix_results_job_id_id", "results", ["job_id", "id"])
    op.create_index("ix_results_ran_at_id", "results", ["ran_at", "id"])

    op.create_table(
        "shards",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("runtime", sa.Text(), nullable=False),
        sa.Column("environment", sa.Text(), nullable=False),
        sa.Column("device_kind", sa.Text(), nullable=False),
        sa.Column("device_model", sa.Text(), nullable=False),
        sa.Column("only_devices", sa.JSON(), nullable=False),
        sa.Column("excluded_chips", sa.JSON(), nullable=False),
        sa.Column("work", sa.JSON(), nullable=False),
        sa.Column("weight", INTEGER, nullable=False),
        sa.Column("is_recheck", sa.Boolean(), nullable=False),
        sa.Column("state", WORD, nullable=False),
        sa.Column("losses", INTEGER, nullable=False),
        sa.Column("device_id", sa.Text(), nullable=True),
        sa.Column("lease_token", sa.Text(), nullable=True),
        sa.Column("lease_until", MOMENT, nullable=True),
        sa.Column("created_at", MOMENT, nullable=False),
        sa.Column("leased_at", MOMENT, nullable=True),
        sa.Column("ended_at", MOMENT, nullable=True),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_shards_job_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_shards"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_shards_ended_at", "shards", ["ended_at"])
    op.create_index("ix_shards_job_id_state", "shards", ["job_id", "state"])
    op.create_index("ix_shards_state_device_model", "shards", ["state", "device_model"])

    op.create_table(
        "trigger_jobs",
        sa.Column("job_id", INTEGER, nullable=False),
        sa.Column("trigger_id", INTEGER, nullable=False),
        sa.ForeignKeyConstraint(
            ["job_id"], ["jobs.id"], name="fk_trigger_jobs_job_id", ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["trigger_id"], ["triggers.id"], name="fk_trigger_jobs_trigger_id"),
        sa.PrimaryKeyConstraint("job_id", name="pk_trigger_jobs"),
    )
    op.create_index("ix_trigger_jobs_trigger_id", "trigger_jobs", ["trigger_id"])

    op.create_table(
        "failures",
        sa.Column("id", INTEGER, nullable=False),
        sa.Column("result_id", INTEGER, nullable=False),
        sa.Column("summary", sa.JSON(), nullable=False),
        sa.Column("change", WORD, nullable=True),
        sa.Column("error_map", sa.JSON(), nullable=True),
        sa.Column("output", sa.Text(), nullable=False),
        sa.Column("script", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["result_id"], ["results.id"], name="fk_failures_result_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_failures"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_failures_result_id", "failures", ["result_id"])

    op.create_table(
        "latest_results",
        sa.Column("branch", sa.Text(), nullable=False),
        sa.Column("cell_id", INTEGER, nullable=False),
        sa.Column("result_id", INTEGER, nullable=False),
        sa.Column("ran_at", MOMENT, nullable=False),
        sa.ForeignKeyConstraint(["cell_id"], ["cells.id"], name="fk_latest_results_cell_id"),
        sa.ForeignKeyConstraint(
            ["result_id"], ["results.id"], name="fk_latest_results_result_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("branch", "cell_id", name="pk_latest_results"),
    )
    op.create_index("ix_latest_results_result_id", "latest_results", ["result_id"])
