"""`opfarm worker`."""

import os
from typing import Annotated

import typer

from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import Chips, DataDir, HostName, Pythons, RunAs, Runtimes, ShareChips
from opfarm_workers.settings import WorkerSettings

app = typer.Typer()


@app.command()
def worker(
    context: typer.Context,
    url: Annotated[str | None, typer.Option(help="The farm's server.")] = None,
    workers: Annotated[
        int | None, typer.Option(help="How many CPU slots to run beside the chips. Default: 1.")
    ] = None,
    python: Pythons = None,
    runtime: Runtimes = None,
    chips: Chips = None,
    share_chips: ShareChips = None,
    host_name: HostName = None,
    data_dir: DataDir = None,
    allow_builds: Annotated[
        bool | None, typer.Option("--allow-builds", help="Install and run the code that jobs name.")
    ] = None,
    run_as: RunAs = None,
    embedded: Annotated[bool, typer.Option("--embedded", hidden=True)] = False,
) -> None:
    """Serve this host's devices to a farm. Needs OPFARM_TOKEN and OPFARM_BROKER_URL."""
    settings = WorkerSettings.from_flags(**context.params)
    # Each slot has one core, and a pool of threads would not survive the fork.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from opfarm_workers.supervisor import serve

    if not serve(settings, embedded=embedded):
        raise CommandError("the farm refused this worker's token", Exit.ERROR)
