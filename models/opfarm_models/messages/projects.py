"""A project's settings. Only an admin writes them, since they hold commands."""

from fnmatch import fnmatchcase
from typing import Annotated, Self

from pydantic import Field, model_validator

from opfarm_models.messages.accuracy import AccuracyPolicy, Standard
from opfarm_models.messages.base import AnyCase, Line, Message, Name, Request, Word
from opfarm_models.messages.builds import Index
from opfarm_models.messages.forges import ForgeSettings, SecretView
from opfarm_models.messages.jobs import BlockOn, JobTemplate
from opfarm_models.messages.own_ops import RepositoryPath
from opfarm_models.messages.patterns import CellPattern
from opfarm_models.messages.suites import NamingRule, Suite


class Nightly(Request):
    schedule: Name = Field(description="Five cron fields, such as `0 2 * * *`")
    timezone: Name = Field(default="UTC", description="Such as Asia/Shanghai")
    job: JobTemplate | None = Field(default=None, description="In place of the project's `job`")


class ProjectSettings(Request):
    repository: Line | None = Field(default=None, description="What workers pass to `git fetch`")
    default_branch: Name = Field(default="main", description="The branch of its main history")
    build_command: Line | None = Field(
        default=None, description="Run in a checkout; leaves wheels or plug-ins in $OPFARM_OUTPUT"
    )
    indexes: list[Index] = Field(
        default=[], max_length=10, description="Extra package indexes that builds may name"
    )
    require: list[CellPattern] = Field(
        default=[], max_length=100, description="Cells that must pass in every job that runs them"
    )
    # Release 0.1.0's client refuses settings that it lacks, so newer ones show only once set.
    block_on: Annotated[BlockOn, AnyCase] = Field(
        default=BlockOn.ANY,
        exclude_if=lambda value: value is BlockOn.ANY,
        description="`device` blocks only on failures that the CPU does not share",
    )
    accuracy: AccuracyPolicy = Field(
        default=Standard.STRICT,
        exclude_if=lambda value: value is Standard.STRICT,
        description="For its jobs: `strict`, `cann` or a table",
    )
    ops: RepositoryPath | None = Field(
        default=None,
        description="The file or the folder that declares its own ops",
        exclude_if=lambda value: value is None,
    )
    bisect: bool = Field(
        default=False,
        description="Bisect each new cause of failure on its default branch",
        exclude_if=lambda value: not value,
    )
    forge: ForgeSettings | None = Field(default=None, description="Where its webhooks come from")
    job: JobTemplate = Field(default=JobTemplate(), description="What a webhook runs, at most")
    nightly: Nightly | None = Field(default=None, description="A run on a schedule")
    suites: dict[Word, Suite] = Field(
        default={}, max_length=50, description="Its own tests, by name"
    )
    naming: list[NamingRule] = Field(
        default=[], max_length=1000, description="For suites and imports. The first rule wins"
    )

    @model_validator(mode="after")
    def _a_command_needs_a_repository(self) -> Self:
        if self.build_command and not self.repository:
            raise ValueError("build_command needs a repository to run in")
        if self.ops and not self.repository:
            raise ValueError("ops needs a repository to take the declarations from")
        if self.suites and not self.repository:
            raise ValueError("suites need a repository to take their files from")
        return self

    @model_validator(mode="after")
    def _testing_commits_needs_a_command(self) -> Self:
        if self.forge and not self.build_command:
            raise ValueError("forge needs a build_command, or a commit's code would not be tested")
        if self.bisect and not self.build_command:
            raise ValueError("bisect needs a build_command to build commits with")
        return self

    def tests(self, branch: str) -> bool:
        globs = (self.forge and self.forge.branches) or [self.default_branch]
        return any(fnmatchcase(branch, glob) for glob in globs)

    def trusts(self, author: str) -> bool:
        trusted = self.forge.trusted_authors if self.forge else []
        return bool(author) and author.lower() in (name.lstrip("@").lower() for name in trusted)


class ProjectRef(Message):
    name: str


class ProjectView(ProjectRef):
    settings: ProjectSettings
    secrets: list[SecretView] = Field(description="Which are set. No route gives their values")
