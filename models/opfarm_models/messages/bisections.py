"""The search for the first commit at which a case fails."""

from enum import StrEnum
from typing import Self

from pydantic import Field

from opfarm_models.messages.base import Message, Request, Text
from opfarm_models.messages.builds import Commit
from opfarm_models.messages.reports import Symptom

MAX_COMMITS = 5000


class BisectionRequest(Request):
    good: Commit | None = Field(default=None, description="Default: where the case last passed")
    bad: Commit | None = Field(default=None, description="Default: where it first failed")
    priority: int = Field(default=0, ge=-100, le=100, description="Higher runs first")


class CommitRef(Message):
    commit: Commit
    subject: Text = ""
    author: Text = ""

    def __str__(self) -> str:
        return f"{self.commit[:10]} {self.subject}{self.author and f' ({self.author})'}".strip()


class ListedCommit(CommitRef):
    parents: list[Commit]


class CommitRange(Message):
    """What a worker found in the repository: the commits after `good`, or else a `problem`."""

    good: CommitRef | None = None
    commits: list[ListedCommit] = Field(
        default=[], max_length=MAX_COMMITS, description="Each comes after its parents"
    )
    is_on_a_branch: bool = Field(default=False, description="Otherwise they may be a fork's")
    problem: Text = ""


class Runs(Message):
    passes: int = 0
    failures: int = Field(default=0, description="Those for the cause that is sought")

    @property
    def total(self) -> int:
        return self.passes + self.failures

    def __add__(self, other: Self) -> "Runs":
        return Runs(passes=self.passes + other.passes, failures=self.failures + other.failures)


class Target(Message):
    """What is kept of the failure, and where to look for its start."""

    case: str
    after: list[str] = Field(description="The cases that it needs in order to fail")
    symptom: Symptom
    runs: Runs = Field(description="In the failure's own job")
    chip: str = Field(description="The one that failed, or that has taken its place")
    goods: list[Commit] = Field(description="The first that is an ancestor of `bad` is the end")
    bad: Commit


class Mark(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"


class Step(CommitRef):
    """All that a bisection has seen of one commit."""

    build: int
    is_new_build: bool = Field(description="False if the farm had built it, or tried to, before")
    runs: Runs = Runs()
    obstacle: Text = Field(default="", description="Why it is skipped")
    is_farms_fault: bool = False

    @property
    def mark(self) -> Mark | None:
        """As far as its runs go. Too few passes do not clear it."""
        if self.runs.failures:
            return Mark.BAD
        return Mark.SKIPPED if self.obstacle else Mark.GOOD if self.runs.passes else None

    @property
    def finding(self) -> str:
        if self.mark is Mark.SKIPPED:
            return f"skipped: {self.obstacle}"
        if self.mark is Mark.BAD:
            return f"bad: failed {self.runs.failures:,} of {self.runs.total:,} runs"
        return f"good: passed {self.runs.passes:,} runs" if self.mark else "no verdict"


class Outcome(StrEnum):
    FOUND = "found"
    AMBIGUOUS = "ambiguous"  # Skipped commits hide the culprit.
    GOOD_FAILS = "good_fails"
    NOT_REPRODUCED = "not_reproduced"
    TOO_RARE = "too_rare"
    REFUSED = "refused"  # The ends are no range of the repository.
    ERROR = "error"
    CANCELLED = "cancelled"


class Suspects(Message):
    """The commits of which one may still be the first bad one."""

    count: int
    oldest: CommitRef
    newest: CommitRef


class BisectionView(Message):
    commit: str | None = Field(description="The first bad commit. Null unless it is `found`")
    subject: str | None
    author: str | None
    outcome: Outcome | None = Field(description="Null while it runs")
    reason: str = Field(description="The answer or the progress, in words")
    candidates: list[CommitRef] = Field(description="If it is `ambiguous`: one of these is first")
    id: int = Field(description="That of its job")
    failure: int
    case: str
    good: str | None
    bad: str
    commits: int | None = Field(description="After `good`, up to `bad`")
    builds: int = Field(description="Those that it started")
    steps: list[Step] = Field(description="While it runs, the last is being tested")
    suspects: Suspects | None = Field(default=None, description="While it runs, or if it gave up")
