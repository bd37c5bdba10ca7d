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
    diff_of,
)
from opfarm_api.ci.outbound.http_client import CallError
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
    source_name: str | None = at("head.repo.full_name", default=None)
    # GitCode may send only these.
    source_owner: str | None = at("head.repo.namespace.path", default=None)
    source_path: str | None = at("head.repo.path", default=None)

    def is_from(self, repository: str) -> bool:
        source = self.source_name or f"{self.source_owner or ''}/{self.source_path or ''}"
        return source.casefold() == repository.casefold()


class _Comparison(Message):
    merge_base: Commit = at("merge_base_commit.sha")
    files: list[ChangedFile] | None = None
    truncated: bool | None = None


class Tree(Message):
    tree: list[TreeEntry]
    truncated: bool | None = None

    def entries(self) -> list[TreeEntry]:
        if self.truncated:
            raise CallError("the list of the repository's files is cut off", is_refusal=True)
        return self.tree


class GitHub(Repository):
    PUBLIC_API = "https://api.github.com"
    # A comparison that lists this many may have left some out.
    _MAX_COMPARED_FILES = 300

    @property
    def _repo(self) -> str:
        return f"/repos/{quote(self._path)}"

    def pull_request(self, number: int) -> Head | None:
        pull = self._rest.get(_Pull, f"{self._repo}/pulls/{number}")
        from_fork = not pull.is_from(self._path)
        is_open = pull.state.startswith("open")
        return Head(pull.commit, pull.branch, pull.author, from_fork) if is_open else None

    def branch(self, name: str) -> Head:
        reply = self._rest.get(BranchReply, f"{self._repo}/branches/{quote(name, safe='')}")
        return Head(reply.commit, name)

    def diff(self, base: str, commit: str) -> Diff:
        reply = self._rest.get(_Comparison, f"{self._repo}/compare/{base}...{commit}")
        files = reply.files or []
        is_cut = reply.truncated or len(files) >= self._MAX_COMPARED_FILES
        return diff_of(reply.merge_base, files, is_cut=is_cut)

    def tree(self, commit: str) -> list[TreeEntry]:
        return self._rest.get(Tree, f"{self._repo}/git/trees/{commit}", recursive=1).entries()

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
