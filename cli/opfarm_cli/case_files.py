"""Case ids from the command line and from files, and the place of a mistake among them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from opfarm_cli import trace_files
from opfarm_cli.exits import CommandError, Exit, RefusedError, problems_of
from opfarm_models.messages.jobs import MAX_CASES
from opfarm_models.messages.traces import Trace


class CaseIds:
    """`ids` are all of them, and `plain` are those that were named outside the `traces`."""

    def __init__(self, typed: Sequence[str] | None, files: Sequence[Path] | None) -> None:
        self._places = {text: f"case {at}" for at, text in enumerate(typed or [], 1)}
        self.plain = list(self._places)
        self.traces: list[Trace] = []
        for path in files or []:
            file = trace_files.read(path)
            # An empty list would mean every case.
            if not file.lines:
                raise CommandError(f"{path} holds no case id", Exit.USAGE)
            for text, number in file.lines.items():
                self._places.setdefault(text, f"{path}, line {number}")
            self.plain = list(dict.fromkeys([*self.plain, *file.plain]))
            self.traces += [trace for trace in file.traces if trace not in self.traces]
        self.ids = list(dict.fromkeys([*self.plain, *self._places]))
        names = [trace.name for trace in self.traces]
        if twice := [name for name in names if names.count(name) > 1]:
            problem = f"two traces would be named {twice[0]}, after their files; rename one"
            raise CommandError(problem, Exit.USAGE)
        if len(self.ids) > MAX_CASES:
            problem = f"these are {len(self.ids):,} cases, and the limit is {MAX_CASES:,}"
            raise CommandError(problem, Exit.USAGE)

    @contextmanager
    def naming_places(self, sent: Trace | None = None) -> Iterator[None]:
        """Say where a refused id came from. `sent` is a trace that was sent by itself."""
        try:
            yield
        except (ValidationError, RefusedError) as error:
            for problem in problems_of(error):
                if case := self._case_at(problem.field, sent):
                    place = self._places[case]
                    raise CommandError(f"{place}: {problem.message}", Exit.USAGE) from None
            raise

    def _case_at(self, field: str, sent: Trace | None) -> str | None:
        match field.split("."):
            case ["cases", at] if at.isdecimal():
                return self.ids[int(at)]
            case ["traces", which, "calls", at, "case"]:
                return self.traces[int(which)].calls[int(at)].case
            case ["trace", "calls", at, "case"] if sent:
                return sent.calls[int(at)].case
        return None
