"""Reading the few facts that are wanted from a webhook. The rest of it is never kept."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote_to_bytes

from pydantic import ValidationError

from opfarm_api.ci.forges.fields import at
from opfarm_api.ci.forges.kinds import ForgeKind
from opfarm_api.ci.forges.signatures import Headers
from opfarm_api.core.errors import InvalidRequestError
from opfarm_models.messages.base import Id, Message, Name
from opfarm_models.messages.builds import Commit
from opfarm_models.messages.forges import QUEUE_BRANCH, TriggerKind
from opfarm_models.messages.formatting import field_error

MAX_WEBHOOK_BYTES = 25 * 2**20

_BRANCH = "refs/heads/"
_MERGE_QUEUE = "gh-readonly-queue/"
_DELIVERY_HEADERS = ("x-github-delivery", "idempotency-key", "webhook-id", "x-gitcode-delivery")
_PUSH_EVENTS = ("push", "Push Hook")
_PULL_REQUEST_EVENTS = ("pull_request", "Merge Request Hook")
_CLOSING = {"closed", "close", "merge"}
# `edited` and `update` may mean a new target branch. If nothing has changed, nothing runs.
_OPENING = {"opened", "open", "reopened", "reopen", "synchronize", "update", "edited"}


@dataclass(frozen=True)
class Event:
    repository: str
    kind: TriggerKind
    subject: str
    # None for a closed pull request, one with no commit yet, or a deleted branch.
    commit: str | None
    delivery: str | None
    # Set if the subject is a merge queue's temporary branch.
    merges_into: str | None = None


class _Payload(Message):
    repository_path: Name = at("project.path_with_namespace", "repository.full_name")


class _Push(_Payload):
    ref: str
    after: Commit


class _PullRequest(_Payload):
    number: Id = at("object_attributes.iid", "pull_request.number")
    action: str | None = at("object_attributes.action", "action", default=None)
    state: str = at("object_attributes.state", "pull_request.state")
    commit: Commit | None = at(
        "object_attributes.last_commit.id", "pull_request.head.sha", default=None
    )


class _MergeGroup(_Payload):
    action: str
    reason: str | None = None
    commit: Commit = at("merge_group.head_sha")
    ref: str = at("merge_group.head_ref", max_length=500, pattern=QUEUE_BRANCH.pattern)
    target: Name = at("merge_group.base_ref")


def read(kind: ForgeKind, headers: Headers, body: bytes) -> Event | None:
    """None for an event that calls for no test."""
    if headers.get("x-gitee-ping") == "true":  # Its body is a made-up event.
        return None
    name = headers.get(f"x-{kind}-event")
    delivery = next((headers[h][:200] for h in _DELIVERY_HEADERS if headers.get(h)), None)
    try:
        if name in _PUSH_EVENTS:
            return _of_push(_Push.model_validate(_decoded(body)), delivery)
        if name in _PULL_REQUEST_EVENTS:
            return _of_pull_request(_PullRequest.model_validate(_decoded(body)), delivery)
        if name == "merge_group":
            return _of_merge_group(_MergeGroup.model_validate(_decoded(body)), delivery)
    except ValidationError as error:
        problem = field_error(error.errors()[0])
        raise InvalidRequestError(problem.message, problem.field or "body") from None
    return None


def queue_target(branch: str) -> str | None:
    """What a merge queue's temporary branch would be merged into. None for any other branch."""
    ending = QUEUE_BRANCH.search(branch) if branch.startswith(_MERGE_QUEUE) else None
    return branch[len(_MERGE_QUEUE) : ending.start()] if ending else None


def _decoded(body: bytes) -> Any:
    """By its look, as the declared content type is often wrong."""
    if not body.lstrip().startswith((b"{", b"[")):
        _, found, rest = (b"&" + body).partition(b"&payload=")
        body = unquote_to_bytes(rest.partition(b"&")[0].replace(b"+", b" ")) if found else body
    try:
        # A commit's message may be in any encoding.
        return json.loads(body.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        raise InvalidRequestError(
            "must be JSON, or a form with JSON in `payload`", "body"
        ) from None


def _of_push(push: _Push, delivery: str | None) -> Event | None:
    branch = push.ref.removeprefix(_BRANCH)
    if branch == push.ref or not branch.isprintable() or len(branch) > 200:
        return None
    if branch.startswith(_MERGE_QUEUE):  # It has an event of its own, and is no branch to keep.
        return None
    commit = push.after if push.after.strip("0") else None
    return Event(push.repository_path, TriggerKind.PUSH, branch, commit, delivery)


def _of_pull_request(pull: _PullRequest, delivery: str | None) -> Event | None:
    is_open = pull.state.startswith(("open", "reopen"))
    if (pull.action or "update") not in (_OPENING if is_open else _CLOSING):
        return None
    commit = pull.commit if is_open else None
    return Event(pull.repository_path, TriggerKind.PULL_REQUEST, str(pull.number), commit, delivery)


def _of_merge_group(group: _MergeGroup, delivery: str | None) -> Event | None:
    if group.reason == "merged":  # Cancelling now would put an error on the branch's commit.
        return None
    commit = group.commit if group.action == "checks_requested" else None
    branch, target = group.ref.removeprefix(_BRANCH), group.target.removeprefix(_BRANCH)
    return Event(group.repository_path, TriggerKind.PUSH, branch, commit, delivery, target)
