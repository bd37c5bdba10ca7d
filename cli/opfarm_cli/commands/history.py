"""`opfarm history`."""

from itertools import islice
from typing import Annotated

import typer

from opfarm_cli import terminal, verdicts
from opfarm_cli.connection import connect
from opfarm_cli.options import AsJson
from opfarm_models.messages.results import ResultView

app = typer.Typer()


@app.command()
def history(
    op: str,
    dtype: str | None = None,
    device: str | None = None,
    runtime: str | None = None,
    mode: str | None = None,
    project: str | None = None,
    branch: str | None = None,
    limit: Annotated[int, typer.Option(min=1)] = 50,
    as_json: AsJson = False,
) -> None:
    """Show an op's results, newest first."""
    cell = {"op": op, "dtype": dtype, "device": device, "runtime": runtime, "mode": mode}
    with connect() as client:
        found = client.items(ResultView, "/history", project=project, branch=branch, **cell)
        results = list(islice(found, limit))
    if as_json:
        terminal.print_json(results)
        return
    terminal.table(
        ("ran at", "job", "commit", "cell", "verdict", "needed"),
        (
            (r.ran_at, r.job, (r.commit or "")[:10], r.label, verdicts.styled(r.verdict), r.needed)
            for r in results
        ),
    )
