"""Setups that each had a copy of their kernels come to share one."""

import json

from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import select, text

from opfarm_models.database import Database, alembic_config, sqlite_in
from opfarm_models.tables.results import KernelRegistry, Setup

_INSERT = text(
    "INSERT INTO setups (sha256, device_id, chip, host, versions, flags, kernels)"
    " VALUES (:sha256, '', '', '', '{}', '{}', :kernels)"
)


def test_every_setup_keeps_its_kernels(tmp_path, database_url):
    kept = [{"add": ["int8"]}, None, {"add": ["int8"]}, {}, {"梯度": ["float16"]}]
    database = Database(database_url or sqlite_in(tmp_path))
    with database.writing() as session:
        config = alembic_config(session.connection())
        revisions = ScriptDirectory.from_config(config).walk_revisions()
        [ours] = [each for each in revisions if "kernel_registry" in each.path]
        command.upgrade(config, ours.down_revision)
        for number, kernels in enumerate(kept):
            stored = None if kernels is None else json.dumps(kernels)
            session.execute(_INSERT, {"sha256": str(number), "kernels": stored})
    database.migrate()
    with database.reading() as session:
        registries = {row.sha256: row.kernels for row in session.scalars(select(KernelRegistry))}
        digests = session.scalars(select(Setup.kernel_registry).order_by(Setup.id)).all()
    database.close()
    assert [registries.get(digest) for digest in digests] == [each or None for each in kept]
    assert len(registries) == 2
