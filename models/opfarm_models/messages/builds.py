"""The code under test: what a job asks for, and what a host is told to install."""

import hashlib
import re
from datetime import datetime
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, Field, StringConstraints

from opfarm_models.messages.base import Line, Log, Message, Name, Request, Sha256

FileName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_][\w.+!-]*$", max_length=200)]
Commit = Annotated[
    str,
    StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[0-9a-fA-F]{7,64}\s*$"),
]


def _by_name(text: str) -> str:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"{text!r} is not a requirement such as paddlepaddle==3.3.1") from None
    if requirement.url:
        raise ValueError("a requirement can't name a URL; upload the wheel instead")
    return str(requirement)


def _without_login(index: str) -> str:
    if re.match(r"[^/]*//[^/]*@", index):
        raise ValueError("must hold no user name or password, since others can read it")
    return index


Index = Annotated[Line, AfterValidator(_without_login)]


class Artifact(Request):
    """A file that the farm keeps under its hash."""

    name: FileName
    sha256: Sha256

    @classmethod
    def of(cls, path: Path) -> Self:
        with path.open("rb") as file:
            return cls(name=path.name, sha256=hashlib.file_digest(file, "sha256").hexdigest())


class BuildSpec(Request):
    requirements: list[Annotated[Line, AfterValidator(_by_name)]] = Field(
        default=[], max_length=50, description="Packages to install, such as `paddlepaddle==3.3.1`"
    )
    wheels: list[Artifact] = Field(
        default=[], max_length=20, description="Uploaded files to install"
    )
    commit: Commit | None = Field(default=None, description="Built with the project's command")
    indexes: list[Index] = Field(
        default=[], max_length=10, description="Extra package indexes that the project allows"
    )
    on_base: bool = Field(
        default=True, description="Install over the environment's packages, not into an empty one"
    )


class Checkout(Message):
    repository: str
    commit: Commit


class Compilation(Message):
    """Run `command` in the checkout. The files it leaves in `$OPFARM_OUTPUT` are the build."""

    checkout: Checkout
    command: str


class CompilerCache(Message):
    """The object files that a host keeps from one build for the next."""

    scope: Sha256 = Field(description="Only builds of one scope share them")
    may_write: bool = Field(default=False, description="Otherwise the build gets a copy")


class InstalledBuild(Message):
    key: Sha256
    environment: Name


class BuildClaim(Message):
    host: Name
    platform: Name
    installed: list[InstalledBuild] = []


class BuildTask(Message):
    """Make the build `key` runnable over one environment of this host."""

    id: int
    key: Sha256
    environment: Name
    runtimes: list[str] = Field(description="Those that must import afterwards")
    has_paddle_chips: bool = Field(
        default=False, description="The job runs Paddle on a chip, which loads the build's plug-in"
    )
    requirements: list[str]
    indexes: list[str]
    on_base: bool
    artifacts: list[Artifact] = Field(description="Wheels, and plug-in libraries")
    compilation: Compilation | None = Field(description="Null once built for this platform")
    compiler_cache: CompilerCache | None = None
    time_limit: float


class BuildReport(Message):
    ok: bool
    host_fault: bool = Field(default=False, description="A full disk, say: not the build's fault")
    log: Log = ""
    compiled: list[Artifact] = Field(default=[], description="Uploaded before this report")


class BuildState(StrEnum):
    BUILDING = "building"
    READY = "ready"
    FAILED = "failed"
    LOST = "lost"


class BuildAttemptView(Message):
    host: str
    environment: str
    platform: str
    state: BuildState
    log: str
    started_at: datetime


class BuildView(Message):
    id: int
    project: str
    label: str
    spec: BuildSpec
    orders: list[BuildAttemptView] = Field(description="Its latest installations, newest first")
