import subprocess
import sys

import pytest
from alembic import command
from sqlalchemy import text

from opfarm_models.database import Database, alembic_config


@pytest.fixture
def url(database_url, tmp_path):
    return database_url or f"sqlite:///{tmp_path}/farm.db"


def test_the_migrations_make_exactly_the_tables(url):
    database = Database(url)
    database.migrate()
    with database.reading() as session:
        command.check(alembic_config(session.connection()))  # Raises on any difference.
        assert session.scalar(text("SELECT count(*) FROM jobs")) == 0
    database.close()


def test_sqlite_runs_in_wal_mode(tmp_path):
    with Database(f"sqlite:///{tmp_path}/farm.db").reading() as session:
        assert session.scalar(text("PRAGMA journal_mode")) == "wal"


def test_replicas_may_start_together(postgres):
    url = postgres.new_database()
    script = (
        "import sys; from opfarm_models.database import Database as D; D(sys.argv[1]).migrate()"
    )
    replicas = [subprocess.Popen([sys.executable, "-c", script, url]) for _ in range(2)]
    assert [replica.wait() for replica in replicas] == [0, 0]
