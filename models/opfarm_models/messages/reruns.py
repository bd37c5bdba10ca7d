"""A rerun: how it differs from the job before, and what it found fixed."""

from pydantic import Field

from opfarm_models.messages.base import Message, Request
from opfarm_models.messages.builds import BuildSpec


class RerunRequest(Request):
    build: BuildSpec | None = Field(
        default=None,
        description="What is left out stays as it was, but `wheels` and `commit` go together",
    )
    failed_cases: bool = Field(default=False, description="Only these, and not their whole cells")


class RerunTraits(Message):
    failed_cases: bool = False
    other_build: bool = Field(default=False, description="Such a job joins no branch's history")


class Fixes(Message):
    """What became of the cases that had failed. A case counts once in each of its cells."""

    failed: int = Field(default=0, description="Before the rerun. The next six add up to it")
    fixed: int = 0
    still_failing: int = 0
    fell_back: int = 0
    unsupported: int = 0
    not_run: int = 0
    unproven: int = Field(
        default=0,
        description="They pass, but were flaky, ran the same build, or had needed other cases",
    )
    newly_failing: int = Field(default=0, description="Other cases, which fail in the rerun")

    def __str__(self) -> str:
        others = {
            "still failing": self.still_failing,
            "fell back": self.fell_back,
            "unsupported": self.unsupported,
            "not run": self.not_run,
            "passed without proof of a fix": self.unproven,
            "more newly failing": self.newly_failing,
        }
        named = ", ".join(f"{count:,} {words}" for words, count in others.items() if count)
        share = f"{self.fixed:,} of {self.failed:,}"
        return f"Since the job before, {share} fixed{named and f': {named}'}."
