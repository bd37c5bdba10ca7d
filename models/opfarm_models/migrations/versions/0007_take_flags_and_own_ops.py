"""Keep the flags that each device takes, and the ops that a job declares."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.add_column("devices", sa.Column("switches", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("ops_source", sa.JSON(none_as_null=True)))
    op.add_column("jobs", sa.Column("own_ops", sa.JSON(none_as_null=True)))
