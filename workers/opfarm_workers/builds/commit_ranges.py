"""Listing the commits between two others, for a server that has no checkout."""

import tempfile
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from opfarm_models.messages.bisections import MAX_COMMITS, CommitRange, ListedCommit
from opfarm_models.messages.workers import CommitsWork
from opfarm_workers.builds.checkout import MERGE_QUEUES, hide_login, run_git
from opfarm_workers.builds.commands import Commands, TimeLimitError
from opfarm_workers.execution import HostFaultError

_SECONDS = 900
_LONGEST_TEXT = 200
_FORMAT = "--format=%H%x00%P%x00%an%x00%s"
_FETCH = ("--quiet", "--no-tags", "--update-shallow", "origin")


class _NoRangeError(Exception):
    pass


def list_commits(work: CommitsWork, scratch: Path, stop: threading.Event) -> CommitRange:
    """A repository that can't be read is a `HostFaultError`: another host may do better."""
    commands = Commands(_SECONDS, None, stop)
    hide_login(work.repository, commands)
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        try:
            return _range(_Clone(work.repository, Path(folder), commands), work)
        except _NoRangeError as error:
            return CommitRange(problem=str(error))
        except (HostFaultError, TimeLimitError, FileNotFoundError) as error:
            problem = f"could not read the project's repository: {error}"
            raise HostFaultError(f"{problem}\n{commands.log[-1000:]}") from None


class _Clone:
    """A whole one, since an older git can't make a partial clone of a shallow repository."""

    def __init__(self, repository: str, folder: Path, commands: Commands) -> None:
        self._folder = folder
        self._git = partial(run_git, commands, folder)
        self._has_every_ref = False
        self._require("clone", "--quiet", "--bare", "--", repository, ".")

    def log(self, *arguments: str) -> list[ListedCommit]:
        """Parents first."""
        listing = self._folder / "listing"
        options = ("--topo-order", "--reverse", "--no-show-signature", "--encoding=UTF-8")
        self._require("log", *options, _FORMAT, f"--output={listing}", *arguments, "--")
        lines = listing.read_bytes().decode(errors="replace").split("\n")
        return [_commit(line) for line in lines if line]

    def fetch(self, commit: str) -> ListedCommit:
        """An abbreviated id of a pull request's commit needs every ref."""
        if not self.has(commit) and not self._git("fetch", *_FETCH, commit):
            self._fetch_every_ref()
        if not self.has(commit):
            problem = f"the project's repository has no single commit {commit}"
            raise _NoRangeError(f"{problem}; push it, or give more of its id")
        return self.log("-1", commit)[0]

    def has(self, commit: str) -> bool:
        return self._git("rev-parse", "--quiet", "--verify", f"{commit}^{{commit}}")

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.has(older) and self._git("merge-base", "--is-ancestor", older, newer)

    @property
    def cut_off(self) -> set[str]:
        """The commits whose parents a shallow repository lacks."""
        file = self._folder / "shallow"
        return set(file.read_text().split()) if file.exists() else set()

    def _fetch_every_ref(self) -> None:
        if not self._has_every_ref:
            self._require("fetch", *_FETCH, "+refs/*:refs/remotes/origin/*")
        self._has_every_ref = True

    def _require(self, verb: str, *arguments: str) -> None:
        if not self._git(verb, *arguments):
            raise HostFaultError(f"git {verb} failed")


def _range(clone: _Clone, work: CommitsWork) -> CommitRange:
    bad = clone.fetch(work.bad)
    good = _good_end(clone, work.goods, bad.commit)
    commits = clone.log(f"--max-count={MAX_COMMITS + 1}", f"{good.commit}..{bad.commit}")
    if len(commits) > MAX_COMMITS:
        raise _NoRangeError(f"the ends are over {MAX_COMMITS:,} commits apart; give closer ones")
    if clone.cut_off & {each.commit for each in commits}:
        raise _NoRangeError("the project's repository is a shallow clone, and lacks some commits")
    # A forge also serves the commits of every fork, under the project's own address.
    own = (f"--exclude={MERGE_QUEUES}", "--branches", "--tags")
    is_on_a_branch = not clone.log("-1", bad.commit, "--not", *own)
    return CommitRange(good=good, commits=commits, is_on_a_branch=is_on_a_branch)


def _good_end(clone: _Clone, goods: Sequence[str], bad: str) -> ListedCommit:
    for good in goods:
        if not bad.startswith(good) and clone.is_ancestor(good, bad):
            return clone.fetch(good)
    if clone.cut_off:
        problem = "the project's repository is a shallow clone"
        raise _NoRangeError(f"{problem}, in which {goods[0][:10]} does not lead to {bad[:10]}")
    if clone.fetch(goods[0]).commit == bad:
        raise _NoRangeError(f"the good end and the bad end are one commit, {bad[:10]}")
    problem = f"the good end {goods[0][:10]} is not an ancestor of the bad end {bad[:10]}"
    raise _NoRangeError(f"{problem}; give one that is, such as their merge base")


def _commit(line: str) -> ListedCommit:
    commit, parents, author, subject = line.split("\0", 3)
    return ListedCommit(
        commit=commit,
        parents=parents.split(),
        author=author[:_LONGEST_TEXT],
        subject=subject[:_LONGEST_TEXT],
    )
