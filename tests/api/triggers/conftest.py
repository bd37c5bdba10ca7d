import pytest

from opfarm_models.queries import kernels
from opfarm_models.tables.base import Base
from opfarm_ops.catalog import load_catalog
from tests.support.forge import MockForge
from tests.support.gate import FILES, PUBLIC_URL, Gate
from tests.support.scripted import scripted_farm


@pytest.fixture
def kind():
    """A test that depends on the forge parametrizes this."""
    return "github"


@pytest.fixture(autouse=True)
def kernel_history(monkeypatch):
    """Scripted devices run no kernel, so each op is taken to have run those that it declares."""
    declared = {op.name: {op.name, *op.kernels} for op in load_catalog().ops.values()}
    monkeypatch.setattr(kernels, "run_by_op", lambda session, project: declared)


@pytest.fixture
def forge(kind):
    with MockForge(kind, FILES) as forge:
        yield forge


@pytest.fixture(scope="session")
def shared_api(tmp_path_factory):
    """A new farm would spend most of a test compiling its queries."""
    with scripted_farm(tmp_path_factory.mktemp("gate")) as api:
        api.farm.settings.public_url = PUBLIC_URL
        yield api


@pytest.fixture
def gate(shared_api, forge):
    with shared_api.farm.writing() as session:
        for table in reversed(Base.metadata.sorted_tables):
            if table.name != "tokens":
                session.execute(table.delete())
    return Gate(shared_api, forge)


@pytest.fixture
def replicas(tmp_path, database_url, forge):
    """A gate and a second server, on each database."""
    with scripted_farm(tmp_path, database_url) as one, scripted_farm(tmp_path, database_url) as two:
        yield Gate(one, forge), two
