"""`opfarm known`."""

from pathlib import Path
from typing import Annotated

import typer

from opfarm_cli import disable_lists, terminal
from opfarm_cli.connection import connect
from opfarm_cli.options import AsJson, Filter
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.jobs import DEFAULT_PROJECT
from opfarm_models.messages.known_failures import DisableList, KnownFailureSpec, KnownFailureView
from opfarm_models.messages.patterns import ANY

app = typer.Typer(
    no_args_is_help=True,
    help="Keep the list of known failures, which still run but don't fail a job.",
)

Reason = Annotated[str, typer.Option(help="Why it is let through.")]
Link = Annotated[str | None, typer.Option(help="Where it is tracked.")]
Project = Annotated[str, typer.Option(help="The project whose list it is.")]
Expires = Annotated[
    str | None, typer.Option(metavar="YYYY-MM-DD", help="Its last day. Default: in 90 days.")
]


@app.command()
def add(
    pattern: Annotated[str, typer.Argument(help="As rsqrt:fp16, or op=conv*,device=npu.")],
    reason: Reason,
    cause: Annotated[str, typer.Option(help="Only failures whose cause matches this glob.")] = "*",
    job: Annotated[int | None, typer.Option(help="The job whose failures it is for.")] = None,
    link: Link = None,
    expires: Expires = None,
    project: Project = DEFAULT_PROJECT,
) -> None:
    """Let through the failures that these cells have now."""
    fields = {"pattern": pattern, "cause": cause, "reason": reason, "link": link, "job": job}
    spec = KnownFailureSpec.model_validate({**fields, "expires": expires, "project": project})
    with connect() as client:
        entry = client.send(KnownFailureView, "POST", "/known-failures", spec)
    terminal.say(f"Known failure {entry.id} covers {entry.pattern} until {entry.expires}.")
    terminal.say(_scope(entry))


@app.command()
def narrow(
    entries: Annotated[
        list[int] | None, typer.Argument(metavar="ID...", show_default=False)
    ] = None,
    project: Project = DEFAULT_PROJECT,
) -> None:
    """Limit entries to the main line's failures of today. Default: all that have no limit."""
    with connect() as client:
        listed = client.items(KnownFailureView, "/known-failures", project=project)
        if not (chosen := entries or [entry.id for entry in listed if entry.causes is None]):
            terminal.say(f"Every known failure of {project} has a limit already.")
        for entry_id in chosen:
            entry = client.send(
                KnownFailureView, "POST", f"/known-failures/{entry_id}/narrow", None
            )
            terminal.say(f"Known failure {entry.id} ({entry.pattern}): {_scope(entry)}")


def _scope(entry: KnownFailureView) -> str:
    if not entry.causes and entry.cause != ANY:
        return (
            f"Nothing there has the cause {entry.cause!r} yet, so it is for any failure that has."
        )
    if not entry.causes:
        return "Nothing there has failed yet, so it is for the main line's first failures."
    return f"It is for: {'; '.join(entry.causes)}."


@app.command("import")
def import_list(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="One name a line.")],
    device: Annotated[str, typer.Option(help="A kind, a model or a glob.")] = "*",
    reason: Reason = "it was on a disable list",
    link: Link = None,
    expires: Expires = None,
    project: Project = DEFAULT_PROJECT,
) -> None:
    """Turn a list of disabled tests into known failures."""
    if not (tests := disable_lists.read(file)):
        terminal.say(f"Added 0 known failures; {file} names no test.")
        return
    fields = {"tests": tests, "device": device, "reason": reason, "link": link}
    listed = DisableList.model_validate({**fields, "expires": expires, "project": project})
    with connect() as client:
        body = listed.model_dump(mode="json")
        added = client.request("POST", "/known-failures/import", json=body, repeatable=True).json()
    had = len(listed.tests) - len(added)
    terminal.say(f"Added {counted(len(added), 'known failure')}; {had} had one already.")


@app.command("list")
def list_known(project: Filter = None, as_json: AsJson = False) -> None:
    """List the entries. `passed in` names a job in which all of an entry's cells passed."""
    with connect() as client:
        entries = client.items(KnownFailureView, "/known-failures", project=project)
        fields = (
            *("id", "project", "pattern", "expires", "expired"),
            *("passed_in", "reason", "link", "causes"),
        )
        terminal.listing(entries, fields, as_json=as_json)


@app.command()
def remove(entry: int) -> None:
    """Remove an entry, so that its failures count again."""
    with connect() as client:
        client.request("DELETE", f"/known-failures/{entry}")
