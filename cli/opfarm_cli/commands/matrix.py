"""`opfarm matrix`."""

import typer

from opfarm_cli import terminal, verdicts
from opfarm_cli.connection import connect
from opfarm_cli.options import AsJson, Filter
from opfarm_models.messages.results import MatrixEntry

app = typer.Typer()


@app.command()
def matrix(
    project: Filter = None,
    branch: Filter = None,
    device: Filter = None,
    runtime: Filter = None,
    mode: Filter = None,
    as_json: AsJson = False,
) -> None:
    """Show the latest verdicts, by op and dtype."""
    wanted = {"project": project, "branch": branch, "device": device, "runtime": runtime}
    with connect() as client:
        entries = list(client.items(MatrixEntry, "/matrix", mode=mode, **wanted))
    if as_json:
        terminal.print_json(entries)
    elif entries:
        verdicts.show_matrix(entries)
    else:
        print("Nothing has run there yet. Try `opfarm run rsqrt`.")
