"""Draft the migration that brings a database up to the tables: `python -m ... MESSAGE`."""

import sys
import tempfile
from pathlib import Path

from alembic import command

from opfarm_models.database import Database, alembic_config

number = len(list(Path(__file__).with_name("versions").glob("[0-9]*.py"))) + 1
with tempfile.TemporaryDirectory() as folder:
    database = Database(f"sqlite:///{folder}/draft.db")
    database.migrate()
    with database.writing() as session:
        config = alembic_config(session.connection())
        command.revision(config, sys.argv[1], autogenerate=True, rev_id=f"{number:04}")
