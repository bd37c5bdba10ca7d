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
            self.traces += file.traces
        self.ids = list(self._places)
        if len(self.ids) > MAX_CASES:
            problem = f"these are {len(self.ids):,} cases, and the limit is {MAX_CASES:,}"
            raise CommandError(problem, Exit.USAGE)

    @contextmanager
    def naming_places(self) -> Iterator[None]:
        """Say where a refused id came from."""
        try:
            yield
        except (ValidationError, RefusedError) as error:
            for problem in problems_of(error):
                field, _, at = problem.field.partition(".")
                if field == "cases" and at.isdecimal():
                    place = self._places[self.ids[int(at)]]
                    raise CommandError(f"{place}: {problem.message}", Exit.USAGE) from None
            raise
