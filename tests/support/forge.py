"""A mock forge with one repository. It answers only the routes of the forge that it plays."""

import hashlib
import re
from base64 import b64encode
from dataclasses import dataclass
from itertools import count
from urllib.parse import quote, unquote

from tests.support import webhooks
from tests.support.listener import Listener, Reply
from tests.support.webhooks import REPOSITORY

FORGE_TOKEN = "forge-token-for-tests"
BOT = "farm-bot"
_NOT_FOUND = Reply({"message": "Not Found"}, 404)
_REPO = f"/repos/{REPOSITORY}"
_PROJECT = f"/projects/{quote(REPOSITORY, safe='')}"
_LIKE_GITHUB = {
    f"GET {_REPO}/pulls/(\\d+)": "_pull",
    f"GET {_REPO}/branches/(.+)": "_branch",
    f"GET {_REPO}/compare/(.+)\\.\\.\\.(.+)": "_compare",
    f"GET {_REPO}/contents/(.+)": "_file",
    f"GET {_REPO}/git/trees/(\\w+)": "_tree",
}
_LIKE_GITEE = _LIKE_GITHUB | {
    f"GET {_REPO}/(?:pulls|commits)/(\\w+)/comments": "_list_comments",
    f"POST {_REPO}/(?:pulls|commits)/(\\w+)/comments": "_add_comment",
    f"PATCH {_REPO}/(?:pulls/)?comments/(\\d+)": "_edit_comment",
}
_ROUTES = {
    "github": _LIKE_GITHUB
    | {
        f"GET {_REPO}/pulls/(\\d+)/files": "_pull_files",
        f"POST {_REPO}/statuses/(\\w+)": "_add_status",
        f"GET {_REPO}/issues/(\\d+)/comments": "_list_comments",
        f"POST {_REPO}/issues/(\\d+)/comments": "_add_comment",
        f"PATCH {_REPO}/issues/comments/(\\d+)": "_edit_comment",
    },
    "gitee": _LIKE_GITEE,
    "gitcode": _LIKE_GITEE,
    "gitlab": {
        f"GET {_PROJECT}/merge_requests/(\\d+)": "_merge_request",
        f"GET {_PROJECT}/merge_requests/(\\d+)/diffs": "_pull_files",
        f"GET {_PROJECT}/repository/branches/([^/]+)": "_branch",
        f"GET {_PROJECT}/repository/merge_base": "_gitlab_merge_base",
        f"GET {_PROJECT}/repository/compare": "_gitlab_compare",
        f"GET {_PROJECT}/repository/files/([^/]+)": "_file",
        f"GET {_PROJECT}/repository/tree": "_gitlab_tree",
        f"POST {_PROJECT}/statuses/(\\w+)": "_add_status",
        f"GET {_PROJECT}/merge_requests/(\\d+)/notes": "_list_comments",
        f"POST {_PROJECT}/merge_requests/(\\d+)/notes": "_add_comment",
        f"PUT {_PROJECT}/merge_requests/\\d+/notes/(\\d+)": "_edit_comment",
    },
}
# How many files a comparison lists, and a pull request.
_LIMITS = {"github": (300, 3000), "gitlab": (1000, 1000), "gitee": (100, 0), "gitcode": (100, 0)}


@dataclass
class Pull:
    commit: str
    target: str = "main"
    author: str = "member"
    from_fork: bool = False
    is_open: bool = True


@dataclass
class Comment:
    id: int
    # A pull request's number, or a commit.
    place: str
    author: str
    body: str


