"""The secrets that a server makes for itself, each in a file of its data folder."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

TOKEN_FILE = "admin.token"
KEY_FILE = "secret.key"


def read_or_create(path: Path, new_value: str) -> str:
    """Only its owner can read the file. Replicas that race for it end up with the same."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            print(new_value, file=draft, flush=True)
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
