"""A backup is a data folder of its own: a SQLite database, the uploaded files and the key file."""

import shutil
import tempfile
from contextlib import closing
from pathlib import Path

from opfarm_api.core.secret_store import SecretStore
from opfarm_api.core.settings import ARTIFACTS, DATABASE_ELSEWHERE, Settings
from opfarm_api.core.tokens import digest_of
from opfarm_models.database import DATABASE_FILE, Database, DatabaseError, sqlite_in
from opfarm_models.db_copy import CopyError, copy_database, holds_a_farm, require_empty
from opfarm_models.queries import tokens
from opfarm_models.secret_files import TOKEN_FILE


def back_up(settings: Settings, folder: Path) -> int:
    """The folder appears only once it is whole. Returns the rows in it."""
    if folder.exists():
        raise CopyError(f"{folder} exists; name a new folder")
    if not settings.database_url and (settings.data_dir / DATABASE_ELSEWHERE).exists():
        raise CopyError(
            f"the farm in {settings.data_dir} last ran with OPFARM_DATABASE_URL; "
            "set that variable as the server has it"
        )
    signs = (TOKEN_FILE, ARTIFACTS) if settings.database_url else (DATABASE_FILE,)
    if not any((settings.data_dir / name).exists() for name in signs):
        raise CopyError(f"there is no farm in {settings.data_dir}; see --data-dir")
    secrets = SecretStore(settings.data_dir, settings.secret_key)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "backup")
        draft.mkdir(mode=0o700)
        with (
            closing(Database(settings.database)) as live,
            closing(Database(sqlite_in(draft))) as copy,
        ):
            rows = copy_database(live, copy)
            _require_same_farm(settings.data_dir, copy)
            with copy.writing() as session:
                secrets.require_key(session)
                tokens.detach_from_folders(session)
        if not settings.secret_key and secrets.key_file.exists():
            shutil.copy(secrets.key_file, draft)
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
            _require_backup(folder, kept)
            with live.reading() as session:
                require_empty(session.connection())
            kept.migrate()
            _prepare_for(settings, kept, SecretStore(folder, None))
            # The files go first, so that a restore that fails can be run again.
            _copy_artifacts(folder, settings.data_dir)
            return copy_database(kept, live)


def _require_backup(folder: Path, kept: Database) -> None:
    try:
        if not holds_a_farm(kept):
            raise CopyError(f"{folder} is not a backup: its {DATABASE_FILE} holds no farm")
    except DatabaseError as error:
        raise CopyError(f"the backup's {folder / DATABASE_FILE} is damaged: {error.orig}") from None


def _require_same_farm(data_dir: Path, database: Database) -> None:
    file = data_dir / TOKEN_FILE
    with database.reading() as session:
        if file.exists() and not tokens.was_stored(session, digest_of(file.read_text())):
            raise CopyError(
                f"{data_dir} belongs to another farm: the database does not know its {TOKEN_FILE}; "
                "give the server's own --data-dir and OPFARM_DATABASE_URL"
            )


def _prepare_for(settings: Settings, kept: Database, backed_up: SecretStore) -> None:
    SecretStore(settings.data_dir, settings.secret_key).adopt(
        kept,
        drop_unreadable=settings.drop_unreadable_secrets,
        source=backed_up if backed_up.key_file.exists() else None,
    )
    with kept.writing() as session:
        tokens.detach_from_folders(session)


def _copy_artifacts(source: Path, target: Path) -> None:
    """A file is named for its hash, so it appears only once it is whole."""
    (target / ARTIFACTS).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target / ARTIFACTS) as scratch:
        for file in (source / ARTIFACTS).glob("*"):
            if file.is_file():  # A folder is an upload under way.
                whole = shutil.copyfile(file, Path(scratch, file.name))
                whole.replace(target / ARTIFACTS / file.name)
