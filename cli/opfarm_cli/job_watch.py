"""Waiting for a job, and reporting on it."""

import json
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from opfarm_cli import causes, finds, times, trace_reports, verdicts
from opfarm_cli.client import Client
from opfarm_cli.exits import CommandError, Exit
from opfarm_cli.terminal import plain
from opfarm_models.causes import TOP, by_urgency
from opfarm_models.messages.jobs import Conclusion, JobView
from opfarm_models.messages.results import ModeGap, ResultView

_STATUSES = {Conclusion.SUCCESS: Exit.SUCCESS, Conclusion.FAILURE: Exit.FAILURE}
_SILENT_SECONDS = 10


@dataclass(frozen=True)
class Outputs:
    as_json: bool = False
    junit: Path | None = None
    csv: Path | None = None
    markdown: Path | None = None


def exit_status(job: JobView) -> Exit:
    return _STATUSES.get(job.conclusion, Exit.ERROR) if job.conclusion else Exit.ERROR


def follow(client: Client, job: JobView, outputs: Outputs) -> Exit:
    """Follow a job that this command made. It is cancelled if the command is interrupted."""
    try:
        job = wait_for(client, job)
    except KeyboardInterrupt:
        try:
            client.request("POST", f"/jobs/{job.id}/cancel")
        except CommandError as error:  # It may just have ended, which is no fault of the usage.
            raise CommandError(f"interrupted; {error}") from None
        raise CommandError(f"job {job.id} was cancelled") from None
    report(client, job, outputs)
    return exit_status(job)


def wait_for(client: Client, job: JobView) -> JobView:
    console = Console(stderr=True)
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    text = TextColumn("{task.description}", markup=False)
    started, told = time.monotonic(), ""
    with Progress(
        *columns, text, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=1)
        while not job.state.ended:
            waited = time.monotonic() - started
            done = f"{job.explored.mutants:,} mutants" if job.explored else f"{job.cases:,} cases"
            doing = plain(job.reason or done).plain
            bar.update(task, completed=job.progress, description=f"job {job.id}: {doing}")
            if bar.disable and job.reason and doing != told and waited > _SILENT_SECONDS:
                print(f"job {job.id}: {(told := doing)}", file=sys.stderr)
            time.sleep(min(0.02 + waited / 20, 1))
            job = client.get(JobView, f"/jobs/{job.id}")
    return job


def report(client: Client, job: JobView, outputs: Outputs) -> None:
    results = list(client.items(ResultView, f"/jobs/{job.id}/results"))
    models, timings = trace_reports.of_job(client, job), times.of_job(client, job)
    if outputs.as_json:
        items = [result.model_dump(mode="json") for result in results]
        lists = {
            "results": items,
            "trace_reports": [each.model_dump(mode="json") for each in models],
            "timings": [each.model_dump(mode="json") for each in timings],
        }
        print(json.dumps(job.model_dump(mode="json") | lists, indent=2))
    else:
        ranked = by_urgency(results)
        verdicts.show_matrix(results)
        verdicts.show_gaps(client.items(ModeGap, f"/jobs/{job.id}/gaps"))
        causes.show_details(ranked[:TOP])
        causes.show_ranking(ranked, job.id)
        if job.explore:
            finds.show(job, results)
        trace_reports.show(models)
        times.show(timings)
        verdicts.show_conclusion(job)
    for suffix, path in {"xml": outputs.junit, "csv": outputs.csv, "md": outputs.markdown}.items():
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(client.request("GET", f"/jobs/{job.id}/report.{suffix}").content)
