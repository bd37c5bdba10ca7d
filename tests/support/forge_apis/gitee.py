"""Gitee and GitCode.

Gitee follows its Swagger description 5.3.2 as amended in `openeuler/go-gitee`, a client generated
from a later one, its manual for check runs, and the replies and payloads in `drone/go-scm`. GitCode
follows a copy of the OpenAPI operations on docs.gitcode.com, and one recorded merge request.
"""

from tests.support.forge_apis.base import RefusalError, found, one, require
from tests.support.forge_apis.github import READING, REPO, GitHub
from tests.support.listener import Reply

_COMMENTS = {
    f"GET {REPO}/(?:pulls|commits)/(\\w+)/comments": "list_comments",
    f"POST {REPO}/(?:pulls|commits)/(\\w+)/comments": "add_comment",
    f"PATCH {REPO}/(?:pulls/)?comments/(\\d+)": "edit_comment",
}
_CONCLUSIONS = (
    *("neutral", "success", "failure", "cancelled"),
    *("action_required", "timed_out", "skipped"),
)


class Gitee(GitHub):
    ROUTES = {
        **READING,
        **_COMMENTS,
        f"GET {REPO}/commits/(\\w+)/check-runs": "list_check_runs",
        f"POST {REPO}/check-runs": "add_check_run",
        f"PATCH {REPO}/check-runs/(\\d+)": "edit_check_run",
    }
    DEFAULT_PAGE_SIZE = 20
    MAX_COMMENT_CHARS = None
    # Neither forge states its limit for a comparison.
    MAX_COMPARED_FILES = 100
    is_admin = True

    def __init__(self, forge):
        super().__init__(forge)
        self.check_runs = {}

    def compare(self, call, base, commit):
        reply = super().compare(call, base, commit)
        _, changes = self.forge.diff(self.resolve(base), self.resolve(commit))
        return reply | {"truncated": len(changes) > len(reply["files"])}

    def changed_file(self, change):
        return {"filename": change.path, "status": change.status}

    def get_file(self, call, path):
        ref = one(call, "ref", "main")
        return self.content(ref, path) if path in self.forge.trees[self.resolve(ref)] else []

    def list_check_runs(self, call, commit):
        self._require_admin()
        runs = [run for run in self.check_runs.values() if run["head_sha"] == commit]
        pull = int(one(call, "pull_request_id", 0))
        latest = {run["name"]: run for run in runs if run.get("pull_request_id", 0) == pull}
        named = [run for name, run in latest.items() if one(call, "check_name", name) == name]
        return {"total_count": len(named), "check_runs": self.page(call, named)}

    def add_check_run(self, call):
        require(call.json, 400, "name", "head_sha")
        found(self.forge.trees, call.json["head_sha"])
        return Reply(self._store({"id": len(self.check_runs) + 1, "status": "queued"}, call), 201)

    def edit_check_run(self, call, number):
        run = found(self.check_runs, int(number))
        if "conclusion" in run:
            raise RefusalError(400, "the conclusion can't be changed")
        return self._store(run, call)

    def _store(self, old, call):
        self._require_admin()
        run = old | call.json
        require(run, 400, status=("queued", "in_progress", "completed"))
        if run["status"] == "completed":
            require(run, 400, conclusion=_CONCLUSIONS)
        if "output" in run:
            require(run["output"], 400, "title", "summary")
        if "pull_request_id" in run:
            found({pull.id: pull for pull in self.forge.pulls.values()}, run["pull_request_id"])
        self.check_runs[run["id"]] = run
        return run

    def _require_admin(self):
        if not self.is_admin:
            raise RefusalError(403, "403 Forbidden")


class GitCode(Gitee):
    ROUTES = READING | _COMMENTS
    CREATED = 200

    def repository(self, owner, name):
        return {"path": name, "name": name, "namespace": {"path": owner}}

    def compare(self, call, base, commit):
        reply = super().compare(call, base, commit)
        return reply | {"truncated": int(reply["truncated"])}

    def get_branch(self, call, name):
        return {"name": name, "commit": {"id": found(self.forge.branches, name)}}

    def get_file(self, call, path):
        return self.content(one(call, "ref", "main"), path)

    def get_tree(self, call, commit):
        entries = self.forge.entries(self.resolve(commit), "sha", one(call, "recursive") == "1")
        return {"tree": self.page(call, entries)}
