"""GitHub, by `@octokit/openapi` 24.0.0 and the example payloads of `octokit/webhooks`."""

from base64 import b64decode, encodebytes

from tests.support.forge_apis.base import Api, RefusalError, found, limit, one, require
from tests.support.listener import Reply
from tests.support.webhooks import REPOSITORY

REPO = f"/repos/{REPOSITORY}"
READING = {
    "GET /user": "get_user",
    f"GET {REPO}/pulls/(\\d+)": "get_pull",
    f"GET {REPO}/branches/(.+)": "get_branch",
    f"GET {REPO}/compare/(.+)\\.\\.\\.(.+)": "compare",
    f"GET {REPO}/contents/(.+)": "get_file",
    f"GET {REPO}/git/trees/(\\w+)": "get_tree",
}


class GitHub(Api):
    ROUTES = READING | {
        f"POST {REPO}/statuses/(\\w+)": "add_status",
        f"GET {REPO}/issues/(\\d+)/comments": "list_comments",
        f"POST {REPO}/issues/(\\d+)/comments": "add_comment",
        f"PATCH {REPO}/issues/comments/(\\d+)": "edit_comment",
    }
    DEFAULT_PAGE_SIZE = 30
    MAX_COMMENT_CHARS = 65_536
    MAX_COMPARED_FILES = 300
    max_tree_entries = 100_000

    def get_user(self, call):
        if self.login.endswith("[bot]"):
            raise RefusalError(403, "Resource not accessible by integration")
        return {"login": self.login}

    def get_pull(self, call, number):
        pull = self.pull(number)
        owner, name = REPOSITORY.split("/")
        source = self.repository(pull.author if pull.from_fork else owner, name)
        return {
            "id": pull.id,
            "number": int(number),
            "state": "open" if pull.is_open else "closed",
            "user": {"login": pull.author},
            "head": {"sha": pull.commit, "repo": None if pull.fork_is_deleted else source},
            "base": {"ref": pull.target, "repo": self.repository(owner, name)},
        }

    def repository(self, owner, name):
        # `fork` says only that it was made from another, as the project's own may have been.
        return {"full_name": f"{owner}/{name}", "name": name, "fork": True}

    def get_branch(self, call, name):
        return {"name": name, "commit": {"sha": found(self.forge.branches, name)}}

    def compare(self, call, base, commit):
        merge_base, changes = self.forge.diff(self.resolve(base), self.resolve(commit))
        files = list(map(self.changed_file, changes[: self.MAX_COMPARED_FILES]))
        return {"merge_base_commit": {"sha": merge_base}, "files": files}

    def changed_file(self, change):
        moved = {"previous_filename": change.old_path} if change.status == "renamed" else {}
        return {"filename": change.path, "status": change.status, **moved}

    def get_file(self, call, path):
        file = self.content(one(call, "ref", "main"), path)
        if file["size"] > 2**20:
            return file | {"encoding": "none", "content": ""}
        return file | {"content": encodebytes(b64decode(file["content"])).decode()}  # In lines.

    def get_tree(self, call, commit):
        entries = self.forge.entries(self.resolve(commit), "sha", "recursive" in call.query)
        most = self.max_tree_entries
        return {"tree": entries[:most], "truncated": len(entries) > most}

    def add_status(self, call, commit):
        if commit not in self.forge.trees:
            raise RefusalError(422, f"No commit found for SHA: {commit}")
        require(call.json, 422, state=("error", "failure", "pending", "success"))
        limit(call.json, 422, description=140)
        if max(call.json.get("description", " ")) > "\uffff":
            raise RefusalError(422, "description doesn't accept 4-byte Unicode")
        self.forge.statuses.append(call.json | {"commit": commit})
        return Reply(call.json, 201)

    def list_comments(self, call, place):
        here = self.page(call, self.comments_on(place))
        return [{"id": each.id, "body": each.body, "user": {"login": each.author}} for each in here]
