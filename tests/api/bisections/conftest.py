import pytest

from tests.support.scripted_bisections import Lab


@pytest.fixture
def lab(sqlite_api, tmp_path):
    return Lab(sqlite_api, tmp_path)


@pytest.fixture
def lab_on_each_database(api, tmp_path):
    return Lab(api, tmp_path)
