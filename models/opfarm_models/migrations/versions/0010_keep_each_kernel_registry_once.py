"""Keep each registry of kernels once, for all the setups that have it, and find a test's cells."""

import hashlib
import json

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_index("ix_cells_project_source_variant", "cells", ["project", "source", "variant"])
    registries = op.create_table(
        "kernel_registries",
        sa.Column("sha256", sa.Text(), nullable=False),
        sa.Column("kernels", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("sha256", name="pk_kernel_registries"),
    )
    op.add_column("setups", sa.Column("kernel_registry", sa.Text()))
    setups = sa.table(
        "setups", sa.column("id"), sa.column("kernels", sa.JSON()), sa.column("kernel_registry")
    )
    connection, kept = op.get_bind(), set()
    for setup_id in connection.scalars(sa.select(setups.c.id)).all():
        is_this = setups.c.id == setup_id
        if kernels := connection.scalar(sa.select(setups.c.kernels).where(is_this)):
            text = json.dumps(kernels, separators=(",", ":"))
            digest = hashlib.sha256(text.encode()).hexdigest()
            if digest not in kept:
                kept.add(digest)
                connection.execute(registries.insert().values(sha256=digest, kernels=kernels))
            connection.execute(setups.update().where(is_this).values(kernel_registry=digest))
    op.drop_column("setups", "kernels")
