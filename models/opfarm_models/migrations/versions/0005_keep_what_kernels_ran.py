"""Keep the kernels that each result ran, and those that each setup has."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("results", sa.Column("kernel_counts", sa.JSON(none_as_null=True)))
    op.add_column("setups", sa.Column("kernels", sa.JSON(none_as_null=True)))
