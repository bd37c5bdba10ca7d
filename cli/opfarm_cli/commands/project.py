"""`opfarm project`."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from opfarm_cli import terminal
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.terminal import AsJson
from opfarm_models.messages.projects import ProjectRef, ProjectSettings, ProjectView

app = typer.Typer(no_args_is_help=True, help="Show or change a project's settings.")

_MAX_FILE_BYTES = 2**20


@app.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """Those with settings or with jobs."""
    with connect() as client:
        terminal.listing(client.items(ProjectRef, "/projects"), ["name"], as_json=as_json)


@app.command()
def show(name: str) -> None:
    """Print its settings, as JSON that `set --file` reads."""
    with connect() as client:
        print(client.get(ProjectView, path_of(name)).settings.model_dump_json(indent=2))


@app.command("set")
def set_project(
    name: str,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Settings, in TOML or JSON.")
    ] = None,
    repository: Annotated[str | None, typer.Option(help="Its git URL.")] = None,
    default_branch: str | None = None,
    build_command: Annotated[str | None, typer.Option(help="Fills $OPFARM_OUTPUT.")] = None,
    index: Annotated[list[str] | None, typer.Option(help="An index that builds may use.")] = None,
    require: Annotated[list[str] | None, typer.Option(help="Cells that must pass.")] = None,
) -> None:
    """Change the settings that are given, and keep the others."""
    flags = {
        "repository": repository,
        "default_branch": default_branch,
        "build_command": build_command,
        "indexes": index,
        "require": require,
    }
    changes = (_read(file) if file else {}) | {k: v for k, v in flags.items() if v is not None}
    with connect() as client:
        current = client.get(ProjectView, path_of(name)).settings
        settings = ProjectSettings.model_validate(current.model_dump() | changes)
        client.send(ProjectView, "PUT", path_of(name), settings)


def path_of(project: str) -> str:
    return f"/projects/{quote(project, safe='')}"


def _read(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise CommandError(f"{path} is over {_MAX_FILE_BYTES:,} bytes", Exit.USAGE)
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
        settings: dict[str, Any] = (json if text.lstrip()[:1] == "{" else tomllib).loads(text)
    except (ValueError, RecursionError) as error:
        raise CommandError(f"{path} is not TOML or JSON: {error}", Exit.USAGE) from None
    return settings
