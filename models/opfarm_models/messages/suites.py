"""Tests that a project already has: how to run them, and what they found."""

import operator
from collections.abc import Mapping
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Self

from pydantic import AfterValidator, AwareDatetime, Field, model_validator

from opfarm_models.messages.base import AnyCase, Id, Line, Log, Message, Name, Request, Text, Word
from opfarm_models.messages.builds import Commit
from opfarm_models.messages.flags import Flags, runtime_of
from opfarm_models.messages.jobs import DEFAULT_PROJECT, ProjectName
from opfarm_models.messages.patterns import Glob, dtype_name, path_matches
from opfarm_models.messages.reports import UNKNOWN, Attempt
from opfarm_ops.vocabulary import Check, Verdict

MAX_SUITE_FILES = 10_000
MAX_OUTPUT_CHARS = 16_000
# The end of its output is all that is kept of a test that shows no fault of a kernel.
QUIET_OUTPUT_CHARS = 1000
# The properties by which a test names its cell.
PROPERTIES = ("op", "dtype", "mode", "check")
# It alone reads its flags from the environment, which is all that the farm can give a suite.
RUNTIME_WITH_FLAGS = "paddle"
# An earlier time is a clock that was never set.
EARLIEST_RUN = datetime(2000, 1, 1, tzinfo=UTC)


class Harness(StrEnum):
    PYTEST = "pytest"
    UNITTEST = "unittest"
    GTEST = "gtest"
    CTEST = "ctest"


class FileFlags(Request):
    files: list[Name] = Field(min_length=1, max_length=1000, description="Globs")
    flags: Flags = Field(description="Paddle's switches, by name")


class Suite(Request):
    files: list[Name] = Field(
        min_length=1, max_length=100, description="Globs, in the repository. `*` crosses folders"
    )
    exclude: list[Name] = Field(
        default=[], max_length=1000, description="Globs of files to leave out"
    )
    harness: Annotated[Harness, AnyCase] = Field(
        description="`pytest`, `unittest`, `gtest` or `ctest`"
    )
    command: Line | None = Field(
        default=None,
        description="A shell line. The farm adds the harness's arguments. Failures show it, so keep"
        " secrets out of it",
    )
    runtime: Word = Field(default="paddle", description="It runs on the devices that offer this")
    mode: Word = Field(
        default=UNKNOWN,
        description="Recorded with the results. Give two suites of the same files different modes",
    )
    time_limit: float = Field(default=1000, gt=0, le=86_400, description="Seconds, for one file")
    triggered: bool = Field(default=True, description="Whether webhooks and nightly runs start it")
    file_flags: list[FileFlags] = Field(
        default=[],
        max_length=200,
        exclude_if=operator.not_,
        description="Flags for some of its files. A later entry wins over an earlier one and the "
        "job",
    )

    @model_validator(mode="after")
    def _takes_its_flags(self) -> Self:
        for entry in self.file_flags:
            if refusal := self.refusal_of(entry.flags):
                raise ValueError(refusal)
        return self

    def refusal_of(self, flags: Mapping[str, str]) -> str | None:
        for name in flags:
            if not runtime_of(name) == self.runtime == RUNTIME_WITH_FLAGS:
                return f"a suite can't be given {name}: only one on paddle takes flags, Paddle's"
        return None

    def flags_of(self, path: str, of_job: Mapping[str, str]) -> dict[str, str]:
        flags = dict(of_job)
        for entry in self.file_flags:
            flags |= entry.flags if path_matches(path, entry.files) else {}
        return dict(sorted(flags.items()))

    def holds(self, path: str) -> bool:
        return path_matches(path, self.files) and not path_matches(path, self.exclude)


class NamingRule(Request):
    """Says what the names of some tests don't, or say wrongly."""

    test: Glob = Field(description="A file, class or test, as in a pattern's `test`")
    op: Word | None = Field(default=None, description="The op that it tests")
    dtype: Annotated[Name, AfterValidator(dtype_name)] | None = Field(
        default=None, description="Its dtype"
    )
    mode: Word | None = Field(default=None, description="Its mode")
    check: Annotated[Check, AnyCase] | None = Field(
        default=None, description="`forward` or `gradient`"
    )

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any(getattr(self, name) for name in PROPERTIES):
            raise ValueError("give an op, a dtype, a mode or a check")
        return self


class Traits(Message):
    """What a Python test shows of itself before its body runs. Empty where it shows nothing."""

    op: Text = Field(default="", description="Its `op_type`, which is an operator's name")
    attrs: dict[Text, Text] = Field(default={}, description="Those that tell which op that is")
    dtype: Text = Field(default="", description="That of its inputs, or its parameter")
    likely_dtype: Text = Field(default="", description="By its other attributes, or its code")
    calls_its_name: bool = Field(default=False, description="As `test_flip` calls `flip`")


class TestReport(Message):
    """One test's outcome, on its harness's word. A skipped test is `unsupported`."""

    name: Text = Field(description="Within its file. Empty for the file itself")
    verdict: Verdict
    is_group: bool = Field(default=False, description="It is a suite, a class or a module")
    message: Log = ""
    output: Log = ""
    seconds: float = Field(default=0, ge=0)
    properties: dict[Text, Text] = {}
    traits: Traits = Traits()
    attempts: list[Attempt] = []
    confirmed: bool = False
    depends_on: list[Text] = []
    command: Text = ""
    script: Text = ""

    def merged(self, other: Self) -> Self:
        """A harness may report a test twice, as when it fails and then so does its teardown."""
        worse = self if Verdict.of_cell([self.verdict, other.verdict]) is self.verdict else other
        sums = {
            "output": f"{self.output}\n{other.output}".strip()[-MAX_OUTPUT_CHARS:],
            "seconds": self.seconds + other.seconds,
            "properties": other.properties | self.properties,
        }
        return worse.model_copy(update=sums)


class ImportSpec(Request):
    """Where and when the tests of a JUnit file ran."""

    runtime: Word
    device: Name = Field(description="A kind, or the model or id of one of the farm's devices")
    model: Name | None = Field(default=None, description="Such as Ascend910B3")
    environment: Name = "default"
    project: ProjectName = DEFAULT_PROJECT
    branch: Name | None = None
    commit: Commit | None = None
    pull_request: Id | None = None
    ran_at: AwareDatetime | None = Field(default=None, description="Default: the file's timestamp")
    name: Line = Field(default="", description="The file's, for people to know it by")
