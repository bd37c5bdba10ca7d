"""A job's own ops: where their declarations are, and what a worker says that they declare."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import AfterValidator, Field, StringConstraints

from opfarm_models.messages.base import Line, Message, Name
from opfarm_models.messages.builds import Artifact, Checkout
from opfarm_ops.vocabulary import DType

# Before a name or a glob in a job's `ops`, it picks only among the job's own.
OWN = "own:"
MAX_OWN_OPS = 1000
MAX_OPS_FILES = 20

OpName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,99}$")]


def _inside_repository(text: str) -> str:
    path = PurePosixPath(text.replace("\\", "/"))
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError("must be a file or a folder inside the repository, such as tests/ops")
    return str(path)


RepositoryPath = Annotated[Line, AfterValidator(_inside_repository)]


class OpsFile(Artifact):
    """A file of declarations, a module that they import, or a library that they load."""

    name: Annotated[Name, StringConstraints(pattern=r"^[^/:\x00-\x1f]+\.(py|so)$")]


class OpsSource(Message):
    """A `path` in a checkout, or else uploaded files."""

    checkout: Checkout | None = None
    path: str = ""
    files: list[OpsFile] = []


class OpOutline(Message):
    """What planning needs of a declaration, which the server never runs."""

    name: OpName
    aliases: list[Name] = Field(max_length=100)
    dtypes: list[DType]
    variants: list[DType]
    gradient_dtypes: list[DType] = Field(description="Empty if it has no gradient")
    runtimes: list[Name] = Field(max_length=100)
    has_legacy_call: bool
    old_ir: bool
    elementwise: bool


class OwnOps(Message):
    digest: Line = Field(default="", description="Of the files that declare them")
    ops: list[OpOutline] = Field(default=[], max_length=MAX_OWN_OPS)

    def __contains__(self, name: str) -> bool:
        return any(op.name == name for op in self.ops)
