"""A project's settings. Only an admin writes them, since they hold commands."""

from typing import Self

from pydantic import Field, model_validator

from opfarm_models.messages.base import Line, Message, Name, Request
from opfarm_models.messages.patterns import CellPattern


class ProjectSettings(Request):
    repository: Line | None = Field(default=None, description="What workers pass to `git fetch`")
    default_branch: Name = "main"
    build_command: Line | None = Field(
        default=None, description="Run in a checkout; leaves wheels or plug-ins in $OPFARM_OUTPUT"
    )
    indexes: list[Line] = Field(
        default=[], max_length=10, description="Extra package indexes that builds may name"
    )
    require: list[CellPattern] = Field(
        default=[], max_length=100, description="Cells that must pass in every job that runs them"
    )

    @model_validator(mode="after")
    def _a_command_needs_a_repository(self) -> Self:
        if self.build_command and not self.repository:
            raise ValueError("build_command needs a repository to run in")
        return self


class ProjectRef(Message):
    name: str


class ProjectView(ProjectRef):
    settings: ProjectSettings
