"""`opfarm project`."""

import json
import sys
from getpass import getpass
from itertools import islice
from pathlib import Path
from typing import Annotated
from urllib.parse import quote

import typer

from opfarm_cli import finds, terminal, trace_reports
from opfarm_cli.case_files import CaseIds
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import AsJson, CaseFiles, Limit
from opfarm_cli.settings_files import MAX_BYTES, SettingsFile, accuracy_file, naming_lines
from opfarm_models.messages.filters import MAX_PAGE
from opfarm_models.messages.forges import SecretName, TriggerRequest, TriggerView
from opfarm_models.messages.kept_cases import KeptCaseView
from opfarm_models.messages.projects import ProjectRef, ProjectSettings, ProjectView
from opfarm_models.messages.traces import KeptTraceView

app = typer.Typer(no_args_is_help=True, help="Show or change a project's settings and kept cases.")


@app.command("list")
def list_projects(as_json: AsJson = False) -> None:
    """List the projects that have settings or jobs."""
    with connect() as client:
        terminal.listing(client.items(ProjectRef, "/projects"), ["name"], as_json=as_json)


@app.command()
def show(name: str) -> None:
    """Print a project's settings, as JSON that `set --file` reads."""
    with connect() as client:
        print(client.get(ProjectView, path_of(name)).settings.model_dump_json(indent=2))


@app.command("set")
def set_project(
    name: str,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Settings, in TOML or JSON.")
    ] = None,
    repository: Annotated[str | None, typer.Option(help="Its git URL.")] = None,
    default_branch: Annotated[
        str | None, typer.Option(help="The branch of its main history.")
    ] = None,
    build_command: Annotated[
        str | None, typer.Option(help="Builds a commit into $OPFARM_OUTPUT.")
    ] = None,
    ops: Annotated[str | None, typer.Option(help="The path of its own ops' declarations.")] = None,
    index: Annotated[list[str] | None, typer.Option(help="An index that builds may use.")] = None,
    require: Annotated[list[str] | None, typer.Option(help="Cells that must pass.")] = None,
    accuracy: Annotated[str | None, typer.Option(help="strict, cann or a table's file.")] = None,
    bisect: Annotated[
        bool | None, typer.Option(help="Bisect its main branch's new failures.")
    ] = None,
) -> None:
    """Change the settings that are given, and keep the others."""
    given, table = SettingsFile(file) if file else None, accuracy_file(accuracy)
    flags = {
        "repository": repository,
        "default_branch": default_branch,
        "build_command": build_command,
        "ops": ops,
        "indexes": index,
        "require": require,
        "bisect": bisect,
        "accuracy": table.settings["accuracy"] if table else accuracy,
    }
    changes = (given.settings if given else {}) | {k: v for k, v in flags.items() if v is not None}
    with connect() as client, naming_lines(table, given):
        current = client.get(ProjectView, path_of(name)).settings
        settings = ProjectSettings.model_validate(current.model_dump() | changes)
        client.send(ProjectView, "PUT", path_of(name), settings)


# Stray arguments are caught here, since the usual complaint would print them.
@app.command(context_settings={"allow_extra_args": True})
def secret(
    context: typer.Context,
    name: str,
    which: SecretName,
    remove: Annotated[bool, typer.Option("--remove", help="Forget it.")] = False,
) -> None:
    """Set a secret, from a prompt or from standard input. It can't be read back."""
    if context.args:
        problem = "a secret is no argument, which other users could see; pipe it in, or type it"
        raise CommandError(problem, Exit.USAGE)
    path = f"{path_of(name)}/secrets/{which}"
    body = None if remove else {"value": _typed_secret(which)}
    with connect() as client:
        client.request("DELETE" if remove else "PUT", path, json=body)
    print(f"The secret {which} is {'removed' if remove else 'set'}.")


