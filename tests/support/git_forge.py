"""A mock forge whose commits are also in a real git repository, for workers to fetch."""

import os
import subprocess

from tests.support.forge import MockForge

_WITHOUT_USERS_CONFIG = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_SYSTEM": os.devnull}


class GitForge(MockForge):
    def __init__(self, kind, files, folder):
        self.folder = folder
        folder.mkdir(parents=True)
        self._git("init")
        super().__init__(kind, files)

    def name_commit(self, parent, tree, mode="100644"):
        self._git("read-tree", "--empty")
        for path, text in tree.items():
            blob = self._git("hash-object", "-w", "--stdin", input=text)
            self._git("update-index", "--add", "--cacheinfo", mode, blob, path)
        parents = ["-p", parent] if parent else []
        commit = self._git("commit-tree", self._git("write-tree"), *parents, "-m", "A change")
        self._git("update-ref", f"refs/kept/{commit}", commit)
        return commit

    def _git(self, *arguments, **options):
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *arguments]
        env = {"PATH": os.environ["PATH"], **_WITHOUT_USERS_CONFIG}
        return subprocess.check_output(
            command, cwd=self.folder, env=env, text=True, stderr=subprocess.DEVNULL, **options
        ).strip()
