"""A real server on a disk of a few megabytes."""

import hashlib
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psycopg
import pytest

from benchmarks.chaos.hosts import can_mount
from tests.support.api import ADMIN_TOKEN, bearer
from tests.support.farm import Farm
from tests.support.services import Postgres, eventually

pytestmark = pytest.mark.skipif(not can_mount(), reason="this user can't mount a tmpfs")

MIB = 2**20


def on_small_disk(folder, size):
    """Keeps the user's id, since PostgreSQL refuses to run as root."""
    mount = f'mkdir -p "$0" && mount -t tmpfs -o size={size},mode=700 small "$0" && exec "$@"'
    return ["unshare", "--map-current-user", "--keep-caps", "--mount", "sh", "-c", mount, folder]


class SmallPostgres(Postgres):
    """Its tablespace `small` has 16 MiB."""

    def start(self):
        disk = self._folder / "small"
        server = [self._bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port)]
        command = [*on_small_disk(disk, 16 * MIB), *server, "-k", "", "--fsync=off"]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as_owner)
        eventually(self._answers)
        with psycopg.connect(self._url("postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE TABLESPACE small LOCATION '{disk}'")
            admin.execute("CREATE DATABASE farm TABLESPACE small")
        self.url = self._url("farm")


def import_tests(api, count):
    cases = "".join(f'<testcase classname="c" name="test_{n}"/>' for n in range(count))
    return api.http.post(
        "/api/v1/imports?runtime=paddle&device=cpu",
        content=f"<testsuite>{cases}</testsuite>",
        headers=bearer(ADMIN_TOKEN),
    )


def upload(api, content):
    path = f"/api/v1/artifacts/{hashlib.sha256(content).hexdigest()}"
    return api.http.put(path, content=content, headers=bearer(ADMIN_TOKEN))


def assert_full(reply, what):
    assert reply.status_code == 503, reply.text
    assert f"the disk of {what} is full" in reply.json()["detail"]


def assert_recovered(api, server):
    assert api.http.get("/healthz").status_code == 200
    reply = import_tests(api, 1000)
    assert (reply.status_code, reply.json()["counts"]) == (201, {"pass": 1000})
    assert upload(api, b"wheel").status_code == 204
    assert len(api.items("/history")) == 1000
    assert "Exception in ASGI application" not in server.log


def test_a_full_data_folder_is_named_and_the_farm_goes_on_once_there_is_room(tmp_path):
    with Farm(tmp_path) as farm:
        under = on_small_disk(farm.data_dir, 12 * MIB)
        server, api = farm._serve("server", farm.port, (), None, under), farm.api
        filler = Path(f"/proc/{server.process.pid}/root{farm.data_dir}/filler")

        def leave(room):
            with suppress(OSError):
                filler.write_bytes(bytes(12 * MIB))
            with filler.open("r+b") as file:
                file.truncate(filler.stat().st_size - room)

        full = "the server's data folder"
        for room in (0, 600_000):  # The second holds an import's body, but not its spooled tests.
            leave(room)
            assert_full(import_tests(api, 10_000), full)
            assert_full(upload(api, bytes(MIB)), full)
            assert_full(api.http.get("/healthz"), full)
        leave(0)
        assert_full(api.call("POST", "/jobs", {"ops": ["add"], "wait": True}), "the database")
        assert api.http.get("/jobs").status_code == 200
        filler.unlink()
        assert_recovered(api, server)


def test_a_full_postgresql_is_named_and_the_farm_goes_on_once_there_is_room(tmp_path):
    with SmallPostgres() as postgres, Farm(tmp_path, database_url=postgres.url) as farm:
        server, api = farm.server(), farm.api
        with psycopg.connect(postgres.url, autocommit=True) as other:
            other.execute("CREATE TABLE filler (number bigint)")
            with pytest.raises(psycopg.errors.DiskFull):
                other.execute("INSERT INTO filler SELECT generate_series(1, 1000000)")
            assert_full(import_tests(api, 1000), "the database")
            assert_full(api.http.get("/healthz"), "the database")
            assert api.http.get("/jobs").status_code == 200
            other.execute("DROP TABLE filler")
            other.execute("CHECKPOINT")
        assert_recovered(api, server)


def test_a_write_that_did_not_fit_gives_its_room_back(tmp_path):
    script = """
import sys, pathlib, pytest, sqlalchemy
from opfarm_models import database, full_disks
folder = pathlib.Path(sys.argv[1])
farm = database.Database(database.sqlite_in(folder))
with pytest.raises(database.OUTAGES, match="full"), farm.writing() as session:
    session.execute(sqlalchemy.text("CREATE TABLE large AS SELECT zeroblob(20000000)"))
assert not full_disks.is_full(folder)
farm.ping()
"""
    command = [*on_small_disk(tmp_path, 4 * MIB), sys.executable, "-c", script, tmp_path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