class MockForge(Listener):
    """`push`, `open_pull` and their like change the repository and return the webhook."""

    def __init__(self, kind, files):
        super().__init__()
        self.kind = kind
        self.pulls, self.statuses, self.comments = {}, [], []
        self._trees, self._parents, self._serial = {None: {}}, {}, count(1)
        self.branches = {"main": self.commit(None, files)}

    def register(self, api, project="default", forge=None, **settings):
        link = {"kind": self.kind, "path": REPOSITORY, "api_url": f"{self.url}/api"}
        code = {"repository": "file:///srv/kernels.git", "build_command": "make"}
        api.put(f"/projects/{project}", code | settings | {"forge": link | (forge or {})})
        for name, value in {"webhook": webhooks.SECRET, "forge-token": FORGE_TOKEN}.items():
            api.put(f"/projects/{project}/secrets/{name}", {"value": value})

    def commit(self, parent, changes):
        """None as a file's text removes it."""
        tree = {p: text for p, text in (self._trees[parent] | changes).items() if text is not None}
        commit = self.name_commit(parent, tree)
        self._trees[commit], self._parents[commit] = tree, parent
        return commit

    def name_commit(self, parent, tree):
        return hashlib.sha1(str(next(self._serial)).encode()).hexdigest()

    def push(self, changes, branch="main", onto=None):
        parent = onto or self.branches.get(branch, self.branches["main"])
        self.branches[branch] = self.commit(parent, changes)
        return webhooks.push(self.kind, f"refs/heads/{branch}", self.branches[branch])

    def open_pull(self, changes, number=7, **facts):
        self.pulls[number] = Pull(self.commit(self.branches["main"], changes), **facts)
        return self.pull_event("open", number)

    def update_pull(self, changes, number=7):
        self.pulls[number].commit = self.commit(self.pulls[number].commit, changes)
        return self.pull_event("update", number)

    def pull_event(self, action, number=7):
        self.pulls[number].is_open = action != "close"
        return webhooks.pull_request(self.kind, number, self.pulls[number].commit, action)

    def status(self, commit=None):
        """The latest on a commit; by default, on the head of pull request 7."""
        commit = commit or self.pulls[7].commit
        return next((s for s in reversed(self.statuses) if s["commit"] == commit), {})

    def add_comment(self, place, author, body):
        self.comments.append(Comment(next(self._serial), str(place), author, body))

    def answer(self, call):
        if call.headers.get("authorization") != f"Bearer {FORGE_TOKEN}":
            return Reply({"message": f"Bad credentials: {call.headers.get('authorization')}"}, 401)
        request = f"{call.method} {call.path.removeprefix('/api')}"
        if request == "GET /user":
            return Reply(self._user(BOT))
        for pattern, method in _ROUTES[self.kind].items():
            if match := re.fullmatch(pattern, request):
                try:
                    reply = getattr(self, method)(call, *map(unquote, match.groups()))
                except KeyError:
                    return _NOT_FOUND
                return reply if isinstance(reply, Reply) else Reply(reply)
        return _NOT_FOUND

    def _user(self, login):
        return {"username" if self.kind == "gitlab" else "login": login}

    def _pull(self, call, number):
        pull = self.pulls[int(number)]
        source = f"{pull.author}/kernels" if pull.from_fork else REPOSITORY
        return {
            "state": "open" if pull.is_open else "closed",
            "user": self._user(pull.author),
            "head": {"sha": pull.commit, "repo": {"full_name": source}},
            "base": {"ref": pull.target},
        }

    def _merge_request(self, call, number):
        pull = self.pulls[int(number)]
        base, files = self._diff(pull.target, pull.commit)
        limit = _LIMITS[self.kind][1]
        return {
            "state": "opened" if pull.is_open else "closed",
            "sha": pull.commit,
            "author": self._user(pull.author),
            "target_branch": pull.target,
            "source_project_id": 2 if pull.from_fork else 1,
            "target_project_id": 1,
            "diff_refs": {"base_sha": base, "head_sha": pull.commit},
            "changes_count": f"{limit}+" if len(files) > limit else str(len(files)),
        }

    def _branch(self, call, name):
        key = "sha" if self.kind in ("github", "gitee") else "id"
        return {"commit": {key: self.branches[name]}}

    def _ancestry(self, commit):
        while commit:
            yield commit
            commit = self._parents[commit]

    def _diff(self, base, commit):
        older = set(self._ancestry(self.branches.get(base, base)))
        merge_base = next(ancestor for ancestor in self._ancestry(commit) if ancestor in older)
        before, after = self._trees[merge_base], self._trees[commit]
        paths = sorted(path for path in before | after if before.get(path) != after.get(path))
        keys = ("old_path", "new_path") if self.kind == "gitlab" else ("filename",)
        return merge_base, [dict.fromkeys(keys, path) for path in paths]

    def _compare(self, call, base, commit):
        merge_base, files = self._diff(base, commit)
        return {"merge_base_commit": {"sha": merge_base}, "files": files[: _LIMITS[self.kind][0]]}

    def _gitlab_merge_base(self, call):
        return {"id": self._diff(*call.query["refs[]"])[0]}

    def _gitlab_compare(self, call):
        _, files = self._diff(call.query["from"][0], call.query["to"][0])
        return {"diffs": files[: _LIMITS[self.kind][0]], "compare_timeout": False}

    def _pull_files(self, call, number):
        pull = self.pulls[int(number)]
        return _page(call, self._diff(pull.target, pull.commit)[1][: _LIMITS[self.kind][1]])

    def _file(self, call, path):
        tree = self._trees[call.query["ref"][0]]
        if path not in tree and self.kind == "gitee":
            return []
        data = tree[path].encode()
        return {"size": len(data), "encoding": "base64", "content": b64encode(data).decode()}

    def _entries(self, commit, key):
        return [
            {"path": path, "type": "blob", key: hashlib.sha1(text.encode()).hexdigest()}
            for path, text in self._trees[commit].items()
        ]

    def _tree(self, call, commit):
        entries = self._entries(commit, "sha")
        return {"tree": _page(call, entries) if self.kind == "gitcode" else entries}

    def _gitlab_tree(self, call):
        return _page(call, self._entries(call.query["ref"][0], "id"))

    def _add_status(self, call, commit):
        status = {**call.json, "commit": commit}
        if self.kind == "github" and len(status["description"]) > 140:
            return Reply({"message": "description is too long"}, 422)
        if (
            self.kind == "gitlab"
            and status["state"] == self.status(commit).get("state") == "running"
        ):
            return Reply({"message": "Cannot transition status via :run from :running"}, 400)
        self.statuses.append(status)
        return Reply(status, 201)

    def _list_comments(self, call, place):
        key = "author" if self.kind == "gitlab" else "user"
        here = (comment for comment in self.comments if comment.place == place)
        return _page(call, [{"id": c.id, "body": c.body, key: self._user(c.author)} for c in here])

    def _add_comment(self, call, place):
        self.add_comment(place, BOT, call.json["body"])
        return Reply({"id": self.comments[-1].id}, 201)

    def _edit_comment(self, call, comment_id):
        {comment.id: comment for comment in self.comments}[int(comment_id)].body = call.json["body"]
        return {}


def _page(call, items):
    size, number = int(call.query.get("per_page", [20])[0]), int(call.query.get("page", [1])[0])
    return items[size * (number - 1) : size * number]
