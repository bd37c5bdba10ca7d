import os
import tempfile
from pathlib import Path

import pytest

from tests.support.builds import Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "repository")


@pytest.fixture
def open_folder():
    """A folder that `nobody` can reach, which pytest's own are not."""
    if os.geteuid() != 0:
        pytest.skip("only root can run a command as another user")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)
