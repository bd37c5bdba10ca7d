"""GitLab, by its source in `lib/api/` at mixed versions and its manual for commit statuses.

The payloads follow `go-playground/webhooks` and `drone/go-scm`.
"""

from dataclasses import asdict, dataclass
from urllib.parse import quote

from tests.support.forge_apis.base import Api, RefusalError, found, limit, one, require
from tests.support.listener import Reply
from tests.support.webhooks import REPOSITORY

OWN, FORK = 1, 2
_PROJECT = f"/projects/(?:{quote(REPOSITORY, safe='')}|{OWN})"
_REQUEST = f"{_PROJECT}/merge_requests/(\\d+)"
_STATES = ("pending", "running", "success", "failed", "canceled", "skipped")


@dataclass
class Pipeline:
    id: int
    project_id: int
    sha: str
    ref: str
    source: str


class GitLab(Api):
    ROUTES = {
        "GET /user": "get_user",
        f"GET {_REQUEST}": "get_merge_request",
        f"GET {_REQUEST}/pipelines": "list_pipelines",
        f"GET {_REQUEST}/notes": "list_comments",
        f"POST {_REQUEST}/notes": "add_comment",
        f"PUT {_PROJECT}/merge_requests/\\d+/notes/(\\d+)": "edit_comment",
        f"GET {_PROJECT}/repository/branches/([^/]+)": "get_branch",
        f"GET {_PROJECT}/repository/merge_base": "get_merge_base",
        f"GET {_PROJECT}/repository/compare": "compare",
        f"GET {_PROJECT}/repository/files/([^/]+)": "get_file",
        f"GET {_PROJECT}/repository/tree": "get_tree",
        f"GET {_PROJECT}/repository/commits/(\\w+)": "get_commit",
        f"GET {_PROJECT}/repository/commits/(\\w+)/statuses": "list_statuses",
        f"GET /projects/({FORK})/repository/commits/(\\w+)/statuses": "list_statuses_in",
        f"POST {_PROJECT}/statuses/(\\w+)": "add_status",
        f"POST /projects/{FORK}/statuses/(\\w+)": "add_status_in_fork",
    }
    MAX_COMMENT_CHARS = 1_000_000
    # An admin sets it. A limit on lines cuts the list off too, at any number of files.
    max_compared_files = 1000
    is_developer_of_fork = False
    can_list_a_whole_tree = True

    def __init__(self, forge):
        super().__init__(forge)
        self.pipelines = []
        self._merged_parents = {}

    def add_pipeline(self, project, commit, ref, source):
        self.pipelines.append(Pipeline(len(self.pipelines) + 1, project, commit, ref, source))
        return self.pipelines[-1]

    def add_merged_results(self, number=7):
        pull = self.pull(number)
        merge = self.forge.commit(pull.commit, {})
        self._merged_parents[merge] = [self.forge.branches[pull.target], pull.commit]
        ref = f"refs/merge-requests/{number}/merge"
        return self.add_pipeline(OWN, merge, ref, "merge_request_event")

    def states(self):
        """The latest in each pipeline that has one, by its id."""
        return {status["pipeline_id"]: status["state"] for status in self.forge.statuses}

    def shown_status(self, number=7):
        """The latest in the pipeline that the merge request's page shows."""
        shown = self._pipelines_of(number)[:1]
        inside = [s for s in self.forge.statuses for each in shown if s["pipeline_id"] == each.id]
        return inside[-1] if inside else {}

    def get_user(self, call):
        return {"username": self.login}

    def get_merge_request(self, call, number):
        pull = self.pull(number)
        return {
            "id": pull.id,
            "iid": int(number),
            "state": "opened" if pull.is_open else "closed",
            "sha": pull.commit,
            "author": {"username": pull.author},
            "source_branch": f"topic-{number}",
            "target_branch": pull.target,
            "source_project_id": self._source_of(pull),
            "target_project_id": OWN,
        }

    def _source_of(self, pull):
        return None if pull.fork_is_deleted else FORK if pull.from_fork else OWN

    def _pipelines_of(self, number):
        """Its own come first, then those of its branch; the newest first in each."""
        own = [p for p in self.pipelines if p.ref.startswith(f"refs/merge-requests/{number}/")]
        branch = (self._source_of(self.pull(number)), f"topic-{number}")
        of_branch = [p for p in self.pipelines if (p.project_id, p.ref) == branch]
        return [*of_branch, *(p for p in own if p.source == "merge_request_event")][::-1]

    def list_pipelines(self, call, number):
        return self.page(call, list(map(asdict, self._pipelines_of(number))))

    def list_comments(self, call, number):
        """Those that the token may not see are taken out after paging."""
        page = self.page(call, self.comments_on(number)[::-1])
        return [
            {"id": each.id, "body": each.body, "author": {"username": each.author}}
            for each in page
            if not each.is_hidden
        ]

    def get_branch(self, call, name):
        return {"name": name, "commit": {"id": found(self.forge.branches, name)}}

    def get_merge_base(self, call):
        refs = [self.forge.branches.get(ref, ref) for ref in call.query.get("refs[]", [])]
        if len(refs) < 2 or not self.forge.trees.keys() >= set(refs):
            raise RefusalError(400, "Could not find refs")
        return {"id": self.forge.diff(*refs)[0]}

    def compare(self, call):
        require(call.query, 400, "from", "to")
        _, changes = self.forge.diff(self.resolve(one(call, "from")), self.resolve(one(call, "to")))
        listed = changes[: self.max_compared_files]
        diffs = [{"old_path": each.old_path, "new_path": each.path} for each in listed]
        return {"diffs": diffs, "compare_timeout": len(changes) > len(listed)}

    def get_file(self, call, path):
        require(call.query, 400, "ref")
        return self.content(one(call, "ref"), path)

    def get_tree(self, call):
        commit = self.resolve(one(call, "ref", "main"))
        entries = self.forge.entries(commit, "id", one(call, "recursive") == "true")
        if one(call, "pagination") == "none" and self.can_list_a_whole_tree:
            require({"recursive": one(call, "recursive")}, 400, recursive=("true",))
            return entries
        # Its manual says that this route takes no page number.
        return entries[: min(int(one(call, "per_page", 20)), self.max_page_size)]

    def get_commit(self, call, commit):
        return {"id": commit, "parent_ids": found(self._merged_parents, commit)}

    def list_statuses(self, call, commit):
        return self.list_statuses_in(call, OWN, commit)

    def list_statuses_in(self, call, project, commit):
        found(self.forge.trees, commit)
        refs = {
            p.id: p.ref for p in self.pipelines if (p.project_id, p.sha) == (int(project), commit)
        }
        latest = {(s["pipeline_id"], s["name"]): s["state"] for s in self.forge.statuses}
        statuses = [
            {"pipeline_id": pipeline, "ref": refs[pipeline], "name": name, "status": state}
            for (pipeline, name), state in latest.items()
            if pipeline in refs and one(call, "name", name) == name
        ]
        return self.page(call, statuses)

    def add_status_in_fork(self, call, commit):
        if not self.is_developer_of_fork:
            raise RefusalError(403, "403 Forbidden")
        return self.add_status(call, commit, FORK)

    def add_status(self, call, commit, project=OWN):
        require(call.json, 400, state=_STATES)
        limit(call.json, 400, ref=255, target_url=255, description=255)
        found(self.forge.trees, commit)
        pipeline = self._pipeline_for(call.json, commit, project)
        status = call.json | {"commit": commit, "pipeline_id": pipeline.id}
        alike = (s for s in reversed(self.forge.statuses) if s["pipeline_id"] == pipeline.id)
        old = next((s["state"] for s in alike if s["name"] == status["name"]), None)
        if (old, status["state"]) in {("pending",) * 2, ("running",) * 2, ("running", "pending")}:
            raise RefusalError(400, f"Cannot transition status from :{old}")
        self.forge.statuses.append(status)
        return Reply(status, 201)

    def _pipeline_for(self, fields, commit, project):
        for each in reversed(self.pipelines):
            wanted = (project, commit, fields.get("ref", each.ref))
            is_named = fields.get("pipeline_id", each.id) == each.id
            if is_named and (each.project_id, each.sha, each.ref) == wanted:
                return each
        if "pipeline_id" in fields:
            raise RefusalError(404, "404 Pipeline for pipeline_id, sha and ref Not Found")
        holders = (name for name, tip in self.forge.branches.items() if tip == commit)
        if not (ref := fields.get("ref") or min(holders, default=None)):
            raise RefusalError(404, "404 References for commit Not Found")
        return self.add_pipeline(project, commit, ref, "external")
