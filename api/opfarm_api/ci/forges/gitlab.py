"""GitLab's API."""

from typing import Any
from urllib.parse import quote

from opfarm_api.ci.forges.fields import at
from opfarm_api.ci.forges.repository import (
    BranchReply,
    ChangedFile,
    CommitState,
    CommitStatus,
    Diff,
    Head,
    Repository,
    Thread,
    TreeEntry,
    paths_of,
)
from opfarm_api.ci.forges.rest import MAX_TREE_PAGES, PAGE_SIZE
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_models.messages.base import Message, Name
from opfarm_models.messages.builds import Commit

_MAX_COMPARED_FILES = 1000
_STATES = {
    CommitState.HELD: "pending",
    CommitState.RUNNING: "running",
    CommitState.PASSED: "success",
    CommitState.FAILED: "failed",
    CommitState.NO_VERDICT: "canceled",  # It has no state for an error.
}


class _MergeRequest(Message):
    state: str
    sha: Commit
    target_branch: Name
    author: str = at("author.username", default="")
    source_project_id: int | None
    target_project_id: int
    merge_base: Commit | None = at("diff_refs.base_sha", default=None)
    diffed_commit: Commit | None = at("diff_refs.head_sha", default=None)
    # Such as "12", or "1000+" where the diff is cut off.
    changes_count: str | None = None


class _Commit(Message):
    id: Commit


class _Comparison(Message):
    diffs: list[ChangedFile]
    compare_timeout: bool = False


class GitLab(Repository):
    PUBLIC_API = "https://gitlab.com/api/v4"

    @property
    def _project(self) -> str:
        return f"/projects/{quote(self._path, safe='')}"

    def pull_request(self, number: int) -> Head | None:
        request = self._rest.get(_MergeRequest, f"{self._project}/merge_requests/{number}")
        if request.state != "opened":
            return None
        from_fork = request.source_project_id != request.target_project_id
        return Head(request.sha, request.target_branch, request.author, from_fork)

    def branch(self, name: str) -> Head:
        route = f"{self._project}/repository/branches/{quote(name, safe='')}"
        return Head(self._rest.get(BranchReply, route).commit, name)

    def pull_request_diff(self, number: int, head: Head) -> Diff:
        route = f"{self._project}/merge_requests/{number}"
        files = list(self._rest.items(list[ChangedFile], f"{route}/diffs"))
        # Asked second, so that it shows a push that came while the list was read.
        request = self._rest.get(_MergeRequest, route)
        if not request.merge_base or request.diffed_commit != head.commit:
            raise CallError(f"GitLab has not yet made the diff of {head.commit}")
        is_whole = request.changes_count == str(len(files))
        return Diff(request.merge_base, paths_of(files) if is_whole else None)

    def diff(self, base: str, commit: str) -> Diff:
        refs: dict[str, Any] = {"refs[]": [base, commit]}
        merge_base = self._rest.get(_Commit, f"{self._project}/repository/merge_base", **refs).id
        ends = {"from": merge_base, "to": commit}
        reply = self._rest.get(_Comparison, f"{self._project}/repository/compare", **ends)
        is_cut = reply.compare_timeout or len(reply.diffs) >= _MAX_COMPARED_FILES
        return Diff(merge_base, None if is_cut else paths_of(reply.diffs))

    def tree(self, commit: str) -> list[TreeEntry] | None:
        route, query = f"{self._project}/repository/tree", {"ref": commit, "recursive": "true"}
        entries = list(self._rest.items(list[TreeEntry], route, MAX_TREE_PAGES, **query))
        return entries if len(entries) < MAX_TREE_PAGES * PAGE_SIZE else None

    def set_status(self, status: CommitStatus) -> None:
        try:
            self._rest.send(
                "POST",
                f"{self._project}/statuses/{status.commit}",
                state=_STATES[status.state],
                name=status.context,
                description=status.description,
                target_url=status.link,
                # A fork's commit is on no branch of this project.
                ref=f"refs/merge-requests/{status.pull_request}/head" if status.from_fork else None,
            )
        except CallError as error:
            is_repeat = "Cannot transition status" in str(error)
            if not (is_repeat and status.state in (CommitState.HELD, CommitState.RUNNING)):
                raise

    def _thread(self, status: CommitStatus) -> Thread | None:
        notes = f"{self._project}/merge_requests/{status.pull_request}/notes"
        return Thread(notes, "PUT", notes) if status.pull_request else None

    def _file_route(self, path: str) -> str:
        return f"{self._project}/repository/files/{quote(path, safe='')}"
