"""A backup is a data folder of its own: a SQLite database, and the uploaded files."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from opfarm_api.core.settings import ARTIFACTS, Settings
from opfarm_models.database import DATABASE_FILE, Database, sqlite_in
from opfarm_models.db_copy import CopyError, copy_database


def back_up(settings: Settings, folder: Path) -> int:
    """The folder appears only once it is whole. Returns the rows in it."""
    if folder.exists():
        raise CopyError(f"{folder} exists; name a new folder")
    if not settings.database_url and not (settings.data_dir / DATABASE_FILE).exists():
        raise CopyError(f"there is no farm in {settings.data_dir}")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "backup")
        draft.mkdir(mode=0o700)
        with (
            closing(Database(settings.database)) as live,
            closing(Database(sqlite_in(draft))) as copy,
        ):
            rows = copy_database(live, copy)
        _copy_artifacts(settings.data_dir, draft)
        draft.rename(folder)
    return rows


def restore(settings: Settings, folder: Path) -> int:
    if not (folder / DATABASE_FILE).is_file():
        raise CopyError(f"{folder} is not a backup: it has no {DATABASE_FILE}")
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=settings.data_dir) as scratch:
        # An older release's backup needs migrating, and must itself stay as it is.
        for file in folder.glob(f"{DATABASE_FILE}*"):
            shutil.copyfile(file, Path(scratch, file.name))
        kept, live = Database(sqlite_in(Path(scratch))), Database(settings.database)
        with closing(kept), closing(live):
            kept.migrate()
            rows = copy_database(kept, live)
    _copy_artifacts(folder, settings.data_dir)
    return rows


def _copy_artifacts(source: Path, target: Path) -> None:
    (target / ARTIFACTS).mkdir(exist_ok=True)
    for file in (source / ARTIFACTS).glob("*"):
        if file.is_file():  # A folder is an upload under way.
            shutil.copyfile(file, target / ARTIFACTS / file.name)
