"""Find the results that miss a kernel quickly, and tell when a cell may no longer be known."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_MISSES = sa.text("(blocking OR change = 'new') AND verdict IN ('pass', 'unsupported')")


def upgrade() -> None:
    op.create_index(
        "ix_results_missing", "results", ["id"], sqlite_where=_MISSES, postgresql_where=_MISSES
    )
    op.add_column(
        "results",
        sa.Column("has_several_known", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.add_column("known_failures", sa.Column("limited_at", sa.DateTime(timezone=True)))
