"""`opfarm history`."""

from itertools import islice
from typing import Annotated

import typer

from opfarm_cli import terminal, times, verdicts
from opfarm_cli.connection import connect
from opfarm_cli.options import AsJson, Filter, Limit
from opfarm_models.messages.results import ResultView
from opfarm_models.messages.timings import TimingView

app = typer.Typer()


@app.command()
def history(
    op: str,
    dtype: Filter = None,
    device: Filter = None,
    runtime: Filter = None,
    mode: Filter = None,
    project: Filter = None,
    branch: Filter = None,
    of_times: Annotated[
        bool, typer.Option("--times", help="Show the times of `opfarm time`.")
    ] = False,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Show an op's results or times, newest first."""
    cell = {"op": op, "dtype": dtype, "device": device, "runtime": runtime, "mode": mode}
    wanted = {**cell, "project": project, "branch": branch}
    with connect() as client:
        if of_times:
            show = terminal.print_json if as_json else times.show_history
            show(list(islice(client.items(TimingView, "/timings", **wanted), limit)))
            return
        results = list(islice(client.items(ResultView, "/history", **wanted), limit))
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
