import os
import subprocess
import tempfile
from pathlib import Path

import pytest


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.git("init", "--quiet")

    def git(self, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *who, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self, files):
        for name, content in files.items():
            (self.folder / name).write_bytes(content)
        self.git("add", ".")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change")
        return self.git("rev-parse", "HEAD")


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
