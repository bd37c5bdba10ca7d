import pytest

from tests.support.forge import MockForge
from tests.support.gate import FILES, PUBLIC_URL, Gate
from tests.support.scripted import scripted_farm


@pytest.fixture
def kind():
    """A test that depends on the forge parametrizes this."""
    return "github"


@pytest.fixture
def forge(kind):
    with MockForge(kind, FILES) as forge:
        yield forge


@pytest.fixture
def gate(tmp_path, forge):
    with scripted_farm(tmp_path, public_url=PUBLIC_URL) as api:
        yield Gate(api, forge)


@pytest.fixture
def replicas(tmp_path, database_url, forge):
    """A gate and a second server, on each database."""
    with scripted_farm(tmp_path, database_url) as one, scripted_farm(tmp_path, database_url) as two:
        yield Gate(one, forge), two
