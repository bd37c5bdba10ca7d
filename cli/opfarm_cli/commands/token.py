"""`opfarm token`."""

from typing import Annotated

import typer

from opfarm_cli import terminal
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import AsJson
from opfarm_models.messages.tokens import NewToken, TokenSpec, TokenView

app = typer.Typer(no_args_is_help=True, help="Create, list or revoke tokens. For admins.")


@app.command()
def create(
    name: Annotated[
        str | None, typer.Argument(help="Shown on its jobs. Default: the role.")
    ] = None,
    role: Annotated[str, typer.Option(help="admin, submitter or worker.")] = "submitter",
    right: Annotated[
        list[str] | None,
        typer.Option(help="builds: run code on hosts. branches: write a branch's history."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print a new token. The farm keeps only its hash."""
    spec = TokenSpec.model_validate({"name": name or role, "role": role, "rights": right or []})
    with connect() as client:
        token = client.send(NewToken, "POST", "/tokens", spec)
    print(token.model_dump_json(indent=2) if as_json else token.token)


@app.command("list")
def list_tokens(as_json: AsJson = False) -> None:
    """List every token, without its secret."""
    with connect() as client:
        fields = ("id", "name", "role", "rights", "created_at", "revoked_at")
        terminal.listing(client.items(TokenView, "/tokens"), fields, as_json=as_json)


@app.command()
def revoke(token: Annotated[str, typer.Argument(help="Its id, or its name.")]) -> None:
    """Make a token stop working at once."""
    with connect() as client:
        live = [t for t in client.items(TokenView, "/tokens") if not t.revoked_at]
        ids = [t.id for t in live if str(t.id) == token] or [t.id for t in live if t.name == token]
        if len(ids) != 1:
            problem = f"{len(ids)} live tokens have that id or name; see `opfarm token list`"
            raise CommandError(problem, Exit.USAGE)
        client.request("DELETE", f"/tokens/{ids[0]}")
    print(f"Token {ids[0]} is revoked.")
