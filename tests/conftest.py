import os

import pytest

from tests.support.scripted import scripted_farm
from tests.support.services import Postgres, Redis


@pytest.fixture(scope="session", autouse=True)
def _away_from_the_developers_own_farm(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("OPFARM_")]:
            patch.delenv(name)
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("home")))
        yield


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def redis():
    with Redis() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """An empty database of each kind. None stands for the default SQLite file."""
    return request.getfixturevalue("postgres").new_database() if request.param != "sqlite" else None


@pytest.fixture
def api(tmp_path, database_url):
    """A scripted farm on each database."""
    with scripted_farm(tmp_path / "farm", database_url) as farm:
        yield farm


@pytest.fixture
def sqlite_api(tmp_path):
    """A scripted farm, for behaviour that the database has no part in."""
    with scripted_farm(tmp_path / "farm") as farm:
        yield farm
