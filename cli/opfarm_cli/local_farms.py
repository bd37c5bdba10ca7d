"""How the CLI finds a farm on its own machine, and that farm's admin token."""

import fcntl
import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from opfarm_models.paths import default_data_dir
from opfarm_models.secret_files import TOKEN_FILE, read_or_create


@dataclass(frozen=True)
class LocalFarm:
    url: str
    data_dir: str

    @property
    def token(self) -> str | None:
        try:
            return Path(self.data_dir, TOKEN_FILE).read_text().strip()
        except OSError:
            return None


def admin_token(data_dir: Path) -> str:
    """The folder's token, made on first use."""
    return read_or_create(data_dir / TOKEN_FILE, f"opfarm_{secrets.token_urlsafe(32)}")


@contextmanager
def announced(farm: LocalFarm) -> Iterator[None]:
    """Keep a note in the farm's folder and in the default one. Its lock shows that it is true."""
    with ExitStack() as held:
        for folder in {Path(farm.data_dir), default_data_dir()}:
            with suppress(OSError):  # A container may have no home.
                (folder / "running").mkdir(parents=True, exist_ok=True)
                path = folder / "running" / f"{urlsplit(farm.url).port}.json"
                note = held.enter_context(path.open("w"))
                held.callback(path.unlink, missing_ok=True)
                print(json.dumps(asdict(farm)), file=note, flush=True)
                fcntl.flock(note, fcntl.LOCK_EX)
        yield


def running(folder: Path) -> list[LocalFarm]:
    """The live farms noted in this folder, its own first."""
    farms = []
    for path in sorted(folder.glob("running/*.json")):
        with suppress(OSError, ValueError), path.open() as note:
            try:
                fcntl.flock(note, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                farms.append(LocalFarm(**json.load(note)))
    return sorted(farms, key=lambda farm: Path(farm.data_dir) != folder)
