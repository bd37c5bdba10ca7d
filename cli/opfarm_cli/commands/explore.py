"""`opfarm explore`."""

import sys
from typing import Annotated

import typer

from opfarm_cli import finds, job_watch
from opfarm_cli import job_options as job
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.job_options import JobRequest
from opfarm_cli.options import AsJson, CsvFile, JunitFile, MarkdownFile
from opfarm_models.messages.explorations import MAX_MINUTES

app = typer.Typer()


@app.command()
def explore(
    context: typer.Context,
    minutes: Annotated[
        float, typer.Option(help=f"How long to search, from now. At most {MAX_MINUTES:,}.")
    ],
    ops: job.Ops = None,
    keep: Annotated[
        bool, typer.Option("--keep", help="Add the finds to the project's regular runs.")
    ] = False,
    every_op: job.EveryOp = False,
    runtime: job.Runtimes = None,
    device: job.Devices = None,
    environment: job.Environments = None,
    dtype: job.DTypes = None,
    mode: job.Modes = None,
    check: job.Checks = None,
    classes: job.Classes = None,
    level: job.Level = None,
    seed: job.Seed = None,
    flags: job.Flags = None,
    project: job.Project = None,
    commit: job.Commit = None,
    fail_on: job.FailOn = None,
    block_on: job.BlockOn = None,
    accuracy: job.Accuracy = None,
    requirement: job.Requirements = None,
    wheel: job.Wheels = None,
    ops_file: job.OpsFiles = None,
    build_commit: job.BuildCommit = None,
    index: job.Indexes = None,
    isolated: job.Isolated = False,
    priority: job.Priority = None,
    wait: job.Wait = False,
    detach: job.Detach = False,
    callback: job.Callback = None,
    idempotency_key: job.IdempotencyKey = None,
    as_json: AsJson = False,
    junit: JunitFile = None,
    csv: CsvFile = None,
    markdown: MarkdownFile = None,
) -> None:
    """Search for failures that the ops' regular cases miss, at low priority.

    Exit status: 0 nothing new, 1 a find, 2 bad usage, 3 error.
    """
    request = JobRequest(context.params, explore={"minutes": minutes})
    if not (request.spec.ops or ops_file):
        problem = "name the ops to explore, as in `opfarm explore conv2d --minutes 5`, or --all"
        raise CommandError(problem, Exit.USAGE)
    if keep and detach:
        problem = "--detach keeps nothing; `opfarm project keep PROJECT --job JOB` can"
        raise CommandError(problem, Exit.USAGE)
    with request.connect() as client:
        if keep:  # A token that may not keep cases is refused now, and not after the search.
            finds.keep(client, request.spec.project, [], "")
        submitted = request.submit(client)
        status = job_watch.follow(client, submitted, request.outputs)
        if keep:
            ids = finds.ids_of(client, submitted.id)
            said = finds.keep(client, submitted.project, ids, f"found by job {submitted.id}")
            print(said, file=sys.stderr if as_json else sys.stdout)
        raise typer.Exit(status)
