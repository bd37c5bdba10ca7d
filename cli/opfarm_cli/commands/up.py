"""`opfarm up`."""

import logging
from typing import Annotated

import typer

from opfarm_cli.embedded import embedded_farm
from opfarm_cli.logs import log_to_stderr
from opfarm_cli.options import FarmFolder, ListenAddress, Port, Pythons, Runtimes
from opfarm_cli.sockets import DEFAULT_HOST, DEFAULT_PORT, until_stopped

app = typer.Typer()


@app.command()
def up(
    host: ListenAddress = DEFAULT_HOST,
    port: Port = DEFAULT_PORT,
    data_dir: FarmFolder = None,
    workers: Annotated[
        int | None, typer.Option(min=0, help="CPU slots. Default: one for each core, up to 4.")
    ] = None,
    python: Pythons = None,
    runtime: Runtimes = None,
) -> None:
    """Run a whole farm here: API, dashboard, SQLite, and a worker for this host's devices."""
    flags = [
        *([] if workers is None else [f"--workers={workers}"]),
        *(f"--python={value}" for value in python or []),
        *(f"--runtime={value}" for value in runtime or []),
    ]
    log_to_stderr(logging.INFO)
    with until_stopped(), embedded_farm(data_dir, worker_flags=flags, address=(host, port)) as farm:
        farm.serve_forever()
