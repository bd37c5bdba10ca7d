"""Keep when a trigger's status is to be sent again, and drop a column that nothing reads."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"


def upgrade() -> None:
    op.add_column("triggers", sa.Column("resend_at", sa.DateTime(timezone=True)))
    op.drop_column("triggers", "from_fork")
