"""`opfarm worker`, and the flags that `opfarm doctor` shares with it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from opfarm_cli.exits import CommandError, Exit
from opfarm_workers.settings import SetupError, WorkerSettings

app = typer.Typer()

Pythons = Annotated[
    list[str] | None,
    typer.Option(
        "--python",
        metavar="[NAME=]PATH",
        help="An environment to run kernels in. Repeat it for several. Default: opfarm's own.",
    ),
]
Runtimes = Annotated[
    list[str] | None,
    typer.Option("--runtime", help="Offer only these runtimes. Default: all that are installed."),
]
Chips = Annotated[
    list[str] | None,
    typer.Option("--chips", help="Use only these chips, as in 0-3,6 or npu2.1; or `none`."),
]
ShareChips = Annotated[
    bool | None, typer.Option("--share-chips", help="Use chips that other processes are using.")
]
HostName = Annotated[
    str | None, typer.Option(help="The name in this host's device ids. Default: the machine's.")
]
DataDir = Annotated[Path | None, typer.Option(help="Where scratch files and builds are kept.")]
RunAs = Annotated[
    str | None, typer.Option(metavar="USER", help="Run kernels and builds as this user.")
]


@app.command()
def worker(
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
    with explaining_setup():
        settings = WorkerSettings.from_flags(
            url=url,
            workers=workers,
            python=python,
            runtime=runtime,
            chips=chips,
            share_chips=share_chips,
            host_name=host_name,
            data_dir=data_dir,
            allow_builds=allow_builds,
            run_as=run_as,
        )
        # Each slot has one core, and a pool of threads would not survive the fork.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        from opfarm_workers.supervisor import serve

        if not serve(settings, embedded=embedded):
            raise CommandError("the farm refused this worker's token", Exit.ERROR)


@contextmanager
def explaining_setup() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise CommandError(str(error), Exit.USAGE) from None
