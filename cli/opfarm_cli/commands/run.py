"""`opfarm run`."""

from typing import Annotated

import typer

from opfarm_cli import dry_runs, job_watch
from opfarm_cli import job_options as job
from opfarm_cli.case_files import CaseIds
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.job_options import GATE, WHAT, JobRequest, Many, option
from opfarm_cli.options import AsJson, CaseFiles, CsvFile, JunitFile, MarkdownFile

app = typer.Typer()


@app.command()
def run(
    context: typer.Context,
    ops: job.Ops = None,
    every_op: job.EveryOp = False,
    case: job.Cases = None,
    cases: CaseFiles = None,
    suite: Annotated[
        str | None, option(WHAT, "Run this suite of the project, at --commit.")
    ] = None,
    file: Annotated[Many, option(WHAT, "Run only these files of the suite.")] = None,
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
    large: Annotated[bool, option(WHAT, "Also run cases past 2^31 elements.", "--large")] = False,
    project: job.Project = None,
    branch: job.Branch = None,
    commit: job.Commit = None,
    committed_at: job.CommittedAt = None,
    pull_request: job.PullRequest = None,
    baseline: Annotated[
        str | None, option(GATE, "A branch or a job. Only new failures count.")
    ] = None,
    fail_on: job.FailOn = None,
    block_on: job.BlockOn = None,
    accuracy: job.Accuracy = None,
    require: Annotated[Many, option(GATE, "Cells that must pass, such as rsqrt:fp16.")] = None,
    requirement: job.Requirements = None,
    wheel: job.Wheels = None,
    ops_file: job.OpsFiles = None,
    build_commit: job.BuildCommit = None,
    index: job.Indexes = None,
    isolated: job.Isolated = False,
    priority: job.Priority = None,
    wait: job.Wait = False,
    detach: job.Detach = False,
    dry_run: job.IsDryRun = False,
    callback: job.Callback = None,
    idempotency_key: job.IdempotencyKey = None,
    as_json: AsJson = False,
    junit: JunitFile = None,
    csv: CsvFile = None,
    markdown: MarkdownFile = None,
) -> None:
    """Test ops on the farm at OPFARM_URL, or on this machine.

    Exit status: 0 success, 1 failure, 2 bad usage, 3 error.
    """
    named = CaseIds(case, cases)
    with named.naming_places():
        request = JobRequest(context.params, files=file, cases=named.plain, traces=named.traces)
        if not (request.spec.ops or named.ids or suite or ops_file):
            problem = "name the ops to test, as in `opfarm run rsqrt`, or --all"
            raise CommandError(problem, Exit.USAGE)
        with request.connect() as client:
            if dry_run:
                dry_runs.show(request.dry_run(client), as_json=as_json)
                return
            raise typer.Exit(job_watch.follow(client, request.submit(client), request.outputs))
