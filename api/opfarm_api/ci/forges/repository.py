"""What the farm asks of a repository, on any forge."""

from abc import ABC, abstractmethod
from base64 import b64decode
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import ClassVar

from pydantic import RootModel

from opfarm_api.ci.forges.fields import at
from opfarm_api.ci.forges.rest import ListCutOffError, Rest
from opfarm_api.ci.outbound.http_client import CallError, RemoteNotFoundError
from opfarm_models.messages.base import Message, Text
from opfarm_models.messages.builds import Commit


@dataclass(frozen=True)
class Head:
    commit: str
    # For a pull request, the one that it would be merged into.
    branch: str
    author: str = ""
    from_fork: bool = False


@dataclass(frozen=True)
class Diff:
    merge_base: str
    paths: list[str]
    # False if the forge may have left some out.
    is_whole: bool


class CommitState(Enum):
    HELD = auto()
    RUNNING = auto()
    PASSED = auto()
    FAILED = auto()
    NO_VERDICT = auto()

    @property
    def is_final(self) -> bool:
        return self not in (CommitState.HELD, CommitState.RUNNING)


@dataclass(frozen=True)
class CommitStatus:
    """A later one with the same commit and `context` replaces it."""

    commit: str
    context: str
    state: CommitState
    description: str
    link: str | None
    # It is of one of these.
    pull_request: int | None
    branch: str | None


class StatusNotShownError(Exception):
    """The forge would not show the status, perhaps only for now. The comment stands for it."""


@dataclass(frozen=True)
class Thread:
    """The routes of one place's comments."""

    listing: str
    edit_method: str
    edit_prefix: str


class ChangedFile(Message):
    path: Text = at("filename", "new_path")
    old_path: Text | None = at("previous_filename", "old_path", default=None)
    status: str | None = None


def diff_of(merge_base: str, files: Sequence[ChangedFile], *, is_cut: bool) -> Diff:
    paths = sorted({path for file in files for path in (file.path, file.old_path) if path})
    # Gitee and GitCode give only the new name of a file that has moved.
    lacks_old_name = any(file.status == "renamed" and not file.old_path for file in files)
    return Diff(merge_base, paths, is_whole=bool(files) and not (is_cut or lacks_old_name))


class TreeEntry(Message):
    path: Text
    type: str
    mode: str = ""
    blob: str = at("sha", "id")

    @property
    def is_file(self) -> bool:
        """A link is none: its target is listed by itself, or is not in the repository."""
        return self.type == "blob" and self.mode != "120000"


class BranchReply(Message):
    commit: Commit = at("commit.sha", "commit.id", "commit.commit.sha")


class _File(Message):
    content: str | None = None
    size: int = 0


class _FileOrNothing(RootModel[_File | list[object]]):
    """Gitee answers with an empty list where the others say 404."""


class _User(Message):
    login: str = at("login", "username")


class _Comment(Message):
    id: int | str
    body: str | None = None
    author: str | None = at("user.login", "author.username", default=None)


class Repository(ABC):
    """Every method may raise `CallError`."""

    PUBLIC_API: ClassVar[str]
    # Whether a status that was shown may drop out of sight, and must then be sent again.
    HIDES_STATUSES: ClassVar[bool] = False

    def __init__(self, rest: Rest, path: str) -> None:
        self._rest = rest
        self._path = path

    @abstractmethod
    def pull_request(self, number: int) -> Head | None:
        """None once it is closed."""

    @abstractmethod
    def branch(self, name: str) -> Head: ...

    @abstractmethod
    def diff(self, base: str, commit: str) -> Diff:
        """What `commit` has changed since it left the history of the commit `base`."""

    @abstractmethod
    def tree(self, commit: str) -> list[TreeEntry]:
        """All of its files and folders. A list that is cut short counts as a refusal."""

    @abstractmethod
    def set_status(self, status: CommitStatus) -> None:
        """May also raise `StatusNotShownError`."""

    @abstractmethod
    def _thread(self, status: CommitStatus) -> Thread | None: ...

    @abstractmethod
    def _file_route(self, path: str) -> str: ...

    def read(self, path: str, commit: str) -> str | None:
        """None if the commit has no such file."""
        try:
            file = self._rest.get(_FileOrNothing, self._file_route(path), ref=commit).root
        except RemoteNotFoundError:
            return None
        if not isinstance(file, _File):
            return None
        if file.size and not file.content:
            raise CallError(f"{path} is too large for the forge to send", is_refusal=True)
        try:
            return b64decode(file.content or "").decode(errors="replace")
        except ValueError:
            raise CallError(f"{path} did not come as base64", is_refusal=True) from None

    def set_comment(self, status: CommitStatus, markdown: str) -> None:
        """Edit the farm's comment, or make it.

        It is looked for each time, so neither a lost reply nor a restart leads to a second one.
        """
        if not (thread := self._thread(status)):
            return
        mark = f"<!-- {status.context} -->"
        body = f"{mark}\n\n{markdown}"
        with suppress(ListCutOffError):  # A second comment is better than no verdict.
            for comment in self._rest.items(list[_Comment], thread.listing):
                if (comment.body or "").startswith(mark) and self._is_own(comment.author or ""):
                    route = f"{thread.edit_prefix}/{comment.id}"
                    self._rest.send(thread.edit_method, route, body=body)
                    return
        self._rest.send("POST", thread.listing, body=body)

    def _is_own(self, author: str) -> bool:
        """A GitHub App is not told its own login, but only an App's can end in `[bot]`."""
        return author == self._login if self._login else author.endswith("[bot]")

    @cached_property
    def _login(self) -> str | None:
        try:
            return self._rest.get(_User, "/user").login
        except CallError as error:
            if "not accessible by integration" not in str(error):
                raise
            return None
