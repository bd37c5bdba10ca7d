"""Keep what a worker says of the shard that it is running."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("shards", sa.Column("progress", sa.Double(), nullable=False, server_default="0"))
    op.add_column("shards", sa.Column("delay", sa.Text(), nullable=False, server_default=""))
