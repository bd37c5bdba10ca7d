"""Reading a text file that the user names, up to a limit on its size."""

from pathlib import Path

from opfarm_cli.exits import CommandError, Exit
from opfarm_models.text_files import BadFileError, decode


def read_text(path: Path, max_bytes: int) -> str:
    with path.open("rb") as file:  # It may be a pipe, whose size shows only as it is read.
        data = file.read(max_bytes + 1)
    if len(data) > max_bytes:
        raise CommandError(f"{path} is over {max_bytes:,} bytes", Exit.USAGE)
    try:
        return decode(data)
    except BadFileError as error:
        raise CommandError(f"{path}: {error}", Exit.USAGE) from None
