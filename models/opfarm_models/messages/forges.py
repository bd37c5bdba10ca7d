"""A project's link to its forge, and what the forge's webhooks have set off."""

import re
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, Field, SecretStr, field_validator, model_validator

from opfarm_models.messages.base import Id, Line, Message, Name, Request, Word
from opfarm_models.messages.urls import WebUrl

MAX_RULES = 500
MIN_SECRET_CHARS = 16
# How a merge queue's temporary branch ends: with the number of its last pull request.
QUEUE_BRANCH = re.compile(r"/pr-([1-9][0-9]{0,8})-[^/\s]+$")


class PathRule(Request):
    paths: list[Name] = Field(min_length=1, max_length=100, description="Globs")
    ops: list[Name] = Field(min_length=1, max_length=1000, description="Names, aliases or globs")


class ForgeSettings(Request):
    kind: Word = Field(description="`github`, `gitlab`, `gitee` or `gitcode`")
    path: Name = Field(description="The repository on the forge, as OWNER/NAME")
    api_url: WebUrl | None = Field(
        default=None,
        description="For a self-hosted forge, such as `https://git.example.com/api/v4`",
    )
    branches: list[Name] = Field(
        default=[],
        max_length=100,
        description="Globs. Their pushes and pull requests are tested. Default: default_branch",
    )
    trusted_authors: list[Name] = Field(
        default=[], max_length=1000, description="Logins whose forks need no approval"
    )
    rules: list[PathRule] = Field(
        default=[], max_length=MAX_RULES, description="Which ops a change to some files affects"
    )
    ignore: list[Name] = Field(
        default=[], max_length=MAX_RULES, description="Globs of files that affect no op"
    )

    @field_validator("path")
    @classmethod
    def _owner_and_name(cls, text: str) -> str:
        path = text.strip("/").removesuffix(".git")
        parts = path.split("/")
        if len(parts) < 2 or ":" in path or not all(part.strip(".") for part in parts):
            raise ValueError("must be OWNER/NAME, such as PaddlePaddle/PaddleCustomDevice")
        return path


class SecretName(StrEnum):
    WEBHOOK = "webhook"
    FORGE_TOKEN = "forge-token"
    CALLBACK = "callback"


def _usable(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not MIN_SECRET_CHARS <= len(text) <= 1000:
        raise ValueError(f"must have {MIN_SECRET_CHARS} to 1,000 characters")
    if not (text.isascii() and text.isprintable()):
        raise ValueError("must be one line of ASCII, since it travels in a header")
    return SecretStr(text)


class NewSecret(Request):
    value: Annotated[SecretStr, AfterValidator(_usable)]


class SecretView(Message):
    name: SecretName
    set_at: datetime


class TriggerKind(StrEnum):
    PULL_REQUEST = "pull_request"
    PUSH = "push"
    NIGHTLY = "nightly"


class TriggerState(StrEnum):
    RECEIVED = "received"
    SKIPPED = "skipped"
    STARTED = "started"
    REPORTED = "reported"
    ABANDONED = "abandoned"


class TriggerRequest(Request):
    """Test the head of a pull request or of a branch, even if it has been tested."""

    pull_request: Id | None = None
    branch: Name | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> Self:
        if (self.pull_request is None) == (self.branch is None):
            raise ValueError("name either a pull request or a branch")
        return self


class TriggerView(Message):
    id: int
    kind: TriggerKind
    subject: str = Field(description="The pull request's number, or the branch")
    merges_into: str | None = Field(
        default=None, description="Set if the branch is a merge queue's temporary one"
    )
    commit: str | None
    state: TriggerState
    jobs: list[int]
    note: str = Field(description="Why it was skipped or stopped, or has nothing to run")
    problem: str = Field(description="What went wrong at the last try to reach the forge")
    created_at: datetime


class Receipt(Message):
    """The reply to a webhook."""

    triggers: list[int] = []
    note: Line = ""
