"""Case ids from the command line and from files, and the place of a mistake among them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from opfarm_cli.exits import CommandError, Exit, RefusedError, problems_of
from opfarm_models.messages.jobs import MAX_CASES
from opfarm_models.text_files import BadFileError, decode

MAX_BYTES = 2**21


class CaseIds:
    """A file has one id a line. Blank lines, and lines that start with `#`, are skipped."""

    def __init__(self, typed: Sequence[str] | None, files: Sequence[Path] | None) -> None:
        self._places = {text: f"case {at}" for at, text in enumerate(typed or [], 1)}
        for path in files or []:
            for number, text in _lines_of(path):
                self._places.setdefault(text, f"{path}, line {number}")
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


def _lines_of(path: Path) -> list[tuple[int, str]]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise CommandError(f"{path} is over {MAX_BYTES:,} bytes", Exit.USAGE)
    try:
        lines = enumerate(map(str.strip, decode(data).splitlines()), 1)
    except BadFileError as error:
        raise CommandError(f"{path}: {error}", Exit.USAGE) from None
    # An empty list would mean every case.
    if not (found := [(number, text) for number, text in lines if text and text[0] != "#"]):
        raise CommandError(f"{path} holds no case id", Exit.USAGE)
    return found
