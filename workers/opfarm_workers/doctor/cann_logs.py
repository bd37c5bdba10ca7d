"""CANN's own log, the plog. It often holds the cause behind a bare error code."""

import os
from contextlib import suppress
from pathlib import Path

FOLDER_VARIABLE = "ASCEND_PROCESS_LOG_PATH"

_FILES = 4
_TAIL_BYTES = 12_000


def usual_folder() -> Path:
    if named := os.environ.get(FOLDER_VARIABLE):
        return Path(named)
    return Path(os.environ.get("ASCEND_WORK_PATH") or os.path.expandvars("$HOME/ascend")) / "log"


def tails(folder: Path) -> str:
    """The end of the newest files. Empty if there are none."""
    found = []
    with suppress(OSError):
        for file in folder.rglob("plog-*.log"):
            with suppress(OSError):
                # A link could show a file that the runners' user may not read.
                if file.is_file() and not file.is_symlink() and (text := _tail(file)):
                    found.append((file.stat().st_mtime, f"--- {file.relative_to(folder)}\n{text}"))
    return "\n".join(text for _, text in sorted(found)[-_FILES:])


def _tail(file: Path) -> str:
    with file.open("rb") as log:
        if log.seek(max(0, file.stat().st_size - _TAIL_BYTES)):
            log.readline()  # Half a line could hold half a secret, which would not be masked.
        return log.read(_TAIL_BYTES).decode(errors="replace").strip()
