"""`opfarm ops`."""

from typing import Annotated

import typer
from pydantic_core import to_json

from opfarm_cli import terminal
from opfarm_cli.connection import connect
from opfarm_cli.options import AsJson
from opfarm_cli.terminal import say
from opfarm_models.messages.inventory import KernelCoverage, OpView

app = typer.Typer()


@app.command()
def ops(
    uncovered: Annotated[
        bool, typer.Option("--uncovered", help="Name each kernel that has not been run.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """List the catalog, and the kernels registered on each device model that no case has run."""
    with connect(worker_flags=[] if uncovered else None) as client:
        catalog = list(client.items(OpView, "/ops"))
        coverage = list(client.items(KernelCoverage, "/kernels"))
    if as_json:
        print(to_json({"ops": catalog, "kernels": coverage}, indent=2).decode())
        return
    if not uncovered:
        fields = ("name", "family", "differentiable", "runtimes", "aliases")
        terminal.listing(catalog, fields, as_json=False)
        say(f"\n{len(catalog)} ops.")
    for entry in coverage:
        where = f"{entry.runtime} on {entry.device_model} ({entry.environment})"
        names = f": {', '.join(entry.uncovered)}" if uncovered else "; --uncovered names them"
        say(f"{where}: no case has run {len(entry.uncovered)} of {entry.registered} kernels{names}")
