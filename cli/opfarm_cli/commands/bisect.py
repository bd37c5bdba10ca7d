"""`opfarm bisect`."""

import re
import subprocess
import sys
import time
from typing import Annotated

import typer

from opfarm_cli import terminal
from opfarm_cli.client import Client
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.options import AsJson
from opfarm_cli.sockets import interrupt_on_sigterm
from opfarm_models.messages.bisections import BisectionRequest, BisectionView, Outcome
from opfarm_models.messages.formatting import counted
from opfarm_models.messages.results import FailureView

app = typer.Typer()

_STATUSES = {
    Outcome.FOUND: Exit.SUCCESS,
    Outcome.REFUSED: Exit.USAGE,
    Outcome.ERROR: Exit.ERROR,
    Outcome.CANCELLED: Exit.ERROR,
}
_POLL_SECONDS = 0.5


@app.command()
def bisect(
    failure: Annotated[int, typer.Argument(help="The number shown with the failure.")],
    good: Annotated[
        str | None, typer.Option(metavar="COMMIT", help="Default: where the case last passed.")
    ] = None,
    bad: Annotated[
        str | None, typer.Option(metavar="COMMIT", help="Default: where it first failed.")
    ] = None,
    priority: Annotated[int, typer.Option(help="From -100 to 100; higher runs first.")] = 0,
    detach: Annotated[bool, typer.Option("--detach", help="Start it, and do not wait.")] = False,
    cancel: Annotated[bool, typer.Option("--cancel", help="Stop the one that runs.")] = False,
    as_json: AsJson = False,
) -> None:
    """Find the first commit at which a failure's case fails. The same command resumes it.

    Exit status: 0 a commit is found, 1 no single commit is, 2 bad usage, 3 error.
    """
    asked = BisectionRequest(
        good=_resolved(good, "--good"), bad=_resolved(bad, "--bad"), priority=priority
    )
    interrupt_on_sigterm()
    with connect(None if cancel else [], may_start=not detach) as client:
        if cancel:
            _show(_cancel(client, failure), as_json=as_json)
            return
        found = client.send(BisectionView, "POST", f"/failures/{failure}/bisect", asked)
        found = found if detach else _follow(client, found)
    _show(found, as_json=as_json)
    raise typer.Exit(_STATUSES.get(found.outcome, Exit.FAILURE) if found.outcome else Exit.SUCCESS)


def _resolved(name: str | None, option: str) -> str | None:
    """The farm looks for an id that this checkout lacks."""
    if name is None:
        return None
    if commit := _rev_parse("--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}"):
        return commit
    if re.fullmatch("[0-9a-fA-F]{7,64}", name):
        return name
    problems = {
        "false": f"this checkout has no commit {name!r}",
        "true": f"this shallow clone has no commit {name!r}; run `git fetch --unshallow`",
        "": f"only a git checkout can resolve {name!r}; run this in one, or give the commit's id",
    }
    raise CommandError(f"{option}: {problems[_rev_parse('--is-shallow-repository')]}", Exit.USAGE)


def _rev_parse(*arguments: str) -> str:
    """Empty if it fails."""
    done = subprocess.run(["git", "rev-parse", *arguments], capture_output=True, check=False)
    return "" if done.returncode else done.stdout.decode().strip()


def _cancel(client: Client, failure: int) -> BisectionView:
    if not (running := _running(client, failure)):
        raise CommandError(f"failure {failure} is not being bisected", Exit.USAGE)
    client.request("POST", f"/jobs/{running.id}/cancel")
    if other := _running(client, failure):
        advice = "the same command stops that too"
        print(f"opfarm: job {other.id} still bisects failure {failure}; {advice}", file=sys.stderr)
    return client.get(BisectionView, f"/bisections/{running.id}")


def _running(client: Client, failure: int) -> BisectionView | None:
    """The newest, since each pair of ends has its own."""
    shown = client.get(FailureView, f"/failures/{failure}").bisection
    return shown if shown and not shown.outcome else None


def _follow(client: Client, found: BisectionView) -> BisectionView:
    told = ""
    try:
        while not found.outcome:
            if found.reason != told:
                print(f"job {found.id}: {terminal.plain(told := found.reason)}", file=sys.stderr)
            time.sleep(_POLL_SECONDS)
            found = client.get(BisectionView, f"/bisections/{found.id}")
    except KeyboardInterrupt:
        advice = "the same command resumes the bisection, and --cancel stops it"
        raise CommandError(f"interrupted; {advice}") from None
    return found


def _show(found: BisectionView, *, as_json: bool) -> None:
    if found.outcome is Outcome.REFUSED:
        print(f"opfarm: {terminal.plain(found.reason)}", file=sys.stderr)
    if as_json:
        print(found.model_dump_json(indent=2))
    elif found.outcome is not Outcome.REFUSED:
        _describe(found)


def _describe(found: BisectionView) -> None:
    if found.steps:
        rows = ((step.commit[:10], step.subject, step.finding) for step in found.steps)
        terminal.table(["commit", "subject", "result"], rows)
        size = f"{counted(found.commits or 0, 'commit')}, {counted(found.builds, 'new build')}"
        terminal.say(f"\n{size}.")
    terminal.say(f"Job {found.id}: {found.reason}", "bold")
    for candidate in found.candidates:
        terminal.say(f"  {candidate}")
