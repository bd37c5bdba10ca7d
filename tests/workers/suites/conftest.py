import sys
import threading
from types import SimpleNamespace

import pytest

from opfarm_models.messages.builds import Checkout
from opfarm_models.messages.suites import Suite
from opfarm_models.messages.workers import FileWork, ListingWork
from opfarm_workers.runners import RunnerSpec
from opfarm_workers.suites import list_files, run_file
from tests.workers.builds.conftest import open_folder, repository  # noqa: F401


class Host:
    """Runs a repository's files as a slot would. No framework is imported."""

    def __init__(self, git, scratch):
        self.git, self.scratch = git, scratch
        self.spec = {"python": sys.executable, "runtime": "paddle"}

    def commit(self, files):
        commit = self.git.commit({name: text.encode() for name, text in files.items()})
        self.checkout = Checkout(repository=str(self.git.folder), commit=commit)

    def list(self, **suite):
        work = ListingWork(checkout=self.checkout, suite=Suite(harness="pytest", **suite))
        return list_files(work, self._backend, threading.Event())

    def run(self, text, harness="unittest", file="test_a.py", **suite):
        self.commit({file: text})
        settings = Suite(files=["*"], harness=harness, **suite)
        work = FileWork(checkout=self.checkout, suite=settings, file=file)
        return {test.name: test for test in run_file(work, self._backend, threading.Event())}

    @property
    def _backend(self):
        launcher = SimpleNamespace(spec=RunnerSpec(**self.spec, scratch=self.scratch))
        return SimpleNamespace(launcher=launcher, device_id="lab:chip0")


@pytest.fixture
def host(repository, tmp_path, monkeypatch):  # noqa: F811
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    return Host(repository, tmp_path / "scratch")
