"""Keep the branch that a merge queue's commit is for."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.add_column("triggers", sa.Column("merges_into", sa.Text()))
