from contextlib import closing

import psycopg
import pytest
from sqlalchemy import text

from opfarm_api.core.settings import Settings
from opfarm_models.database import OUTAGES, Database
from opfarm_models.postgresql_urls import connection_parameters
from tests.support.scripted import scripted_farm
from tests.support.services import Postgres, free_port


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("postgresql://u:p@h1:5432,h2:5433/db", {"host": "h1,h2", "port": "5432,5433"}),
        ("postgres://h1,h2:5433/db", {"host": "h1,h2", "port": ",5433"}),
        ("postgresql+psycopg://[::1]:5,[::1]:6/db", {"host": "::1,::1", "port": "5,6"}),
        ("postgresql://%2Frun%2Fpostgresql/db", {"host": "/run/postgresql"}),
        ("postgresql://h:5/db?user=me@corp", {"host": "h", "user": "me@corp"}),
        ("postgresql://u:a%40b%2F%25@h/my%40db\r\n", {"password": "a@b/%", "dbname": "my@db"}),
        ("postgresql://u:a?b#c@h/db", {"password": "a?b#c"}),
        ("host=h1,h2 dbname=a@b password='x y'", {"host": "h1,h2", "password": "x y"}),
        # Release 0.1.0 read these, and libpq does not, or not in the same way.
        ("postgresql://u:a/b+c=@h/db", {"host": "h", "password": "a/b+c="}),
        ("postgresql://u:12/b@h/db", {"host": "h", "password": "12/b"}),
        ("postgresql://u:100% sure@h/db", {"password": "100% sure"}),
        ("postgresql://me@corp:p@h/db", {"host": "h", "user": "me@corp"}),
        ("postgresql:///db?host=h1:5&host=h2:6", {"host": "h1,h2", "port": "5,6"}),
        ("postgresql://h/db?options=-c+jit%3Doff", {"options": "-c jit=off"}),
    ],
)
def test_an_address_is_read_as_it_was_meant(address, expected):
    assert connection_parameters(address).items() >= expected.items()


@pytest.mark.parametrize(
    "address",
    [
        "postgresql://u:a@hunter2@h1:1,h2:2/db",
        "postgresql://u:a@hunter2/b@h/db",
        "postgresql://u:hunter2/a@h1:1,h2:2/db",
        "postgresql://u:hunter2%zz@h1:1,h2:2/db",
        "postgresql://u:hunter2%ff@h1:1,h2:2/db",
        "postgresql://u:hunter2",
        "postgresql:/u:hunter2@h/db",
        "host=h password=a hunter2",
        "mysql://u:hunter2@h/db",
    ],
)
def test_a_bad_address_is_refused_and_its_password_is_not_shown(address):
    with pytest.raises(ValueError, match="must be a URL of SQLite or PostgreSQL") as refusal:
        Settings(database_url=address)
    assert "hunter2" not in str(refusal.value)


def test_a_failure_to_connect_does_not_show_the_password(caplog):
    caplog.set_level("DEBUG")
    hosts = f"127.0.0.1:{free_port()},127.0.0.1:{free_port()}"
    with (
        closing(Database(f"postgresql://u:hunter2@{hosts}/db")) as database,
        pytest.raises(OUTAGES, match="Connection refused") as failure,
    ):
        database.ping()
    assert "hunter2" not in f"{failure.value} {database.engine} {caplog.text}"


def test_a_farm_finds_the_host_that_takes_writes_and_follows_it(postgres, tmp_path):
    name = postgres.new_database().rpartition("/")[2]

    def let_write(server, allowed):
        with psycopg.connect(server._url("postgres"), autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE {name} SET default_transaction_read_only={not allowed}")

    def port_in_use():
        with api.farm.writing() as session:
            return session.scalar(text("SELECT inet_server_port()"))

    with Postgres() as other:
        with psycopg.connect(other._url("postgres"), autocommit=True) as admin:
            admin.execute(f"CREATE DATABASE {name}")
        let_write(postgres, False)
        hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), postgres.port, other.port))
        url = f"postgresql://opfarm:p@{hosts}/{name}?target_session_attrs=read-write"
        with scripted_farm(tmp_path, url) as api:
            assert api.device().run()["conclusion"] == "success"
            assert port_in_use() == other.port
            other.stop()
            assert api.http.get("/healthz").status_code == 503
            let_write(postgres, True)
            assert port_in_use() == postgres.port
