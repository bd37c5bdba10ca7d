"""The APIs of Gitee and GitCode, which follow GitHub's but have no commit status."""

from typing import Any

from pydantic import RootModel

from opfarm_api.ci.forges.github import GitHub, Tree
from opfarm_api.ci.forges.repository import (
    CommitState,
    CommitStatus,
    StatusNotShownError,
    Thread,
    TreeEntry,
)
from opfarm_api.ci.forges.rest import PAGE_SIZE, all_pages
from opfarm_api.ci.outbound.http_client import CallError
from opfarm_models.messages.base import Message

_CHECK_STATES = {
    CommitState.HELD: {"status": "queued"},
    CommitState.RUNNING: {"status": "in_progress"},
    CommitState.PASSED: {"status": "completed", "conclusion": "success"},
    CommitState.FAILED: {"status": "completed", "conclusion": "failure"},
    CommitState.NO_VERDICT: {"status": "completed", "conclusion": "cancelled"},
}


class _PullId(Message):
    """Not its number."""

    id: int


class _CheckRun(Message):
    id: int
    name: str
    status: str


class _CheckRuns(Message):
    check_runs: list[_CheckRun]


class _CheckRunList(RootModel[_CheckRuns | list[_CheckRun]]):
    """Gitee's description does not say whether the list is wrapped, as GitHub's is."""


class Gitee(GitHub):
    PUBLIC_API = "https://gitee.com/api/v5"
    # It documents 300, and its users report 100.
    _MAX_COMPARED_FILES = 100

    def set_status(self, status: CommitStatus) -> None:
        try:
            self._set_check_run(status)
        except CallError as error:
            if not error.is_refusal:
                raise
            advice = (
                "Gitee refused the check run (it takes one only from an admin of the repository)"
            )
            raise StatusNotShownError(f"{advice}: {error}") from None

    def _set_check_run(self, status: CommitStatus) -> None:
        fields: dict[str, Any] = {
            "name": status.context,
            "details_url": status.link,
            "output": {"title": status.context, "summary": status.description},
            **_CHECK_STATES[status.state],
        }
        if status.pull_request:
            pull = self._rest.get(_PullId, f"{self._repo}/pulls/{status.pull_request}")
            fields["pull_request_id"] = pull.id
        if run := self._unfinished_check_run(status, fields.get("pull_request_id", 0)):
            self._rest.send("PATCH", f"{self._repo}/check-runs/{run.id}", **fields)
        else:
            self._rest.send("POST", f"{self._repo}/check-runs", head_sha=status.commit, **fields)

    def _unfinished_check_run(self, status: CommitStatus, pull_id: int) -> _CheckRun | None:
        """A conclusion can't be changed, so a retest is a new run."""
        route = f"{self._repo}/commits/{status.commit}/check-runs"
        wanted = {"check_name": status.context, "pull_request_id": pull_id}
        reply = self._rest.get(_CheckRunList, route, **wanted).root
        runs = reply.check_runs if isinstance(reply, _CheckRuns) else reply
        return next((r for r in runs if r.name == status.context and r.status != "completed"), None)

    def _thread(self, status: CommitStatus) -> Thread:
        if not status.pull_request:
            listing = f"{self._repo}/commits/{status.commit}/comments"
            return Thread(listing, "PATCH", f"{self._repo}/comments")
        pulls = f"{self._repo}/pulls"
        return Thread(f"{pulls}/{status.pull_request}/comments", "PATCH", f"{pulls}/comments")


class GitCode(Gitee):
    PUBLIC_API = "https://api.gitcode.com/api/v5"

    def set_status(self, status: CommitStatus) -> None:
        """It has no check runs either. The comment stands for them."""

    def tree(self, commit: str) -> list[TreeEntry]:
        def page(number: int) -> list[TreeEntry]:
            query = {"recursive": 1, "per_page": PAGE_SIZE, "page": number}
            return self._rest.get(Tree, f"{self._repo}/git/trees/{commit}", **query).entries()

        return list(all_pages(page, "the repository's files"))
