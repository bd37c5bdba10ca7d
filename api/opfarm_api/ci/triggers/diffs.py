"""Asking the forge what is to be tested.

A webhook only says where to look. It may come late or twice, and Gitee does not sign its body.
"""

from dataclasses import dataclass, replace
from functools import cache, partial

from opfarm_api.ci.forges.repository import Diff, Head, Repository
from opfarm_api.ci.outbound.http_client import CallError, RemoteNotFoundError
from opfarm_api.ci.triggers import source_trees
from opfarm_api.ci.triggers.affected_ops import Changes
from opfarm_models.tables.triggers import Trigger

# A forge's API may be some seconds behind its webhooks.
_TRIES_FOR_LAG = 3
# Under a tight rate limit, a large repository would never be read to its end.
_TRIES_FOR_SOURCES = 6


@dataclass(frozen=True)
class ChangeSet:
    # The commit to compare with. None leaves the branch's latest results.
    base: str | None
    changes: Changes


def head_of(repository: Repository, trigger: Trigger) -> Head | None:
    """None if the pull request is closed, or the branch deleted."""
    try:
        if trigger.pull_request:
            head = repository.pull_request(trigger.pull_request)
        else:
            head = repository.branch(trigger.subject)
    except RemoteNotFoundError:
        if trigger.commit or trigger.forced:  # A token that can't see it gets the same reply.
            raise
        head = None
    as_announced = trigger.forced or trigger.commit == (head and head.commit)
    if not as_announced and trigger.tries < _TRIES_FOR_LAG:
        raise CallError("the forge's API does not show what its webhook announced")
    if head and trigger.merges_into:  # No approval is needed: only one who may merge can add to it.
        return replace(head, branch=trigger.merges_into)
    return head


def of_merge(repository: Repository, trigger: Trigger, head: Head) -> ChangeSet:
    """All that merging would bring to the branch. In a queue, that has the entries ahead too.

    A pull request's own list of files may be of another commit, while a comparison is of this one.
    """
    target = repository.branch(head.branch)
    return _of_diff(repository, trigger, repository.diff(target.commit, head.commit), head)


def of_push(
    repository: Repository, trigger: Trigger, last_tested: str | None, head: Head
) -> ChangeSet:
    if not last_tested:
        return ChangeSet(None, Changes(None, "no earlier commit of this branch has been tested"))
    try:
        diff = repository.diff(last_tested, head.commit)
    except CallError as error:
        if not error.is_refusal:
            raise
        return ChangeSet(None, Changes(None, f"the forge can't compare it with {last_tested[:12]}"))
    if diff.merge_base != last_tested:
        return ChangeSet(None, Changes(None, "the branch was force-pushed"))
    return _of_diff(repository, trigger, diff, head)


def _of_diff(repository: Repository, trigger: Trigger, diff: Diff, head: Head) -> ChangeSet:
    if trigger.paused_until and trigger.tries >= _TRIES_FOR_SOURCES:
        doubt = "the forge takes too long to give the sources"
        return ChangeSet(diff.merge_base, Changes(None, doubt))

    @cache
    def read(path: str) -> list[str]:
        try:
            texts = [repository.read(path, commit) for commit in (diff.merge_base, head.commit)]
        except CallError as error:
            if not error.is_refusal:
                raise
            return []
        return [text for text in texts if text is not None]

    outlines = partial(source_trees.outlines, repository, head.commit)
    paths = diff.paths if diff.is_whole else _paths_by_trees(repository, diff, head.commit)
    changes = Changes(paths, "the list of files is cut off", read, outlines)
    return ChangeSet(diff.merge_base, changes)


def _paths_by_trees(repository: Repository, diff: Diff, commit: str) -> list[str] | None:
    """No forge gives the rest of a comparison, but each lists the files of a commit."""
    try:
        before, after = (
            {
                (each.path, each.mode, each.blob)
                for each in repository.tree(end)
                if each.type != "tree"
            }
            for end in (diff.merge_base, commit)
        )
    except CallError as error:
        if not error.is_refusal:
            raise
        return None
    paths = {path for path, _, _ in before ^ after}
    # Else a tree was cut short with no sign of it.
    return sorted(paths) if before and after and paths >= set(diff.paths) else None
