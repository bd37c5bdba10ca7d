"""GitLab's API."""

from collections.abc import Set
from dataclasses import replace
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
from opfarm_api.ci.forges.rest import PAGE_SIZE, ListCutOffError
from opfarm_api.ci.outbound.http_client import CallError, RemoteNotFoundError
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

    @property
    def is_of_merge_request(self) -> bool:
        return self.ref.startswith("refs/merge-requests/")


class _Status(Message):
    status: str
    ref: str | None
    # Old versions leave it out.
    pipeline_id: int | None = None


class _Commit(Message):
    id: Commit
    parent_ids: list[str] = []


class _Comparison(Message):
    diffs: list[ChangedFile]
    # Also set when the diff is over one of the instance's limits.
    compare_timeout: bool = False


class GitLab(Repository):
    PUBLIC_API = "https://gitlab.com/api/v4"
    # A status is part of one pipeline, and a newer pipeline is shown in its place.
    HIDES_STATUSES = True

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
        query = {"ref": commit, "recursive": "true", "pagination": "none", "per_page": 1}
        entries = self._rest.get(list[TreeEntry], route, **query)
        if len(entries) == 1:  # `per_page` is there to expose a version that pages all the same.
            raise ListCutOffError("the list of the repository's files is cut off")
        return entries

    def set_status(self, status: CommitStatus) -> None:
        if status.pull_request:
            self._set_on_merge_request(status, status.pull_request)
            return
        self._add_status(status, self._project, status.branch)
        if status.state.is_final:
            self._cancel_unfinished(status, self._project, {status.branch})

    def _set_on_merge_request(self, status: CommitStatus, number: int) -> None:
        request = self._merge_request(number)
        head, merged = (f"refs/merge-requests/{number}/{end}" for end in ("head", "merge"))
        route = f"{self._project}/merge_requests/{number}/pipelines"
        pipelines = self._rest.get(list[_Pipeline], route, per_page=PAGE_SIZE)
        problem = ""
        try:
            self._add_to_shown_pipeline(status, request, pipelines)
        except StatusNotShownError as error:
            problem = str(error)
        except CallError as error:
            if not (error.is_refusal and request.is_from_fork):
                raise
            self._add_status(status, self._project, head)
            advice = "the status is on the commit's page only (it needs a Developer of the fork)"
            problem = f"{advice}: {error}"
        if status.state.is_final:
            places = {(request.target_project_id, status.commit)}
            places |= {(p.project_id, p.sha) for p in pipelines if self._tests(p, status.commit)}
            refs = {request.source_branch, head, merged}
            for project, sha in places:
                self._cancel_unfinished(replace(status, commit=sha), f"/projects/{project}", refs)
        if problem:
            raise StatusNotShownError(problem)

    def _add_to_shown_pipeline(
        self, status: CommitStatus, request: _MergeRequest, pipelines: list[_Pipeline]
    ) -> None:
        """It shows its own pipelines, or else those of its branch, which for a fork is there."""
        own = [each for each in pipelines if each.is_of_merge_request]
        if shown := next((p for p in own or pipelines if self._tests(p, status.commit)), None):
            project = f"/projects/{shown.project_id}"
            self._add_status(replace(status, commit=shown.sha), project, shown.ref, shown.id)
        elif own:  # One that we made on the branch might be shown in place of the project's CI.
            raise StatusNotShownError("the merge request has no pipeline for this commit")
        elif request.source_project_id:
            source = f"/projects/{request.source_project_id}"
            self._add_status(status, source, request.source_branch)
        else:
            raise CallError("the fork has been deleted", is_refusal=True)

    def _tests(self, pipeline: _Pipeline, commit: str) -> bool:
        """A merged results pipeline runs on a merge of the commit into the target branch."""
        if not (pipeline.is_of_merge_request and pipeline.ref.endswith("/merge")):
            return pipeline.sha == commit
        route = f"/projects/{pipeline.project_id}/repository/commits/{pipeline.sha}"
        try:
            return commit in self._rest.get(_Commit, route).parent_ids
        except RemoteNotFoundError:  # An old merge may have been pruned.
            return False

    def _cancel_unfinished(self, status: CommitStatus, project: str, refs: Set[str | None]) -> None:
        """End our status in the pipelines that are no longer shown.

        Never as a pass: some versions show the branch's pipeline again when it gets a status.
        """
        ended = replace(status, state=CommitState.NO_VERDICT, description="see a newer pipeline")
        route = f"{project}/repository/commits/{status.commit}/statuses"
        for old in self._rest.get(list[_Status], route, name=status.context, per_page=PAGE_SIZE):
            if old.status in ("pending", "running") and old.ref in refs and old.pipeline_id:
                self._add_status(ended, project, old.ref, old.pipeline_id)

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
            if status.state.is_final or "Cannot transition status" not in str(error):
                raise

    def _thread(self, status: CommitStatus) -> Thread | None:
        notes = f"{self._project}/merge_requests/{status.pull_request}/notes"
        return Thread(notes, "PUT", notes) if status.pull_request else None

    def _file_route(self, path: str) -> str:
        return f"{self._project}/repository/files/{quote(path, safe='')}"
