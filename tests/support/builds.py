"""A git repository, and a real builder with no server."""

import hashlib
import subprocess

from opfarm_models.messages.builds import Artifact, BuildTask, Checkout, Compilation
from opfarm_workers.builds.builder import Builder
from opfarm_workers.builds.cache import BuildCache
from opfarm_workers.builds.wake_up import BuilderWakeUp
from opfarm_workers.settings import WorkerSettings

KEY = "a" * 64


class Repository:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        self.git("init", "--quiet")

    def git(self, *arguments):
        who = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
        command = ["git", *who, "-c", "commit.gpgsign=false", *arguments]
        return subprocess.check_output(command, cwd=self.folder, text=True).strip()

    def commit(self, files):
        """None deletes a file."""
        for name, content in files.items():
            if content is None:
                (self.folder / name).unlink()
            else:
                (self.folder / name).parent.mkdir(exist_ok=True)
                (self.folder / name).write_bytes(content)
        self.git("add", ".")
        self.git("commit", "--quiet", "--allow-empty", "--message", "Change")
        return self.git("rev-parse", "HEAD")


class Host:
    """A builder whose farm is a dictionary of artifacts."""

    def __init__(self, folder, base, **settings):
        self.artifacts = {}
        settings = WorkerSettings(data_dir=folder, **settings)
        self.cache = BuildCache(settings.folder, [base])
        self.builder = Builder(settings, self, self.cache, BuilderWakeUp())
        self.build = self.cache.locate(KEY, "default")

    def upload(self, path):
        content = path.read_bytes()
        self.artifacts[sha256 := hashlib.sha256(content).hexdigest()] = content
        return Artifact(name=path.name, sha256=sha256)

    def download(self, artifact, folder):
        (folder / artifact.name).write_bytes(self.artifacts[artifact.sha256])

    def make(self, *wheels, **order):
        usual = {"id": 1, "key": KEY, "environment": "default", "on_base": True, "time_limit": 300}
        empty = {"runtimes": [], "requirements": [], "indexes": [], "compilation": None}
        artifacts = [self.upload(wheel) for wheel in wheels]
        return self.builder.build(BuildTask(**usual | empty | order, artifacts=artifacts))

    def compile(self, repository, command, files=None, commit=None, **order):
        commit = commit or repository.commit(files or {})
        checkout = Checkout(repository=str(repository.folder), commit=commit)
        return self.make(compilation=Compilation(checkout=checkout, command=command), **order)
