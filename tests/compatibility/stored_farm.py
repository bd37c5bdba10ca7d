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
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import psycopg
import time_machine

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
        with _server(folder, None, receiver) as api:
            held = sample_farm.fill(api, processes, forge, receiver)
            moment = datetime.now(UTC)
            said = _read_all(api, moment)
        copy = Path(scratch, "copy")
        env = os.environ | {"OPFARM_DATABASE_URL": url}
        opfarm("backup", "restore", folder, "--data-dir", copy, env=env, check=True)
        (release / "postgresql.sql").write_text(_dump_postgresql(url), "utf-8")
        with _server(copy, url, receiver) as api:
            assert _read_all(api, moment) == said, "the two databases give different replies"
        with closing(sqlite3.connect(folder / "opfarm.db")) as database:
            (release / "sqlite.sql").write_text("\n".join([*database.iterdump(), ""]), "utf-8")
        shutil.copytree(folder / "artifacts", release / "artifacts")
        snapshots.save(release / "replies.json", said)
        snapshots.save(release / "held.json", {"read_at": moment.isoformat(), **held})
        for name in ("sqlite.sql", "postgresql.sql", "replies.json"):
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
        if database_url:
            with psycopg.connect(database_url) as database:
                database.execute(text_of("postgresql.sql"))
        else:
            with closing(sqlite3.connect(folder / "opfarm.db")) as database:
                database.executescript(text_of("sqlite.sql"))
        said = json.loads(text_of("replies.json"))
        with (
            time_machine.travel(datetime.fromisoformat(held.pop("read_at")), tick=False) as clock,
            _server(folder, database_url, receiver) as api,
        ):
            yield StoredFarm(api, forge, receiver, clock, said, **held)


def _server(folder, database_url, receiver):
    settings = {"lease_seconds": _LEASE_SECONDS, "callback_hosts": [receiver.host]}
    return scripted_farm(folder, database_url, **settings)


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
    for local in (scratch, sys.prefix, str(Path.cwd()), str(Path.home()), socket.gethostname()):
        found = re.search(rf".{{0,80}}(?<![\w-]){re.escape(local)}(?![\w-]).{{0,80}}", text)
        assert not found, f"the data names this machine: {found[0]}"
