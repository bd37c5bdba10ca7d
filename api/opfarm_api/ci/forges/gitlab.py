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
    StatusNotShownError,
    Thread,
    TreeEntry,
    diff_of,
)
from opfarm_api.ci.forges.rest import PAGE_SIZE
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
    # None while its branch is missing, and until GitLab has made its first diff.
    sha: Commit | None
    source_branch: str
    target_branch: Name
    author: str = at("author.username", default="")
    source_project_id: int | None
    target_project_id: int

    @property
    def is_from_fork(self) -> bool:
        return self.source_project_id != self.target_project_id


class _Pipeline(Message):
    id: int
    project_id: int
    sha: str
    ref: str


class _Commit(Message):
    id: Commit


class _Comparison(Message):
    diffs: list[ChangedFile]
    # Also set when the diff is over one of the instance's limits.
    compare_timeout: bool = False


class GitLab(Repository):
    PUBLIC_API = "https://gitlab.com/api/v4"

    @property
    def _project(self) -> str:
        return f"/projects/{quote(self._path, safe='')}"

    def _merge_request(self, number: int) -> _MergeRequest:
        return self._rest.get(_MergeRequest, f"{self._project}/merge_requests/{number}")

    def pull_request(self, number: int) -> Head | None:
        request = self._merge_request(number)
        if request.state != "opened":
            return None
        if not request.sha:
            raise CallError("the merge request has no commit", is_refusal=True)
        return Head(request.sha, request.target_branch, request.author, request.is_from_fork)

    def branch(self, name: str) -> Head:
        route = f"{self._project}/repository/branches/{quote(name, safe='')}"
        return Head(self._rest.get(BranchReply, route).commit, name)

    def diff(self, base: str, commit: str) -> Diff:
        refs: dict[str, Any] = {"refs[]": [base, commit]}
        merge_base = self._rest.get(_Commit, f"{self._project}/repository/merge_base", **refs).id
        ends = {"from": merge_base, "to": commit}
        reply = self._rest.get(_Comparison, f"{self._project}/repository/compare", **ends)
        is_cut = reply.compare_timeout or len(reply.diffs) >= _MAX_COMPARED_FILES
        return diff_of(merge_base, reply.diffs, is_cut=is_cut)

    def tree(self, commit: str) -> list[TreeEntry]:
        route = f"{self._project}/repository/tree"
        return list(self._rest.items(list[TreeEntry], route, ref=commit, recursive="true"))

    def set_status(self, status: CommitStatus) -> None:
        if not status.pull_request:
            self._add_status(status, self._project, status.branch)
            return
        request = self._merge_request(status.pull_request)
        try:
            self._add_to_merge_request(status, status.pull_request, request)
        except CallError as error:
            if not (error.is_refusal and request.is_from_fork):
                raise
            self._add_status(
                status, self._project, f"refs/merge-requests/{status.pull_request}/head"
            )
            advice = "the status is on the commit's page only; it needs a Developer of the fork"
            raise StatusNotShownError(f"{advice}: {error}") from None

    def _add_to_merge_request(
        self, status: CommitStatus, number: int, request: _MergeRequest
    ) -> None:
        """It shows its own pipelines, or else those of its branch, which for a fork is there."""
        route = f"{self._project}/merge_requests/{number}/pipelines"
        pipelines = self._rest.get(list[_Pipeline], route, per_page=PAGE_SIZE)
        if shown := next((each for each in pipelines if each.sha == status.commit), None):
            self._add_status(status, f"/projects/{shown.project_id}", shown.ref, shown.id)
        elif request.source_project_id:
            source = f"/projects/{request.source_project_id}"
            self._add_status(status, source, request.source_branch)
        else:
            raise CallError("the fork has been deleted", is_refusal=True)

    def _add_status(
        self, status: CommitStatus, project: str, ref: str | None, pipeline: int | None = None
    ) -> None:
        try:
            self._rest.send(
                "POST",
                f"{project}/statuses/{status.commit}",
                state=_STATES[status.state],
                name=status.context,
                description=status.description,
                target_url=status.link,
                ref=ref,
                pipeline_id=pipeline,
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
