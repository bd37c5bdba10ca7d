"""How far a shard is, and why it is slow. The slot's heartbeats read it from another thread."""

from dataclasses import dataclass

# The rest of a shard's time goes to looking into its failures.
_FIRST_PASS_SHARE = 0.9


@dataclass
class Progress:
    cases: int = 0
    cases_done: int = 0
    delay: str = ""

    @property
    def share(self) -> float:
        return _FIRST_PASS_SHARE * min(self.cases_done / (self.cases or 1), 1)

    def begin(self, cases: int = 0) -> None:
        self.cases, self.cases_done, self.delay = cases, 0, ""
