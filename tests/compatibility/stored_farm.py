"""Saving a filled farm as text, and opening it again."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import time_machine
from sqlalchemy import JSON, Text, cast, select

from opfarm_models.secret_files import KEY_FILE, read_or_create
from opfarm_models.tables.base import Base, PydanticJson
from tests.compatibility import replies, sample_farm, snapshots
from tests.support.farm import Farm, opfarm
from tests.support.forge import MockForge
from tests.support.listener import Listener
from tests.support.scripted import scripted_farm
from tests.support.services import Postgres, program

# In the saved files, these stand for the addresses of the mock servers.
_FORGE, _RECEIVER = "forge.invalid", "receiver.invalid"
# Long enough that no device goes offline while the farm is being filled.
_LEASE_SECONDS = 600
_SECRET_KEY = "the-key-of-a-sample-farm-for-tests-only"


@dataclass
class StoredFarm:
    api: object
    forge: MockForge
    receiver: Listener
    clock: object
    replies: dict
    tokens: dict
    cookies: dict
    lease: dict
    jobs: dict
    leases: dict = field(default_factory=dict)


def save(release):
    """Fill a farm on SQLite, restore it to PostgreSQL, and keep both with their replies."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        Farm(scratch) as processes,
        MockForge("github", sample_farm.FORGE_FILES) as forge,
        Listener() as receiver,
        Postgres() as postgres,
    ):
        folder, url = processes.data_dir, postgres.new_database()
        copy = Path(scratch, "copy")
        for each in (folder, copy):  # A restore encrypts the secrets with its new folder's key.
            each.mkdir()
            read_or_create(each / KEY_FILE, _SECRET_KEY)
        with server(folder, None, receiver) as api:
            held = sample_farm.fill(api, processes, forge, receiver) | {"secret_key": _SECRET_KEY}
            assert not (empty := list(unfilled(api))), f"the sample farm has nothing in {empty}"
            moment = datetime.now(UTC)
            said = _read_all(api, moment)
        env = os.environ | {"OPFARM_DATABASE_URL": url}
        opfarm("backup", "restore", folder, "--data-dir", copy, env=env, check=True)
        (release / "postgresql.sql").write_text(_dump_postgresql(url), "utf-8")
        with server(copy, url, receiver) as api:
            assert _read_all(api, moment) == said, "the two databases give different replies"
        with closing(sqlite3.connect(folder / "opfarm.db")) as database:
            (release / "sqlite.sql").write_text("\n".join([*database.iterdump(), ""]), "utf-8")
        shutil.copytree(folder / "artifacts", release / "artifacts")
        snapshots.save(release / "replies.json", said)
        snapshots.save(release / "held.json", {"read_at": moment.isoformat(), **held})
        for name in ("sqlite.sql", "postgresql.sql", "replies.json", "held.json"):
            text = (release / name).read_text("utf-8")
            text = _replace(text, {forge.host: _FORGE, receiver.host: _RECEIVER})
            _require_nothing_of_this_machine(text, scratch)
            (release / name).write_text(text, "utf-8")


@contextmanager
def opened(release, folder, database_url):
    """Today's server on a release's data, with the clock stopped where the replies were read."""
    held = snapshots.load(release / "held.json")
    with MockForge("github", sample_farm.FORGE_FILES) as forge, Listener() as receiver:

        def text_of(name):
            hosts = {_FORGE: forge.host, _RECEIVER: receiver.host}
            return _replace((release / name).read_text("utf-8"), hosts)

        shutil.copytree(release / "artifacts", folder / "artifacts")
        if key := held.pop("secret_key", None):  # Release 0.1.0 encrypted nothing.
            read_or_create(folder / KEY_FILE, key)
        if database_url:
            with psycopg.connect(database_url) as database:
                database.execute(text_of("postgresql.sql"))
        else:
            with closing(sqlite3.connect(folder / "opfarm.db")) as database:
                database.executescript(text_of("sqlite.sql"))
        said = json.loads(text_of("replies.json"))
        with (
            time_machine.travel(datetime.fromisoformat(held.pop("read_at")), tick=False) as clock,
            server(folder, database_url, receiver) as api,
        ):
            yield StoredFarm(api, forge, receiver, clock, said, **held)


def server(folder, database_url, receiver):
    settings = {"lease_seconds": _LEASE_SECONDS, "callback_hosts": [receiver.host]}
    return scripted_farm(folder, database_url, **settings)


def unfilled(api):
    """The tables with no row, and the JSON columns that are empty in every row."""
    with api.farm.reading() as session:
        for table in Base.metadata.sorted_tables:
            if not session.execute(select(table)).first():
                yield table.name
            for column in table.columns:
                if isinstance(column.type, JSON | PydanticJson):
                    is_filled = cast(column, Text).not_in(["[]", "{}", "null"])
                    if not session.execute(select(table).where(is_filled)).first():
                        yield str(column)


def _read_all(api, moment):
    with time_machine.travel(moment, tick=False):
        return {path: replies.read(api, path) for path in replies.read_paths(api)}


def _dump_postgresql(url):
    """Plain statements, without the comments and commands that depend on pg_dump's version."""
    command = [program("initdb").resolve().with_name("pg_dump"), "--inserts", "--no-owner", url]
    dump = subprocess.check_output(command, encoding="utf-8")
    statements = dump[dump.index("CREATE TABLE") : dump.rindex(";") + 1]
    return re.sub(r"\n+--\n-- (Data for )?Name: .*\n--\n+", "\n", statements) + "\n"


def _replace(text, replacements):
    for old, new in replacements.items():
        text = text.replace(old, new)
    return text


def _require_nothing_of_this_machine(text, scratch):
    folders = (scratch, sys.prefix, sys.base_prefix, str(Path.cwd()), str(Path.home()))
    for local in (*folders, socket.gethostname(), "127.0.0.1", "localhost"):
        found = re.search(rf".{{0,80}}(?<![\w-]){re.escape(local)}(?![\w-]).{{0,80}}", text)
        assert not found, f"the data names this machine: {found[0]}"
