"""`opfarm import`."""

import json
import sys
from datetime import datetime
from http import HTTPStatus
from pathlib import Path
from typing import Annotated

import typer

from opfarm_cli import terminal
from opfarm_cli.client import Client
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import AsJson, spec_from
from opfarm_models.messages.base import storable
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.suites import ImportSpec

app = typer.Typer()


@app.command()
def import_junit(
    context: typer.Context,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", exists=True, dir_okay=False)],
    runtime: Annotated[str, typer.Option(help="Such as paddle.")],
    device: Annotated[str, typer.Option(help="A kind (npu), or a model that the farm has.")],
    model: Annotated[str | None, typer.Option(help="Such as Ascend910B3.")] = None,
    environment: Annotated[str | None, typer.Option(help="Default: default.")] = None,
    project: Annotated[str | None, typer.Option(help="The project. Default: default.")] = None,
    branch: Annotated[
        str | None, typer.Option(help="The branch whose history the results join.")
    ] = None,
    commit: Annotated[str | None, typer.Option(help="The commit that was tested.")] = None,
    pull_request: Annotated[
        int | None, typer.Option(help="Its number. The results then join no branch.")
    ] = None,
    ran_at: Annotated[
        str | None, typer.Option(help="As 2026-01-31T09:30+08:00. Default: the file's timestamp.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Add JUnit XML from runs made elsewhere to the history. Each file becomes a job.

    Exit status: 0 if every file is in the history, whatever its tests found; 2 if one is refused.
    """
    spec = spec_from(ImportSpec, context.params | {"ran_at": ran_at and _timestamp(ran_at)})
    with connect() as client:
        client.request("GET", "/projects")  # Only a farm that has answered is waited for.
        jobs = [_send(client, spec, path, quietly=as_json) for path in files]
    if as_json:
        print(json.dumps([job.model_dump(mode="json") for job in jobs if job], indent=2))
    if None in jobs:
        raise typer.Exit(Exit.USAGE)


def _send(client: Client, spec: ImportSpec, path: Path, *, quietly: bool) -> JobView | None:
    """None if the farm refuses the file, which does not keep the others out."""
    name = " ".join(str(storable(path.name)).split())
    query = spec.model_dump(mode="json", exclude_none=True) | {"name": name}
    try:
        response = client.request("POST", "/imports", file=path, params=query, repeatable=True)
    except CommandError as error:
        if error.status is not Exit.USAGE:
            raise
        print(f"opfarm: {path}: {error}", file=sys.stderr)
        return None
    job = JobView.model_validate_json(response.content)
    if not quietly:
        is_new = response.status_code == HTTPStatus.CREATED
        terminal.say(f"{path}: {'imported' if is_new else 'already imported'} as job {job.id}")
        terminal.say(f"  {job.totals}")
        terminal.say(f"  {job.conclusion or job.state}: {job.reason}".removesuffix(": "))
    return job


def _timestamp(text: str) -> datetime:
    """A time with no zone is this machine's."""
    try:
        return datetime.fromisoformat(text.strip()).astimezone()
    except ValueError:
        raise CommandError("--ran-at must look like 2026-01-31T09:30+08:00", Exit.USAGE) from None
