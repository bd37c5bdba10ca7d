"""`opfarm device`."""

from urllib.parse import quote

import typer

from opfarm_cli import terminal
from opfarm_cli.connection import connect
from opfarm_cli.options import AsJson
from opfarm_models.messages.inventory import DeviceView

app = typer.Typer(no_args_is_help=True, help="List, drain, resume or forget devices.")


@app.command("list")
def list_devices(as_json: AsJson = False) -> None:
    """List each device, its health and the job that it is running."""
    with connect() as client:
        fields = ("id", "kind", "model", "health", "job", "queue_depth", "reason")
        terminal.listing(client.items(DeviceView, "/devices"), fields, as_json=as_json)


@app.command()
def drain(device: str) -> None:
    """Let a device finish its shard, and give it no more."""
    _request("POST", device, "/drain")


@app.command()
def resume(device: str) -> None:
    """Undo a drain."""
    _request("POST", device, "/resume")


@app.command()
def forget(device: str) -> None:
    """Take a retired device off the list. Its results stay."""
    _request("DELETE", device)


def _request(method: str, device: str, action: str = "") -> None:
    with connect() as client:
        client.request(method, f"/devices/{quote(device, safe='')}{action}")
