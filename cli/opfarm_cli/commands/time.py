"""`opfarm time`."""

from typing import Annotated

import typer

from opfarm_cli import dry_runs, job_watch
from opfarm_cli import job_options as job
from opfarm_cli.case_files import CaseIds
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.job_options import GATE, WHAT, JobRequest, Many, option
from opfarm_cli.options import AsJson, CaseFiles, MarkdownFile
from opfarm_models.messages.timings import DEFAULT_THRESHOLD

app = typer.Typer()

_NOT_OFFERED = dict.fromkeys(("classes", "ops_file", "junit", "csv"))


@app.command()
def time(
    context: typer.Context,
    ops: job.Ops = None,
    every_op: job.EveryOp = False,
    case: job.Cases = None,
    cases: CaseFiles = None,
    runtime: job.Runtimes = None,
    device: job.Devices = None,
    environment: job.Environments = None,
    dtype: Annotated[Many, option(WHAT, "Default: float32.")] = None,
    mode: Annotated[Many, option(WHAT, "Only eager is timed.")] = None,
    check: Annotated[Many, option(WHAT, "forward (default), gradient.")] = None,
    seed: job.Seed = None,
    flags: job.Flags = None,
    project: job.Project = None,
    branch: job.Branch = None,
    commit: job.Commit = None,
    committed_at: job.CommittedAt = None,
    pull_request: job.PullRequest = None,
    baseline: Annotated[
        str | None, option(GATE, "A branch or a job whose build is timed too.")
    ] = None,
    threshold: Annotated[
        float, typer.Option(help="A ratio above this is a slowdown.", rich_help_panel=GATE)
    ] = DEFAULT_THRESHOLD,
    fail_on: job.FailOn = None,
    accuracy: job.Accuracy = None,
    requirement: job.Requirements = None,
    wheel: job.Wheels = None,
    build_commit: job.BuildCommit = None,
    index: job.Indexes = None,
    isolated: job.Isolated = False,
    dry_run: job.IsDryRun = False,
    priority: job.Priority = None,
    wait: job.Wait = False,
    detach: job.Detach = False,
    callback: job.Callback = None,
    idempotency_key: job.IdempotencyKey = None,
    as_json: AsJson = False,
    markdown: MarkdownFile = None,
) -> None:
    """Time kernels on everyday shapes or on the cases named, where their answers are right.

    Exit status: 0 success, 1 slower, wrong or falling back, 2 bad usage, 3 unknown or error.
    """
    named = CaseIds(case, cases)
    with named.naming_places():
        request = JobRequest(
            _NOT_OFFERED | context.params,
            cases=named.plain,
            traces=named.traces,
            timing={"threshold": threshold},
        )
        if not (request.spec.ops or named.ids):
            problem = "name the ops to time, as in `opfarm time matmul`, or --all"
            raise CommandError(problem, Exit.USAGE)
        with request.connect() as client:
            if dry_run:
                dry_runs.show(request.dry_run(client), as_json=as_json)
                return
            raise typer.Exit(job_watch.follow(client, request.submit(client), request.outputs))
