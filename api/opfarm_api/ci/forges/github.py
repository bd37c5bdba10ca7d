"""GitHub's API."""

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
from opfarm_api.ci.forges.rest import MAX_PAGES, PAGE_SIZE
from opfarm_models.messages.base import Message, Name
from opfarm_models.messages.builds import Commit

_STATES = {
    CommitState.HELD: "pending",
    CommitState.RUNNING: "pending",
    CommitState.PASSED: "success",
    CommitState.FAILED: "failure",
    CommitState.NO_VERDICT: "error",
}


class _Pull(Message):
    state: str
    commit: Commit = at("head.sha")
    branch: Name = at("base.ref")
    author: str = at("user.login", default="")
    # A fork that has been deleted has none.
    source: str = at("head.repo.full_name", default="")


class _Comparison(Message):
    merge_base: Commit = at("merge_base_commit.sha")
    files: list[ChangedFile] | None = None
    truncated: bool = False


class Tree(Message):
    tree: list[TreeEntry]
    truncated: bool = False


class GitHub(Repository):
    PUBLIC_API = "https://api.github.com"
    # A comparison that lists this many may have left some out.
    _MAX_COMPARED_FILES = 300

    @property
    def _repo(self) -> str:
        return f"/repos/{quote(self._path)}"

    def pull_request(self, number: int) -> Head | None:
        pull = self._rest.get(_Pull, f"{self._repo}/pulls/{number}")
        from_fork = pull.source.casefold() != self._path.casefold()
        is_open = pull.state.startswith("open")
        return Head(pull.commit, pull.branch, pull.author, from_fork) if is_open else None

    def branch(self, name: str) -> Head:
        reply = self._rest.get(BranchReply, f"{self._repo}/branches/{quote(name, safe='')}")
        return Head(reply.commit, name)

    def pull_request_diff(self, number: int, head: Head) -> Diff:
        # A comparison is of this very commit, while the pull request's own list may lag.
        diff = self.diff(head.branch, head.commit)
        if diff.paths is not None:
            return diff
        files = list(self._rest.items(list[ChangedFile], f"{self._repo}/pulls/{number}/files"))
        is_whole = 0 < len(files) < MAX_PAGES * PAGE_SIZE
        return Diff(diff.merge_base, paths_of(files) if is_whole else None)

    def diff(self, base: str, commit: str) -> Diff:
        reply = self._rest.get(_Comparison, f"{self._repo}/compare/{quote(base)}...{commit}")
        if reply.files is None or reply.truncated or len(reply.files) >= self._MAX_COMPARED_FILES:
            return Diff(reply.merge_base, None)
        return Diff(reply.merge_base, paths_of(reply.files))

    def tree(self, commit: str) -> list[TreeEntry] | None:
        reply = self._rest.get(Tree, f"{self._repo}/git/trees/{commit}", recursive=1)
        return None if reply.truncated else reply.tree

    def set_status(self, status: CommitStatus) -> None:
        self._rest.send(
            "POST",
            f"{self._repo}/statuses/{status.commit}",
            state=_STATES[status.state],
            context=status.context,
            description=status.description,
            target_url=status.link,
        )

    def _thread(self, status: CommitStatus) -> Thread | None:
        if not status.pull_request:
            return None
        issues = f"{self._repo}/issues"
        return Thread(f"{issues}/{status.pull_request}/comments", "PATCH", f"{issues}/comments")

    def _file_route(self, path: str) -> str:
        return f"{self._repo}/contents/{quote(path)}"
