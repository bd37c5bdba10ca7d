"""Running the API and the dashboard in a thread."""

import gc
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from alembic.util import CommandError as MigrationError
from sqlalchemy.exc import ArgumentError, DatabaseError

from opfarm_api.app import create_app
from opfarm_api.core import tokens
from opfarm_api.core.farm import Farm
from opfarm_api.core.secret_store import SecretKeyError
from opfarm_api.core.settings import Settings
from opfarm_cli import local_farms
from opfarm_cli.exits import CommandError, Exit
from opfarm_dashboard.app import add_dashboard
from opfarm_models.db_copy import CopyError
from opfarm_models.messages.tokens import Role
from opfarm_models.queries.tokens import FOLDER_PRESET
from opfarm_models.secret_files import TOKEN_FILE


def settings_for(data_dir: Path | None) -> Settings:
    return Settings(data_dir=data_dir) if data_dir else Settings()


@contextmanager
def explaining_database() -> Iterator[None]:
    try:
        yield
    except ArgumentError:
        raise CommandError("OPFARM_DATABASE_URL is not a URL of a database", Exit.USAGE) from None
    except (ValueError, CopyError, SecretKeyError) as error:
        raise CommandError(str(error), Exit.USAGE) from None
    except DatabaseError as error:
        raise CommandError(f"can't use the database: {error.orig}") from None
    except MigrationError as error:
        raise CommandError(f"the database was written by a newer opfarm: {error}") from None


def open_farm(data_dir: Path | None) -> Farm:
    """With its migrations applied and its preset tokens stored."""
    settings = settings_for(data_dir)
    with explaining_database():
        farm = Farm(settings)
        _store_presets(farm)
    return farm


def _store_presets(farm: Farm) -> None:
    settings = farm.settings
    presets = {
        "OPFARM_TOKEN": (Role.ADMIN, settings.token),
        "OPFARM_WORKER_TOKEN": (Role.WORKER, settings.worker_token),
    }
    name = FOLDER_PRESET + socket.gethostname()
    with farm.writing() as session:
        while not tokens.preset(
            session, name, Role.ADMIN, local_farms.admin_token(settings.data_dir)
        ):
            (settings.data_dir / TOKEN_FILE).unlink()  # It was revoked: make another.
        for variable, (role, secret) in presets.items():
            if secret and not tokens.preset(session, variable, role, secret.get_secret_value()):
                raise CommandError(f"the token in {variable} was revoked; set another", Exit.USAGE)


def admit_worker(farm: Farm, secret: str) -> None:
    with farm.writing() as session:
        tokens.preset(session, f"worker on {socket.gethostname()}", Role.WORKER, secret)


@contextmanager
def serving(farm: Farm, listener: socket.socket) -> Iterator[threading.Thread]:
    app = create_app(farm)
    add_dashboard(app)
    # With the defaults, two thirds of reading a large job go into looking for cycles.
    gc.freeze()
    gc.set_threshold(20_000)
    config = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="server", daemon=True)
    thread.start()
    try:
        yield thread
    finally:
        server.should_exit = True
        thread.join(timeout=10)
        farm.database.close()
