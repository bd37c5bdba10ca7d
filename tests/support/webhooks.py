"""Webhooks as each forge sends them, with the fields that matter and a few that don't."""

import hmac
import json
import time
import uuid
from base64 import b64encode
from dataclasses import dataclass, replace
from urllib.parse import urlencode

REPOSITORY = "lab/kernels"
SECRET = "the webhook's own secret"
FORGES = ["github", "gitlab", "gitee", "gitcode"]
_ACTIONS = {"open": "opened", "update": "synchronize", "close": "closed", "reopen": "reopened"}


@dataclass(frozen=True)
class Webhook:
    forge: str
    event: str
    body: bytes
    delivery: str
    is_ping: bool = False

    def as_form(self):
        return replace(self, body=urlencode({"payload": self.body}).encode())

    def headers(self, secret=SECRET):
        digest = hmac.digest(secret.encode(), self.body, "sha256").hex()
        milliseconds = str(int(time.time() * 1000))
        own = {
            "github": {
                "X-GitHub-Delivery": self.delivery,
                "X-Hub-Signature-256": f"sha256={digest}",
            },
            "gitlab": {"Idempotency-Key": self.delivery, "X-Gitlab-Token": secret},
            "gitee": {
                "X-Gitee-Ping": str(self.is_ping).lower(),
                "X-Gitee-Timestamp": milliseconds,
                "X-Gitee-Token": gitee_token(milliseconds, secret),
            },
            "gitcode": {
                "X-GitCode-Delivery": self.delivery,
                "X-GitCode-Signature-256": f"sha256={digest}",
            },
        }
        encoding = "json" if self.body.startswith(b"{") else "x-www-form-urlencoded"
        common = {"Content-Type": f"application/{encoding}", f"X-{self.forge}-Event": self.event}
        return common | own[self.forge]

    def send(self, api, secret=SECRET):
        route = f"/api/v1/webhooks/{self.forge}"
        return api.http.post(route, content=self.body, headers=self.headers(secret))


def gitee_token(milliseconds, secret):
    signed = f"{milliseconds}\n{secret}".encode()
    return b64encode(hmac.digest(secret.encode(), signed, "sha256")).decode()


def webhook(forge, event, payload, repository=REPOSITORY):
    if forge in ("github", "gitee"):
        named = {"repository": {"full_name": repository, "clone_url": "file:///not/this/one"}}
    else:
        named = {"project": {"path_with_namespace": repository}, "repository": {"name": "kernels"}}
    echoed = {"password": SECRET} if forge == "gitee" else {}
    body = json.dumps(payload | named | echoed, ensure_ascii=False).encode()
    return Webhook(forge, event, body, str(uuid.uuid4()))


def push(forge, ref, commit, **options):
    payload = {"ref": ref, "after": commit or "0" * 40, "commits": [{"message": "修复 a+b & 100%"}]}
    return webhook(forge, "push" if forge == "github" else "Push Hook", payload, **options)


def pull_request(forge, number, commit, action):
    """`action` is open, update, close, reopen, or any word of the forge's own."""
    state = "closed" if action == "close" else "open"
    if forge in ("github", "gitee"):
        pull = {"number": number, "state": state, "head": {"sha": commit}, "title": "修复 rsqrt"}
        if forge == "gitee":
            return webhook(forge, "Merge Request Hook", {"action": action, "pull_request": pull})
        payload = {"action": _ACTIONS.get(action, action), "pull_request": pull}
        return webhook(forge, "pull_request", payload)
    attributes = {
        "iid": number,
        "action": action,
        "state": "opened" if state == "open" else state,
        "last_commit": commit and {"id": commit},
    }
    return webhook(forge, "Merge Request Hook", {"object_attributes": attributes})


def merge_group(branch, commit, parent, reason=None):
    """With a reason, it has left the queue."""
    group = {
        "head_sha": commit,
        "head_ref": f"refs/heads/{branch}",
        "base_sha": parent,
        "base_ref": "refs/heads/main",
    }
    action = {"action": "destroyed", "reason": reason} if reason else {"action": "checks_requested"}
    return webhook("github", "merge_group", action | {"merge_group": group})
