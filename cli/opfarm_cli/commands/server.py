"""`opfarm server`."""

import logging
import resource

import typer

from opfarm_cli import local_farms
from opfarm_cli.exits import CommandError
from opfarm_cli.logs import log_to_stderr
from opfarm_cli.options import FarmFolder, ListenAddress, Port
from opfarm_cli.sockets import DEFAULT_HOST, DEFAULT_PORT, listen, until_stopped, url_of

app = typer.Typer()


@app.command()
def server(
    host: ListenAddress = DEFAULT_HOST, port: Port = DEFAULT_PORT, data_dir: FarmFolder = None
) -> None:
    """Run the API and the dashboard, on OPFARM_DATABASE_URL and OPFARM_BROKER_URL."""
    from opfarm_cli.server_thread import open_farm, serving

    log_to_stderr(logging.INFO)
    # Each device keeps up to two connections, and the usual soft limit is 1,024 files.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    farm = open_farm(data_dir)
    with until_stopped(), listen(host, port) as listener:
        note = local_farms.LocalFarm(url_of(listener), str(farm.settings.data_dir))
        with local_farms.announced(note), serving(farm, listener) as thread:
            print(f"opfarm is serving at {note.url}", flush=True)
            thread.join()
            raise CommandError("the server stopped; its log says why")
