"""Who may do what."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import Field, model_validator

from opfarm_models.messages.base import AnyCase, Message, Name, Request


class Role(StrEnum):
    ADMIN = "admin"
    SUBMITTER = "submitter"
    WORKER = "worker"


class Right(StrEnum):
    """What a submitter may be trusted with. An admin has both."""

    BUILDS = "builds"
    BRANCHES = "branches"


class TokenSpec(Request):
    name: Name
    role: Annotated[Role, AnyCase] = Role.SUBMITTER
    rights: list[Annotated[Right, AnyCase]] = Field(default=[], max_length=10)

    @model_validator(mode="after")
    def _workers_have_no_rights(self) -> Self:
        if self.rights and self.role is Role.WORKER:
            raise ValueError("rights are for submitters; a worker token can't submit")
        return self


class TokenView(Message):
    id: int
    name: str
    role: Role
    rights: list[Right]
    created_at: datetime
    revoked_at: datetime | None


class NewToken(TokenView):
    token: str = Field(description="Shown once; the farm keeps only its hash")