@app.command()
def triggers(name: str, limit: Limit = 20, as_json: AsJson = False) -> None:
    """List what came of a project's webhooks and nightly runs, newest first."""
    with connect() as client:
        found = client.items(TriggerView, f"{path_of(name)}/triggers", limit=min(limit, MAX_PAGE))
        fields = ("id", "created_at", "kind", "subject", "state", "jobs", "note", "problem")
        terminal.listing(islice(found, limit), fields, as_json=as_json)


@app.command()
def retest(
    name: str,
    pull_request: Annotated[int | None, typer.Option(help="Its number.")] = None,
    branch: Annotated[str | None, typer.Option(help="Its name.")] = None,
) -> None:
    """Test the head of a pull request or a branch again, and tell the forge."""
    wanted = TriggerRequest(pull_request=pull_request, branch=branch)
    with connect() as client:
        trigger = client.send(TriggerView, "POST", f"{path_of(name)}/triggers", wanted)
    print(f"Trigger {trigger.id} is queued; `opfarm project triggers {name}` shows its jobs.")


@app.command()
def keep(
    name: str,
    ids: Annotated[list[str] | None, typer.Argument(metavar="CASE...", show_default=False)] = None,
    cases: CaseFiles = None,
    job: Annotated[int | None, typer.Option(help="Keep the finds of this exploration.")] = None,
    reason: Annotated[str, typer.Option(help="Why they are kept.")] = "",
) -> None:
    """Add cases, or traced models, to the regular runs. A trace replaces one of the same name."""
    named = CaseIds(ids, cases)
    if bool(named.ids) == bool(job):
        raise CommandError("give either case ids, or an exploration with --job", Exit.USAGE)
    with connect() as client:
        if job:
            named = CaseIds(finds.ids_of(client, job), None)
            if not named.ids:
                raise CommandError(f"job {job} has no find to keep", Exit.USAGE)
            reason = reason or f"found by job {job}"
        for trace in named.traces:
            with named.naming_places(trace):
                terminal.say(trace_reports.keep(client, name, trace, reason))
        if named.plain or not named.traces:
            with named.naming_places():
                terminal.say(finds.keep(client, name, named.plain, reason))


@app.command()
def kept(
    name: str,
    traces: Annotated[bool, typer.Option("--traces", help="Only the traces.")] = False,
    as_json: AsJson = False,
) -> None:
    """List the cases and traces that a project keeps. --json gives one or the other."""
    with connect() as client:
        models = list(client.items(KeptTraceView, trace_reports.path_of_traces(name)))
        cases = [] if traces else list(client.items(KeptCaseView, finds.path_of_cases(name)))
    if not traces and (cases or as_json or not models):
        terminal.listing(cases, ("id", "created_at", "author", "reason", "case"), as_json=as_json)
    if traces or (models and not as_json):
        sizes = ("total", "cases", "not_expressed")
        fields = ("name", "runtime", "version", *sizes, "created_at", "author", "reason")
        terminal.listing(models, fields, as_json=as_json)


@app.command()
def unkeep(
    name: str,
    entries: Annotated[list[int] | None, typer.Argument(metavar="ID...")] = None,
    trace: Annotated[list[str] | None, typer.Option(metavar="NAME", help="A kept trace.")] = None,
) -> None:
    """Take cases or traces out of the regular runs, by the numbers and names that `kept` shows."""
    if not (entries or trace):
        raise CommandError("give the numbers of kept cases, or --trace NAME", Exit.USAGE)
    with connect() as client:
        for model in trace or []:
            client.request(
                "DELETE", f"{trace_reports.path_of_traces(name)}/{quote(model, safe='')}"
            )
            terminal.say(f"The trace {model} is removed.")
        for entry in entries or []:
            client.request("DELETE", f"{finds.path_of_cases(name)}/{entry}")
            print(f"Kept case {entry} is removed.")


def _typed_secret(which: SecretName) -> str:
    if sys.stdin.isatty():
        return getpass(f"{which}: ")
    data = sys.stdin.buffer.read(MAX_BYTES)
    return data.decode(json.detect_encoding(data), errors="replace")


def path_of(project: str) -> str:
    return f"/projects/{quote(project, safe='')}"
