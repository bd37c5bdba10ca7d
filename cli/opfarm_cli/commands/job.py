"""`opfarm job`."""

import sys
import uuid
from itertools import islice
from typing import Annotated

import typer

from opfarm_cli import causes, dry_runs, job_options, job_watch, terminal
from opfarm_cli.client import Client
from opfarm_cli.connection import connect
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.job_watch import Outputs
from opfarm_cli.options import AsJson, CsvFile, Filter, JunitFile, Limit, MarkdownFile
from opfarm_cli.sockets import interrupt_on_sigterm
from opfarm_models.causes import by_cause
from opfarm_models.messages.builds import Artifact
from opfarm_models.messages.dry_runs import DryRun
from opfarm_models.messages.jobs import JobView
from opfarm_models.messages.reruns import RerunRequest
from opfarm_models.messages.results import CauseView, KernelVerdict, ResultView

app = typer.Typer(no_args_is_help=True, help="List, show, cancel, rerun or approve jobs.")

JobId = Annotated[int, typer.Argument(metavar="JOB")]


@app.command("list")
def list_jobs(
    project: Filter = None,
    state: Annotated[str | None, typer.Option(help="queued, running, done or cancelled.")] = None,
    branch: Filter = None,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List jobs, newest first."""
    with connect() as client:
        jobs = client.items(JobView, "/jobs", project=project, state=state, branch=branch)
        fields = ("id", "created_at", "project", "branch", "state", "conclusion", "reason")
        terminal.listing(islice(jobs, limit), fields, as_json=as_json)


@app.command()
def show(
    job_id: JobId,
    follow: Annotated[
        bool, typer.Option("--follow", help="Wait for its end, and exit as `run` does.")
    ] = False,
    as_json: AsJson = False,
    junit: JunitFile = None,
    csv: CsvFile = None,
    markdown: MarkdownFile = None,
) -> None:
    """Show a job's results so far."""
    with connect(worker_flags=[] if follow else None) as client:
        job = client.get(JobView, f"/jobs/{job_id}")
        job = job_watch.wait_for(client, job) if follow else job
        job_watch.report(client, job, Outputs(as_json, junit, csv, markdown))
    if follow:
        raise typer.Exit(job_watch.exit_status(job))


def _warn_if_unfinished(client: Client, job_id: int) -> None:
    if not client.get(JobView, f"/jobs/{job_id}").state.ended:
        warning = f"Job {job_id} has not ended. Results are missing, and the blame may change."
        print(warning, file=sys.stderr)


@app.command("causes")
def show_causes(
    job_id: JobId,
    details: Annotated[bool, typer.Option("--details", help="Show a case of each cause.")] = False,
    as_json: AsJson = False,
) -> None:
    """List every cause of a job's failures, with what to fix first at the top."""
    with connect() as client:
        _warn_if_unfinished(client, job_id)
        if as_json:
            terminal.print_json(client.items(CauseView, f"/jobs/{job_id}/causes"))
            return
        ranked = by_cause(client.items(ResultView, f"/jobs/{job_id}/results"))
    causes.show_details(ranked if details else [])
    causes.show_ranking(ranked, job_id, whole=True)
    if not ranked:
        print(f"Job {job_id} has no failure.")


@app.command("kernels")
def show_kernels(job_id: JobId, as_json: AsJson = False) -> None:
    """Show the verdict of each kernel and dtype, and the kernels that no case reached."""
    with connect() as client:
        _warn_if_unfinished(client, job_id)
        found = list(client.items(KernelVerdict, f"/jobs/{job_id}/kernels"))
    if as_json:
        terminal.print_json(found)
    elif found:
        causes.show_kernels(found)
    else:
        print(f"Job {job_id} has no result that names its kernels.")


@app.command()
def cancel(job_id: JobId) -> None:
    """Stop a job. The results so far are kept."""
    with connect() as client:
        job = client.send(JobView, "POST", f"/jobs/{job_id}/cancel")
    print(f"Job {job_id} is cancelled.")
    terminal.say(job.totals)
    if job.can_rerun:
        print(f"`opfarm job rerun {job_id}` runs what is left.")


@app.command()
def rerun(
    context: typer.Context,
    job_id: JobId,
    more_wheels: Annotated[list[str] | None, typer.Argument(metavar="", hidden=True)] = None,
    failed_cases: Annotated[
        bool, typer.Option("--failed-cases", help="Run only the failed cases.")
    ] = False,
    wheel: job_options.Wheels = None,
    build_commit: job_options.BuildCommit = None,
    requirement: job_options.Requirements = None,
    index: job_options.Indexes = None,
    isolated: job_options.Isolated = False,
    dry_run: job_options.IsDryRun = False,
    as_json: AsJson = False,
    junit: JunitFile = None,
) -> None:
    """Run what went wrong or was never reached, as a new job, and say how much is fixed.

    With another build, it joins no branch's history and sets no commit's status.
    """
    # The shell turns `--wheel dist/*.whl` into one value and some more arguments.
    if more_wheels and not wheel:
        raise CommandError(f"name one job; for a build, use --wheel {more_wheels[0]}", Exit.USAGE)
    build, path = (
        job_options.BuildOptions(context.params, more_wheels or []),
        f"/jobs/{job_id}/rerun",
    )
    interrupt_on_sigterm()
    with connect(worker_flags=[]) as client:
        spec = build.spec(Artifact.of if dry_run else client.upload)
        wanted = RerunRequest(build=spec, failed_cases=failed_cases)
        if dry_run:
            dry_runs.show(client.send(DryRun, "POST", f"{path}/dry-run", wanted), as_json=as_json)
            return
        job = client.send(JobView, "POST", path, wanted, str(uuid.uuid4()))
        if wanted != RerunRequest() and "rerun" not in job.model_fields_set:
            client.request("POST", f"/jobs/{job.id}/cancel")
            raise CommandError("this farm's release ignores the options of a rerun; upgrade it")
        raise typer.Exit(job_watch.follow(client, job, Outputs(as_json, junit)))


@app.command()
def approve(job_id: JobId) -> None:
    """Let a fork's pull request run its code on the farm."""
    with connect() as client:
        client.request("POST", f"/jobs/{job_id}/approve")
    print(f"Job {job_id} is approved.")
