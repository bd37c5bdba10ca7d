"""`opfarm backup`."""

from pathlib import Path
from typing import Annotated

import typer

from opfarm_api.admin import backups
from opfarm_cli import local_farms
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import FarmFolder
from opfarm_cli.server_thread import explaining_database, settings_for

app = typer.Typer(
    no_args_is_help=True,
    help="Back up or restore a farm. Run it on the server's machine, with the server's settings.",
)

Folder = Annotated[Path, typer.Argument(help="The backup's folder.")]


@app.command()
def create(folder: Folder, data_dir: FarmFolder = None) -> None:
    """Copy the database and the uploaded files into a new folder. The farm may keep running."""
    settings = settings_for(data_dir)
    running = [Path(farm.data_dir) for farm in local_farms.running(settings.data_dir)]
    if not data_dir and running and settings.data_dir not in running:
        problem = f"the farm that runs here is in {running[0]}, not in {settings.data_dir}"
        raise CommandError(f"{problem}; name the one to back up with --data-dir", Exit.USAGE)
    with explaining_database():
        print(f"{backups.back_up(settings, folder.absolute()):,} rows are in {folder}.")
    database = "OPFARM_DATABASE_URL" if settings.database_url else "its SQLite database"
    print(f"They are from the farm in {settings.data_dir}, with {database}.")
    if settings.secret_key:
        print("The backup does not hold OPFARM_SECRET_KEY, which restoring its secrets needs.")


@app.command()
def restore(folder: Folder, data_dir: FarmFolder = None) -> None:
    """Fill an empty database, SQLite or PostgreSQL, before a server starts on it."""
    settings = settings_for(data_dir)
    with explaining_database():
        print(f"{backups.restore(settings, folder):,} rows are restored.")
