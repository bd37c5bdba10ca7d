"""Find the results that have lost a kernel quickly, and keep when a known failure was limited."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"

_IS_LOST = sa.text("change = 'new' AND verdict IN ('pass', 'unsupported')")


def upgrade() -> None:
    op.create_index(
        "ix_results_lost", "results", ["id"], sqlite_where=_IS_LOST, postgresql_where=_IS_LOST
    )
    op.add_column("known_failures", sa.Column("limited_at", sa.DateTime(timezone=True)))
