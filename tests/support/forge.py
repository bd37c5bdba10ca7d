"""A mock forge with one repository. `forge_apis` has what each kind answers."""

import hashlib
from dataclasses import dataclass
from itertools import count
from pathlib import PurePosixPath

from tests.support import webhooks
from tests.support.forge_apis.gitee import GitCode, Gitee
from tests.support.forge_apis.github import GitHub
from tests.support.forge_apis.gitlab import GitLab
from tests.support.listener import Listener, Reply
from tests.support.webhooks import REPOSITORY

FORGE_TOKEN = "forge-token-for-tests"
_APIS = {"github": GitHub, "gitlab": GitLab, "gitee": Gitee, "gitcode": GitCode}


@dataclass
class Pull:
    # Not its number.
    id: int
    commit: str
    target: str = "main"
    author: str = "member"
    from_fork: bool = False
    fork_is_deleted: bool = False
    is_open: bool = True


@dataclass
class Comment:
    id: int
    # A pull request's number, or a commit.
    place: str
    author: str
    body: str
    # From the farm's token.
    is_hidden: bool = False


@dataclass
class Change:
    path: str
    old_path: str
    status: str


class MockForge(Listener):
    """`push`, `open_pull` and their like change the repository and return the webhook."""

    def __init__(self, kind, files):
        super().__init__()
        self.kind, self.api = kind, _APIS[kind](self)
        self.pulls, self.statuses, self.comments = {}, [], []
        self.trees, self._parents, self._serial = {None: {}}, {}, count(1)
        self.branches = {"main": self.commit(None, files)}

    def register(self, api, project="default", forge=None, **settings):
        link = {"kind": self.kind, "path": REPOSITORY, "api_url": f"{self.url}/api"}
        code = {"repository": "file:///srv/kernels.git", "build_command": "make"}
        api.put(f"/projects/{project}", code | settings | {"forge": link | (forge or {})})
        for name, value in {"webhook": webhooks.SECRET, "forge-token": FORGE_TOKEN}.items():
            api.put(f"/projects/{project}/secrets/{name}", {"value": value})

    def commit(self, parent, changes):
        """None as a file's text removes it."""
        tree = {p: text for p, text in (self.trees[parent] | changes).items() if text is not None}
        commit = self.name_commit(parent, tree)
        self.trees[commit], self._parents[commit] = tree, parent
        return commit

    def name_commit(self, parent, tree):
        return _hash(str(next(self._serial)))

    def push(self, changes, branch="main", onto=None):
        parent = onto or self.branches.get(branch, self.branches["main"])
        self.branches[branch] = self.commit(parent, changes)
        return webhooks.push(self.kind, f"refs/heads/{branch}", self.branches[branch])

    def open_pull(self, changes, number=7, **facts):
        commit = self.commit(self.branches["main"], changes)
        self.pulls[number] = Pull(9000 + number, commit, **facts)
        return self.pull_event("open", number)

    def update_pull(self, changes, number=7):
        self.pulls[number].commit = self.commit(self.pulls[number].commit, changes)
        return self.pull_event("update", number)

    def pull_event(self, action, number=7):
        self.pulls[number].is_open = action != "close"
        return webhooks.pull_request(self.kind, number, self.pulls[number].commit, action)

    def enqueue(self, changes, number=7, behind=None):
        """Add to main's merge queue, after the commit `behind`. Returns its branch and webhook."""
        parent = behind or self.branches["main"]
        branch = f"gh-readonly-queue/main/pr-{number}-{parent}"
        self.branches[branch] = self.commit(parent, changes)
        return branch, webhooks.merge_group(branch, self.branches[branch], parent)

    def dequeue(self, branch, reason):
        commit = self.branches.pop(branch)
        if reason == "merged":
            self.branches["main"] = commit
        return webhooks.merge_group(branch, commit, self._parents[commit], reason)

    def status(self, commit=None):
        """The latest on a commit; by default, on the head of pull request 7."""
        commit = commit or self.pulls[7].commit
        return next((s for s in reversed(self.statuses) if s["commit"] == commit), {})

    def add_comment(self, place, author, body, **facts):
        self.comments.append(Comment(next(self._serial), str(place), author, body, **facts))

    def answer(self, call):
        if call.headers.get("authorization") != f"Bearer {FORGE_TOKEN}":
            return Reply({"message": f"Bad credentials: {call.headers.get('authorization')}"}, 401)
        return self.api.answer(call)

    def diff(self, base, commit):
        """Their merge base, and the changes since. A file that keeps its text has moved."""
        older = set(self._ancestry(base))
        merge_base = next(ancestor for ancestor in self._ancestry(commit) if ancestor in older)
        before, after = self.trees[merge_base], self.trees[commit]
        gone = {before[path]: path for path in before.keys() - after.keys() if before[path]}
        moved = {p: gone.pop(after[p]) for p in after.keys() - before.keys() if after[p] in gone}
        changes = [Change(path, old, "renamed") for path, old in moved.items()]
        for path in (before | after).keys() - {*moved, *moved.values()}:
            if before.get(path) != after.get(path):
                status = "modified" if path in before and path in after else "added"
                changes.append(Change(path, path, status if path in after else "removed"))
        return merge_base, sorted(changes, key=lambda change: change.path)

    def _ancestry(self, commit):
        while commit:
            yield commit
            commit = self._parents[commit]

    def entries(self, commit, hash_key, is_recursive):
        """Its folders, then its files."""
        files = dict(sorted(self.trees[commit].items()))
        folders = {str(folder) for path in files for folder in PurePosixPath(path).parents[:-1]}
        rows = [(folder, "tree", "040000", commit + folder) for folder in sorted(folders)]
        rows += [(path, "blob", "100644", text) for path, text in files.items()]
        return [
            {"path": path, "type": kind, "mode": mode, hash_key: _hash(text)}
            for path, kind, mode, text in rows
            if is_recursive or "/" not in path
        ]


def _hash(text):
    return hashlib.sha1(text.encode()).hexdigest()
