"""Settings in TOML, JSON or an env file, and the line of a mistake in them."""

import io
import json
import re
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import product
from pathlib import Path
from typing import Any

from dotenv.parser import parse_stream
from pydantic import ValidationError

from opfarm_cli.exits import CommandError, Exit, RefusedError, problems_of
from opfarm_cli.text_files import read_text
from opfarm_models.messages.accuracy import Standard
from opfarm_models.messages.projects import ProjectSettings

MAX_BYTES = 2**20


class SettingsFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = _text_of(path)
        try:
            self.settings = _parse(self._text)
        except (ValueError, RecursionError) as error:
            raise CommandError(f"{path} is not TOML or JSON: {error}", Exit.USAGE) from None
        if not self.settings:
            raise CommandError(f"{path} holds no settings", Exit.USAGE)

    def line_of(self, field: str) -> int | None:
        """Of a field such as `accuracy.3.rtol`. That of a row is its first key's."""
        path: list[str] = field.split(".")
        with suppress(LookupError, TypeError, ValueError, StopIteration):
            if path[-1].isdecimal():
                row = _at(self.settings, path)
                path = [*path, next(iter(row))] if row and isinstance(row, dict) else path[:-1]
            *parents, key = path
            # Neither parser tells positions, so this key is parsed again with its line in its name.
            wanted = re.compile(rf"""(?<![\w-]){re.escape(key)}(?=["']?\s*(?:[=:]|\]))""")
            lines = enumerate(self._text.split("\n"), 1)
            marked = "\n".join(wanted.sub(rf"\g<0>--{number}", line) for number, line in lines)
            names = (name.rpartition("--") for name in _at(_parse(marked), parents))
            return next(int(number) for name, _, number in names if name == key)
        return None


def read_env_file(path: Path) -> dict[str, str]:
    variables = {}
    for name, value, original, is_wrong in parse_stream(io.StringIO(_text_of(path))):
        if name and name.isascii() and name.isidentifier() and value is not None:
            variables[name] = value
        elif name or is_wrong:  # The line is not shown, since it may hold a secret.
            blank = original.string.removesuffix(original.string.lstrip())
            line = original.line + blank.count("\n")
            raise CommandError(f"{path}, line {line}: it is not NAME=VALUE", Exit.USAGE)
    if not variables:
        raise CommandError(f"{path} holds no settings", Exit.USAGE)
    return variables


def accuracy_file(text: str | None) -> SettingsFile | None:
    """The file that `--accuracy` names, unless it names a standard."""
    if not text or text.strip().lower() in list(Standard):
        return None
    if not (path := Path(text).expanduser()).exists():
        raise CommandError(f"--accuracy: {text!r} is not strict, cann or a file", Exit.USAGE)
    file = SettingsFile(path)
    # A project's whole file will do, so its other settings are left out.
    if not file.settings.get("accuracy"):
        first = file.line_of(next(iter(file.settings))) or 1
        problem = "it has no rows of `accuracy`; in TOML each row starts with [[accuracy]]"
        raise CommandError(f"{path}, line {first}: {problem}", Exit.USAGE)
    if strays := file.settings.keys() - ProjectSettings.model_fields:
        line = file.line_of(min(strays)) or 1
        raise CommandError(
            f"{path}, line {line}: {min(strays)}: there is no such field", Exit.USAGE
        )
    file.settings = {"accuracy": file.settings["accuracy"]}
    return file


@contextmanager
def naming_lines(*files: SettingsFile | None) -> Iterator[None]:
    """Say where a refused field is, if it came from one of these files."""
    try:
        yield
    except (ValidationError, RefusedError) as error:
        for problem, file in product(problems_of(error), filter(None, files)):
            if problem.field.partition(".")[0] in file.settings:
                line = file.line_of(problem.field)
                where = f"{file.path}, line {line}" if line else file.path
                message = f"{where}: {problem.field}: {problem.message}"
                raise CommandError(message, Exit.USAGE) from None
        raise


def _text_of(path: Path) -> str:
    return re.sub(r"\r\n?", "\n", read_text(path, MAX_BYTES))


def _parse(text: str) -> dict[str, Any]:
    settings: dict[str, Any] = (json if text.lstrip()[:1] == "{" else tomllib).loads(text)
    return settings


def _at(settings: Any, path: list[str]) -> Any:
    for part in path:
        settings = settings[int(part) if isinstance(settings, list) else part]
    return settings
