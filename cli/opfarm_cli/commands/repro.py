"""`opfarm repro`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from opfarm_cli.connection import connect

app = typer.Typer()


@app.command()
def repro(
    failure: Annotated[int, typer.Argument(help="The number shown with the failure.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", dir_okay=False, help="Write it here.")
    ] = None,
) -> None:
    """Print a script that needs only numpy and the framework, and fails while the bug is there."""
    with connect() as client:
        script = client.request("GET", f"/failures/{failure}/script").content
    if output:
        output.write_bytes(script)
    else:
        sys.stdout.buffer.write(script)
